//! Reads Parquet, a row group at a time, and only the columns that are used.

mod cells;
mod columns;
mod digest;
mod fetch;
mod footer;
mod library;
mod row_group;
mod scalar;
mod thrift;

pub use digest::{digest_mask, partial_digest};

use super::limits::row_too_long;
use super::{Block, ColumnUse, FileBytes, MOST_ROW_BYTES, RangeSource, ReadOptions, ReadOutput, Reader};
use super::{ResumeToken, Signature};
use crate::error::{Kind, Result};
use crate::model::Batch;
use crate::model::text::counted;
use arrow_array::RecordBatch;
use columns::ParquetColumn;
use fetch::{ChunkFetcher, WholeCopy};
use footer::Footer;
use parquet::arrow::{ProjectionMask, arrow_reader::ParquetRecordBatchReaderBuilder};
use row_group::{RowGroup, RowGroupBytes};
use serde::{Deserialize, Serialize};
use std::io::BufRead;

pub struct ParquetReader;

/// How far a file has been read. It has no offset, since a resumed read needs the footer too.
#[derive(Default, Serialize, Deserialize)]
struct ParquetPosition {
    parquet_rows: u64,
}

impl Reader for ParquetReader {
    fn recognizes(&self, signature: Signature) -> bool {
        match signature {
            Signature::Start { bytes: [_, ..], name } if name.ends_with(".parquet") => true,
            // A CSV header may start with these letters too, but no control character follows them.
            Signature::Start { bytes: [b'P', b'A', b'R', b'1' | b'E', rest @ ..], .. } => {
                rest.starts_with(b"\x15") || rest.contains(&0)
            }
            _ => false,
        }
    }

    fn read(&self, bytes: FileBytes, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
        match options.file.ranges.filter(|_| !bytes.is_unpacked()) {
            Some(source) => read(source, Some(bytes.into_stream()), options, output),
            None => read(&WholeCopy::of(bytes)?, None, options, output),
        }
    }
}

/// `stream` is the download that has been begun, if `source` is not a copy of it.
fn read<'a>(
    source: &'a dyn RangeSource,
    stream: Option<Box<dyn BufRead + 'a>>,
    options: &ReadOptions,
    output: &mut ReadOutput,
) -> Result<()> {
    let footer = Footer::read(source)?;
    let columns = columns::of(&footer, options)?;
    output.describe(format!("Parquet, {}", counted(footer.parquet().num_row_groups(), "row group")));
    output.begin_table(columns::schema(&columns))?;

    let mut roots = vec![false; footer.arrow.schema().fields().len()];
    for (index, column) in columns.iter().enumerate() {
        roots[column.root] |= !matches!(output.use_of(index), ColumnUse::Unused);
    }
    let given = options.resume.map_or(Ok(ParquetPosition::default()), ResumeToken::state)?.parquet_rows;
    let mut groups = row_group::plan(&footer, &roots)?;
    groups.retain(|group| group.rows.end > given + 1);

    let mut fetcher = ChunkFetcher::new(source, stream, &footer, &groups);
    let mut rows = RowSender { columns: &columns, roots: &roots, given, block: Block::default(), output };
    for group in &groups {
        let bytes = RowGroupBytes::fetch(group, &mut fetcher)?;
        rows.send_group(&footer, group, bytes, options.format.block_bytes)?;
    }
    if let Some(hash) = fetcher.partial_hash() {
        source.finish_early((given == 0).then(|| digest::spell(hash, &roots)));
    }
    Ok(())
}

/// Decodes row groups, and hands their rows over in blocks.
struct RowSender<'a, 'b> {
    columns: &'a [ParquetColumn<'a>],
    /// For each of the file's top-level columns, whether it is read.
    roots: &'a [bool],
    /// How many rows have been handed over, in this run or an earlier one.
    given: u64,
    block: Block,
    output: &'a mut ReadOutput<'b>,
}

impl RowSender<'_, '_> {
    fn send_group(
        &mut self,
        footer: &Footer,
        group: &RowGroup,
        bytes: RowGroupBytes,
        block_bytes: usize,
    ) -> Result<()> {
        let explain = |error| bytes.explain(error).at(format!("row group {}", group.index + 1));
        let read = (0..self.roots.len()).filter(|root| self.roots[*root]);
        let reader = library::call(|| {
            ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), footer.arrow.clone())
                .with_row_groups(vec![group.index])
                .with_projection(ProjectionMask::roots(footer.arrow.parquet_schema(), read))
                .with_batch_size(group.rows_in(block_bytes, self.columns.len()))
                .build()
        });
        let (mut reader, mut next_row) = (reader.map_err(explain)?, group.rows.start);
        while next_row <= group.rows.end
            && let Some(batch) = library::call(|| reader.next().transpose()).map_err(explain)?
        {
            let seen = (self.given + 1 - next_row).min(batch.num_rows() as u64) as usize;
            next_row += batch.num_rows() as u64;
            self.send_batch(&batch, seen)?;
        }
        if next_row != group.rows.end {
            let stated = counted(group.rows.end - group.rows.start, "row");
            return Err(explain(library::damaged(format!("it does not have the {stated} that the footer states"))));
        }
        Ok(())
    }

    /// Sends the rows from `start` on. A dictionary can make a small batch stand for very much text, so a block that
    /// grows too large is begun again with half as many rows.
    fn send_batch(&mut self, batch: &RecordBatch, mut start: usize) -> Result<()> {
        let mut step = batch.num_rows();
        while start < batch.num_rows() {
            step = step.min(batch.num_rows() - start);
            let most_bytes = if step == 1 { MOST_ROW_BYTES } else { 4 * Batch::FULL };
            if self.fill_block(&batch.slice(start, step), most_bytes)? {
                (start, self.given) = (start + step, self.given + step as u64);
                self.output.take(&self.block, ResumeToken::new(&ParquetPosition { parquet_rows: self.given }))?;
            } else if step > 1 {
                step /= 2;
            } else {
                return Err(row_too_long().at(format!("row {}", self.given + 1)));
            }
        }
        Ok(())
    }

    /// Returns whether the rows fit in `most_bytes`.
    fn fill_block(&mut self, batch: &RecordBatch, most_bytes: usize) -> Result<bool> {
        self.block.begin_columns(self.given + 1..self.given + 1 + batch.num_rows() as u64, self.columns.len());
        let mut arrays = batch.columns().iter();
        let arrays: Vec<_> = self.roots.iter().map(|is_read| is_read.then(|| arrays.next()).flatten()).collect();
        for (index, column) in self.columns.iter().enumerate() {
            let usage = self.output.use_of(index);
            if !matches!(usage, ColumnUse::Unused) {
                let array = arrays[column.root].ok_or_else(|| Kind::Data.error("the Parquet file lacks a column"))?;
                let filler = cells::ColumnFiller { block: &mut self.block, index, usage, most_bytes };
                if !library::call(|| Ok::<_, String>(filler.fill(column, array)))? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
