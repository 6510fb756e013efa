//! Checks that a drop's parts have the columns of one table, and the headers that the job names.

use crate::config::{Format, NewColumns};
use crate::db::Table;
use crate::error::{Kind, Result};
use crate::import::context::PassContext;
use crate::model::text::{counted, listed, nearest};
use crate::model::{PART_ID, lineage};
use crate::schema::{DropFindings, HeaderGroup, Survey, Target, unmet_rule};
use std::collections::BTreeSet;

/// Whether two headers share too few columns to be from one table. An export may gain, lose or rename a column, but
/// two tables' files have little more than an `id` in common.
fn are_unrelated(one: &BTreeSet<String>, other: &BTreeSet<String>) -> bool {
    let shared = one.intersection(other).count();
    shared < one.len().min(other.len()) && shared * 2 <= one.len() + other.len() - shared
}

/// Refuses parts that look like different tables, where there is no table yet to compare them with.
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

/// Appended rows cannot be taken back, so one odd file among several must not add its columns unasked.
pub fn is_strict(pass: PassContext<'_>, target: &Target) -> bool {
    pass.job.new_columns.is_none()
        && target.new_columns == NewColumns::Add
        && !pass.rules().is_idempotent
        && pass.listing.parts.len() > 1
}

/// Keeps a file of another table from adding its columns to this one. The file must share a column with the table or,
/// if `is_strict`, most of them.
pub fn check_belongs(part: &Survey, table: &Table, is_strict: bool) -> Result<()> {
    let Some(HeaderGroup { columns, .. }) = part.groups.first() else { return Ok(()) };
    let names = table.columns.iter().map(|column| column.name.clone());
    let is_filled_in =
        |name: &String| name == PART_ID || lineage::is_column(name) || part.folder_columns.contains(name);
    let in_table: BTreeSet<_> = names.filter(|name| !is_filled_in(name) || columns.contains(name)).collect();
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
