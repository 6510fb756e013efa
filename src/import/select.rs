//! Runs a job's `select` as part of a publish.

use super::facts::Facts;
use super::run::Run;
use super::staged::Staged;
use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::ledger::parts;
use crate::table::{Incoming, Publication, select::Select};

impl Run<'_> {
    /// Returns the query's result, and counts what it filtered and rejected.
    pub(super) async fn run_select(
        &self,
        db: &mut Connection,
        facts: &Facts,
        publication: &Publication,
        staged: &mut Staged,
        select: Select,
        rows: Incoming,
    ) -> Result<Incoming> {
        let (job, scope) = (&self.importer.job, self.scope(&publication.table)?);
        let selected = select.publishable(db, rows, publication, &scope, &job.format).await?;
        let counts = &mut staged.counts;
        (counts.rejected, counts.loaded) =
            (counts.rejected + selected.rejected, counts.loaded.saturating_sub(selected.rejected));
        counts.filtered = counts.loaded.saturating_sub(selected.incoming.count());
        if let Some(first) = selected.rejects.first() {
            staged.check_rejects(job.max_rejects, &format!("the result of select: {first}"))?;
        }
        parts::save_rejects(db, facts.drop.id, 0, &selected.rejects).await?;
        Ok(selected.incoming)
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
    pub(super) async fn create_for_select(
        &mut self,
        db: &mut Connection,
        facts: &Facts,
        staged: &Staged,
    ) -> Result<()> {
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
