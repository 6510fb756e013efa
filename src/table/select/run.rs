//! Checks a job's `select`, runs it, and gives its result the table's types.

use super::query::Query;
use super::result::{Clock, ResultSlot, RowCaster, text_of};
use super::ties;
use crate::cast::{Caster, Cell, CellKind};
use crate::config::{Format, NewColumns};
use crate::db::ops::{ROWS_TABLE, ResultProbe, SelectInput};
use crate::db::{Backend, Connection, RowSink, Table};
use crate::decode::MOST_KEPT_REJECTS;
use crate::error::{Error, Kind, Result};
use crate::model::{Column, ColumnType, Reject, Value, Values, calendar};
use crate::schema::{Profile, find_column, stated_kind};
use crate::spill::Spool;
use crate::table::columns::named;
use crate::table::transfer::{copy_row, transfer};
use crate::table::{Incoming, Publication, Scope};

/// MySQL's TIMESTAMP, which expressions see in the session's zone.
const LOCAL_INSTANT: ColumnType = ColumnType::Instant { decimals: 6, until_2038: true };

/// A query whose `{rows}` exists in this transaction.
pub struct Select {
    backend: &'static dyn Backend,
    input: SelectInput,
    query: Query,
    /// The query with an ORDER BY that keeps the order of `{rows}`, if it can have one and the rows may have a key.
    ordered: Option<String>,
    /// The columns of `{rows}`.
    sources: Vec<Column>,
    /// The names of the result's columns.
    names: Vec<String>,
    /// The result gives instants as local times with no offset, in a zone that is not UTC.
    has_local_times: bool,
}

/// A query's result, cast to the table's columns.
pub struct Selected {
    pub incoming: Incoming,
    pub rejects: Vec<Reject>,
    pub rejected: u64,
    /// For each column that may widen, the values that it had no room for.
    pub too_narrow: Vec<(String, Profile)>,
    /// The names of the table's columns for which some row has a value.
    pub filled: Vec<String>,
}

/// Blames an error on the job's own SQL, unless it is one that may pass.
fn in_select(error: Error) -> Error {
    if error.kind == Kind::Transient {
        error
    } else {
        error.at("select").remedy("Correct the job's select, then run the import again.")
    }
}

fn given_twice(name: &str) -> Error {
    in_select(Kind::Data.error(format!("its result has two columns for {name}")))
}

fn is_instant(kind: &ColumnType) -> bool {
    matches!(kind, ColumnType::Instant { .. })
}

impl Select {
    pub async fn prepare(
        db: &mut Connection,
        query: Query,
        mut sources: Vec<Column>,
        may_have_key: bool,
    ) -> Result<Select> {
        let backend = db.backend();
        let has_local_times = backend.has_local_times(db).await?;
        for column in &mut sources {
            let is_local = has_local_times && is_instant(&column.kind) && query.names(&column.name);
            column.kind = if is_local { LOCAL_INSTANT } else { backend.stored_kind(&column.kind) };
        }
        let input = SelectInput::create(db, &sources).await?;
        let names = input.result_names(db, &query.sql).await.map_err(in_select)?;
        // SQLite numbers a repeated name, as in `id:1`.
        let is_repeated =
            |name: &&String| names.iter().filter(|other| other == name || **other == format!("{name}:1")).count() > 1;
        if let Some(name) = names.iter().find(is_repeated) {
            return Err(given_twice(name));
        }

        // The last of several rows with one key wins, so a join must not reorder them. Only the database can tell
        // whether the query can be ordered: an aggregate over all rows, for example, cannot.
        let mut ordered = query.in_order_of(backend.filling_order().0).filter(|_| may_have_key);
        if let Some(sql) = &ordered
            && !input.accepts(db, sql).await?
        {
            ordered = None;
        }
        Ok(Select { backend, input, query, ordered, sources, names, has_local_times })
    }

