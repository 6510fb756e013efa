//! Commits an amendment to the ledger. The plan is then out of date, so these never return `Ok`.

use crate::db::{Connection, TableName};
use crate::error::{Kind, Result};
use crate::ledger::{TableRecord, tables};

pub fn start_over<T>() -> Result<T> {
    Err(Kind::StartOver.error("the ledger keeps changing"))
}

pub async fn commit<T>(db: &mut Connection) -> Result<T> {
    db.commit().await?;
    start_over()
}

/// Changes the table's record under its lock.
pub async fn table_record<T>(
    db: &mut Connection,
    name: &TableName,
    change: impl FnOnce(&mut TableRecord),
) -> Result<T> {
    tables::lock(db, name).await?;
    let mut record = tables::find(db, name).await?;
    change(&mut record);
    tables::save(db, &record).await?;
    commit(db).await
}
