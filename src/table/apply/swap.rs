//! Lets rows exchange the values of a unique index, which no database allows in one UPDATE.
//!
//! The rows that are in the way are first parked: an earlier UPDATE gives them spare values.

use super::reinsert;
use crate::db::Connection;
use crate::db::ops::{self, KeyedRows, Scratch, UpdateStatement};
use crate::error::{Error, Result};
use crate::model::calendar::{DAY, SECOND};
use crate::model::{Column, ColumnType, Value};
use crate::spill::Spool;
use crate::table::transfer::{copy_row, fill};
use crate::table::{Publication, referrers};

/// 1 January 3000, in days since 1970. Later dates are taken to be spare.
const SPARE_DAYS: i32 = 376_200;

/// The ways to park, in the order in which they are tried.
#[derive(Clone, Copy, PartialEq)]
enum Parking {
    /// Parks only the rows whose values another row is to get.
    Wanted,
    /// Parks every row whose values change. An index on an expression can take two different values for the same.
    Changing,
    /// Parks the same rows at NULL, which passes checks and foreign keys.
    AsNull,
}

/// A unique index whose values the drop changes.
struct ChangingIndex {
    /// Those of its columns that the drop supplies.
    columns: Vec<Column>,
    /// The one that gets the spare values.
    parked: Column,
}

/// Runs an update that has just failed with a `conflict` on a unique index. Returns how many rows it updated.
pub async fn update(
    db: &mut Connection,
    publication: &Publication,
    new: &KeyedRows<'_>,
    update: &UpdateStatement,
    conflict: Error,
) -> Result<u64> {
    let indexes = changing_indexes(db, publication, new).await?;
    // A NULL would cascade to the rows that point at the value, and they would not follow it any further.
    let allows_null = referrers::are_surely_none(db, &publication.table.name).await?;
    let mut failure = conflict.remedy(
        "Nothing was changed. Correct the file or the table. If rows exchange this value, they cannot take a spare \
         one meanwhile, so change them in two drops.",
    );
    for parking in [Parking::Wanted, Parking::Changing].into_iter().chain(allows_null.then_some(Parking::AsNull)) {
        db.savepoint().await?;
        match park_and_update(db, publication, new, &indexes, parking, update).await {
            Ok(Some(updated)) => return db.release_savepoint().await.map(|()| updated),
            Ok(None) => {}
            Err(error) if error.kind.is_refusal() => failure = error,
            Err(error) => return Err(error),
        }
        db.rollback_to_savepoint().await?;
    }
    reinsert::or_fail(db, publication, new, failure).await
}

async fn changing_indexes(
    db: &mut Connection,
    publication: &Publication,
    new: &KeyedRows<'_>,
) -> Result<Vec<ChangingIndex>> {
    let foreign_keys = db.backend().foreign_keys(db, &publication.table.name).await?;
    let is_foreign =
        |column: &Column| foreign_keys.iter().flat_map(|key| &key.columns).any(|(own, _)| *own == column.name);
    let (key, mut indexes) = (publication.key_columns(), Vec::new());
    for names in db.backend().unique_indexes(db, &publication.table.name).await? {
        let supplied = |name: &String| publication.columns.iter().find(|column| column.name == *name).cloned();
        let columns: Vec<_> = names.iter().filter_map(supplied).collect();
        let mut changing = Vec::new();
        for column in columns.iter().filter(|column| !key.contains(column)) {
            changing.extend(new.any_pair_differs(db, column).await?.then(|| column.clone()));
        }
        // A foreign key would refuse a spare value, so a column without one is preferred.
        let parked = changing.into_iter().max_by_key(|column| !is_foreign(column));
        indexes.extend(parked.map(|parked| ChangingIndex { columns, parked }));
    }
    Ok(indexes)
}

