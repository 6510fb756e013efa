//! Checks that a drop's parts have the columns of one table, and the headers that the job names.

use crate::config::{Format, HeaderRow, Job};
use crate::db::Table;
use crate::decode::{DropFindings, HeaderGroup, Survey, unmet_rule};
use crate::error::{Kind, Result};
use crate::ledger::Part;
use crate::model::text::{counted, listed, nearest};
use crate::table::select::Query;
use std::collections::BTreeSet;
use std::sync::Arc;

/// An export may gain, lose or rename a column. Two tables' files share little more than an `id`.
fn are_unrelated(one: &BTreeSet<String>, other: &BTreeSet<String>) -> bool {
    let shared = one.intersection(other).count();
    shared < one.len().min(other.len()) && shared * 2 <= one.len() + other.len() - shared
}

/// For parts that no table's columns bind.
pub fn check_one_table(groups: &[HeaderGroup]) -> Result<()> {
    let widest = groups.iter().max_by_key(|group| (group.columns.len(), &group.columns));
    if widest.is_none_or(|widest| groups.iter().all(|group| !are_unrelated(&group.columns, &widest.columns))) {
        return Ok(());
    }
    let describe = |group: &HeaderGroup| {
        let others = if group.parts > 1 { format!(" and {} more", group.parts - 1) } else { String::new() };
        format!("{}{others} ({})", group.first_part, listed(&group.columns))
    };
    Err(Kind::Data
        .error(format!(
            "the parts look like different tables, with {}: {}",
            counted(groups.len(), "different header"),
            listed(groups.iter().map(describe))
        ))
        .remedy(
            "Choose one table's parts with --files. If they do belong together, map their headers with --columns, \
             pass --header none if they have none, or create the table first.",
        ))
}

/// Keeps a stranger from adding its columns to a table. `is_strict`: it must be related to the table, not just touch it.
pub fn check_belongs(part: &Survey, table: &Table, is_strict: bool) -> Result<()> {
    let Some(HeaderGroup { columns, .. }) = part.groups.first() else { return Ok(()) };
    let names = table.columns.iter().map(|column| column.name.clone());
    let in_table: BTreeSet<_> = names.filter(|name| name != crate::model::PART_ID).collect();
    let (problem, remedy) = if columns.is_disjoint(&in_table) {
        (
            format!("none of the file's columns ({}) is in the table", listed(columns)),
            "Check --header, --delimiter and --sheet, map them with --columns, or leave the file out with --files.",
        )
    } else if is_strict && are_unrelated(columns, &in_table) {
        (
            format!("its columns ({}) have little in common with the table's ({})", listed(columns), listed(&in_table)),
            "Leave the file out with --files, map its headers with --columns, or add them with --new-columns add.",
        )
    } else {
        return Ok(());
    };
    Err(Kind::Data.error(problem).remedy(remedy))
}

/// Every rule of `columns` must be met by some part of the drop.
pub fn check_rules(format: &Format, survey: &Survey, earlier: &DropFindings) -> Result<()> {
    let has_header = |header: &str| survey.ruled_headers.contains(header) || earlier.ruled_headers.contains(header);
    let Some(rule) = unmet_rule(format, has_header).filter(|_| !survey.groups.is_empty()) else { return Ok(()) };
    let headers = || survey.headers.iter().map(|(header, name)| if header.is_empty() { name } else { header });
    let meant = nearest(&rule.header, headers().map(String::as_str));
    let hint = meant.map(|header| format!("Did you mean {header:?}? ")).unwrap_or_default();
    Err(Kind::Data
        .error(format!("columns names the header {:?}, and no file has it. They have: {}", rule.header, listed(headers())))
        .remedy(format!(
            "{hint}Correct or remove that rule. If the header was renamed, add a rule that gives the new one the same column."
        )))
}

/// Says which staged part lacks a column that another has, since its rows would be published with NULL there.
pub fn uneven_columns(job: &Job, parts: &[Arc<Part>]) -> Option<String> {
    // A column under a blank header is staged only where it has values.
    let is_unnamed = |name: &str| {
        job.format.header != Some(HeaderRow::None)
            && name.strip_prefix("column_").is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
    };
    let is_used = |name: &&String| job.select.as_ref().is_none_or(|select| Query::may_read(select, name));
    let with_rows = || parts.iter().filter(|part| part.rows_read > 0);
    let first = with_rows().next()?;
    let lacks = |part: &Part, other: &Part| {
        let names = other.staged_columns.0.iter().map(|column| &column.name).filter(|name| !is_unnamed(name));
        let lacking: Vec<_> = names
            .filter(|name| part.staged_columns.0.iter().all(|column| column.name != **name))
            .filter(is_used)
            .collect();
        (!lacking.is_empty()).then(|| {
            let (count, names) = (counted(lacking.len(), "column"), listed(&lacking));
            format!("{} lacks {count} that {} has, which would be NULL in its rows: {names}", part.name, other.name)
        })
    };
    with_rows()
        .filter(|part| part.staged_columns != first.staged_columns)
        .find_map(|part| lacks(part, first).or_else(|| lacks(first, part)))
}
