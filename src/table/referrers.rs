//! Tables whose foreign keys point at ours. Deleting a row only to write it again must not cascade to their rows.

use crate::db::{Connection, TableName};
use crate::error::{Kind, Result};

/// The tables that point at this one, as far as the user may see them.
pub async fn all(db: &mut Connection, table: &TableName) -> Result<Vec<String>> {
    Ok(db.backend().referrers(db, table).await?.into_iter().map(|referrer| referrer.table).collect())
}

/// Those whose rows a delete from this table changes.
pub async fn cascading(db: &mut Connection, table: &TableName) -> Result<Vec<String>> {
    let referrers = db.backend().referrers(db, table).await?;
    Ok(referrers.into_iter().filter(|referrer| referrer.cascades).map(|referrer| referrer.table).collect())
}

/// Whether a delete may change the rows of other tables, counting those that the user may not see.
pub async fn may_cascade(db: &mut Connection, table: &TableName) -> Result<bool> {
    Ok(!cascading(db, table).await?.is_empty() || !db.backend().sees_all_referrers(db).await?)
}

/// Whether it is certain that no table points at this one.
pub async fn are_surely_none(db: &mut Connection, table: &TableName) -> Result<bool> {
    Ok(all(db, table).await?.is_empty() && db.backend().sees_all_referrers(db).await?)
}

/// Fails if a table that the user may not see could point at this one.
pub async fn check_all_seen(db: &mut Connection, table: &TableName) -> Result<()> {
    let Some(remedy) = db.backend().remedy_for_hidden_referrers(db, table).await? else { return Ok(()) };
    Err(Kind::Unavailable
        .error(format!(
            "without a key, changed rows are deleted and added again, and this user cannot see whether that would \
                 cascade from {table} to a table in another database"
        ))
        .remedy(format!("{remedy}, or update rows in place with --key under replace or upsert.")))
}
