//! Updates rows by deleting them and inserting them again.

use super::located::still_in_scope;
use super::scratch::SavedRows;
use super::{KeyedRows, Locator};
use crate::db::Connection;
use crate::db::backend::Located;
use crate::error::Result;
use crate::model::Column;

/// Replaces the table's paired rows with the new ones, and returns how many they were. `stored` is every column of the
/// table that can be written. Those that the new rows lack keep their values. The locator must not be by value.
pub async fn reinsert(db: &mut Connection, new: &KeyedRows<'_>, locator: &Locator, stored: &[Column]) -> Result<u64> {
    let (backend, table) = (db.backend(), new.table);
    let value = |column: &Column| {
        let is_supplied = new.rows.values().iter().any(|supplied| supplied.name == column.name);
        backend.column_of(if is_supplied { "n" } else { "t" }, column)
    };
    // The lock keeps others from changing the values that are carried over.
    let select = |list: String| backend.locking(format!("SELECT {list} FROM {}", new.pairs("n", "t")), "t");
    let values = select(stored.iter().map(value).collect::<Vec<_>>().join(", "));
    let replacements = SavedRows::from_query(db, "moved", stored, &values).await?;

    let listed = locator.copies(backend);
    let list = SavedRows::from_query(db, "left", &listed, &select(backend.list_of("t", &locator.columns))).await?;
    let filter = |alias: &str| still_in_scope(table, alias);
    let replaced =
        Located { table: &table.name, locator: &locator.columns, list: &list.name, listed: &listed, filter: &filter };
    db.execute(&backend.delete_located(&replaced)).await?;
    replacements.insert_into(db, &table.name).await
}
