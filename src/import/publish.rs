//! Makes a staged drop's rows the table's, in the one transaction that holds the table's lock.

use super::facts::Facts;
use super::holds;
use super::run::{Ending, Run};
use super::staged::Staged;
use crate::bucket::Listing;
use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::ledger::{Drop, Json, Part, drops, jobs, parts, staging};
use crate::model::text::counted;
use crate::model::{Hold, Mode, Outcome, PartState};
use crate::table::{Incoming, select::Select};

impl Run<'_> {
    /// Returns None if the pass has to start over.
    pub async fn publish(&mut self, db: &mut Connection, listing: &Listing, facts: &Facts) -> Result<Option<Ending>> {
        let (importer, job) = (self.importer, &self.importer.job);
        self.found_work = true;
        if !db.while_alive(importer.list(&self.request)).await??.agrees_with(listing) {
            return Ok(None);
        }
        let mut staged = Staged::lock(db, listing, facts, job.max_rejects).await?;
        self.say_once(format!("publishing {}", counted(staged.counts.loaded, "row")));
        let held = match &facts.table {
            Some(table) => self
                .write_table(db, listing, facts, table, &mut staged)
                .await
                .map_err(|error| error.at(format!("publishing to {}", facts.name)))?,
            None if staged.counts.loaded > 0 => return self.create_for_select(db, facts, &staged).await.map(|()| None),
            None => self.held(listing, facts, &staged, 0, 0),
        };
        if let Some(ending) = held {
            self.save_ending(db, facts.drop.clone(), &ending).await?;
            return Ok(Some(ending));
        }

        jobs::obey_pause(db, &job.name).await?;
        let (ids, chunks) = (staged.parts.iter().map(|part| part.id), staged.parts.iter().map(|part| part.chunks));
        staging::clear_at_last(db, ids.collect(), chunks.sum()).await?;
        let published = |part: Part| Part {
            state: PartState::Published,
            live_version: Some(part.version.clone()),
            rows_live: part.rows_loaded(),
            tag: None,
            chunks: 0,
            staged_columns: Json::default(),
            ..part
        };
        parts::save(db, &staged.parts.into_iter().map(published).collect::<Vec<_>>()).await?;
        let published_columns = if staged.columns.is_empty() {
            facts.last.as_ref().map(|last| last.published_columns.clone()).unwrap_or_default()
        } else {
            Json(staged.columns)
        };
        let (is_live, key_mark) = (job.mode == Mode::Replace, staged.key_mark);
        let drop = Drop { published_columns, is_live, key_mark, ..self.as_published(listing, facts, staged.counts) };
        if is_live {
            drops::displace_others(db, &drop).await?;
        }
        let ending = Ending::new(Outcome::Published, "");
        self.save_ending(db, drop, &ending).await?;
        self.summary.rows = staged.counts;
        Ok(Some(ending))
    }

    pub(super) fn keeps_keys(&self) -> bool {
        self.importer.job.mode == Mode::Upsert && self.request.date.is_some()
    }

    pub(super) fn held(
        &self,
        listing: &Listing,
        facts: &Facts,
        staged: &Staged,
        rows: u64,
        live_rows: u64,
    ) -> Option<Ending> {
        let (job, situation) = (&self.importer.job, self.situation(listing, facts));
        let found = if job.mode == Mode::Replace {
            holds::find(job, listing, facts, &staged.parts, rows, live_rows)
        } else {
            Vec::new()
        };
        let (holds, reasons): (Vec<Hold>, Vec<_>) =
            found.into_iter().filter(|(hold, _)| !situation.allows(*hold)).unzip();
        (!holds.is_empty()).then(|| Ending { holds, ..Ending::new(Outcome::Held, reasons.join("; ")) })
    }

    pub(super) async fn prepare_select(
        &self,
        db: &mut Connection,
        facts: &Facts,
        staged: &Staged,
    ) -> Result<Option<Select>> {
        let Some(query) = self.importer.job.select.as_ref().filter(|_| staged.counts.read > 0) else { return Ok(None) };
        let may_have_key = !self.importer.job.key.is_empty()
            || facts.table.as_ref().is_some_and(|table| !table.primary_key.is_empty());
        Select::prepare(db, query, &self.date().unwrap_or_default(), &staged.columns, may_have_key).await.map(Some)
    }

    /// Only the query's result shows what columns its table needs.
    async fn create_for_select(&mut self, db: &mut Connection, facts: &Facts, staged: &Staged) -> Result<()> {
        let select = self.prepare_select(db, facts, staged).await?;
        let select = select.ok_or_else(|| Kind::Changed.error(format!("{} was dropped", facts.name)))?;
        let mut rows = db.while_alive(staged.read(self, &staged.columns, Incoming::unhashed())).await??;
        let columns = select.infer_columns(db, &mut rows.rows, &self.importer.job.format).await?;
        db.rollback().await;
        let mut db = self.importer.connect().await?;
        db.begin_ddl().await?;
        if db.describe(&facts.name).await?.is_none() {
            self.create_table(&mut db, &facts.name, columns).await?;
        }
        db.commit().await
    }
}
