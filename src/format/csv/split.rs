//! Splits text into cells, as far as its last whole record.
//!
//! The CSV libraries accept any input, so with them a stray quote would swallow the rows after it unnoticed.

use super::{dialect::CsvDialect, special::SpecialBytes};
use crate::cast::CellKind;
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
    if dialect.delimiter.as_bytes().len() == 1 {
        return split_records::<false>(text, dialect, at_end, first_row, block);
    }
    // Only whole lines are taken, so that the text cannot end inside a delimiter.
    let lines = if at_end { text.len() } else { memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1) };
    split_records::<true>(&text[..lines], dialect, at_end, first_row, block)
}

fn split_records<const LONG: bool>(
    text: &[u8],
    dialect: CsvDialect,
    at_end: bool,
    first_row: u64,
    block: &mut Block,
) -> SplitOutcome {
    // A carriage return at the end is left for the next call, because a line feed may follow it.
    let text = if at_end { text } else { text.strip_suffix(b"\r").unwrap_or(text) };
    let specials = SpecialBytes::new(text, dialect.delimiter.first_byte());
    let mut splitter =
        Splitter::<LONG> { text, dialect, at_end, specials, start: 0, escapes: Vec::new(), has_null: false };
    let mut split = SplitOutcome { consumed: 0, next_row: first_row, error: None };
    block.begin_text(text);
    while split.consumed < text.len() {
        if let Err(error) = splitter.record(block) {
            split.error = error;
            break;
        }
        if std::mem::take(&mut splitter.has_null) {
            block.end_record(split.next_row);
        } else {
            block.end_row(split.next_row);
        }
        split.next_row += 1;
        split.consumed = splitter.start.min(text.len());
    }
    block.end_text(split.consumed);
    split
}

/// Why a record's end was not found: a syntax error, or `None` if more text is needed.
type Unfinished = Option<SyntaxError>;

/// `LONG` says that the delimiter has several bytes, so that the usual ones do not pay for those.
struct Splitter<'a, const LONG: bool> {
    text: &'a [u8],
    dialect: CsvDialect,
    at_end: bool,
    specials: SpecialBytes<'a>,
    /// Where the next field starts.
    start: usize,
    /// The indexes of the current field's escape characters, which are removed from its cell.
    escapes: Vec<usize>,
    /// The current record has a `\N`, so it is no blank line even if all its cells are empty.
    has_null: bool,
}

