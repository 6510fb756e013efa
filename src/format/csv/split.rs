//! Splits text into cells, as far as its last whole record.
//!
//! The CSV libraries accept any input, so with them a stray quote would swallow the rows after it unnoticed.

use super::{dialect::CsvDialect, special::SpecialBytes};
use crate::config::Escape;
use crate::format::{Block, MOST_COLUMNS};
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SyntaxError {
    Unclosed,
    TextAfterQuote,
    TooWide,
}

#[derive(Debug, PartialEq)]
pub struct SplitOutcome {
    /// How much of the text the whole records take.
    pub consumed: usize,
    /// The number of the record after the whole ones.
    pub next_row: u64,
    /// What is wrong with that record, if anything.
    pub error: Option<SyntaxError>,
}

/// Replaces the contents of `block`. `at_end` says that no more text follows. Rows are numbered as in a spreadsheet:
/// blank lines count, and line breaks inside a field do not.
pub fn split(text: &[u8], dialect: CsvDialect, at_end: bool, first_row: u64, block: &mut Block) -> SplitOutcome {
    // A carriage return at the end is left for the next call, because a line feed may follow it.
    let text = if at_end { text } else { text.strip_suffix(b"\r").unwrap_or(text) };
    let specials = SpecialBytes::new(text, dialect.delimiter);
    let mut splitter = Splitter { text, dialect, at_end, specials, start: 0, escapes: Vec::new() };
    let mut split = SplitOutcome { consumed: 0, next_row: first_row, error: None };
    block.begin_text(text);
    while split.consumed < text.len() {
        if let Err(error) = splitter.record(block) {
            split.error = error;
            break;
        }
        block.end_row(split.next_row);
        split.next_row += 1;
        split.consumed = splitter.start.min(text.len());
    }
    block.end_text(split.consumed);
    split
}

/// Why a record's end was not found: a syntax error, or `None` if more text is needed.
type Unfinished = Option<SyntaxError>;

struct Splitter<'a> {
    text: &'a [u8],
    dialect: CsvDialect,
    at_end: bool,
    specials: SpecialBytes<'a>,
    /// Where the next field starts.
    start: usize,
    /// The indexes of the current field's escape characters, which are removed from its cell.
    escapes: Vec<usize>,
}

