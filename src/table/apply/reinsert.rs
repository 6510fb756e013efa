//! The last resort for rows that no UPDATE can change.

use crate::db::Connection;
use crate::db::ops::{self, KeyedRows};
use crate::error::{Error, Result};
use crate::table::{Publication, referrers};

/// Deletes the changed rows and inserts their new versions, and returns how many they were. If a trigger, a policy or
/// another table's foreign key could tell that from an update, it returns `failure` instead.
pub async fn or_fail(
    db: &mut Connection,
    publication: &Publication,
    new: &KeyedRows<'_>,
    failure: Error,
) -> Result<u64> {
    let table = &publication.table.name;
    if publication.locator.is_by_value
        || db.backend().has_hooks(db, table).await? != Some(false)
        || !referrers::are_surely_none(db, table).await?
    {
        return Err(failure);
    }
    ops::reinsert(db, new, &publication.locator, &publication.stored_columns()).await
}
