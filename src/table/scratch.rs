//! Bulk writes from a spool, and the temporary tables that publishing joins.

use super::{Spool, hashes::Marks};
use crate::db::{Connection, Encoded};
use crate::error::Result;
use crate::model::{Batch, Column, ColumnType, Value};

/// Orders a temporary table's rows, and tells them apart.
pub const SEQUENCE: &str = "_bucketload_sequence";

/// Where a spooled row stands: in the order of arrival, and in the order of parts and rows.
#[derive(Clone, Copy)]
pub struct Place {
    pub ordinal: u64,
    pub sequence: u64,
}

type Shape<'a> = dyn Fn(Place, &[u8], &mut Vec<u8>) + Sync + 'a;

/// Writes the rows in `only`, or all, each as `shape` encodes it.
pub async fn copy(
    db: &mut Connection,
    table: &str,
    columns: &[Column],
    spool: &mut Spool,
    only: Option<&Marks>,
    shape: &Shape<'_>,
) -> Result<u64> {
    let (dialect, mut entries) = (db.dialect(), spool.entries()?.into_iter());
    let (mut sequence, mut written) = (0, 0);
    let mut next = || -> Result<Option<Encoded>> {
        let mut out = Batch::default();
        while out.bytes.len() < Batch::FULL / 2
            && let Some(entry) = entries.next()
        {
            let is_wanted = |index: &u64| only.is_none_or(|only| only.contains(entry.first_ordinal + index));
            let mut wanted = (0..entry.rows).filter(is_wanted).peekable();
            if wanted.peek().is_some() {
                let batch = spool.read(entry.extent)?;
                for index in wanted {
                    shape(
                        Place { ordinal: entry.first_ordinal + index, sequence: sequence + index },
                        batch.row(index as usize),
                        &mut out.bytes,
                    );
                    out.end_row();
                }
            }
            sequence += entry.rows;
        }
        written += out.len() as u64;
        Ok((!out.is_empty()).then(|| dialect.encode(columns, &out)))
    };
    db.write(table, columns, &mut next).await?;
    Ok(written)
}

pub fn as_it_is(_: Place, row: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(row);
}

/// Creates a temporary table whose first column is `SEQUENCE`. Returns all its columns.
pub async fn create(db: &mut Connection, name: &str, columns: &[Column], indexed: &[Column]) -> Result<Vec<Column>> {
    let columns = [&[Column::new(SEQUENCE, ColumnType::BIGINT)], columns].concat();
    db.create_temporary(name, &db.dialect().definitions(&columns), indexed).await?;
    Ok(columns)
}

/// Creates such a table and fills it.
pub async fn fill(
    db: &mut Connection,
    name: &str,
    (columns, indexed): (&[Column], &[Column]),
    spool: &mut Spool,
    only: Option<&Marks>,
    shape: &Shape<'_>,
) -> Result<u64> {
    let columns = create(db, name, columns, indexed).await?;
    let numbered = |place: Place, row: &[u8], out: &mut Vec<u8>| {
        Value::Int(place.sequence as i64).encode(out);
        shape(place, row, out);
    };
    let rows = copy(db, name, &columns, spool, only, &numbered).await?;
    db.execute_any(db.dialect().analyze_temporary(name)).await?;
    Ok(rows)
}

/// Deletes from a temporary table the rows whose `SEQUENCE` a query gives.
/// The detour is for MySQL, where one statement may name a temporary table only once.
pub async fn discard(db: &mut Connection, table: &str, step: &str, query: &str) -> Result<u64> {
    let picked = format!("bucketload_{step}");
    create(db, &picked, &[], &[Column::new(SEQUENCE, ColumnType::BIGINT)]).await?;
    if db.execute(&format!("INSERT INTO {picked} {query}")).await? == 0 {
        return Ok(0);
    }
    db.execute(&format!("DELETE FROM {table} WHERE {SEQUENCE} IN (SELECT {SEQUENCE} FROM {picked})")).await
}
