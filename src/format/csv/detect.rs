//! Finds the dialect under which a file's first rows make the best table.

use super::{dialect::CsvDialect, other_text, quoting, split::split};
use crate::config::{Delimiter, Escape, HeaderRow};
use crate::error::{Kind, Result};
use crate::format::grid::heads_values;
use crate::format::{Block, ReadOptions};

/// The later delimiter wins a tie: a comma on every line may be a decimal comma, but a tab on every line is no
/// accident.
const DELIMITERS: [&str; 8] = [",", "|", ";", "\t", "§", "¦", "\x1f", "\x01"];
pub const SAMPLE_BYTES: usize = 32 << 10;

/// How well the sample reads as a table in one dialect. The earlier fields weigh more, and the greater fit is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct DialectFit {
    /// The most names of the table's columns in one row.
    known_headers: usize,
    /// All rows have the same number of fields, and more than one.
    is_uniform: bool,
    /// Some run of rows of one width begins with words, above numbers or dates.
    has_header: bool,
    /// How many rows have the usual width, or 0 if too few do.
    agreeing: usize,
    /// Where nothing makes a table, the file is taken for CSV with one column.
    is_default: bool,
    is_well_formed: bool,
}

/// `stated` is the delimiter that a `sep=` line names. `at_end` says that `text` is the whole file.
pub fn dialect(text: &str, at_end: bool, stated: Option<Delimiter>, options: &ReadOptions) -> Result<CsvDialect> {
    let format = options.format;
    let line_end = text.as_bytes().get(SAMPLE_BYTES..).and_then(|rest| memchr::memchr2(b'\n', b'\r', rest));
    let (sample, at_end) = line_end.map_or((text, at_end), |end| (&text[..=SAMPLE_BYTES + end], false));
    let stated = format.delimiter.or(stated);
    if let (None, Some(other)) = (stated, other_text::embedding_format(sample)) {
        return Err(other_text::not_a_table(other));
    }
    let escapes = match format.escape {
        Some(escape) => vec![escape],
        None if sample.contains("\\\"") => vec![Escape::Quoted, Escape::None],
        None => vec![Escape::None],
    };
    let mut candidates = Vec::new();
    for delimiter in stated.map_or_else(|| delimiters(sample, options), |stated| vec![stated]) {
        for &escape in &escapes {
            let marks_nulls = format.nulls.is_empty();
            let dialect = CsvDialect { quotes: format.quotes, escape, marks_nulls, ..CsvDialect::standard(delimiter) };
            let are_ordinary = !format.has_stated_quotes && quoting::are_ordinary(sample, at_end, dialect);
            candidates.push(CsvDialect { quotes: dialect.quotes && !are_ordinary, ..dialect });
        }
    }
    let best = if candidates.len() > 1 { choose(&candidates, sample, at_end, options)? } else { candidates[0] };
    if stated.is_none() && best.delimiter == Delimiter::COMMA {
        check_one_column(best, sample, options)?;
    }
    Ok(CsvDialect { quotes_sparingly: quoting::is_sparing(sample, best.delimiter), ..best })
}

/// The delimiters that are worth trying. A comma is always the first.
fn delimiters(sample: &str, options: &ReadOptions) -> Vec<Delimiter> {
    let is_possible = |text: &&str| match *text {
        "," => true,
        "\t" => sample.contains('\t') && !are_tabs_guards(sample),
        text => sample.contains(text),
    };
    let usual = DELIMITERS.into_iter().filter(is_possible);
    // With no header to show otherwise, `1||a` has an empty field.
    let has_header = options.format.header != Some(HeaderRow::None) && options.expected.declared.is_none();
    usual.chain(compound_delimiter(sample).filter(|_| has_header)).filter_map(Delimiter::new).collect()
}

/// Whether each tab lies at the edge of a field that commas or semicolons separate.
fn are_tabs_guards(sample: &str) -> bool {
    let is_edge = |c: Option<char>| c.is_none_or(|c| ",;\r\n".contains(c));
    let has_other_delimiter = |line: &str| !line.contains('\t') || line.contains([',', ';']);
    sample.lines().all(has_other_delimiter)
        && sample.match_indices('\t').all(|(at, _)| {
            let (before, after) = (sample[..at].chars(), sample[at + 1..].chars());
            let is_inside = |c: &char| !" \"".contains(*c);
            is_edge(before.rev().find(is_inside)) || is_edge({ after }.find(is_inside))
        })
}

