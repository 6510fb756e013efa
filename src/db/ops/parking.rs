//! The queries that find which rows are in the way when rows exchange the values of a unique index.

use super::KeyedRows;
use super::scratch::SavedRows;
use crate::db::{Connection, RowSink, kinds_of, values_of};
use crate::error::Result;
use crate::model::Column;

/// Reads the keys of the table's rows whose values in the `indexed` columns are to change. With `only_wanted`, it reads
/// only those whose present values are to go to one of the new rows. That takes a temporary table, which gets `label`.
pub async fn scan_changing_keys(
    db: &mut Connection,
    new: &KeyedRows<'_>,
    indexed: &[Column],
    only_wanted: bool,
    label: &str,
    each: RowSink<'_>,
) -> Result<()> {
    let (dialect, key) = (db.dialect(), new.rows.key());
    let mut changing = format!(
        "SELECT {} FROM {} WHERE {}",
        dialect.list_of("n", key),
        new.pairs("n", "t"),
        new.differ("n", "t", indexed)
    );
    if only_wanted {
        // The values are copied, because in MySQL a statement may name a temporary table only once.
        let values = format!("SELECT {} FROM {}", dialect.list(indexed), new.rows.name());
        let wanted = SavedRows::from_query(db, label, indexed, &values).await?;
        changing += &format!(" AND ({}) IN ({})", dialect.list_of("t", indexed), wanted.select(dialect));
    }
    db.scan(&format!("SELECT {} FROM ({changing}) AS p", dialect.read_list(key)), &kinds_of(key), each).await
}

/// The least and the greatest of zero and a column's numbers, in the whole table and in the new rows, without
/// fractions.
pub async fn number_range(db: &mut Connection, new: &KeyedRows<'_>, column: &Column) -> Result<(i128, i128)> {
    let (name, mut range) = (db.dialect().quote(&column.name), (0, 0));
    let queries =
        [&new.table.name, new.rows.name()].map(|table| format!("SELECT min({name}), max({name}) FROM {table}"));
    for text in values_of(db.query(&queries.join(" UNION ALL ")).await?) {
        let number = text.parse().unwrap_or_else(|_| text.parse::<f64>().unwrap_or(0.0) as i64 as i128);
        range = (number.min(range.0), number.max(range.1));
    }
    Ok(range)
}
