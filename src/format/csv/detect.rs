//! Finds the delimiter and the escape style under which a file's first rows make a table.

use super::{dialect::CsvDialect, split::split};
use crate::config::{Escape, Format};
use crate::format::{Block, names::ExpectedNames};

/// The later delimiter wins a tie: a comma on every line may be a decimal comma, but a tab on every line is no
/// accident.
const DELIMITERS: [u8; 4] = [b',', b'|', b';', b'\t'];
pub const SAMPLE_BYTES: usize = 32 << 10;

/// `stated` is the delimiter that a `sep=` line names. `at_end` says that `text` is the whole file.
pub fn dialect(text: &[u8], at_end: bool, stated: Option<u8>, format: &Format, expected: &ExpectedNames) -> CsvDialect {
    let line_end = text.get(SAMPLE_BYTES..).and_then(|rest| memchr::memchr2(b'\n', b'\r', rest));
    let (sample, at_end) = line_end.map_or((text, at_end), |end| (&text[..=SAMPLE_BYTES + end], false));
    let delimiters = match format.delimiter.or(stated) {
        Some(delimiter) => vec![delimiter],
        None => {
            DELIMITERS.into_iter().filter(|byte| *byte == b',' || memchr::memchr(*byte, sample).is_some()).collect()
        }
    };
    let escapes = match format.escape {
        Some(escape) => vec![escape],
        None if memchr::memmem::find(sample, b"\\\"").is_some() => vec![Escape::Quoted, Escape::None],
        None => vec![Escape::None],
    };
    let with = |delimiter| escapes.iter().map(move |&escape| CsvDialect { delimiter, quotes: format.quotes, escape });
    match delimiters.into_iter().flat_map(with).collect::<Vec<_>>()[..] {
        [only] => only,
        ref candidates => {
            let best = candidates.iter().max_by_key(|dialect| score(**dialect, sample, at_end, expected));
            best.copied().unwrap_or(candidates[0])
        }
    }
}

/// How well the sample reads as a table in this dialect. The greater score is the better.
fn score(dialect: CsvDialect, sample: &[u8], at_end: bool, expected: &ExpectedNames) -> impl Ord + use<> {
    let mut block = Block::default();
    let split = split(sample, dialect, at_end, 1, &mut block);
    let widths: Vec<_> = block.rows().take(200).map(|row| row.width()).collect();
    let count = |width: usize| widths.iter().filter(|other| **other == width).count();
    let usual = widths.iter().copied().filter(|width| *width > 1).max_by_key(|width| count(*width)).unwrap_or(0);
    // Titles may come first, but after them most rows must have the same width.
    let titles = widths.iter().position(|width| *width > 1).unwrap_or(widths.len());
    let is_table = titles == 0 || (count(usual) > 1 && count(usual) * 4 >= (widths.len() - titles) * 3);
    let agreeing = if is_table { count(usual) } else { 0 };
    let known_headers = block.rows().take(30).map(|row| expected.matches(row)).max();
    (known_headers, agreeing, agreeing == 0 && dialect.delimiter == b',', split.error.is_none())
}
