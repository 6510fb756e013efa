//! The forms in which rows go to a database and come back from it.

use crate::error::Result;
use crate::model::{Batch, Column, ColumnType};

/// One row of a small result, as text.
pub type Record = Vec<Option<String>>;

/// Rows in the format of one database's bulk write, as `Dialect::encode` makes them.
#[derive(Debug, Default)]
pub struct Encoded {
    pub(super) bytes: Vec<u8>,
    pub(super) rows: usize,
    /// Only for MySQL: the earliest of the rows' values in TIMESTAMP columns.
    pub(super) earliest_instant: Option<i64>,
}

impl Encoded {
    pub(super) fn new(bytes: Vec<u8>, rows: &Batch) -> Self {
        Encoded { bytes, rows: rows.len(), earliest_instant: None }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

/// Receives each row of a scan, as encoded values.
pub type RowSink<'a> = &'a mut (dyn FnMut(&[u8]) -> Result<()> + Send);

/// Gives the next rows to write, or None if none are ready. It must not wait, because a statement is open meanwhile.
pub type RowSource<'a> = &'a mut (dyn FnMut() -> Result<Option<Encoded>> + Send);

/// The text of a record's field. NULL reads as an empty text.
pub(super) fn field(record: &Record, index: usize) -> &str {
    record.get(index).and_then(Option::as_deref).unwrap_or_default()
}

/// The values of all the records in one list, without the NULLs.
pub(super) fn values_of(records: Vec<Record>) -> Vec<String> {
    records.into_iter().flatten().flatten().collect()
}

pub(super) fn kinds_of(columns: &[Column]) -> Vec<ColumnType> {
    columns.iter().map(|column| column.kind.clone()).collect()
}