/// None if the rows cannot be parked in this way.
async fn park_and_update(
    db: &mut Connection,
    publication: &Publication,
    new: &KeyedRows<'_>,
    indexes: &[ChangingIndex],
    parking: Parking,
    update: &UpdateStatement,
) -> Result<Option<u64>> {
    if parking != Parking::AsNull && !indexes.iter().all(|index| has_spare_values(&index.parked.kind)) {
        return Ok(None);
    }
    let (mut spent, mut all_parked) = (0, Vec::new());
    for (number, index) in indexes.iter().enumerate() {
        match park(db, publication, new, &format!("parked_{number}"), index, parking, &mut spent).await {
            Err(error) if error.kind.is_refusal() => return Ok(None),
            parked => all_parked.push(parked?),
        }
    }
    let updated = update.run(db).await?;
    // A trigger may have kept a spare value. That cannot be checked for NULL and false, which a row may rightly get.
    for (index, parked) in indexes.iter().zip(&all_parked) {
        let can_be_checked = parking != Parking::AsNull && index.parked.kind != ColumnType::Bool;
        if can_be_checked && parked.any_pair_agrees(db, &index.parked).await? {
            return Ok(None);
        }
    }
    Ok(Some(updated))
}

/// Parks the rows that are in the way in one index, and returns their keys and spare values. `spent` counts the spare
/// values that have been used so far.
async fn park<'a>(
    db: &mut Connection,
    publication: &'a Publication,
    new: &KeyedRows<'_>,
    label: &str,
    index: &ChangingIndex,
    parking: Parking,
    spent: &mut i64,
) -> Result<KeyedRows<'a>> {
    let (key, column) = (publication.key_columns(), std::slice::from_ref(&index.parked));
    let bounds = if index.parked.kind.is_number() { ops::number_range(db, new, &index.parked).await? } else { (0, 0) };
    let (mut parked, mut row) = (Spool::default(), Vec::new());
    let mut take = |key: &[u8]| {
        *spent += 1;
        row.clear();
        row.extend_from_slice(key);
        match parking {
            Parking::AsNull => Value::Null.encode(&mut row),
            _ => encode_spare(&index.parked.kind, bounds, *spent, &mut row),
        }
        parked.push_row(&row)
    };
    let only_wanted = parking == Parking::Wanted;
    ops::scan_changing_keys(db, new, &index.columns, only_wanted, &format!("{label}_wanted"), &mut take).await?;

    let scratch = Scratch::create(db, label, &[&key[..], column].concat(), &key).await?;
    fill(db, &scratch, &mut parked, None, &copy_row).await?;
    let parked = KeyedRows::new(&publication.rows, scratch);
    parked.update(db, column, None).run(db).await?;
    Ok(parked)
}

fn has_spare_values(kind: &ColumnType) -> bool {
    !matches!(kind, ColumnType::Json { .. } | ColumnType::Enum(_) | ColumnType::Other)
}

/// Encodes the `nth` value, counting from 1, that a column is unlikely to hold. A number lies outside the given range
/// of the column's numbers. The database refuses a value that is taken or does not fit.
fn encode_spare(kind: &ColumnType, (least, greatest): (i128, i128), nth: i64, out: &mut Vec<u8>) {
    let (above, below) = (greatest.saturating_add(nth.into()), least.saturating_sub(nth.into()));
    match *kind {
        // A partial index usually covers the rows where a flag is true.
        ColumnType::Bool => Value::Bool(false).encode(out),
        ColumnType::Int { max, .. } if above <= max.into() => Value::Int(above as i64).encode(out),
        ColumnType::Int { min, max } => {
            Value::Int(if below >= min.into() { below as i64 } else { max - nth }).encode(out)
        }
        ColumnType::Decimal { .. } => Value::Decimal(above.to_string().as_bytes()).encode(out),
        ColumnType::Float { .. } => Value::Float(above as f64).encode(out),
        ColumnType::Date => Value::Date(SPARE_DAYS + nth as i32).encode(out),
        ColumnType::Time { .. } => Value::Time(nth * SECOND % DAY).encode(out),
        ColumnType::Timestamp { .. } | ColumnType::Instant { .. } => Value::Timestamp(DAY + nth * SECOND).encode(out),
        ColumnType::Uuid => Value::text(&uuid::Uuid::new_v4().to_string()).encode(out),
        ColumnType::Bytes => Value::Bytes(format!("~{nth:x}").as_bytes()).encode(out),
        _ => Value::text(&format!("~{nth:x}")).encode(out),
    }
}
