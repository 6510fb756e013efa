//! `replace`: the table's rows in scope become exactly the drop's.

use super::mode::{Comparison, PublishMode};
use crate::db::Connection;
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::plan::holds;
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::Part;
use crate::model::{Counts, Hold, text::listed};
use crate::table::{self, Publication};
use std::sync::Arc;

pub struct Replace;

#[async_trait::async_trait]
impl PublishMode for Replace {
    fn holds(
        &self,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        parts: &[Arc<Part>],
        rows: u64,
        live_rows: u64,
    ) -> Vec<(Hold, String)> {
        holds::find(pass.job, pass.listing, snapshot, parts, rows, live_rows)
    }

    /// When most rows differ, the cause is often one column, such as the time of the export.
    fn advise(&self, publication: &Publication, comparison: &mut Comparison) -> Result<Option<String>> {
        let Comparison { incoming, live, difference } = comparison;
        if !difference.is_most_of(incoming, live) {
            return Ok(None);
        }
        Ok(Some(match &table::drifting_columns(publication.compared_columns(), incoming, live)?[..] {
            [] => {
                "most rows changed: on PostgreSQL, --publish rebuild is faster for such drops, but readers wait".into()
            }
            columns => format!(
                "most rows changed, nearly all of them in {}: leave that out with --columns HEADER=-, if it is not needed",
                listed(columns)
            ),
        }))
    }

    async fn write(
        &self,
        db: &mut Connection,
        _pass: PassContext<'_>,
        _snapshot: &LedgerSnapshot,
        publication: &Publication,
        comparison: &mut Comparison,
    ) -> Result<(Counts, Option<i64>)> {
        let Comparison { incoming, live, difference } = comparison;
        Ok((publication.apply(db, incoming, live, difference, None).await?, None))
    }
}
