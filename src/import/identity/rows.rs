//! Notices that a table has lost the rows that the ledger put into it.

use super::Finding;
use crate::db::{Connection, Table};
use crate::error::Result;
use crate::import::facts::{Facts, lock_all};
use crate::import::run::{Ending, Run};
use crate::ledger::{Drop, Part, drops, parts, staging};
use crate::model::{DropState, Hold, Mode};
use crate::table::{self, Scope};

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

    /// Appended rows may have been taken out by a consumer, which must not get them twice. Others are loaded again.
    pub(super) async fn check_rows(&mut self, db: &mut Connection, facts: &Facts) -> Result<Finding> {
        let (mode, name) = (self.importer.job.mode, &facts.name);
        let scope_id = (mode == Mode::Replace && facts.table.is_some()).then_some(facts.drop.scope_id);
        if !self.is_emptied(db, facts.table.as_ref()).await?
            || drops::with_rows(db, facts.drop.table_id, scope_id).await?.is_empty()
        {
            return Ok(Finding::Agrees);
        }
        drops::lock_table(db, name).await?;
        let were_consumed = mode != Mode::Replace && self.allows(Hold::Emptied);
        let lost = drops::with_rows(db, facts.drop.table_id, scope_id).await?;
        let mut published = Vec::new();
        for drop in &lost {
            let mut parts = parts::of_drop(db, drop.id).await?;
            parts.retain(|part| if were_consumed { part.rows_live > 0 } else { part.live_version.is_some() });
            lock_all(db, &parts).await?;
            published.extend(parts);
        }
        // Only now that the parts are locked does an empty table prove that their rows are gone.
        let table = db.describe(name).await?;
        if lost.is_empty() || !self.is_emptied(db, table.as_ref()).await? {
            db.rollback().await;
            return Ok(Finding::Corrected);
        }
        if mode == Mode::Append && !were_consumed && !self.request.reload {
            db.rollback().await;
            let found = if table.is_some() { "is empty" } else { "is missing" };
            return Ok(Finding::Stop(Ending::held(
                Hold::Emptied,
                format!(
                    "{name} {found}, although rows were appended to it. If it was renamed, give the job its new name. \
                     To append its files again, pass --reload. To load only new parts, pass --allow emptied"
                ),
            )));
        }

        staging::clear(db, lost.iter().map(|drop| drop.id).collect::<Vec<_>>()).await?;
        let gone = published.into_iter().map(|part| Part { rows_live: 0, tag: None, ..part });
        let lost = lost.into_iter().map(|drop| Drop { rows_live: 0, is_live: false, key_mark: None, ..drop });
        if were_consumed {
            parts::save(db, &gone.collect::<Vec<_>>()).await?;
            for drop in lost {
                drops::save(db, &drop).await?;
            }
        } else {
            parts::unload(db, gone.map(|part| Part { live_version: None, ..part }).collect()).await?;
            let message = format!("{name} was found missing or empty, so its rows are loaded again");
            for drop in lost {
                let (state, message) = (DropState::Incomplete, message.clone());
                drops::save(db, &Drop { state, message, published_fingerprint: None, ..drop }).await?;
            }
            self.note(message);
        }
        db.commit().await?;
        Ok(Finding::Corrected)
    }
}
