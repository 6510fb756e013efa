//! Finds rows by their values, in a table that has no unique index.
//!
//! The table is scanned, and each row is looked up by a checksum among the distinct rows that are to be deleted. That
//! takes linear time, however many rows are equal or begin alike.

use super::{MySql, checksum};
use crate::db::backend::{CountedRows, DeleteByValue, Located};
use crate::db::{Connection, Dialect};
use crate::error::Result;
use crate::model::{Column, ColumnType};
use std::ops::Range;

/// For each group of identical rows in the list, the number of its first row and how many it has.
const COUNTS: &str = "bucketload_counts";
/// The same, with the values of that row and their checksum.
const DISTINCT: &str = "bucketload_distinct";
/// How many columns are tried as the only one in the checksum.
const MOST_TRIED_COLUMNS: usize = 3;
/// Such a column is good enough if no more than this many distinct rows have the checksum of another.
const MOST_SHARED_CHECKSUMS: u64 = 8;

pub async fn prepare(db: &mut Connection, counted: &CountedRows<'_>) -> Result<DeleteByValue> {
    let Located { table, locator: columns, list, listed, filter } = counted.rows;
    let (number, digest) = (MySql.quote(&counted.number.name), MySql.quote(&counted.digest.name));
    let indexed = |name| [Column::new(name, ColumnType::BIGINT)];
    db.create_temporary(COUNTS, "first_row BIGINT, copies BIGINT", &indexed("first_row")).await?;
    let count = format!("INSERT INTO {COUNTS} SELECT min({number}), count(*) FROM {list} GROUP BY {digest}");
    let distinct = db.execute(&count).await?;

    let summed = columns_to_sum(db, &counted.rows, distinct).await?;
    let definitions = format!("first_row BIGINT, {}, copies BIGINT, row_sum BIGINT", MySql.definitions(listed));
    db.create_temporary(DISTINCT, &definitions, &indexed("row_sum")).await?;
    db.execute(&format!(
        "INSERT INTO {DISTINCT} SELECT o.{number}, {}, c.copies, {} FROM {list} AS o JOIN {COUNTS} AS c ON c.first_row = o.{number}",
        MySql.list_of("o", listed),
        row_checksum("o", &listed[summed.clone()])
    ))
    .await?;

    let is_identical = |(column, listed): (&Column, &Column)| {
        let (ours, theirs) = (MySql.column_of("t", column), MySql.column_of("g", listed));
        match &column.kind {
            // The cast tells `smith` from `Smith `, which a collation may not.
            ColumnType::Text(_) | ColumnType::Json { binary: false } => {
                format!("CAST({ours} AS BINARY) <=> CAST({theirs} AS BINARY)")
            }
            kind => MySql.equal(&ours, "<=>", &theirs, kind),
        }
    };
    let rows = format!(
        "FROM {table} AS t STRAIGHT_JOIN {DISTINCT} AS g WHERE {} AND g.row_sum = {} AND {}",
        columns.iter().zip(listed).map(is_identical).collect::<Vec<_>>().join(" AND "),
        row_checksum("t", &columns[summed]),
        filter("t")
    );
    let select_excess = format!(
        "SELECT {} FROM (SELECT {}, g.copies AS _bucketload_copies,
             ROW_NUMBER() OVER (PARTITION BY g.first_row) AS _bucketload_place {rows}) AS k WHERE _bucketload_place > _bucketload_copies",
        MySql.list(counted.stored),
        MySql.list_of("t", counted.stored)
    );
    Ok(DeleteByValue { delete: format!("DELETE t {rows}"), select_excess })
}

/// The checksum is computed for every row of the table, so it covers just one column if that tells the rows apart.
async fn columns_to_sum(db: &mut Connection, rows: &Located<'_>, distinct: u64) -> Result<Range<usize>> {
    for place in 0..rows.listed.len().min(MOST_TRIED_COLUMNS) {
        let checksum = row_checksum("o", &rows.listed[place..=place]);
        let checksums = db.number(&format!("SELECT count(DISTINCT {checksum}) FROM {} AS o", rows.list)).await?;
        if checksums + MOST_SHARED_CHECKSUMS >= distinct {
            return Ok(place..place + 1);
        }
    }
    Ok(0..rows.listed.len())
}

/// An expression for a number that is the same for rows with the same bytes in these columns.
fn row_checksum(alias: &str, columns: &[Column]) -> String {
    checksum::of(columns.iter().map(|column| format!("CAST({} AS BINARY)", MySql.column_of(alias, column))))
}
