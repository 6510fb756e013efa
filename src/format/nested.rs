//! What Parquet and JSON share about nested values: the fields that `columns` picks out of them, and their JSON text.

use super::ReadOptions;
use super::names::loose;
use crate::error::{Kind, Result};

/// What is left of a dotted path after `name`, which is empty if the path ends there.
pub fn path_after<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(name)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.').filter(|rest| !rest.is_empty()) }
}

/// Splits a path that starts with a list's index, as `0.sku` does.
pub fn split_index(path: &str) -> Option<(usize, &str)> {
    let (index, rest) = path.split_once('.').unwrap_or((path, ""));
    Some((index.parse().ok()?, rest))
}

/// The headers in the job's `columns` that lead into the column `header`, each with its path within that column.
pub fn picks<'a>(options: &ReadOptions<'a>, header: &str) -> Result<Vec<(&'a str, &'a str)>> {
    let headers = options.format.columns.iter().map(|rule| rule.header.as_str());
    let mut picks: Vec<_> = headers.filter_map(|whole| Some((whole, path_after(whole, header)?))).collect();
    picks.retain(|(_, path)| !path.is_empty());
    picks.dedup();
    let is_skipped = |name: &str| options.format.columns.iter().any(|rule| rule.skip && rule.header == name);
    match picks.iter().find(|(whole, _)| is_skipped(whole)) {
        Some((whole, _)) if is_wanted_whole(options, header) && !is_skipped(header) => Err(Kind::Data
            .error(format!("{whole} cannot be skipped, because {header} is loaded whole"))
            .remedy(format!("Pass --columns {header}=-, and name the fields to keep by their dotted paths."))),
        _ => Ok(picks),
    }
}

/// Whether a column that fields are picked from is also wanted whole. It is not if the table exists without it.
pub fn is_wanted_whole(options: &ReadOptions, header: &str) -> bool {
    let rules = options.format.columns.iter().map(|rule| &rule.header);
    let mut names = options.columns.iter().map(|column| &column.name).chain(rules);
    options.columns.is_empty() || names.any(|name| loose(name) == loose(header))
}

/// Writes text as a JSON string.
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a string can always be written to memory");
}
