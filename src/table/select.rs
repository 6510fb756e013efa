//! Runs a job's `select` over a drop's rows.

mod query;
mod result;
mod ties;
mod uses;

pub use query::Query;

use super::transfer::{Transfer, as_it_is};
use super::{Incoming, Publication, Scope};
use crate::config::{Format, NewColumns};
use crate::db::{Connection, RowSink, Table};
use crate::decode::{Caster, Cell, CellKind, MOST_KEPT_REJECTS, Profile, find_column, stated_kind};
use crate::error::{Error, Kind, Result};
use crate::model::{Column, ColumnType, Reject, Value, Values, calendar};
use crate::spill::Spool;
use query::{Flavor, ROWS};
use result::{Clock, RowCaster, Slot, text_of};

/// MySQL's TIMESTAMP, which expressions see in the session's zone.
const LOCAL_INSTANT: ColumnType = ColumnType::Instant { decimals: 6, until_2038: true };

/// A query whose `{rows}` exists in this transaction.
pub struct Select {
    query: Query,
    /// The query, ending so that it keeps the order of `{rows}`, if it can.
    ordered: Option<String>,
    sources: Vec<Column>,
    /// The result's columns.
    names: Vec<String>,
    /// The result's times have no offsets, and the session is not in UTC.
    has_local_times: bool,
}

pub struct Selected {
    pub incoming: Incoming,
    pub rejects: Vec<Reject>,
    pub rejected: u64,
    /// For each column that may widen, the values that it had no room for.
    pub too_narrow: Vec<(String, Profile)>,
    /// The table's columns that got a value.
    pub filled: Vec<String>,
}

