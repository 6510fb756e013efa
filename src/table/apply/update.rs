//! Updates in place the table's rows that have a new version.

use super::{reinsert, swap};
use crate::db::Connection;
use crate::db::ops::{KeyedRows, Picked};
use crate::error::{Kind, Result};
use crate::model::text::counted;
use crate::table::Publication;

/// Writes the new rows in `only`, or all, over the table's rows with their keys. Returns how many it updated.
pub async fn update(
    db: &mut Connection,
    publication: &Publication,
    new: &KeyedRows<'_>,
    only: Option<&Picked>,
) -> Result<u64> {
    let (fixed, columns): (Vec<_>, Vec<_>) =
        publication.updatable_columns().into_iter().partition(|column| column.is_insert_only);
    // An identity that is GENERATED ALWAYS takes another value only by an INSERT.
    for column in &fixed {
        if new.any_pair_differs(db, column).await? {
            let conflict = format!(
                "{} is GENERATED ALWAYS, and cannot change in a table with triggers, policies or rows that point at it",
                column.name
            );
            return reinsert::or_fail(db, publication, new, Kind::Refused.error(conflict)).await;
        }
    }
    if columns.is_empty() {
        return Ok(0);
    }
    let update = new.update(db, &columns, only);
    db.savepoint().await?;
    match update.run(db).await {
        Ok(updated) => db.release_savepoint().await.map(|()| updated),
        Err(conflict) if conflict.kind == Kind::Duplicate => {
            db.rollback_to_savepoint().await?;
            swap::update(db, publication, new, &update, conflict).await
        }
        Err(error) => Err(error),
    }
}

/// Call it when the database has skipped some updates. It fails unless they would have changed nothing.
pub async fn check_skipped(db: &mut Connection, publication: &Publication, new: &KeyedRows<'_>) -> Result<()> {
    if db.backend().skips_only_redundant_updates(db, &publication.table.name).await? {
        return Ok(());
    }
    match new.count_differing(db, &publication.updatable_compared_columns()).await? {
        0 => Ok(()),
        skipped => Err(Kind::Refused
            .error(format!("{} of the table could not be updated", counted(skipped, "row")))
            .remedy("Nothing was changed. Look for a trigger, rule or policy that skips its updates.")),
    }
}
