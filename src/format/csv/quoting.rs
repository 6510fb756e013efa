//! Works out what a file's double quotes mean.

use super::{backslashes::is_null, dialect::CsvDialect, split::split};
use crate::config::Delimiter;
use crate::error::{Kind, Result};
use crate::format::{Block, Row, grid::is_value};
use memchr::memmem;

/// Whether the sample is from Hive, MySQL or PostgreSQL's COPY, in whose usual unloads a quote is only a character.
pub fn are_ordinary(sample: &str, at_end: bool, dialect: CsvDialect) -> bool {
    let (text, delimiter) = (sample.as_bytes(), dialect.delimiter);
    let has_nulls = || memmem::find_iter(text, br"\N").any(|at| is_null(text, at, delimiter));
    let is_malformed = || split(text, dialect, at_end, 1, &mut Block::default()).error.is_some();
    let has_quoted_field = |line: &&str| line.split(delimiter.as_str()).any(|field| field.starts_with('"'));
    // MySQL can be told to enclose all its strings in quotes.
    let are_usual = || sample.lines().filter(has_quoted_field).count() * 2 > sample.lines().count();
    match delimiter {
        Delimiter::HIVE => is_malformed() || (has_nulls() && !are_usual()),
        Delimiter::TAB => has_nulls() && !are_usual(),
        _ => false,
    }
}

/// Whether the sample has no field in quotes that could do without them, apart from `""`.
pub fn is_sparing(sample: &str, delimiter: Delimiter) -> bool {
    let is_boundary = |c: char| c == '\n' || c == '\r' || delimiter.as_str().contains(c);
    let needs_quotes = |field: &str| {
        field.is_empty()
            || field.contains(|c| is_boundary(c) || c == '\\')
            || field.trim().len() < field.len()
            || field.eq_ignore_ascii_case("null")
    };
    // Every second piece is inside quotes. Where an empty piece lies beside it, the field goes on after a doubled quote.
    let pieces: Vec<_> = sample.split('"').collect();
    pieces.windows(3).step_by(2).enumerate().all(|(index, pieces)| {
        let opens = pieces[0].trim_end_matches(' ').ends_with(is_boundary) || (index == 0 && pieces[0].is_empty());
        !opens || !pieces[2].starts_with(is_boundary) || needs_quotes(pieces[1])
    })
}

/// Fails if a quoted field spans lines that are each a whole row. That happens where a file's quotes are ordinary
/// characters, and two of them pair up by chance. Commas and semicolons are too common in prose to show it.
pub fn refuse_swallowed_rows(block: &Block, dialect: CsvDialect) -> Result<()> {
    let is_rare_in_prose = [Delimiter::TAB, Delimiter::PIPE, Delimiter::HIVE].contains(&dialect.delimiter);
    if !dialect.quotes || !is_rare_in_prose || memchr::memchr(b'"', block.text()).is_none() {
        return Ok(());
    }
    let delimiter = dialect.delimiter.first_byte();
    let holds_rows = |row: Row, column: usize, field: &[u8]| {
        let mut counts = field.split(|byte| *byte == b'\n').map(|line| memchr::memchr_iter(delimiter, line).count());
        let (first, last) = (counts.next(), counts.next_back());
        first == Some(row.width() - 1 - column) && last == Some(column) && counts.all(|count| count == row.width() - 1)
    };
    let is_doubtful = |row: &Row| {
        let mut cells = row.cells().enumerate();
        row.width() > 1
            && cells.any(|(column, cell)| {
                cell.bytes.contains(&b'\n')
                    && holds_rows(*row, column, cell.bytes)
                    && has_like_values(*row, column, cell.text(), dialect.delimiter)
            })
    };
    let Some(row) = block.rows().find(is_doubtful) else { return Ok(()) };
    Err(Kind::Data
        .error(format!("row {}: the lines between two quotes look like rows, and not like one value", row.number))
        .remedy(
            "Pass --quotes false if the file's quotes are ordinary characters, or --quotes true if it is one value.",
        ))
}

/// Whether the field's first and last lines have numbers or dates where the row around it has them.
fn has_like_values(row: Row, column: usize, field: &str, delimiter: Delimiter) -> bool {
    let fields = |line| str::split(line, delimiter.as_str());
    let (first, last) = (field.lines().next().unwrap_or_default(), field.rsplit('\n').next().unwrap_or_default());
    let others = fields(last).take(column).enumerate().chain((column..).zip(fields(first)).skip(1));
    let beside_values: Vec<_> =
        others.filter(|(index, _)| is_value(row.cell(*index).text())).map(|(_, text)| text).collect();
    beside_values.is_empty()
        || (beside_values.iter().any(|text| is_value(text))
            && beside_values.iter().all(|text| text.is_empty() || is_value(text)))
}
