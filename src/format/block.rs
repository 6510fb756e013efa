//! A block of rows, in which every format hands over its cells.

use super::number_format::NumberFormat;
use crate::cast::{Cell, CellKind};
use crate::model::{Batch, Value};
use std::{borrow::Cow, ops::Range, sync::Arc};

/// Where a cell's text lies in its block.
#[derive(Clone, Copy)]
struct CellSpan {
    start: u32,
    end: u32,
    kind: CellKind,
}

impl CellSpan {
    const NULL: Self = CellSpan { start: 0, end: 0, kind: CellKind::Null };
}

/// A row that the reader could not make sense of.
struct BrokenRow {
    /// The index in the block's cells at which the row ends. No other row ends there, since a broken one has a cell.
    end: usize,
    text: String,
    reason: String,
}

/// Rows whose cells share one buffer. A reader adds cells to the open row, and then closes that row.
#[derive(Default)]
pub struct Block {
    text: Vec<u8>,
    cells: Vec<CellSpan>,
    /// For each row, its number in the file and the index in `cells` at which it ends.
    rows: Vec<(u64, usize)>,
    /// The display formats that [`CellKind::Number`] refers to.
    pub formats: Arc<[NumberFormat]>,
    /// [`Block::end_row`] keeps a row of several empty fields, which in a database's unload is a row of NULLs.
    pub keeps_empty_rows: bool,
    broken: Vec<BrokenRow>,
    /// The columns whose cells hold encoded values, each with the stretch of `text` that those take.
    encoded: Vec<(usize, Range<usize>)>,
}

/// Fills one column of a block from top to bottom.
pub struct ColumnWriter<'a> {
    text: &'a mut Vec<u8>,
    cells: std::iter::StepBy<std::slice::IterMut<'a, CellSpan>>,
}

impl ColumnWriter<'_> {
    /// Fills the next row's cell. `write` appends its text, and returns its kind.
    #[inline(always)]
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>) -> CellKind) {
        let start = self.text.len() as u32;
        let kind = write(self.text);
        if let Some(cell) = self.cells.next() {
            *cell = CellSpan { start, end: self.text.len() as u32, kind };
        }
    }

    /// How many bytes of text the whole block has.
    #[inline(always)]
    pub fn block_bytes(&self) -> usize {
        self.text.len()
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub number: u64,
    block: &'a Block,
    cells: &'a [CellSpan],
}

impl Block {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Roughly how many bytes of a file the block stands for.
    pub fn size(&self) -> usize {
        self.text.len() + self.cells.len() * 4
    }

    pub fn has_nul(&self) -> bool {
        let mut start = 0;
        self.encoded.iter().any(|(_, values)| {
            memchr::memchr(0, &self.text[std::mem::replace(&mut start, values.end)..values.start]).is_some()
        }) || memchr::memchr(0, &self.text[start..]).is_some()
    }

    /// Whether the column's cells, unless they are NULL, hold the bytes of [`Value::encode`] in place of text. A reader
    /// gives such cells only where [`super::ColumnUse`] allows it, and only values that the column takes as they are.
    pub fn is_encoded(&self, column: usize) -> bool {
        self.encoded.iter().any(|(encoded, _)| *encoded == column)
    }

    /// Empties the block. It keeps its buffers, unless a very long row has made them large.
    pub fn clear(&mut self) {
        self.text.clear();
        if self.text.capacity() > 8 * Batch::FULL {
            self.text = Vec::new();
        }
        self.cells.clear();
        self.rows.clear();
        self.broken.clear();
        self.encoded.clear();
    }

    #[inline]
    fn open_row_start(&self) -> usize {
        self.rows.last().map_or(0, |row| row.1)
    }

    /// Adds a cell to the open row, and empty ones for any gap before it.
    #[inline(always)]
    pub fn put(&mut self, column: usize, kind: CellKind, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.text.len() as u32;
        write(&mut self.text);
        let (index, span) = (self.open_row_start() + column, CellSpan { start, end: self.text.len() as u32, kind });
        if index == self.cells.len() {
            return self.cells.push(span);
        }
        if index > self.cells.len() {
            self.cells.resize(index + 1, CellSpan { start, end: start, kind: CellKind::Text });
        }
        self.cells[index] = span;
    }