impl Splitter<'_> {
    #[inline(always)]
    fn record(&mut self, block: &mut Block) -> Result<(), Unfinished> {
        for _ in 0..MOST_COLUMNS {
            let mut end = self.specials.next();
            if self.text.get(end).is_some_and(|byte| self.ends_field(*byte)) {
                block.put_range(self.start..end);
            } else {
                let cell;
                (cell, end) = self.special_field(end)?;
                let cell = block.remove_bytes(cell, &self.escapes);
                block.put_range(cell);
            }
            self.start = end + 1;
            match self.text[end..] {
                [byte, ..] if byte == self.dialect.delimiter => continue,
                [b'\r', b'\n', ..] => self.start = self.specials.next() + 1,
                _ => {}
            }
            return Ok(());
        }
        Err(Some(SyntaxError::TooWide))
    }

    #[inline(always)]
    fn ends_field(&self, byte: u8) -> bool {
        byte == self.dialect.delimiter || byte == b'\n' || byte == b'\r'
    }

    #[inline(always)]
    fn is_padding(&self, range: Range<usize>) -> bool {
        self.text[range].iter().rev().all(|byte| *byte == b' ')
    }

    #[inline(always)]
    fn is_escapable(&self, byte: u8) -> bool {
        matches!(byte, b'"' | b'\\')
            || (self.dialect.escape == Escape::Everywhere && (self.ends_field(byte) || byte == b'\''))
    }

    #[inline(always)]
    fn escape(&mut self, at: usize) {
        self.escapes.push(at);
        self.specials.pass(self.text[at + 1]);
    }

    /// Reads a field whose first special byte, at `at`, does not end it. Returns the range of its cell, and the field's
    /// end.
    #[inline(always)]
    fn special_field(&mut self, mut at: usize) -> Result<(Range<usize>, usize), Unfinished> {
        self.escapes.clear();
        // A quote opens a field only at the field's start. In `5" pipe` it is an ordinary character.
        if self.dialect.quotes && self.text.get(at) == Some(&b'"') && self.is_padding(self.start..at) {
            return self.quoted_field(at + 1);
        }
        loop {
            match self.text[at..] {
                [] if !self.at_end => return Err(None),
                [] => break,
                [byte, ..] if self.ends_field(byte) => break,
                [b'\\', next, ..] if self.dialect.escape == Escape::Everywhere && self.is_escapable(next) => {
                    self.escape(at)
                }
                _ => {}
            }
            at = self.specials.next();
        }
        Ok((self.start..at, at))
    }

    #[inline(always)]
    fn quoted_field(&mut self, start: usize) -> Result<(Range<usize>, usize), Unfinished> {
        let close = loop {
            let at = self.specials.next();
            match self.text[at..] {
                [] => return Err(self.at_end.then_some(SyntaxError::Unclosed)),
                [b'"', b'"', ..] => self.escape(at),
                [b'"', ..] => break at,
                [b'\\', next, ..] if self.dialect.escape != Escape::None && self.is_escapable(next) => self.escape(at),
                _ => {}
            }
        };
        let end = self.specials.next();
        match self.text.get(end) {
            _ if !self.is_padding(close + 1..end) => Err(Some(SyntaxError::TextAfterQuote)),
            Some(byte) if !self.ends_field(*byte) => Err(Some(SyntaxError::TextAfterQuote)),
            None if !self.at_end => Err(None),
            _ => Ok((start..close, end)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type NumberedRows = Vec<(u64, Vec<Vec<u8>>)>;

    fn rows_of(block: &Block) -> NumberedRows {
        block.rows().map(|row| (row.number, row.cells().map(|cell| cell.bytes.to_vec()).collect())).collect()
    }

    fn random_text(random: &mut fastrand::Rng, most: usize) -> Vec<u8> {
        (0..random.usize(..most)).map(|_| *random.choice(b"aaabbbccc  ,,,;\"\"\\'\r\n").unwrap()).collect()
    }

    #[test]
    fn what_the_csv_crate_writes_is_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let record =
                |number| (number, vec![b"x".to_vec(), random_text(&mut random, 90), random_text(&mut random, 4)]);
            let rows: NumberedRows = (1..6).map(record).collect();
            let style = random.choice([csv::QuoteStyle::Always, csv::QuoteStyle::Necessary]).unwrap();
            let line_end = random.choice([csv::Terminator::CRLF, csv::Terminator::Any(b'\n')]).unwrap();
            let mut writer = csv::WriterBuilder::new().quote_style(style).terminator(line_end).from_writer(Vec::new());
            rows.iter().for_each(|(_, cells)| writer.write_record(cells).unwrap());
            let (text, mut block) = (writer.into_inner().unwrap(), Block::default());
            let split =
                split(&text, CsvDialect { delimiter: b',', quotes: true, escape: Escape::None }, true, 1, &mut block);
            assert_eq!(split, SplitOutcome { consumed: text.len(), next_row: 6, error: None });
            assert_eq!(rows_of(&block), rows);
        }
    }

    #[test]
    fn where_the_text_is_cut_changes_nothing() {
        let (mut random, mut block) = (fastrand::Rng::with_seed(2), Block::default());
        for _ in 0..20_000 {
            let escape = random.choice([Escape::None, Escape::Quoted, Escape::Everywhere]).unwrap();
            let dialect = CsvDialect { delimiter: *random.choice(b", ").unwrap(), quotes: random.bool(), escape };
            let text = random_text(&mut random, 150);
            let whole = split(&text, dialect, true, 1, &mut block);
            let expected = rows_of(&block);

            let first = split(&text[..random.usize(..=text.len())], dialect, false, 1, &mut block);
            let mut rows = rows_of(&block);
            let rest = split(&text[first.consumed..], dialect, true, first.next_row, &mut block);
            rows.extend(rows_of(&block));
            assert!(first.error.is_none() || first.error == whole.error, "{}", text.escape_ascii());
            assert_eq!((rows, rest.next_row, rest.error), (expected, whole.next_row, whole.error));
        }
    }
}