/// What the database turns down is the job's own SQL.
fn in_select(error: Error) -> Error {
    if error.kind == Kind::Passing {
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
        let dialect = db.dialect();
        let offsets = "SELECT UNIX_TIMESTAMP('2020-01-01') <> 1577836800 OR UNIX_TIMESTAMP('2020-07-01') <> 1593561600";
        let has_local_times = dialect.drops_zones() && db.number(offsets).await? == 1;
        for column in &mut sources {
            let is_local = has_local_times && is_instant(&column.kind) && query.names(&column.name);
            column.kind = if is_local { LOCAL_INSTANT } else { dialect.stored_kind(&column.kind) };
        }
        let (position, hidden) = dialect.filling_order();
        let definitions: Vec<_> = [dialect.definitions(&sources)].into_iter().chain(hidden.map(String::from)).collect();
        db.create_temporary(ROWS, &definitions.join(", "), &[]).await?;
        db.forbid_quoted_strings(true);
        let names = db.column_names(&query.sql).await;
        db.forbid_quoted_strings(false);
        let names = names.map_err(in_select)?;
        // SQLite numbers a repeated name, as in `id:1`.
        let is_repeated =
            |name: &&String| names.iter().filter(|other| other == name || **other == format!("{name}:1")).count() > 1;
        if let Some(name) = names.iter().find(is_repeated) {
            return Err(given_twice(name));
        }

        // The last of several rows with one key wins, so a join must not reorder them. The database has the last word
        // on whether the query can be ordered: an aggregate over all rows, for one, cannot.
        let mut ordered = query.in_order_of(position).filter(|_| may_have_key);
        if let Some(sql) = &ordered {
            db.savepoint().await?;
            let works = db.query(sql).await.is_ok();
            db.rollback_to_savepoint().await?;
            ordered = ordered.filter(|_| works);
        }
        Ok(Select { query, ordered, sources, names, has_local_times })
    }

    /// SQLite would compare text with a number as text, by which 9 is more than 50.
    pub fn check_comparisons<'a>(&self, mut text_columns: impl Iterator<Item = &'a Column>) -> Result<()> {
        let is_misread =
            |column: &&Column| self.query.flavor == Flavor::Sqlite && self.query.compares_with_number(&column.name);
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

    /// Puts `rows` in `{rows}`, and hands over each row of the result as text, followed by the `extras` of that row `q`.
    async fn run(&self, db: &mut Connection, rows: &mut Spool, extras: &[String], each: RowSink<'_>) -> Result<()> {
        self.check_range(rows)?;
        db.execute(&format!("DELETE FROM {ROWS}")).await?;
        Transfer::new(db, &self.sources, rows, None, &as_it_is)?.write(db, ROWS).await?;
        db.execute_any(db.dialect().analyze_temporary(ROWS)).await?;
        let sql = match (&self.ordered, extras) {
            (ordered, []) => ordered.as_ref().unwrap_or(&self.query.sql).clone(),
            // MariaDB ignores the order of a subquery that has no limit.
            (Some(sql), _) => format!("SELECT q.*, {} FROM ({sql} LIMIT {}) AS q", extras.join(", "), i64::MAX),
            (None, _) => format!("SELECT q.*, {} FROM ({}\n) AS q", extras.join(", "), self.query.sql),
        };
        let mut own_error = None;
        let mut take = |row: &[u8]| each(row).inspect_err(|error| own_error = Some(error.clone()));
        let scanned = db.scan(&sql, &vec![ColumnType::TEXT; self.names.len() + extras.len()], &mut take).await;
        scanned.map_err(|error| own_error.unwrap_or_else(|| in_select(error)))
    }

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

    /// Columns that fit the result, for a table that does not exist yet, each with whether it has values.
    pub async fn infer_columns(
        &self,
        db: &mut Connection,
        rows: &mut Spool,
        format: &Format,
    ) -> Result<Vec<(Column, bool)>> {
        let format = Format { nulls: vec![String::new()], date_format: None, ..format.clone() };
        let is_text = |name: &String| {
            let name = format!("q.{}", db.dialect().quote(name));
            let test = match self.query.flavor {
                Flavor::Postgres => format!("pg_typeof({name}) IN ('text', 'varchar', 'bpchar')"),
                // Numbers and times have 5, and NULL has 6.
                Flavor::MySql => format!("coercibility({name}) < 5"),
                // SQLite's dates are text too.
                Flavor::Sqlite => {
                    format!("typeof({name}) = 'text' AND {name} NOT GLOB '*[0-9][0-9][-:][0-9][0-9][-:][0-9][0-9]*'")
                }
            };
            format!("CASE WHEN {test} THEN 1 END")
        };
        let extras: Vec<_> = self.names.iter().map(is_text).collect();
        let mut seen = vec![(Profile::default(), false); self.names.len()];
        let mut observe = |row: &[u8]| {
            let flags = Values(row).skip(extras.len());
            for ((value, flag), (profile, has_text)) in Values(row).zip(flags).zip(&mut seen) {
                profile.add(Cell { bytes: text_of(value), kind: CellKind::Number(0) }, &format);
                *has_text |= flag != Value::Null;
            }
            Ok(())
        };
        self.run(db, rows, &extras, &mut observe).await?;
        let column = |(name, (profile, has_text)): (&String, &(Profile, bool))| {
            let inferred = profile.kind(name, None);
            let kind = match self.source(name).map(plain_kind) {
                Some(kind) if !self.query.names(name) => kind,
                // SQLite keeps long decimals as text.
                Some(ColumnType::Decimal { as_float: false, .. }) if self.query.flavor == Flavor::Sqlite => inferred,
                _ if *has_text => ColumnType::TEXT,
                // Two databases give booleans back as numbers, and MySQL gives instants without their zone.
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
            match super::named(&table.columns, name, "select") {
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

    /// MySQL's results do not say which times are instants, so the columns of `{rows}` and of the table must.
    /// Adds to `extras` what it takes to read the column.
    fn clock(&self, db: &Connection, name: &str, target: &ColumnType, extras: &mut Vec<String>) -> Clock {
        let has = |wanted: fn(&ColumnType) -> bool| self.sources.iter().any(|source| wanted(&source.kind));
        let is_plain = |kind: &ColumnType| matches!(kind, ColumnType::Timestamp { .. });
        let source = self.source(name).map(|source| &source.kind);
        let holds_instants = source.map_or_else(
            || (is_instant(target) || (has(is_instant) && !self.has_local_times)) && !has(is_plain),
            is_instant,
        );
        if !db.dialect().drops_zones() || !holds_instants || !(is_instant(target) || is_plain(target)) {
            Clock::AsInFiles
        } else if self.has_local_times && source.is_none_or(|kind| *kind == LOCAL_INSTANT) {
            extras.push(format!("UNIX_TIMESTAMP(q.{})", db.dialect().quote(name)));
            Clock::UnixTimeAt(self.names.len() + extras.len() - 1)
        } else {
            Clock::Utc
        }
    }

    /// Returns the rows to publish, and the first rejects among the result.
    pub async fn publishable(
        &self,
        db: &mut Connection,
        mut staged: Incoming,
        publication: &Publication,
        scope: &Scope,
        format: &Format,
    ) -> Result<Selected> {
        let (table, mut extras) = (&publication.table, Vec::new());
        let slot = |(index, column): (usize, &Column)| {
            let place = self
                .names
                .iter()
                .position(|name| find_column(&table.columns, name).is_some_and(|found| found.name == column.name));
            let name = place.map(|place| &self.names[place]);
            let source = name.and_then(|name| self.source(name));
            let may_widen = table.is_ours && name.is_some_and(|name| stated_kind(format, name, None).is_none());
            Slot {
                place,
                source: source.map(|source| source.kind.clone()),
                is_untouched: source.is_some_and(|source| !self.query.names(&source.name)),
                constant: scope.0.iter().find(|(scoped, _)| scoped.name == column.name).map(|(_, value)| value.clone()),
                caster: Caster::for_results(column, format, may_widen && source.is_some())
                    .for_key(publication.key.contains(&index)),
                clock: name.map_or(Clock::AsInFiles, |name| self.clock(db, name, &column.kind, &mut extras)),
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
        self.run(db, &mut staged.rows, &extras, &mut take).await?;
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
                self.run(db, &mut staged.rejected, &extras, &mut take).await?;
            }
        }
        Ok(Selected { incoming, rejects, rejected, too_narrow, filled })
    }
}

/// The type that a table gets for a column of `{rows}`.
fn plain_kind(source: &Column) -> ColumnType {
    if source.kind == LOCAL_INSTANT { ColumnType::INSTANT } else { source.kind.clone() }
}
