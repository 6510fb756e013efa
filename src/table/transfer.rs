//! Writes rows from a spool to a table in bulk.

use crate::db::Connection;
use crate::db::ops::Scratch;
use crate::error::Result;
use crate::model::{Batch, Column, Value};
use crate::spill::{RowPosition, RowSet, Spool};

/// Given a spooled row, appends the values that are to be written for it.
pub type RowMapper<'a> = dyn Fn(RowPosition, &[u8], &mut Vec<u8>) + Sync + 'a;

/// Writes a spool's rows in `only`, or all, to the table that has this name in SQL. Returns how many they were.
pub async fn transfer(
    db: &mut Connection,
    table: &str,
    columns: &[Column],
    spool: &mut Spool,
    only: Option<&RowSet>,
    encode_row: &RowMapper<'_>,
) -> Result<u64> {
    let (dialect, mut batches, mut count) = (db.dialect(), spool.entries()?.into_iter(), 0);
    let mut next = || {
        let mut out = Batch::default();
        while out.bytes.len() < Batch::FULL / 2
            && let Some(batch) = batches.next()
        {
            spool.each_of(batch, only, |position, row| {
                encode_row(position, row, &mut out.bytes);
                out.end_row();
                Ok(())
            })?;
        }
        count += out.len() as u64;
        Ok((!out.is_empty()).then(|| dialect.encode(columns, &out)))
    };
    db.write(table, columns, &mut next).await?;
    Ok(count)
}

/// The `RowMapper` that leaves a row as it is.
pub fn copy_row(_: RowPosition, row: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(row);
}

/// Fills a scratch table with a spool's rows in `only`, or all, and returns how many they were. Each row is numbered by
/// its place in the spool's order.
pub async fn fill(
    db: &mut Connection,
    scratch: &Scratch,
    spool: &mut Spool,
    only: Option<&RowSet>,
    encode_row: &RowMapper<'_>,
) -> Result<u64> {
    let numbered = |position: RowPosition, row: &[u8], out: &mut Vec<u8>| {
        Value::Int(position.sequence as i64).encode(out);
        encode_row(position, row, out);
    };
    let rows = transfer(db, scratch.name(), scratch.columns(), spool, only, &numbered).await?;
    scratch.finish(db).await.map(|()| rows)
}
