//! Turns a file's bytes into blocks of cells. Nothing outside this module knows one file format from another.
//!
//! [`read`] unpacks a file (`container`), picks the [`Reader`] that recognizes it (`readers`), and passes what the
//! reader gives to a [`BlockConsumer`]. CSV files and workbooks do not say where their table starts and ends, so their
//! readers go through `grid`, which finds the header and the footer.
//!
//! To add a format, implement [`Reader`] in a new file and list it in `readers.rs`. `parquet/` has typed values, and
//! `json/` finds its columns as it goes.

mod archive;
mod block;
mod bytes;
mod container;
mod csv;
mod file;
mod file_schema;
mod grid;
mod json;
mod limits;
pub mod names;
mod nested;
mod number_format;
mod output;
mod parquet;
mod reader;
mod readers;
mod resume;
mod unsupported;
mod workbook;

pub use block::{Block, ColumnWriter, Row};
pub use bytes::{ByteRanges, FileBytes, RangeSource};
pub use file::FileInfo;
pub use file_schema::{FileSchema, HeaderBasis};
pub use limits::{MOST_COLUMNS, MOST_NESTING, MOST_ROW_BYTES};
pub use output::{BlockConsumer, ColumnUse, ReadOutput, Reading};
pub use parquet::{digest_mask, partial_digest};
pub use reader::{ReadOptions, Reader, Signature};
pub use resume::ResumeToken;

use crate::error::Result;
use std::io::BufRead;

/// Reads a file of any format into `consumer`. With a resume token, `input` starts at the token's offset.
pub fn read(input: &mut dyn BufRead, options: &ReadOptions, consumer: &mut dyn BlockConsumer) -> Result<Reading> {
    let mut output = ReadOutput::new(consumer);
    let result = container::read(input, options, &mut output);
    output.finish(result)
}
