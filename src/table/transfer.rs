//! Writes rows from a spool to a table in bulk.

use crate::db::ops::Scratch;
use crate::db::{Connection, Dialect, Encoded};
use crate::error::Result;
use crate::model::{Batch, Column, Value};
use crate::spill::{RowPosition, RowSet, Spool, SpooledBatch};

/// Given a spooled row, appends the values that are to be written for it.
pub type RowEncoder<'a> = dyn Fn(RowPosition, &[u8], &mut Vec<u8>) + Sync + 'a;

const READ_AHEAD_BYTES: usize = 4 << 20;

/// One bulk write of a spool's rows: those in `only`, or all.
pub struct Transfer<'a> {
    dialect: &'static dyn Dialect,
    columns: &'a [Column],
    spool: &'a mut Spool,
    only: Option<&'a RowSet>,
    encode_row: &'a RowEncoder<'a>,
    entries: std::vec::IntoIter<SpooledBatch>,
    ready: Vec<Encoded>,
    rows: u64,
}

impl<'a> Transfer<'a> {
    pub fn new(
        db: &Connection,
        columns: &'a [Column],
        spool: &'a mut Spool,
        only: Option<&'a RowSet>,
        encode_row: &'a RowEncoder<'a>,
    ) -> Result<Self> {
        let (dialect, entries) = (db.dialect(), spool.entries()?.into_iter());
        Ok(Transfer { dialect, columns, spool, only, encode_row, entries, ready: Vec::new(), rows: 0 })
    }

    /// To pick a few rows out of many takes longer than to write them, so it is best done while the database is busy.
    pub fn read_ahead(&mut self) -> Result<()> {
        while self.ready.iter().map(Encoded::size).sum::<usize>() < READ_AHEAD_BYTES
            && let Some(encoded) = self.next()?
        {
            self.ready.push(encoded);
        }
        Ok(())
    }

    /// Writes the rows to the table that has this name in SQL, and returns how many they were.
    pub async fn write(mut self, db: &mut Connection, table: &str) -> Result<u64> {
        let mut ready = std::mem::take(&mut self.ready).into_iter();
        db.write(table, self.columns, &mut || ready.next().map_or_else(|| self.next(), |ready| Ok(Some(ready))))
            .await?;
        Ok(self.rows)
    }

    fn next(&mut self) -> Result<Option<Encoded>> {
        let mut out = Batch::default();
        while out.bytes.len() < Batch::FULL / 2
            && let Some(entry) = self.entries.next()
        {
            self.spool.each_of(entry, self.only, |place, row| {
                (self.encode_row)(place, row, &mut out.bytes);
                out.end_row();
                Ok(())
            })?;
        }
        self.rows += out.len() as u64;
        Ok((!out.is_empty()).then(|| self.dialect.encode(self.columns, &out)))
    }
}

/// The `RowEncoder` that leaves a row as it is.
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
    encode_row: &RowEncoder<'_>,
) -> Result<u64> {
    let numbered = |position: RowPosition, row: &[u8], out: &mut Vec<u8>| {
        Value::Int(position.sequence as i64).encode(out);
        encode_row(position, row, out);
    };
    let rows = Transfer::new(db, scratch.columns(), spool, only, &numbered)?.write(db, scratch.name()).await?;
    scratch.finish(db).await.map(|()| rows)
}