    /// Fails if the query compares a text column with a number, and the database would do that as text, where 9 is
    /// more than 50.
    pub fn check_comparisons<'a>(&self, mut text_columns: impl Iterator<Item = &'a Column>) -> Result<()> {
        let is_misread =
            |column: &&Column| self.backend.has_dynamic_types() && self.query.compares_with_number(&column.name);
        let Some(Column { name, .. }) = text_columns.find(is_misread) else { return Ok(()) };
        Err(Kind::Data
            .error(format!("select compares {name} with a number, and {name} is text, in which 9 comes after 50"))
            .remedy(format!("Write CAST({name} AS numeric), or state its type, as in --columns {name}=:bigint.")))
    }

    /// The columns of `{rows}` whose names the result has.
    pub fn passed_on(&self) -> impl Iterator<Item = Column> {
        self.names.iter().filter_map(|name| Some(Column::new(name, plain_kind(self.source(name)?))))
    }

    fn source(&self, name: &str) -> Option<&Column> {
        find_column(&self.sources, name)
    }

    /// Puts `rows` in `{rows}`, and hands over each row of the result as text, followed by the probes' values.
    async fn run(
        &self,
        db: &mut Connection,
        rows: &mut Spool,
        probes: &[ResultProbe],
        each: RowSink<'_>,
    ) -> Result<()> {
        self.check_range(rows)?;
        self.input.clear(db).await?;
        transfer(db, ROWS_TABLE, &self.sources, rows, None, &copy_row).await?;
        self.input.finish(db).await?;
        let sql = self.ordered.as_ref().unwrap_or(&self.query.sql);
        let mut own_error = None;
        let mut take = |row: &[u8]| each(row).inspect_err(|error| own_error = Some(error.clone()));
        let scanned = self.input.scan(db, sql, self.ordered.is_some(), self.names.len(), probes, &mut take).await;
        scanned.map_err(|error| own_error.unwrap_or_else(|| in_select(error)))
    }

    /// Fails if an instant is outside the range of the `LOCAL_INSTANT` column that has to hold it.
    fn check_range(&self, rows: &mut Spool) -> Result<()> {
        if self.sources.iter().all(|column| column.kind != LOCAL_INSTANT) {
            return Ok(());
        }
        let is_outside = |(value, column): &(Value, &Column)| {
            let range = calendar::SECOND..(1 << 31) * calendar::SECOND;
            column.kind == LOCAL_INSTANT && matches!(value, Value::Timestamp(micros) if !range.contains(micros))
        };
        rows.each(None, |_, row| {
            let Some((value, column)) = Values(row).zip(&self.sources).find(is_outside) else { return Ok(()) };
            let (name, value) = (&column.name, value.spelled(&column.kind));
            Err(Kind::Data
                .error(format!("select: {name} has {value}, and MySQL has time zones only from 1970 to 2038"))
                .remedy(format!("Give the query the time in the job's timezone, with --columns {name}=:timestamp.")))
        })
    }

    /// Infers the columns of a table for the result. Each comes with whether any row has a value for it.
    pub async fn infer_columns(
        &self,
        db: &mut Connection,
        rows: &mut Spool,
        format: &Format,
    ) -> Result<Vec<(Column, bool)>> {
        let format = Format { nulls: vec![String::new()], date_format: None, ..format.clone() };
        let probes: Vec<_> = self.names.iter().cloned().map(ResultProbe::IsText).collect();
        let mut seen = vec![(Profile::default(), false); self.names.len()];
        let mut observe = |row: &[u8]| {
            let flags = Values(row).skip(probes.len());
            for ((value, flag), (profile, has_text)) in Values(row).zip(flags).zip(&mut seen) {
                profile.add(Cell { bytes: text_of(value), kind: CellKind::Number(0) }, &format);
                *has_text |= flag != Value::Null;
            }
            Ok(())
        };
        self.run(db, rows, &probes, &mut observe).await?;
        let column = |(name, (profile, has_text)): (&String, &(Profile, bool))| {
            let inferred = profile.kind(name, None);
            let kind = match self.source(name).map(plain_kind) {
                Some(kind) if !self.query.names(name) => kind,
                // SQLite keeps long decimals as text.
                Some(ColumnType::Decimal { as_float: false, .. }) if self.backend.has_dynamic_types() => inferred,
                _ if *has_text => ColumnType::TEXT,
                // MySQL and SQLite give booleans back as numbers, and MySQL gives instants without their zone.
                Some(kind @ ColumnType::Bool) if !inferred.is_text() => kind,
                Some(kind @ ColumnType::Instant { .. }) if inferred == ColumnType::TIMESTAMP => kind,
                Some(kind) if !profile.has_values() => kind,
                _ => inferred,
            };
            (Column::new(name, kind), !profile.is_empty())
        };
        Ok(self.names.iter().zip(&seen).map(column).collect())
    }

    /// The table's columns that the result and the scope supply.
    pub fn supplied(&self, table: &Table, scope: &Scope, new_columns: Option<NewColumns>) -> Result<Vec<Column>> {
        let mut supplied = Vec::new();
        for name in &self.names {
            match named(&table.columns, name, "select") {
                Ok(column) if supplied.contains(&&column.name) => return Err(given_twice(&column.name)),
                Ok(column) => supplied.push(&column.name),
                Err(_) if new_columns == Some(NewColumns::Ignore) => {}
                Err(error) => return Err(error),
            }
        }
        supplied.extend(scope.0.iter().map(|(column, _)| &column.name));
        Ok(table
            .columns
            .iter()
            .filter(|column| !column.generated && supplied.contains(&&column.name))
            .cloned()
            .collect())
    }

    /// Decides what a time with no offset means in one column of the result, and adds a probe if that needs one.
    /// MySQL's results do not say which times are instants, so the types in `{rows}` and in the table have to tell.
    fn clock(&self, name: &str, target: &ColumnType, probes: &mut Vec<ResultProbe>) -> Clock {
        let has = |wanted: fn(&ColumnType) -> bool| self.sources.iter().any(|source| wanted(&source.kind));
        let is_plain = |kind: &ColumnType| matches!(kind, ColumnType::Timestamp { .. });
        let source = self.source(name).map(|source| &source.kind);
        let holds_instants = source.map_or_else(
            || (is_instant(target) || (has(is_instant) && !self.has_local_times)) && !has(is_plain),
            is_instant,
        );
        if !self.backend.drops_zones() || !holds_instants || !(is_instant(target) || is_plain(target)) {
            Clock::AsInFiles
        } else if self.has_local_times && source.is_none_or(|kind| *kind == LOCAL_INSTANT) {
            probes.push(ResultProbe::UnixTime(name.into()));
            Clock::UnixTimeAt(self.names.len() + probes.len() - 1)
        } else {
            Clock::Utc
        }
    }

    /// Runs the query over the staged rows, and casts its result to the table's columns.
    pub async fn publishable(
        &self,
        db: &mut Connection,
        mut staged: Incoming,
        publication: &Publication,
        scope: &Scope,
        format: &Format,
    ) -> Result<Selected> {
        let (table, mut probes) = (&publication.table, Vec::new());
        let slot = |(index, column): (usize, &Column)| {
            let place = self
                .names
                .iter()
                .position(|name| find_column(&table.columns, name).is_some_and(|found| found.name == column.name));
            let name = place.map(|place| &self.names[place]);
            let source = name.and_then(|name| self.source(name));
            let may_widen = table.is_ours && name.is_some_and(|name| stated_kind(format, name, None).is_none());
            ResultSlot {
                place,
                source: source.map(|source| source.kind.clone()),
                is_untouched: source.is_some_and(|source| !self.query.names(&source.name)),
                constant: scope.0.iter().find(|(scoped, _)| scoped.name == column.name).map(|(_, value)| value.clone()),
                caster: Caster::for_results(column, format, may_widen && source.is_some())
                    .for_key(publication.key.contains(&index)),
                clock: name.map_or(Clock::AsInFiles, |name| self.clock(name, &column.kind, &mut probes)),
                too_narrow: may_widen.then(Profile::default),
                clues: Default::default(),
                is_filled: false,
                column: column.clone(),
            }
        };
        let mut caster =
            RowCaster::new(publication.columns.iter().enumerate().map(slot).collect(), self.names.clone(), format);
        let (mut incoming, mut rejects, mut rejected) = (Incoming::new(publication), Vec::new(), 0);
        let (mut row, mut number) = (Vec::new(), 0);
        let mut take = |result: &[u8]| {
            number += 1;
            let Some(reject) = caster.cast(result, number, &mut row)? else { return incoming.push_row(&row) };
            rejected += 1;
            rejects.extend((rejects.len() < MOST_KEPT_REJECTS).then_some(reject));
            incoming.rejected.push_row(&row)
        };
        self.run(db, &mut staged.rows, &probes, &mut take).await?;
        let too_narrow =
            caster.slots.iter_mut().filter_map(|slot| Some((slot.column.name.clone(), slot.too_narrow.take()?)));
        let too_narrow = too_narrow.filter(|(_, profile)| profile.has_values()).collect();
        let filled = caster.slots.iter().filter(|slot| slot.is_filled).map(|slot| slot.column.name.clone()).collect();
        if !publication.key.is_empty() {
            // A join that multiplies rows leaves those from one row of the files in no order.
            if self.ordered.is_none() || number > staged.rows.rows() {
                ties::refuse_ties(db, &mut incoming.rows, publication).await?;
            }
            if staged.rejected.rows() > 0 {
                let mut take =
                    |result: &[u8]| caster.cast(result, 0, &mut row).and_then(|_| incoming.rejected.push_row(&row));
                self.run(db, &mut staged.rejected, &probes, &mut take).await?;
            }
        }
        Ok(Selected { incoming, rejects, rejected, too_narrow, filled })
    }
}

/// The type that a table gets for a column of `{rows}`.
fn plain_kind(source: &Column) -> ColumnType {
    if source.kind == LOCAL_INSTANT { ColumnType::INSTANT } else { source.kind.clone() }
}
