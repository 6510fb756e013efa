//! `upsert`: the drop's rows are added, or update the table's rows that have the same key. No row is removed.

use super::key_history::{read_history, save_keys};
use super::mode::{Comparison, PublishMode};
use crate::config::Job;
use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::import::context::PassContext;
use crate::import::plan::holds::uneven_columns;
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::Part;
use crate::model::Counts;
use crate::table::Publication;
use std::sync::Arc;

/// The whole table is read unless it has more than this many rows for each of the drop's.
const SCAN_RATIO: u64 = 8;

pub struct Upsert;

#[async_trait::async_trait]
impl PublishMode for Upsert {
    fn check_parts(&self, job: &Job, parts: &[Arc<Part>]) -> Result<()> {
        let remedy = "Give every part the same columns, or upsert each kind of part on its own, chosen with --files.";
        uneven_columns(job, parts).map_or(Ok(()), |reason| Err(Kind::Data.error(reason).remedy(remedy)))
    }

    async fn reads_whole_table(&self, db: &mut Connection, publication: &Publication, drop_rows: u64) -> Result<bool> {
        Ok(!publication.has_more_than(db, drop_rows * SCAN_RATIO).await?)
    }

    async fn write(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        publication: &Publication,
        comparison: &mut Comparison,
    ) -> Result<(Counts, Option<i64>)> {
        let Comparison { incoming, live, difference } = comparison;
        let history = read_history(db, pass.job, &snapshot.drop, publication).await?;
        let counts = publication.apply(db, incoming, live, difference, Some(&history)).await?;
        if history.writers.iter().any(|writer| writer.is_newer && writer.layout.is_none()) {
            pass.log.note(
                "a later drop's keys are not kept, so rows already in the table keep the columns that it supplied",
            );
        }
        // Without dates or latest_by, the drop that is published last always wins, and no keys are needed.
        if pass.request.date.is_none() && pass.job.latest_by.is_none() {
            return Ok((counts, None));
        }
        save_keys(db, &snapshot.drop, publication.key_layout(), &mut incoming.keys).await?;
        Ok((counts, Some(publication.key_layout().mark())))
    }
}