impl<const LONG: bool> Splitter<'_, LONG> {
    #[inline(always)]
    fn record(&mut self, block: &mut Block) -> Result<(), Unfinished> {
        for _ in 0..MOST_COLUMNS {
            let mut end = self.specials.next();
            if self.ends_field(end) {
                block.put_range(self.start..end);
            } else {
                end = self.special_field(end, block)?;
            }
            self.start = end + 1;
            match self.text[end..] {
                [byte, ..] if byte == self.dialect.delimiter.first_byte() => {
                    if LONG {
                        let rest = &self.dialect.delimiter.as_bytes()[1..];
                        rest.iter().for_each(|byte| self.specials.pass(*byte));
                        self.start += rest.len();
                    }
                    continue;
                }
                [b'\r', b'\n', ..] => self.start = self.specials.next() + 1,
                _ => {}
            }
            return Ok(());
        }
        Err(Some(SyntaxError::TooWide))
    }

    /// Whether a delimiter or a line break begins at this index.
    #[inline(always)]
    fn ends_field(&self, at: usize) -> bool {
        let delimiter = &self.dialect.delimiter;
        self.text.get(at).is_some_and(|&byte| {
            (byte == delimiter.first_byte() && (!LONG || self.text[at..].starts_with(delimiter.as_bytes())))
                || byte == b'\n'
                || byte == b'\r'
        })
    }

    /// Tabs count, since exporters put one beside a value to stop a spreadsheet from converting it.
    #[inline(always)]
    fn is_padding(&self, range: Range<usize>) -> bool {
        self.text[range].iter().rev().all(|byte| matches!(byte, b' ' | b'\t'))
    }

    #[inline(always)]
    fn is_escapable(&self, byte: u8) -> bool {
        matches!(byte, b'"' | b'\\')
            || (self.dialect.escape == Escape::Everywhere
                && (matches!(byte, b'\n' | b'\r' | b'\'')
                    || (byte == self.dialect.delimiter.first_byte() && byte.is_ascii())
                    || control_character(byte).is_some()))
    }

    #[inline(always)]
    fn escape(&mut self, at: usize) {
        self.escapes.push(at);
        self.specials.pass(self.text[at + 1]);
    }

    #[inline(always)]
    fn put_unescaped(&self, cell: Range<usize>, block: &mut Block) {
        if self.dialect.escape == Escape::Everywhere {
            for at in &self.escapes {
                if let Some(byte) = control_character(self.text[at + 1]) {
                    block.set_byte(at + 1, byte);
                }
            }
        }
        let cell = block.remove_bytes(cell, &self.escapes);
        block.put_range(cell);
    }

    /// Reads a field whose first special byte, at `at`, does not end it. Returns the field's end.
    #[inline(always)]
    fn special_field(&mut self, mut at: usize, block: &mut Block) -> Result<usize, Unfinished> {
        self.escapes.clear();
        // A quote opens a field only at the field's start. In `5" pipe` it is an ordinary character.
        if self.dialect.quotes && self.text.get(at) == Some(&b'"') && self.is_padding(self.start..at) {
            return self.quoted_field(at + 1, block);
        }
        loop {
            match self.text[at..] {
                [] if !self.at_end => return Err(None),
                [] => break,
                _ if self.ends_field(at) => break,
                [b'\\', next, ..] if self.dialect.escape == Escape::Everywhere && self.is_escapable(next) => {
                    self.escape(at)
                }
                _ => {}
            }
            at = self.specials.next();
        }
        if self.dialect.marks_nulls && self.text[self.start..at] == *br"\N" {
            self.has_null = true;
            block.put_empty(CellKind::Null);
        } else {
            self.put_unescaped(self.start..at, block);
        }
        Ok(at)
    }

    #[inline(always)]
    fn quoted_field(&mut self, start: usize, block: &mut Block) -> Result<usize, Unfinished> {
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
        if !self.is_padding(close + 1..end) || (end < self.text.len() && !self.ends_field(end)) {
            return Err(Some(SyntaxError::TextAfterQuote));
        }
        if end == self.text.len() && !self.at_end {
            return Err(None);
        }
        if start == close && self.dialect.quotes_sparingly {
            block.put_empty(CellKind::QuotedEmpty);
        } else {
            self.put_unescaped(start..close, block);
        }
        Ok(end)
    }
}

/// The character that MySQL or PostgreSQL means by a backslash and this letter.
pub fn control_character(letter: u8) -> Option<u8> {
    match letter {
        b'0' => Some(0),
        b'b' => Some(0x08),
        b't' => Some(b'\t'),
        b'n' => Some(b'\n'),
        b'v' => Some(0x0b),
        b'f' => Some(0x0c),
        b'r' => Some(b'\r'),
        b'Z' => Some(0x1a),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Delimiter;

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
            let split = split(&text, CsvDialect::standard(Delimiter::COMMA), true, 1, &mut block);
            assert_eq!(split, SplitOutcome { consumed: text.len(), next_row: 6, error: None });
            assert_eq!(rows_of(&block), rows);
        }
    }

    #[test]
    fn where_the_text_is_cut_changes_nothing() {
        let (mut random, mut block) = (fastrand::Rng::with_seed(2), Block::default());
        for _ in 0..20_000 {
            let escape = random.choice([Escape::None, Escape::Quoted, Escape::Everywhere]).unwrap();
            let delimiter = Delimiter::new(random.choice([",", " ", ",,", ",;,"]).unwrap()).unwrap();
            let dialect = CsvDialect { quotes: random.bool(), escape, ..CsvDialect::standard(delimiter) };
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
