//! Makes a staged drop's rows the table's, in the one transaction that holds the table's lock.

use super::holds;
use super::run::{Ending, Run};
use super::snapshot::LedgerSnapshot;
use super::staged::StagedDrop;
use crate::db::Connection;
use crate::error::Result;
use crate::ledger::{DropRecord, Json, Part, drops, jobs, parts, staging};
use crate::model::text::counted;
use crate::model::{Hold, Mode, Outcome, PartState};
use crate::source::Listing;
use std::sync::Arc;

const SAVED_AT_ONCE: usize = 5000;

impl Run<'_> {
    /// Returns None if the pass has to start over.
    pub async fn publish(
        &mut self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
    ) -> Result<Option<Ending>> {
        let (importer, job) = (self.importer, &self.importer.job);
        self.found_work = true;
        if !db.while_alive(importer.list(&self.request)).await??.agrees_with(listing) {
            return Ok(None);
        }
        let mut staged = StagedDrop::lock(db, listing, snapshot, job.max_rejects).await?;
        if !self.is_publishable(db, listing, snapshot, &staged).await? {
            return Ok(None);
        }
        self.say_once(format!("publishing {}", counted(staged.counts.loaded, "row")));
        let held = match &snapshot.table {
            Some(table) => self
                .write_table(db, listing, snapshot, table, &mut staged)
                .await
                .map_err(|error| error.at(format!("publishing to {}", snapshot.name)))?,
            None if staged.counts.loaded > 0 => {
                return self.create_for_select(db, snapshot, &staged).await.map(|()| None);
            }
            None => self.held(listing, snapshot, &staged, 0, 0),
        };
        if let Some(ending) = held {
            self.save_ending(db, snapshot, snapshot.drop.clone(), &ending).await?;
            return Ok(Some(ending));
        }

        jobs::obey_pause(db, &job.name).await?;
        let (ids, chunks) = (staged.parts.iter().map(|part| part.id), staged.parts.iter().map(|part| part.chunks));
        staging::clear_at_last(db, ids.collect(), chunks.sum()).await?;
        let published = |part: &Arc<Part>| Part {
            state: PartState::Published,
            live_version: Some(part.version.clone()),
            rows_live: part.rows_loaded(),
            tag: None,
            chunks: 0,
            staged_columns: Json::default(),
            ..Part::clone(part)
        };
        for parts in staged.parts.chunks(SAVED_AT_ONCE) {
            parts::save(db, &parts.iter().map(published).collect::<Vec<_>>()).await?;
        }
        let published_columns = if staged.columns.is_empty() {
            snapshot.last.as_ref().map(|last| last.published_columns.clone()).unwrap_or_default()
        } else {
            Json(staged.columns)
        };
        let (is_live, key_mark) = (job.mode == Mode::Replace, staged.key_mark);
        let mut drop =
            DropRecord { published_columns, is_live, key_mark, ..self.as_published(listing, snapshot, staged.counts) };
        drop.details.written_columns = staged.written_columns;
        if is_live {
            drops::displace_others(db, &drop).await?;
        }
        let ending = Ending::new(Outcome::Published, "");
        self.save_ending(db, snapshot, drop, &ending).await?;
        self.summary.rows = staged.counts;
        Ok(Some(ending))
    }

    pub(super) fn keeps_keys(&self) -> bool {
        self.importer.job.mode == Mode::Upsert && self.request.date.is_some()
    }

    pub(super) fn held(
        &self,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
        staged: &StagedDrop,
        rows: u64,
        live_rows: u64,
    ) -> Option<Ending> {
        let job = &self.importer.job;
        let found = if job.mode == Mode::Replace {
            holds::find(job, listing, snapshot, &staged.parts, rows, live_rows)
        } else {
            Vec::new()
        };
        let (holds, reasons): (Vec<Hold>, Vec<_>) = found.into_iter().filter(|(hold, _)| !self.allows(*hold)).unzip();
        (!holds.is_empty()).then(|| Ending { holds, ..Ending::new(Outcome::Held, reasons.join("; ")) })
    }
}