    /// Adds a typed value to the open row. A gap is not a NULL, so a reader of typed values puts one in every column.
    #[inline]
    pub fn put_value(&mut self, column: usize, value: Value) {
        let kind = match value {
            Value::Null => CellKind::Null,
            Value::Text(_) => CellKind::String,
            Value::Float(_) => CellKind::Number(0),
            _ => CellKind::Plain,
        };
        self.put(column, kind, |out| value.write_text(out));
    }

    /// Makes the open row `width` NULLs, in place of any cells that it has. [`Block::put`] then replaces some.
    #[inline]
    pub fn begin_record(&mut self, width: usize) {
        let start = self.open_row_start();
        self.cells.truncate(start);
        self.cells.resize(start + width, CellSpan::NULL);
    }

    /// Closes the open row as one that must be rejected. `text` is how the file has it. The cells that were read before
    /// the fault stay, since they may show the row's key.
    pub fn end_broken_record(&mut self, number: u64, text: String, reason: String) {
        self.cells.resize(self.cells.len().max(self.open_row_start() + 1), CellSpan::NULL);
        self.broken.push(BrokenRow { end: self.cells.len(), text, reason });
        self.end_record(number);
    }

    /// Replaces the block's contents with rows of NULLs that have these numbers, to be filled a column at a time.
    pub fn begin_columns(&mut self, numbers: Range<u64>, width: usize) {
        self.clear();
        self.rows.extend(numbers.zip(1..).map(|(number, count)| (number, count * width)));
        self.cells.resize(self.rows.len() * width, CellSpan::NULL);
    }

    /// Fills a column of the rows that [`Block::begin_columns`] made.
    pub fn fill_column<T>(&mut self, column: usize, is_encoded: bool, fill: impl FnOnce(ColumnWriter) -> T) -> T {
        let (start, width) = (self.text.len(), self.rows[0].1);
        let filled = fill(ColumnWriter { text: &mut self.text, cells: self.cells[column..].iter_mut().step_by(width) });
        self.encoded.extend(is_encoded.then_some((column, start..self.text.len())));
        filled
    }

    /// Empties the block and copies in a stretch of CSV, whose cells [`Block::put_range`] then marks without copying.
    pub fn begin_text(&mut self, text: &[u8]) {
        self.clear();
        self.text.extend_from_slice(text);
    }

    /// Adds a cell to the open row, as a range of the text given to [`Block::begin_text`].
    #[inline(always)]
    pub fn put_range(&mut self, range: Range<usize>) {
        self.cells.push(CellSpan { start: range.start as u32, end: range.end as u32, kind: CellKind::Text });
    }

    /// Adds a cell that has no text, such as a NULL, to the open row.
    pub fn put_empty(&mut self, kind: CellKind) {
        self.cells.push(CellSpan { start: 0, end: 0, kind });
    }

    /// The text that the cells are cut from. One search of it can show that no cell has some character.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Overwrites one byte of the text. Both it and `byte` must be ASCII.
    pub fn set_byte(&mut self, place: usize, byte: u8) {
        self.text[place] = byte;
    }

    /// Cuts each cell of a column down to the range of its bytes that `keep` returns, if it returns one.
    pub fn trim_column(&mut self, column: usize, mut keep: impl FnMut(Cell) -> Option<Range<usize>>) {
        let mut start = 0;
        for &(_, end) in &self.rows {
            if let Some(span) = self.cells[start..end].get_mut(column)
                && let Some(kept) =
                    keep(Cell { bytes: &self.text[span.start as usize..span.end as usize], kind: span.kind })
            {
                (span.start, span.end) = (span.start + kept.start as u32, span.start + kept.end as u32);
            }
            start = end;
        }
    }

    /// Removes the bytes at `places`, in ascending order, from a range of the text, and returns the shortened range.
    #[inline(always)]
    pub fn remove_bytes(&mut self, range: Range<usize>, places: &[usize]) -> Range<usize> {
        for (removed, place) in places.iter().enumerate() {
            let until = places.get(removed + 1).copied().unwrap_or(range.end);
            self.text.copy_within(place + 1..until, place - removed);
        }
        range.start..range.end - places.len()
    }

    /// Drops the open row, and the text from `length` on.
    pub fn end_text(&mut self, length: usize) {
        self.cells.truncate(self.open_row_start());
        self.text.truncate(length);
    }

