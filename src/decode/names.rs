//! From a header to a column's name.

use super::{block::Row, number::narrowed};
use crate::config::{ColumnRule, Format, HeaderRow};
use crate::model::{Column, ColumnType, PART_ID, stable_id};
use std::collections::{BTreeSet, HashMap, HashSet};

/// PostgreSQL's limit, which is the lowest.
const MOST_NAME_BYTES: usize = 63;
const RESERVED: [&str; 6] = ["xmin", "xmax", "cmin", "cmax", "ctid", "tableoid"];

fn is_letter(c: char) -> bool {
    // Combining marks are not alphanumeric, but Thai and Hindi words need them. MySQL's names end at U+FFFF.
    c <= '\u{ffff}' && (c.is_alphanumeric() || ('\u{300}'..'\u{2000}').contains(&c))
}

/// `Unit Price ($)` as `unit_price`.
fn snake_case(header: &str) -> String {
    let lower = narrowed(header).to_lowercase();
    lower.split(|c| !is_letter(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// What two names share when they differ only in case, spacing and punctuation.
fn loose(name: &str) -> String {
    narrowed(name).to_lowercase().chars().filter(|c| is_letter(*c)).collect()
}

fn marked(name: &str, header: &str) -> String {
    let stem = &name[..name.floor_char_boundary(MOST_NAME_BYTES - 12)];
    format!("{stem}_{:06x}", stable_id(&[header]) & 0xff_ffff)
}

/// A name for each header that is not blank. It depends on the header's place only where a header is repeated.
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
            "" => marked("column", &lower),
            // `Price ($)` and `Price (€)` must not swap names when they swap places.
            name if name.len() > MOST_NAME_BYTES || (spellings[name].len() > 1 && name != lower) => {
                marked(name, &lower)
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

/// The column that a person means by a name: the same one, or else the only one that is nearly so.
pub fn find_column<'a>(columns: &'a [Column], name: &str) -> Option<&'a Column> {
    let only = |spell: &dyn Fn(&str) -> String| {
        let wanted = Some(spell(name)).filter(|wanted| !wanted.is_empty())?;
        let mut alike = columns.iter().filter(|column| column.name != PART_ID && spell(&column.name) == wanted);
        alike.next().filter(|_| alike.next().is_none())
    };
    let exact = columns.iter().find(|column| column.name == name && name != PART_ID);
    exact.or_else(|| only(&str::to_lowercase)).or_else(|| only(&loose))
}

/// Whether a row's cells are these names, in this order.
pub fn are_spelled_by(names: &[String], row: Row) -> bool {
    row.width() == names.len()
        && row.cells().zip(names).all(|(cell, name)| cell.bytes.len() < 300 && loose(cell.text()) == loose(name))
}

/// A file's column: its place, and its header.
type Origin<'a> = Option<(usize, &'a str)>;

/// Whether a word of the job's `columns` means a column: by its name, its header, or its number if it has no header.
pub fn means(word: &str, name: &str, origin: Origin) -> bool {
    let is_origin = |(index, header): (usize, &str)| {
        word.eq_ignore_ascii_case(header) || (header.is_empty() && word.parse() == Ok(index + 1))
    };
    word == name || (!loose(word).is_empty() && loose(word) == loose(name)) || origin.is_some_and(is_origin)
}

/// The type that the job's `columns` give a column.
pub fn stated_kind<'a>(format: &'a Format, name: &str, origin: Origin) -> Option<&'a ColumnType> {
    let mut rules =
        format.columns.iter().filter(|rule| means(rule.name.as_ref().unwrap_or(&rule.header), name, origin));
    rules.find_map(|rule| rule.kind.as_ref())
}

/// The headers named by the job's `columns` that a file has. `resolved` are its columns under the table's names.
pub fn ruled_headers(
    headers: &[String],
    names: &[Option<String>],
    resolved: &[Option<String>],
    format: &Format,
) -> BTreeSet<String> {
    let is_met = |rule: &&ColumnRule| {
        let names_header = |(index, name): (usize, &Option<String>)| {
            name.as_ref().is_some_and(|name| means(&rule.header, name, Some((index, &headers[index]))))
        };
        // A file that already has the column that the rule would fill has no need of it.
        let column = rule.name.as_ref().unwrap_or(&rule.header);
        names.iter().enumerate().any(names_header) || resolved.iter().flatten().any(|name| means(column, name, None))
    };
    format.columns.iter().filter(is_met).map(|rule| rule.header.clone()).collect()
}

/// A rule whose header no file has, unless another rule fills its column, as when a header has been renamed.
pub fn unmet_rule(format: &Format, has_header: impl Fn(&str) -> bool) -> Option<&ColumnRule> {
    let column = |rule: &ColumnRule| loose(rule.name.as_ref().unwrap_or(&rule.header));
    let fills = |one: &ColumnRule, other: &ColumnRule| {
        has_header(&other.header) && (one.header == other.header || column(one) == column(other))
    };
    format.columns.iter().find(|rule| !format.columns.iter().any(|other| fills(rule, other)))
}

/// The table's column for each header, or the name that a new column would get.
pub fn resolve(
    headers: &[String],
    names: &[Option<String>],
    columns: &[Column],
    format: &Format,
) -> Vec<Option<String>> {
    let mut resolved = vec![None; names.len()];
    let mut taken = HashSet::new();
    let existing = |name: &str| find_column(columns, name).map(|column| column.name.clone());
    let renamed = |index: usize, name: &str| {
        let rule = format.columns.iter().find(|rule| means(&rule.header, name, Some((index, &headers[index]))))?;
        rule.name.as_ref().map(|name| existing(name).unwrap_or_else(|| name.clone()))
    };
    let exact = |index: usize, _: &str| existing(&headers[index]).filter(|name| *name == headers[index]);
    let alike = |index: usize, name: &str| existing(name).or_else(|| existing(&headers[index]));
    let own = |_: usize, name: &str| Some(name.to_string());
    let spare = |index: usize, name: &str| Some(marked(name, &headers[index]));
    // Surer matches go first, so that a vague one never takes their column.
    for find in [&renamed as &dyn Fn(usize, &str) -> Option<String>, &exact, &alike, &own, &spare] {
        for (index, name) in names.iter().enumerate() {
            if let (None, Some(name)) = (&resolved[index], name) {
                resolved[index] = find(index, name).filter(|found| taken.insert(found.clone()));
            }
        }
    }
    resolved
}

/// Names that a header is expected to have.
pub struct Known {
    names: HashSet<String>,
    /// All of the file's, in order, where a manifest gives them and the job names no header row.
    pub declared: Option<Vec<String>>,
}

impl Known {
    pub fn new(columns: &[Column], format: &Format, declared: Option<&[String]>) -> Self {
        let names = columns.iter().map(|column| &column.name).chain(format.columns.iter().map(|rule| &rule.header));
        let names: HashSet<_> = names.map(|name| loose(name)).filter(|name| !name.is_empty()).collect();
        // A job may go by the fields' places: it numbers them, or its table has none of the manifest's names.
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
        Known { names, declared: declared.map(<[String]>::to_vec) }
    }

    pub fn matches(&self, row: Row) -> usize {
        let is_known = |text: &str| !self.names.is_empty() && text.len() < 300 && self.names.contains(&loose(text));
        row.filled().filter(|(_, cell)| is_known(cell.text())).count()
    }
}
