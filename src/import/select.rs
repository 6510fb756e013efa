//! A job's `select`: the types that its rows are staged in, the table that its result needs, and its run in a publish.

pub mod types;

use super::run::Run;
use super::shape::{untyped, unused};
use super::snapshot::LedgerSnapshot;
use super::staged::StagedDrop;
use crate::config::NewColumns;
use crate::db::Connection;
use crate::decode::{DropFindings, Profile, Survey, Target, find_column, mark_of, stated_kind};
use crate::error::{Error, Kind, Result};
use crate::ledger::parts;
use crate::model::text::listed;
use crate::model::{Column, ColumnType, PartState};
use crate::table::select::{Query, Select};
use crate::table::{Incoming, Publication};
use types::{Precedents, UNTYPED, stored_kind};

impl Run<'_> {
    fn query(&self) -> Result<Option<Query>> {
        let parse = |text| Query::parse(text, self.importer.database.url(), self.request.date);
        self.importer.job.select.as_deref().map(parse).transpose()
    }

    /// The columns of `{rows}`, for the surveyed parts.
    pub(super) async fn target_for_select(
        &self,
        snapshot: &LedgerSnapshot,
        survey: &Survey,
        earlier: &DropFindings,
    ) -> Result<Target> {
        let (format, query) = (&self.importer.job.format, self.query()?);
        let mut db = self.importer.connect().await?;
        let in_table = match &snapshot.table {
            Some(table) if unused::as_made(&mut db, snapshot, table).await?.is_none() => &table.columns[..],
            _ => &[],
        };
        let waiting = match &snapshot.table {
            Some(table) => untyped::of_table(&mut db, table).await?,
            None => Default::default(),
        };
        let in_table = |name: &str| find_column(in_table, name).filter(|column| !waiting.contains(&column.name));
        let last = snapshot.last.as_ref().map_or(&[][..], |last| &last.published_columns.0);
        let staged = parts::of_drop(&mut db, snapshot.drop.id).await?;
        let staged = || staged.iter().filter(|part| part.state == PartState::Staged && part.rows_read > 0);
        let columns_by = |locales| -> Vec<_> {
            let column = |(name, profile): &(String, Profile)| {
                let aliases = query.iter().flat_map(|query| query.aliases(name));
                let renamed_to_text = aliases.filter_map(in_table).find(|column| column.kind.is_text());
                let precedents = Precedents {
                    in_table: renamed_to_text.or(in_table(name)).map(|column| &column.kind),
                    last: find_column(last, name).map(|column| &column.kind),
                    is_named: query.as_ref().is_some_and(|query| query.names(name)),
                };
                let mut own =
                    staged().flat_map(|part| part.staged_columns.0.iter()).filter(|column| column.name == *name);
                let kind = match survey.stated_kind(name, format) {
                    Some(kind) => kind,
                    None if own.any(|column| column.kind.is_text() && column.kind != UNTYPED) => ColumnType::TEXT,
                    None => precedents.choose(name, profile, mark_of(name, format, &locales)),
                };
                Column::new(name, stored_kind(db.dialect(), &kind))
            };
            survey.columns.iter().map(column).collect()
        };
        // The decimal mark decides how many digits a column needs, and only columns of numbers show the mark.
        let locales = earlier.locales(&survey.clues(&columns_by(Default::default()), false, format), format);
        Ok(Target { columns: columns_by(locales), ..Target::unbound(format.clone()) })
    }

    /// Makes `{rows}` and checks the query. None for a job without one, and for a drop without rows.
    pub(super) async fn prepare_select(
        &mut self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        staged: &StagedDrop,
    ) -> Result<Option<Select>> {
        let Some(select) = self.compile(db, snapshot, staged).await? else { return Ok(None) };
        // A file's new column reaches the table as it would without select. A name that the query made up may be a slip.
        let marked = |column: Column| match find_column(&staged.columns, &column.name) {
            Some(source) if source.kind == UNTYPED => source.renamed(column.name),
            _ => column,
        };
        let added: Vec<_> = match &snapshot.table {
            Some(table) if self.new_columns(table) == NewColumns::Add => select
                .passed_on()
                .filter(|column| find_column(&table.columns, &column.name).is_none())
                .map(marked)
                .collect(),
            _ => Vec::new(),
        };
        if added.is_empty() {
            Ok(Some(select))
        } else {
            Err(self.grow_for_select(db, snapshot, &added, &|_, _| None).await)
        }
    }

    async fn compile(
        &self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        staged: &StagedDrop,
    ) -> Result<Option<Select>> {
        let Some(query) = self.query()?.filter(|_| staged.counts.read > 0) else { return Ok(None) };
        let may_have_key = !self.importer.job.key.is_empty()
            || snapshot.table.as_ref().is_some_and(|table| !table.primary_key.is_empty());
        let sources = staged.columns.iter().map(untyped::plain).collect();
        let prepared = Select::prepare(db, query.clone(), sources, may_have_key).await;
        let select = prepared.map_err(|error| explain_headers(error, &query, snapshot, staged))?;
        select.check_comparisons(
            staged.columns.iter().filter(|column| column.kind.is_text() && column.kind != UNTYPED),
        )?;
        Ok(Some(select))
    }

    /// Returns the query's result, and counts what it filtered and rejected.
    pub(super) async fn run_select(
        &mut self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        publication: &Publication,
        staged: &mut StagedDrop,
        select: Select,
        rows: Incoming,
    ) -> Result<Incoming> {
        let (job, scope) = (self.importer.job.clone(), self.scope(&publication.table)?);
        let selected = select.publishable(db, rows, publication, &scope, &job.format).await?;
        let mut waiting = untyped::of_table(db, &publication.table).await?;
        waiting.retain(|name| selected.filled.contains(name));
        if !waiting.is_empty() {
            let in_table =
                |column: Column| Some(column.renamed(&find_column(&publication.columns, &column.name)?.name));
            let columns = self.result_columns(db, staged, &select).await?.into_iter().filter_map(in_table);
            let typed: Vec<_> = columns.filter(|column| waiting.contains(&column.name)).collect();
            self.give_types(snapshot, &typed).await?;
            return Err(Kind::StartOver.error("the table's columns had to take their types from the result of select"));
        }
        let widened = |column: &Column, whole_digits| {
            let (_, profile) = selected.too_narrow.iter().find(|(name, _)| *name == column.name)?;
            let kind = profile.widen(&column.kind, None, false, whole_digits)?;
            Some(Column { kind, declared: String::new(), ..column.clone() })
        };
        if publication.table.columns.iter().any(|column| widened(column, 0).is_some()) {
            return Err(self.grow_for_select(db, snapshot, &[], &widened).await);
        }

        let counts = &mut staged.counts;
        (counts.rejected, counts.loaded) =
            (counts.rejected + selected.rejected, counts.loaded.saturating_sub(selected.rejected));
        counts.filtered = counts.loaded.saturating_sub(selected.incoming.count());
        parts::save_rejects(db, snapshot.drop.id, 0, &selected.rejects).await?;
        if let Some(first) = selected.rejects.first()
            && let Err(error) = staged.check_rejects(job.max_rejects, &format!("the result of select: {first}"))
        {
            // Nothing else has been written, and the list is wanted most when the publish fails.
            db.commit().await?;
            return Err(error);
        }
        Ok(selected.incoming)
    }

    /// Ends the publish to change the table. Returns the error that starts it over, or the one that prevented the change.
    async fn grow_for_select(
        &mut self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        added: &[Column],
        widened: &(dyn Fn(&Column, u16) -> Option<Column> + Sync),
    ) -> Error {
        db.rollback().await;
        let grown = async { self.grow_table(self.importer.connect().await?, snapshot, added, widened).await };
        grown.await.err().unwrap_or_else(|| Kind::StartOver.error("the table had to grow for the result of select"))
    }

    fn purpose_of(&self, staged: &StagedDrop) -> i64 {
        self.purpose(staged.parts.iter().map(|part| (&part.name, &*part.version)))
    }

    /// Makes an unused table anew for the query's result, which ends the transaction. Says whether it did.
    pub(super) async fn remake_for_select(
        &mut self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        staged: &StagedDrop,
    ) -> Result<bool> {
        let remakes = self.importer.job.select.is_some()
            && staged.counts.loaded > 0
            && self.should_remake(db, snapshot, self.purpose_of(staged)).await?;
        if remakes {
            self.create_for_select(db, snapshot, staged).await?;
        }
        Ok(remakes)
    }

    /// Only the query's result shows what columns its table needs.
    pub(super) async fn create_for_select(
        &mut self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        staged: &StagedDrop,
    ) -> Result<()> {
        let select = self.compile(db, snapshot, staged).await?;
        let select = select.ok_or_else(|| Kind::Changed.error(format!("{} was dropped", snapshot.name)))?;
        let columns = self.result_columns(db, staged, &select).await?;
        self.make_table(snapshot, columns, self.purpose_of(staged)).await
    }

    /// The columns that fit the query's result. Ends the transaction.
    async fn result_columns(&self, db: &mut Connection, staged: &StagedDrop, select: &Select) -> Result<Vec<Column>> {
        let format = &self.importer.job.format;
        let mut rows = db.while_alive(staged.read(self, &staged.columns, Incoming::unhashed())).await??;
        let columns = select.infer_columns(db, &mut rows.rows, format).await?;
        db.rollback().await;
        let marked = |(column, has_values): (Column, bool)| {
            let is_typed = has_values || !column.kind.is_text() || stated_kind(format, &column.name, None).is_some();
            if is_typed { column } else { Column::new(column.name, UNTYPED) }
        };
        Ok(columns.into_iter().map(marked).collect())
    }
}

