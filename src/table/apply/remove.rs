//! Deletes the table's rows that a drop lacks.

use super::change_log::{self, RowChange};
use crate::db::ops::LocatedRows;
use crate::db::{Connection, ForeignKey};
use crate::error::{Kind, Result};
use crate::model::Value;
use crate::model::text::{self, counted};
use crate::spill::{RowSet, hash_row};
use crate::table::columns::{positions, project};
use crate::table::transfer::fill;
use crate::table::{Live, Publication, referrers};

/// Lists some of the rows that were read in a scratch table, by their keys and locators.
pub async fn list<'a>(
    db: &mut Connection,
    publication: &'a Publication,
    live: &mut Live,
    rows: &RowSet,
) -> Result<LocatedRows<'a>> {
    let (key, locator) = (publication.key_columns(), &publication.locator);
    let places = positions(&publication.remembered_columns(), &[&key[..], &locator.columns].concat());
    let encode_row = |_, row: &[u8], out: &mut Vec<u8>| {
        project(row, places.iter().copied(), out);
        if locator.is_by_value {
            Value::Bytes(&hash_row(row).to_le_bytes()).encode(out);
        }
    };
    let listed = LocatedRows::create(db, &publication.rows, &key, locator).await?;
    fill(db, listed.list(), &mut live.remembered, Some(rows), &encode_row).await?;
    Ok(listed)
}

/// Deletes every row in scope, and returns how many there were. `rows` is the set of all that were read.
pub async fn all(db: &mut Connection, publication: &Publication, live: &mut Live, rows: &RowSet) -> Result<u64> {
    if let Some(changes) = change_log::writer(db, publication, RowChange::Removed).await? {
        publication.rows.log(db, &changes).await?;
    }
    let removed = publication.rows.delete(db).await?;
    if removed >= rows.count() || publication.locator.is_by_value {
        return Ok(removed);
    }
    let listed = list(db, publication, live, rows).await?;
    Ok(removed + missed(db, &listed).await?)
}

/// Deletes the `count` listed rows. Returns fewer if others have deleted some first.
///
/// If the table's foreign keys to itself are given as `leaves_first`, each row is deleted before those that it points
/// at.
pub async fn listed(
    db: &mut Connection,
    publication: &Publication,
    rows: &LocatedRows<'_>,
    count: u64,
    leaves_first: Option<&[ForeignKey]>,
) -> Result<u64> {
    if let Some(changes) = change_log::writer(db, publication, RowChange::Removed).await? {
        rows.log(db, &changes).await?;
    }
    if publication.locator.is_by_value {
        return by_value(db, publication, rows, count).await;
    }
    let mut removed = 0;
    while let Some(self_references) = leaves_first
        && let deleted @ 1.. = rows.delete_leaves(db, self_references).await?
    {
        removed += deleted;
    }
    removed += rows.delete(db).await?;
    Ok(removed + if removed < count { missed(db, rows).await? } else { 0 })
}

/// Deletes the listed rows that an earlier delete missed. An update may have moved such a row, or someone else may have
/// deleted it. It fails if a trigger or policy keeps one.
async fn missed(db: &mut Connection, rows: &LocatedRows<'_>) -> Result<u64> {
    rows.follow_moved(db).await?;
    let found = rows.count(db).await?;
    let removed = if found > 0 { rows.delete(db).await? } else { 0 };
    if removed < found {
        return Err(Kind::Refused
            .error(format!("{} that the drop lacks could not be deleted", counted(found - removed, "row")))
            .remedy("A trigger, rule or policy of the table keeps them: change it, or use --mode upsert."));
    }
    Ok(removed)
}

/// A delete by value takes all identical rows. If that turns out to be more than `count`, it is undone and done again
/// with the surplus put back, which is safe only if the delete cascades nowhere.
async fn by_value(db: &mut Connection, publication: &Publication, rows: &LocatedRows<'_>, count: u64) -> Result<u64> {
    let stored = publication.stored_columns();
    let matched = rows.match_by_value(db, &stored).await?;
    db.savepoint().await?;
    let removed = matched.delete_all(db).await?;
    if removed <= count {
        return db.release_savepoint().await.map(|()| removed);
    }
    db.rollback_to_savepoint().await?;

    let cascading = referrers::cascading(db, &publication.table.name).await?;
    if !cascading.is_empty() {
        return Err(Kind::Refused
            .error(format!("to delete one of several identical rows would cascade to {}", text::listed(cascading)))
            .remedy("Delete the copies yourself, or give the table a primary key."));
    }
    referrers::check_all_seen(db, &publication.table.name).await?;
    matched.delete_and_restore_excess(db).await
}