    /// Closes the open row, even if all its cells are NULL. `number` is the row's place in the file, from 1.
    #[inline]
    pub fn end_record(&mut self, number: u64) {
        self.rows.push((number, self.cells.len()));
    }

    /// Closes the open row of a CSV file or a sheet, or drops it if it is blank.
    #[inline]
    pub fn end_row(&mut self, number: u64) {
        let start = self.open_row_start();
        if (Row { number, block: self, cells: &self.cells[start..] }).cells().all(Cell::is_blank)
            && !(self.keeps_empty_rows && self.cells.len() > start + 1)
        {
            self.cells.truncate(start);
        } else {
            self.end_record(number);
        }
    }

    /// Moves another block's rows to the end of this one. Both must have the same formats.
    pub fn absorb(&mut self, other: &mut Block) {
        if self.is_empty() {
            std::mem::swap(self, other);
        }
        for row in other.rows() {
            row.cells()
                .enumerate()
                .for_each(|(column, cell)| self.put(column, cell.kind, |out| out.extend(cell.bytes)));
            self.end_record(row.number);
        }
        other.clear();
    }

    /// Keeps only the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
        self.cells.truncate(self.open_row_start());
    }

    /// Removes the rows for which `keep` is false. Their text stays until the block is cleared.
    pub fn retain_rows(&mut self, mut keep: impl FnMut(Row) -> bool) {
        let (mut start, mut kept_rows, mut kept_cells) = (0, 0, 0);
        for index in 0..self.len() {
            let (number, end) = self.rows[index];
            if keep(Row { number, block: self, cells: &self.cells[start..end] }) {
                if kept_cells < start {
                    self.cells.copy_within(start..end, kept_cells);
                }
                kept_cells += end - start;
                self.rows[kept_rows] = (number, kept_cells);
                kept_rows += 1;
            }
            start = end;
        }
        self.rows.truncate(kept_rows);
        self.cells.truncate(kept_cells);
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        let start = index.checked_sub(1).map_or(0, |before| self.rows[before].1);
        let (number, end) = self.rows[index];
        Row { number, block: self, cells: &self.cells[start..end] }
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = Row<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }
}

impl<'a> Row<'a> {
    #[inline]
    pub fn width(self) -> usize {
        self.cells.len()
    }

    /// A column past the row's end is empty.
    #[inline]
    pub fn cell(self, column: usize) -> Cell<'a> {
        let read =
            |span: &CellSpan| Cell { bytes: &self.block.text[span.start as usize..span.end as usize], kind: span.kind };
        self.cells.get(column).map_or(Cell::EMPTY, read)
    }

    #[inline]
    pub fn cells(self) -> impl Iterator<Item = Cell<'a>> {
        (0..self.width()).map(move |column| self.cell(column))
    }

    /// The cells that are not blank, each with its column.
    pub fn filled(self) -> impl Iterator<Item = (usize, Cell<'a>)> {
        self.cells().enumerate().filter(|(_, cell)| !cell.is_blank())
    }

    pub fn format_of(self, cell: Cell) -> Option<&'a NumberFormat> {
        match cell.kind {
            CellKind::Number(index) => self.block.formats.get(usize::from(index)),
            _ => None,
        }
    }

    /// A cell's text in its display format, but with no digit rounded away.
    pub fn shown(self, cell: Cell<'a>) -> Cow<'a, str> {
        self.format_of(cell).map_or(cell.text().into(), |format| format.show(cell.text()))
    }

    /// The reason to reject a row that the reader could not make sense of.
    #[inline]
    pub fn fault(self) -> Option<&'a str> {
        if self.block.broken.is_empty() { None } else { self.broken().map(|broken| broken.reason.as_str()) }
    }

    fn broken(self) -> Option<&'a BrokenRow> {
        let end = self.block.cells.element_offset(self.cells.last()?)? + 1;
        self.block.broken.binary_search_by_key(&end, |broken| broken.end).ok().map(|index| &self.block.broken[index])
    }

    /// The row as one line, for a message.
    pub fn joined(self) -> String {
        if let Some(broken) = self.broken() {
            return broken.text.clone();
        }
        self.cells().take(200).map(Cell::text).collect::<Vec<_>>().join(",")
    }
}
