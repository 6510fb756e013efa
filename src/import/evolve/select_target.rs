//! The types in which rows are staged for a job's `select`, which reads them as `{rows}`.
//!
//! The same query has to fit every drop, and no value may lose anything on its way to the table.

use super::untyped::{self, UNTYPED, stored_kind};
use super::{target::new_columns_policy, unused};
use crate::config::{DecimalMark, NewColumns};
use crate::db::{Connection, Table};
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::parts;
use crate::model::{Column, ColumnType, PartState};
use crate::schema::{DropFindings, Profile, Survey, Target, find_column, mark_of};
use crate::table::select::Query;

pub fn parse_query(pass: PassContext<'_>) -> Result<Option<Query>> {
    let parse = |text| Query::parse(text, pass.importer.database.url(), pass.request.date);
    pass.job.select.as_deref().map(parse).transpose()
}

/// Chooses the columns of `{rows}` that the surveyed parts are cast for.
pub async fn target_for_select(
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    survey: &Survey,
    earlier: &DropFindings,
) -> Result<Target> {
    choose_target(&mut pass.importer.connect().await?, pass, snapshot, survey, earlier).await
}

/// Does the same on a given connection, through which it only reads.
pub async fn choose_target(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    survey: &Survey,
    earlier: &DropFindings,
) -> Result<Target> {
    let (format, query) = (&pass.job.format, parse_query(pass)?);
    let in_table = match &snapshot.table {
        Some(table) if unused::origin_if_unaltered(db, snapshot, table).await?.is_none() => &table.columns[..],
        _ => &[],
    };
    let waiting = match &snapshot.table {
        Some(table) => untyped::of_table(db, table).await?,
        None => Default::default(),
    };
    let in_table = |name: &str| find_column(in_table, name).filter(|column| !waiting.contains(&column.name));
    let last = snapshot.last.as_ref().map_or(&[][..], |last| &last.published_columns.0);
    let staged = if snapshot.is_recorded { parts::of_drop(db, snapshot.drop.id).await? } else { Vec::new() };
    let staged = || staged.iter().filter(|part| part.state == PartState::Staged && part.rows_read > 0);
    // A folder's column must not break a query that passes every column on to a table that cannot take it.
    let is_wanted = |(name, _): &&(String, Profile)| {
        let is_refused = |table: &Table| {
            new_columns_policy(pass.job, table) != NewColumns::Add && find_column(&table.columns, name).is_none()
        };
        !survey.folder_columns.contains(name)
            || query.as_ref().is_some_and(|query| query.names(name))
            || !snapshot.table.as_ref().is_some_and(is_refused)
    };
    let columns_by = |locales| -> Vec<_> {
        let column = |(name, profile): &(String, Profile)| {
            let aliases = query.iter().flat_map(|query| query.aliases(name));
            let renamed_to_text = aliases.filter_map(in_table).find(|column| column.kind.is_text());
            let precedents = Precedents {
                in_table: renamed_to_text.or(in_table(name)).map(|column| &column.kind),
                last: find_column(last, name).map(|column| &column.kind),
                is_named: query.as_ref().is_some_and(|query| query.names(name)),
            };
            let mut own = staged().flat_map(|part| part.staged_columns.0.iter()).filter(|column| column.name == *name);
            let kind = match survey.stated_kind(name, format) {
                Some(kind) => kind,
                None if own.any(|column| column.kind.is_text() && column.kind != UNTYPED) => ColumnType::TEXT,
                None => precedents.choose(name, profile, mark_of(name, format, &locales)),
            };
            Column::new(name, stored_kind(pass.importer.database.dialect(), &kind))
        };
        survey.columns.iter().filter(is_wanted).map(column).collect()
    };
    // The decimal mark decides how many digits a column needs, and only columns of numbers show the mark.
    let locales = earlier.locales(&survey.clues(&columns_by(Default::default()), false, format), format);
    Ok(Target { columns: columns_by(locales), ..Target::unbound(format.clone()) })
}

/// What is known of a column, apart from its values.
struct Precedents<'a> {
    /// The type of the table's column of that name.
    in_table: Option<&'a ColumnType>,
    /// The type that it had in the job's last drop.
    last: Option<&'a ColumnType>,
    /// The query names it, so what the query does may depend on its type.
    is_named: bool,
}

impl Precedents<'_> {
    fn choose(&self, name: &str, profile: &Profile, mark: Option<DecimalMark>) -> ColumnType {
        let by_table = self.in_table.and_then(|kind| profile.fitting(kind, mark));
        let last = self.last.filter(|kind| **kind != UNTYPED);
        let by_last = last.and_then(|kind| profile.fitting(kind, mark));
        match (by_table, last) {
            (Some(kind), _) if kind.is_text() || !self.is_named => kind,
            // The column keeps its last type, and a stray value is rejected. If the column became text instead, the query
            // would silently compare and sort it differently.
            (_, Some(last)) if self.is_named => {
                by_last.or_else(|| profile.widen(last, mark, false, 0)).unwrap_or_else(|| last.clone())
            }
            (by_table, _) => by_table.or(by_last).unwrap_or_else(|| match profile.has_values() {
                true => profile.kind(name, mark),
                false => UNTYPED,
            }),
        }
    }
}
