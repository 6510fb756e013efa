//! Bulk writes from a spool.

use crate::db::{Connection, Dialect, Encoded};
use crate::error::Result;
use crate::model::{Batch, Column};
use crate::spill::RowSet;
use crate::spill::{RowPosition, Spool, SpooledBatch};

pub type Shape<'a> = dyn Fn(RowPosition, &[u8], &mut Vec<u8>) + Sync + 'a;

const READ_AHEAD_BYTES: usize = 4 << 20;

/// A spool's rows in `only`, or all, each as `shape` encodes it, on their way to a table.
pub struct Transfer<'a> {
    dialect: &'static dyn Dialect,
    columns: &'a [Column],
    spool: &'a mut Spool,
    only: Option<&'a RowSet>,
    shape: &'a Shape<'a>,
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
        shape: &'a Shape<'a>,
    ) -> Result<Self> {
        let (dialect, entries) = (db.dialect(), spool.entries()?.into_iter());
        Ok(Transfer { dialect, columns, spool, only, shape, entries, ready: Vec::new(), rows: 0 })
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

    /// Returns how many rows there were.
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
                (self.shape)(place, row, &mut out.bytes);
                out.end_row();
                Ok(())
            })?;
        }
        self.rows += out.len() as u64;
        Ok((!out.is_empty()).then(|| self.dialect.encode(self.columns, &out)))
    }
}

pub fn as_it_is(_: RowPosition, row: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(row);
}
