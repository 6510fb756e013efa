//! Notices that a table has lost the rows that the ledger put into it.

use super::Finding;
use crate::db::{Connection, Table};
use crate::error::Result;
use crate::import::run::{Ending, Run};
use crate::import::snapshot::{LedgerSnapshot, lock_all};
use crate::ledger::{DropRecord, Part, drops, parts, staging, tables};
use crate::model::{DropState, Hold, Mode, text::listed};
use crate::table::{self, Scope};
use std::collections::BTreeSet;

impl Run<'_> {
    async fn is_emptied(&self, db: &mut Connection, table: Option<&Table>) -> Result<bool> {
        let Some(table) = table else { return Ok(true) };
        let scope = if self.importer.job.mode == Mode::Replace {
            self.scope(table).unwrap_or_default()
        } else {
            Scope::default()
        };
        Ok(!table::has_more_than(db, &table.name, &scope, 0).await?)
    }

    /// The drops that should have rows where the table has none.
    async fn lost_drops(
        &self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        table: Option<&Table>,
    ) -> Result<Vec<DropRecord>> {
        if !self.is_emptied(db, table).await? {
            return Ok(Vec::new());
        }
        let has_other_scopes =
            table.is_some() && table::has_more_than(db, &snapshot.name, &Scope::default(), 0).await?;
        let scope_id = (has_other_scopes && self.importer.job.mode == Mode::Replace).then_some(snapshot.drop.scope_id);
        drops::with_rows(db, snapshot.drop.table_id, scope_id).await
    }

    /// Appended rows may have been taken out by a consumer, which must not get them twice. Others are loaded again.
    fn remedy(&self) -> Option<Remedy> {
        match self.importer.job.mode {
            Mode::Append | Mode::Upsert if self.allows(Hold::Emptied) => Some(Remedy::Accept),
            Mode::Append if !self.request.reload => None,
            _ => Some(Remedy::LoadAgain),
        }
    }

    pub(super) async fn check_rows(&mut self, db: &mut Connection, snapshot: &LedgerSnapshot) -> Result<Finding> {
        let name = &snapshot.name;
        if self.lost_drops(db, snapshot, snapshot.table.as_ref()).await?.is_empty() {
            return Ok(Finding::Agrees);
        }
        drops::lock_table(db, name).await?;
        let table = db.describe(name).await?;
        let (lost, mut published) = (self.lost_drops(db, snapshot, table.as_ref()).await?, Vec::new());
        for drop in &lost {
            let mut parts = parts::of_drop(db, drop.id).await?;
            parts.retain(|part| {
                part.live_version.is_some() && (part.rows_live > 0 || self.remedy() != Some(Remedy::Accept))
            });
            lock_all(db, &parts).await?;
            published.extend(parts);
        }
        // Only now that the parts are locked does an empty table prove that their rows are gone.
        let table = db.describe(name).await?;
        if lost.is_empty() || !self.is_emptied(db, table.as_ref()).await? {
            db.rollback().await;
            return Ok(Finding::Corrected);
        }
        let Some(remedy) = self.remedy() else {
            db.rollback().await;
            return Ok(held(match table {
                Some(_) => format!("{name} is empty, although rows were appended to it"),
                None => format!("{name} is missing. If it was renamed, give the job its new name"),
            }));
        };
        if remedy == Remedy::LoadAgain {
            self.note(format!("{name} was found missing or empty, so its rows are loaded again"));
        }
        if remedy == Remedy::LoadAgain && table.is_none() {
            for drop in drops::of_table(db, snapshot.drop.table_id).await? {
                let mut unfinished = parts::of_drop(db, drop.id).await?;
                unfinished.retain(|part| part.live_version.is_none());
                lock_all(db, &unfinished).await?;
                parts::forget(db, unfinished.iter().map(|part| part.id).collect()).await?;
            }
            tables::set_aside(db, name).await?;
        } else {
            staging::clear(db, lost.iter().map(|drop| drop.id).collect::<Vec<_>>()).await?;
            let lost = lost.into_iter().map(|drop| DropRecord { rows_live: 0, is_live: false, key_mark: None, ..drop });
            remedy.record(db, lost.collect(), published).await?;
        }
        db.commit().await.map(|()| Finding::Corrected)
    }

    /// For appended parts whose rows are gone from a table that has others.
    pub(super) async fn settle_missing_parts(
        &mut self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        missing: Vec<Part>,
    ) -> Result<Finding> {
        let Some(remedy) = self.remedy() else {
            let files = listed(missing.iter().map(|part| &part.url));
            return Ok(held(format!(
                "{} lacks the rows that were appended last, as after a restore: {files}",
                snapshot.name
            )));
        };
        drops::lock_table(db, &snapshot.name).await?;
        lock_all(db, &missing).await?;
        let mut lost = drops::find_each(db, missing.iter().map(|part| part.drop_id).collect::<BTreeSet<_>>()).await?;
        for drop in &mut lost {
            let rows = missing.iter().filter(|part| part.drop_id == drop.id).map(|part| part.rows_live).sum();
            drop.rows_live = drop.rows_live.saturating_sub(rows);
        }
        remedy.record(db, lost, missing).await?;
        db.commit().await.map(|()| Finding::Corrected)
    }
}

/// What is done about rows that are gone.
#[derive(Clone, Copy, PartialEq)]
enum Remedy {
    /// Their parts stay finished.
    Accept,
    LoadAgain,
}

impl Remedy {
    /// The table and the parts must be locked.
    async fn record(self, db: &mut Connection, drops: Vec<DropRecord>, parts: Vec<Part>) -> Result<()> {
        let parts = parts.into_iter().map(|part| Part { rows_live: 0, ..part });
        match self {
            Remedy::Accept => parts::save(db, &parts.collect::<Vec<_>>()).await?,
            Remedy::LoadAgain => {
                parts::unload(db, parts.map(|part| Part { live_version: None, tag: None, ..part }).collect()).await?
            }
        }
        for mut drop in drops {
            if self == Remedy::LoadAgain {
                (drop.state, drop.published_fingerprint) = (DropState::Incomplete, None);
                drop.message = "its rows have gone from the table, and are to be loaded again".into();
            }
            drops::save(db, &drop).await?;
        }
        Ok(())
    }
}

fn held(reason: String) -> Finding {
    let ways = "To append those files again, pass --reload. To load only new parts, pass --allow emptied";
    Finding::Stop(Ending::held(Hold::Emptied, format!("{reason}. {ways}")))
}
