//! The holds that keep a complete but suspect drop from replacing the table's rows.

use crate::config::{HeaderRow, Job};
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::{DropRecord, Part};
use crate::model::text::{counted, grouped, listed};
use crate::model::{Column, Hold};
use crate::source::{Evidence, Listing};
use crate::table::select::Query;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Returns each hold with its reason. `rows` counts the rows to be published, and `live_rows` those in scope now.
pub fn find(
    job: &Job,
    listing: &Listing,
    snapshot: &LedgerSnapshot,
    parts: &[Arc<Part>],
    rows: u64,
    live_rows: u64,
) -> Vec<(Hold, String)> {
    let mut holds = Vec::new();
    let lost = live_rows.saturating_sub(rows);
    if rows == 0 {
        holds.push((Hold::Empty, format!("it has no rows, and the table has {}", grouped(live_rows))));
    } else if !job.max_shrink.admits(lost, live_rows) {
        let (from, to, share) = (grouped(live_rows), grouped(rows), lost * 100 / live_rows);
        holds.push((
            Hold::Shrink,
            format!(
                "it would shrink the table from {from} rows to {to}, by {share}%, and max_shrink is {}",
                job.max_shrink
            ),
        ));
    }

    let last = snapshot.live.as_ref().or(snapshot.last.as_ref());
    let is_wanted = |column: &&Column| {
        job.select.is_some()
            || snapshot.table.iter().flat_map(|table| &table.columns).any(|other| other.name == column.name)
    };
    let lacks = |part: &Arc<Part>| {
        let had = last.iter().flat_map(|last| &last.published_columns.0).filter(is_wanted);
        let lacking: Vec<_> = had
            .filter(|column| part.staged_columns.0.iter().all(|other| other.name != column.name))
            .map(|column| &column.name)
            .collect();
        (!lacking.is_empty()).then(|| {
            format!(
                "{} lacks {} that the last drop had: {}",
                part.name,
                counted(lacking.len(), "column"),
                listed(&lacking)
            )
        })
    };
    let lacking = uneven_columns(job, parts).or_else(|| parts.iter().filter(|part| part.rows_read > 0).find_map(lacks));
    holds.extend(lacking.map(|reason| (Hold::Columns, reason)));

    holds.extend(missing_part(listing, parts, last).map(|reason| (Hold::Parts, reason)));

    if let Some(other) = snapshot.other_job.as_ref().filter(|_| live_rows > 0) {
        let reason = format!(
            "it would replace rows that another job loaded from {}. To share the table, give each job its own scope",
            other.source
        );
        holds.push((Hold::Job, reason));
    }
    holds
}

/// Gives a reason to think that a part is missing. A manifest rules that out. A marker does not, since it says only
/// that the writer has finished, and not that every upload succeeded.
fn missing_part(listing: &Listing, parts: &[Arc<Part>], last: Option<&DropRecord>) -> Option<String> {
    let is_vouched_for = match listing.evidence {
        Evidence::Manifest { .. } => return None,
        Evidence::None => false,
        _ => true,
    };
    // Spark skips the numbers of its empty parts.
    let names: Vec<_> = parts.iter().map(|part| part.name.as_str()).collect();
    if let Some(number) = skipped_number(&names).filter(|_| !is_vouched_for) {
        return Some(format!("it has no marker, and its parts' numbers skip {number}"));
    }
    // A drop with no part at all is held as empty.
    let last = last.filter(|last| (1..last.published_parts).contains(&(parts.len() as u64)))?;
    let (read, before) = (parts.iter().map(|part| part.rows_read).sum::<u64>(), last.counts.0.read);
    let half_a_part = before / last.published_parts / 2;
    (before.saturating_sub(read) > if is_vouched_for { half_a_part } else { 0 }).then(|| {
        let (now, then) = (counted(parts.len(), "part"), counted(last.published_parts, "part"));
        format!("it has only {now} with {} rows, after {then} with {}", grouped(read), grouped(before))
    })
}

/// The first number that is missing, if the names are numbered where they first differ.
fn skipped_number(names: &[&str]) -> Option<u64> {
    let first = names.first()?.as_bytes();
    let shared =
        names.iter().map(|name| name.bytes().zip(first).take_while(|(one, other)| one == *other).count()).min()?;
    let start = match names {
        [only] => only
            .to_ascii_lowercase()
            .find("part")
            .map(|part| part + 4 + first[part + 4..].iter().take_while(|byte| b"-_".contains(byte)).count())?,
        _ => shared - first[..shared].iter().rev().take_while(|byte| byte.is_ascii_digit()).count(),
    };
    let number = |name: &&str| name.get(start..)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    let numbers: BTreeSet<u64> = names.iter().map(number).collect::<Option<_>>()?;
    // Sparse numbers are times or ids.
    let last = numbers.last().filter(|last| **last < 2 * numbers.len() as u64 + 8)?;
    (1..*last).find(|number| !numbers.contains(number))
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

#[cfg(test)]
mod tests {
    use super::skipped_number;

    #[test]
    fn a_gap_is_found_only_in_what_is_a_numbering() {
        assert_eq!(skipped_number(&["part-00000-a1.csv", "part-00001-7f.csv", "part-00003-c2.csv"]), Some(2));
        assert_eq!(skipped_number(&["o_20270101_9.csv", "o_20270101_10.csv", "o_20270101_8.csv"]), Some(1));
        assert_eq!(skipped_number(&["part-00002.csv"]), Some(1));
        assert_eq!(skipped_number(&["İİİ-part2"]), Some(1));
        assert_eq!(skipped_number(&["1.csv", "2.csv"]), None);
        assert_eq!(skipped_number(&["0000_part_00", "0000_part_01", "0001_part_00"]), None);
        assert_eq!(skipped_number(&["export-0930.csv", "export-1145.csv"]), None);
        assert_eq!(skipped_number(&["北.csv", "南.csv"]), None);
    }
}
