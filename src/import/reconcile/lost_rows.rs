//! Notices that a table has lost the rows that the ledger put into it.

use super::amend;
use crate::db::{Connection, Table};
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::ending::Ending;
use crate::import::snapshot::{LedgerSnapshot, lock_all};
use crate::ledger::{DropRecord, Part, drops, parts, staging, tables};
use crate::model::{DropState, Hold, text::listed};
use crate::table::{self, Scope};
use std::collections::BTreeSet;

/// Deals with a table, or a scope, that is empty or missing although the ledger says that it has rows.
pub async fn check_emptied(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
) -> Result<Option<Ending>> {
    let (name, recovery) = (&snapshot.name, Recovery::choose(pass));
    if lost_drops(db, pass, snapshot, snapshot.table.as_ref()).await?.is_empty() {
        return Ok(None);
    }
    tables::lock(db, name).await?;
    let table = db.describe(name).await?;
    let (lost, mut published) = (lost_drops(db, pass, snapshot, table.as_ref()).await?, Vec::new());
    for drop in &lost {
        let mut parts = parts::of_drop(db, drop.id).await?;
        parts.retain(|part| part.live_version.is_some() && (part.rows_live > 0 || recovery != Some(Recovery::Accept)));
        lock_all(db, &parts).await?;
        published.extend(parts);
    }
    // Only now that the parts are locked does an empty table prove that their rows are gone.
    let table = db.describe(name).await?;
    if lost.is_empty() || !is_emptied(db, pass, table.as_ref()).await? {
        db.rollback().await;
        return amend::start_over();
    }
    let Some(recovery) = recovery else {
        db.rollback().await;
        return Ok(Some(held(match table {
            Some(_) => format!("{name} is empty, although rows were appended to it"),
            None => format!("{name} is missing. If it was renamed, give the job its new name"),
        })));
    };
    if recovery == Recovery::LoadAgain {
        pass.log.note(format!("{name} was found missing or empty, so its rows are loaded again"));
    }
    if recovery == Recovery::LoadAgain && table.is_none() {
        for drop in drops::of_table(db, snapshot.drop.table_id).await? {
            let mut unfinished = parts::of_drop(db, drop.id).await?;
            unfinished.retain(|part| part.live_version.is_none());
            lock_all(db, &unfinished).await?;
            parts::delete(db, unfinished.iter().map(|part| part.id).collect()).await?;
        }
        tables::set_aside(db, name).await?;
    } else {
        staging::clear(db, lost.iter().map(|drop| drop.id).collect::<Vec<_>>()).await?;
        let lost =
            lost.into_iter().map(|drop| DropRecord { rows_live: 0, is_live: false, key_layout_hash: None, ..drop });
        recovery.record(db, lost.collect(), published).await?;
    }
    amend::commit(db).await
}

/// Deals with appended parts whose rows are gone from a table that has others. Returns the hold, or commits the recovery.
pub async fn settle_missing_parts(
    db: &mut Connection,
    pass: PassContext<'_>,
    missing: Vec<Part>,
) -> Result<Option<Ending>> {
    let name = pass.table_name;
    let Some(recovery) = Recovery::choose(pass) else {
        let files = listed(missing.iter().map(|part| &part.url));
        return Ok(Some(held(format!("{name} lacks the rows that were appended last, as after a restore: {files}"))));
    };
    tables::lock(db, name).await?;
    lock_all(db, &missing).await?;
    let mut lost = drops::find_each(db, missing.iter().map(|part| part.drop_id).collect::<BTreeSet<_>>()).await?;
    for drop in &mut lost {
        let rows = missing.iter().filter(|part| part.drop_id == drop.id).map(|part| part.rows_live).sum();
        drop.rows_live = drop.rows_live.saturating_sub(rows);
    }
    recovery.record(db, lost, missing).await?;
    db.commit().await.map(|()| None)
}

async fn is_emptied(db: &mut Connection, pass: PassContext<'_>, table: Option<&Table>) -> Result<bool> {
    let Some(table) = table else { return Ok(true) };
    let scope = if pass.rules().replaces_scope { pass.scope(table).unwrap_or_default() } else { Scope::default() };
    Ok(!table::has_more_than(db, &table.name, &scope, 0).await?)
}

/// The drops that should have rows where the table has none.
async fn lost_drops(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    table: Option<&Table>,
) -> Result<Vec<DropRecord>> {
    if !is_emptied(db, pass, table).await? {
        return Ok(Vec::new());
    }
    let has_other_scopes = table.is_some() && table::has_more_than(db, &snapshot.name, &Scope::default(), 0).await?;
    let scope_id = (has_other_scopes && pass.rules().replaces_scope).then_some(snapshot.drop.scope_id);
    drops::with_rows(db, snapshot.drop.table_id, scope_id).await
}

/// What is done about rows that are gone.
#[derive(Clone, Copy, PartialEq)]
enum Recovery {
    /// The loss is accepted, and the parts stay finished.
    Accept,
    LoadAgain,
}

impl Recovery {
    /// None where a person has to choose: a consumer may have taken the appended rows, and must not get them twice.
    fn choose(pass: PassContext<'_>) -> Option<Recovery> {
        let rules = pass.rules();
        if !rules.replaces_scope && pass.allows(Hold::Emptied) {
            return Some(Recovery::Accept);
        }
        (rules.is_idempotent || pass.request.reload).then_some(Recovery::LoadAgain)
    }

    /// The caller holds the locks of the table and the parts.
    async fn record(self, db: &mut Connection, drops: Vec<DropRecord>, parts: Vec<Part>) -> Result<()> {
        let parts = parts.into_iter().map(|part| Part { rows_live: 0, ..part });
        match self {
            Recovery::Accept => parts::save(db, &parts.collect::<Vec<_>>()).await?,
            Recovery::LoadAgain => {
                parts::unload(db, parts.map(|part| Part { live_version: None, tag: None, ..part }).collect()).await?
            }
        }
        for mut drop in drops {
            if self == Recovery::LoadAgain {
                (drop.state, drop.published_fingerprint) = (DropState::Incomplete, None);
                drop.message = "its rows have gone from the table, and are to be loaded again".into();
            }
            drops::save(db, &drop).await?;
        }
        Ok(())
    }
}

fn held(reason: String) -> Ending {
    let ways = "To append those files again, pass --reload. To load only new parts, pass --allow emptied";
    Ending::held(vec![Hold::Emptied], format!("{reason}. {ways}"))
}
