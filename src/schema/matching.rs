//! Matches a file's headers with a table's columns and with the rules in the job's `columns`.

use crate::config::{ColumnRule, Format};
use crate::format::names::{loose, with_hash};
use crate::model::{Column, ColumnType, PART_ID};
use std::collections::{BTreeSet, HashSet};

/// The column with this name, or else the only one whose name differs just in case, spacing or punctuation.
pub fn find_column<'a>(columns: &'a [Column], name: &str) -> Option<&'a Column> {
    let only = |spell: &dyn Fn(&str) -> String| {
        let wanted = Some(spell(name)).filter(|wanted| !wanted.is_empty())?;
        let mut alike = columns.iter().filter(|column| column.name != PART_ID && spell(&column.name) == wanted);
        alike.next().filter(|_| alike.next().is_none())
    };
    let exact = columns.iter().find(|column| column.name == name && name != PART_ID);
    exact.or_else(|| only(&str::to_lowercase)).or_else(|| only(&loose))
}

/// The index and the header of a file's column, where these are known.
type FileColumn<'a> = Option<(usize, &'a str)>;

/// Whether a word in the job's `columns` refers to a column: by its name, by its header, or by its number if it has no
/// header.
pub fn means(word: &str, name: &str, file_column: FileColumn) -> bool {
    let is_file_column = |(index, header): (usize, &str)| {
        word.eq_ignore_ascii_case(header) || (header.is_empty() && word.parse() == Ok(index + 1))
    };
    word == name || (!loose(word).is_empty() && loose(word) == loose(name)) || file_column.is_some_and(is_file_column)
}

/// The type that the job's `columns` give a column.
pub fn stated_kind<'a>(format: &'a Format, name: &str, file_column: FileColumn) -> Option<&'a ColumnType> {
    let mut rules =
        format.columns.iter().filter(|rule| means(rule.name.as_ref().unwrap_or(&rule.header), name, file_column));
    rules.find_map(|rule| rule.kind.as_ref())
}

/// Those of the headers in the job's `columns` that a file has. `resolved` is the result of [`resolve`] for that file.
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

/// The first rule whose header no file has. A rule does not count if another one fills its column, as when a header has
/// been renamed and both spellings have a rule.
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
    let spare = |index: usize, name: &str| Some(with_hash(name, &headers[index]));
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