/// A run of symbols such as `||` or `~|~` that stands between all the names in the first line that has any of them.
fn compound_delimiter(sample: &str) -> Option<&str> {
    let is_symbol = |c: char| "|~^@#$*!;:,".contains(c);
    let is_telling = |run: &&str| run.contains(['|', '~', '^']) || ["::", "@@", "##", "$$"].contains(run);
    let runs = |line| str::split(line, |c| !is_symbol(c)).filter(is_telling).collect::<Vec<_>>();
    let (line, runs) = sample.lines().take(100).map(|line| (line, runs(line))).find(|(_, runs)| !runs.is_empty())?;
    let is_name = |field: &str| field.contains(char::is_alphabetic);
    let is_header = runs.iter().all(|run| *run == runs[0]) && line.split_terminator(runs[0]).all(is_name);
    Some(runs[0]).filter(|run| run.len() > 1 && is_header)
}

/// The candidate that fits best. Fails if another delimiter fits as well, and nothing explains that.
fn choose(candidates: &[CsvDialect], sample: &str, at_end: bool, options: &ReadOptions) -> Result<CsvDialect> {
    let fits: Vec<_> = candidates.iter().map(|dialect| (*dialect, fit(*dialect, sample, at_end, options))).collect();
    let (best, best_fit) = fits.iter().copied().max_by_key(|(_, fit)| *fit).unwrap_or(fits[0]);
    let is_rival = |(other, fit): &&(CsvDialect, DialectFit)| {
        *fit == best_fit
            && fit.is_uniform
            && fit.agreeing > 1
            && other.delimiter != best.delimiter
            && [Delimiter::PIPE, Delimiter::SEMICOLON].contains(&best.delimiter)
            && !(other.delimiter == Delimiter::COMMA && are_commas_in_values(sample))
    };
    let Some((rival, _)) = fits.iter().find(is_rival) else { return Ok(best) };
    let (one, other) = (rival.delimiter, best.delimiter);
    Err(Kind::Data
        .error(format!("the rows make a table with the delimiter '{one}', and another with '{other}'"))
        .remedy(format!("Pass --delimiter '{one}' or --delimiter '{other}'.")))
}

/// Whether each comma below the first line is in a number, or has a space after it as in prose.
fn are_commas_in_values(sample: &str) -> bool {
    let below = sample.split_once(['\n', '\r']).map_or("", |(_, below)| below).as_bytes();
    below.windows(3).all(|bytes| matches!(bytes, [b'0'..=b'9', _, b'0'..=b'9'] | [_, _, b' ']) || bytes[1] != b',')
}

fn fit(dialect: CsvDialect, sample: &str, at_end: bool, options: &ReadOptions) -> DialectFit {
    let mut block = Block::default();
    let split = split(sample.as_bytes(), dialect, at_end, 1, &mut block);
    let rows: Vec<_> = block.rows().take(400).collect();
    let count = |width: usize| rows.iter().filter(|row| row.width() == width).count();
    let runs = || rows.chunk_by(|one, other| one.width() == other.width()).filter(|run| run[0].width() > 1);
    let usual = runs().map(|run| count(run[0].width())).max().unwrap_or(0);
    // Titles may come first, but after them most rows must have the same width.
    let titles = rows.iter().position(|row| row.width() > 1).unwrap_or(rows.len());
    let is_table = titles == 0 || (usual > 1 && usual * 4 >= (rows.len() - titles) * 3);
    let agreeing = if is_table { usual } else { 0 };
    DialectFit {
        known_headers: rows.iter().take(100).map(|row| options.expected.matches(*row)).max().unwrap_or(0),
        is_uniform: usual > 0 && usual == rows.len(),
        has_header: runs().any(|run| run.len() * 2 > usual && heads_values(run[0], &run[1..], options.format)),
        agreeing,
        is_default: agreeing == 0 && dialect.delimiter == Delimiter::COMMA,
        is_well_formed: split.error.is_none(),
    }
}

/// Looks closer at a file whose first rows have one field, unless that has the name of the table's column.
fn check_one_column(dialect: CsvDialect, sample: &str, options: &ReadOptions) -> Result<()> {
    let mut block = Block::default();
    let start = &sample.as_bytes()[..sample.floor_char_boundary(4096)];
    split(start, dialect, start.len() == sample.len(), 1, &mut block);
    let has_one_column = block.rows().all(|row| row.width() == 1);
    let is_expected = block.rows().next().is_some_and(|row| options.expected.matches(row) > 0);
    if has_one_column && !is_expected { other_text::refuse_other_text(&block) } else { Ok(()) }
}