/// A query that worked yesterday most likely fails because the files' headers have changed.
fn explain_headers(error: Error, query: &Query, snapshot: &LedgerSnapshot, staged: &StagedDrop) -> Error {
    let last = snapshot.last.as_ref().map_or(&[][..], |last| &last.published_columns.0);
    let only_in = |columns: &[Column], others: &[Column]| -> Vec<_> {
        let names = columns.iter().map(|column| column.name.clone());
        names.filter(|name| others.iter().all(|other| other.name != *name)).collect()
    };
    let (mut gone, new) = (only_in(last, &staged.columns), only_in(&staged.columns, last));
    gone.retain(|name| query.names(name));
    match (&gone[..], &new[..]) {
        _ if error.kind == Kind::Passing => error,
        ([], _) => {
            let columns: Vec<_> = staged.columns.iter().map(|column| format!("{} {}", column.name, column.kind)).collect();
            error.remedy(format!(
                "Correct the job's select, or state a column's type with --columns. {{rows}} has: {}.",
                columns.join(", ")
            ))
        }
        (_, []) => error.remedy(format!("The last drop had {}, and this one does not. Correct the files or the job's select.", listed(&gone))),
        ([old, ..], [first, ..]) => error.remedy(format!(
            "The last drop had {}, and this one has {} instead. If a header was renamed, map it as in --columns {first}={old}.",
            listed(&gone),
            listed(&new)
        )),
    }
}
