//! Keeps in the ledger which header has filled which column, for each job on a table.

use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::import::context::PassContext;
use crate::ledger::details;
use crate::model::stable_id;
use crate::schema::{Spellings, Survey};

/// Jobs that share a table may well fill `price` from `Price ($)` in one scope and from `Price (€)` in another.
fn record_id(pass: PassContext<'_>) -> i64 {
    let scope = serde_json::json!(pass.job.extract().scope).to_string();
    stable_id(&["spellings", &pass.table_name.to_string(), &pass.job.name, &scope])
}

pub async fn read(db: &mut Connection, pass: PassContext<'_>) -> Result<Spellings> {
    let id = record_id(pass);
    Ok(details::read(db, vec![id]).await?.remove(&id).unwrap_or_default())
}

/// Adds those that a survey has found, and returns them all. `starts_afresh` forgets those of an earlier table.
pub async fn record(pass: PassContext<'_>, survey: &Survey, starts_afresh: bool) -> Result<Spellings> {
    let mut db = pass.importer.connect().await?;
    db.begin_ddl().await?;
    let stored = read(&mut db, pass).await?;
    let kept = if starts_afresh { Spellings::default() } else { stored.clone() };
    if kept.conflict_with(&survey.spellings) {
        db.rollback().await;
        return Err(Kind::StartOver.error("another process has given a column to a similar header"));
    }
    let all = kept.with(&survey.spellings);
    if all != stored {
        details::save(&mut db, &[(record_id(pass), &all)]).await?;
    }
    db.commit().await.map(|()| all)
}
