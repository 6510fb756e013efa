//! Turns headers into SQL names, and compares names loosely.

use super::Row;
use crate::cast::parse::number::to_half_width;
use crate::config::{ColumnRule, Format, HeaderRow};
use crate::model::{Column, stable_id};
use std::collections::{HashMap, HashSet};

/// This is PostgreSQL's limit, the lowest of the databases'.
const MOST_NAME_BYTES: usize = 63;
/// PostgreSQL's system columns.
const RESERVED: [&str; 6] = ["xmin", "xmax", "cmin", "cmax", "ctid", "tableoid"];

fn is_letter(c: char) -> bool {
    // Combining marks are not alphanumeric, but Thai and Hindi words need them. MySQL allows no character above U+FFFF
    // in a name.
    c <= '\u{ffff}' && (c.is_alphanumeric() || ('\u{300}'..'\u{2000}').contains(&c))
}

/// Turns `Unit Price ($)` into `unit_price`.
pub fn snake_case(header: &str) -> String {
    let lower = to_half_width(header).to_lowercase();
    lower.split(|c| !is_letter(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// A name without its case, spacing and punctuation, so that names that differ only in those compare as equal.
pub fn loose(name: &str) -> String {
    to_half_width(name).to_lowercase().chars().filter(|c| is_letter(*c)).collect()
}

/// The punctuation that may be all that tells two headers apart, such as the `%` of `Margin %` or the `-` of `A-`.
/// That which only separates or decorates words is left out.
fn symbols(header: &str) -> String {
    const SEPARATORS: &str = "_.,:;!?*'\"`/\\|()[]{}、。·‘’“”「」【】《》—\u{200b}\u{feff}";
    let header = to_half_width(header).replace('￥', "¥");
    let is_symbol = |(place, c): &(usize, char)| match c {
        '-' => !header[*place..].contains(is_letter),
        c => !is_letter(*c) && !c.is_whitespace() && !SEPARATORS.contains(*c),
    };
    header.char_indices().filter(is_symbol).map(|(_, c)| c).collect()
}

pub fn has_symbols(header: &str) -> bool {
    !symbols(header).is_empty()
}

/// Whether two names have the same words and other symbols, as `Margin %` and `Margin $` do. Either may mean `Margin`,
/// but they do not mean each other.
pub fn contradict(one: &str, other: &str) -> bool {
    has_symbols(one) && has_symbols(other) && symbols(one) != symbols(other) && loose(one) == loose(other)
}

/// The name that a header gets beside another that differs from it only in punctuation.
pub fn distinct_name(header: &str) -> String {
    let base = snake_case(header);
    with_hash(if base.is_empty() { "column" } else { &base }, &header.to_lowercase())
}

/// Ends a name with a hash of its header, which keeps it apart from those of similar headers.
pub fn with_hash(name: &str, header: &str) -> String {
    let stem = &name[..name.floor_char_boundary(MOST_NAME_BYTES - 12)];
    format!("{stem}_{:06x}", stable_id(&[header]) & 0xff_ffff)
}

/// A SQL name for each header that is not blank. A name depends on the header's position only if that header is
/// repeated.
pub fn of_headers(headers: &[String]) -> Vec<Option<String>> {
    let mut spellings = HashMap::<String, HashSet<String>>::new();
    for header in headers {
        spellings.entry(snake_case(header)).or_default().insert(header.to_lowercase());
    }
    let (mut taken, mut repeats) = (HashSet::new(), HashMap::new());
    let name = |header: &String| {
        let (lower, base) = (header.to_lowercase(), snake_case(header));
        let base = match base.as_str() {
            "" if header.is_empty() => return None,
            "" => distinct_name(header),
            // `Price ($)` and `Price (€)` must not swap names when they swap places.
            name if name.len() > MOST_NAME_BYTES || (spellings[name].len() > 1 && name != lower) => {
                distinct_name(header)
            }
            name if RESERVED.contains(&name) => format!("{name}_"),
            _ => base,
        };
        let repeat = repeats.entry(base.clone()).or_insert(1);
        let mut name = base.clone();
        while (name != base && spellings.contains_key(&name)) || !taken.insert(name.clone()) {
            *repeat += 1;
            name = format!("{}_{repeat}", &base[..base.floor_char_boundary(MOST_NAME_BYTES - 6)]);
        }
        Some(name)
    };
    headers.iter().map(name).collect()
}

/// Whether a row's cells are these names, in this order.
pub fn are_spelled_by(names: &[String], row: Row) -> bool {
    row.width() == names.len()
        && row.cells().zip(names).all(|(cell, name)| cell.bytes.len() < 300 && loose(cell.text()) == loose(name))
}

/// The names that a file's header is expected to have, from the table's names and comments and the job's `columns`.
pub struct ExpectedNames {
    names: HashSet<String>,
    /// The names of all the file's columns, in order, if a manifest gives them and the job names no header row.
    pub declared: Option<Vec<String>>,
}

impl ExpectedNames {
    pub fn new(columns: &[Column], format: &Format, declared: Option<&[String]>) -> Self {
        let names = columns.iter().flat_map(|column| [&column.name, &column.comment]);
        let names = names.chain(format.columns.iter().map(|rule| &rule.header));
        let names: HashSet<_> = names.map(|name| loose(name)).filter(|name| !name.is_empty()).collect();
        // The manifest's names are not used if the job refers to fields by number, or if its table has none of those
        // names.
        let goes_by_place = |declared: &[String]| {
            let is_numbered = |rule: &ColumnRule| rule.header.trim_start_matches("column_").parse::<usize>().is_ok();
            format.columns.iter().any(is_numbered)
                || (!columns.is_empty() && declared.iter().all(|name| !names.contains(&loose(name))))
        };
        let declared = declared.filter(|declared| match format.header {
            None => true,
            Some(HeaderRow::None) => !goes_by_place(declared),
            Some(HeaderRow::Rows(..)) => false,
        });
        ExpectedNames { names, declared: declared.map(<[String]>::to_vec) }
    }

    /// How many of the row's cells are expected names.
    pub fn matches(&self, row: Row) -> usize {
        let is_known = |text: &str| !self.names.is_empty() && text.len() < 300 && self.names.contains(&loose(text));
        row.filled().filter(|(_, cell)| is_known(cell.text())).count()
    }
}
