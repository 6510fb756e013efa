//! Runs a job's `select` over a drop's rows. Its result comes back as text and is cast as a file's cells are,
//! because the database would round it into the table's columns without a word.

use super::transfer::{Transfer, as_it_is};
use super::{Incoming, Publication, Scope, Spool};
use crate::config::{Format, NewColumns};
use crate::db::{Connection, Table};
use crate::decode::{Caster, Cell, CellKind, MOST_KEPT_REJECTS, Profile, find_column};
use crate::error::{Error, Kind, Result};
use crate::model::{Column, ColumnType, Reject, Value, Values, calendar};
use std::sync::Arc;

const ROWS: &str = "bucketload_rows";

/// A query whose `{rows}` exists in this transaction.
pub struct Select {
    query: String,
    sources: Vec<Column>,
    pub names: Vec<String>,
}

/// What the database turns down is the job's own SQL.
fn in_select(error: Error) -> Error {
    if error.kind == Kind::Passing {
        error
    } else {
        error.at("select").remedy("Correct the job's select, then run the import again.")
    }
}

/// One type for a column that parts were staged with two types for.
pub fn common_kind(one: &ColumnType, other: &ColumnType) -> ColumnType {
    let scale =
        |kind: &ColumnType| if let ColumnType::Decimal { digits: Some((_, scale)), .. } = kind { *scale } else { 0 };
    match (one, other) {
        _ if one == other => one.clone(),
        (ColumnType::Float { .. }, kind) | (kind, ColumnType::Float { .. }) if kind.is_number() => ColumnType::DOUBLE,
        _ if one.is_number() && other.is_number() => ColumnType::decimal(38, scale(one).max(scale(other))),
        (ColumnType::Date, kind @ ColumnType::Timestamp { .. })
        | (kind @ ColumnType::Timestamp { .. }, ColumnType::Date) => kind.clone(),
        _ => ColumnType::TEXT,
    }
}

impl Select {
    pub async fn prepare(
        db: &mut Connection,
        select: &str,
        date: &str,
        sources: &[Column],
        may_have_key: bool,
    ) -> Result<Select> {
        let dialect = db.dialect();
        let (order, hidden) = dialect.filling_order();
        let definitions: Vec<_> = [dialect.definitions(sources)].into_iter().chain(hidden.map(String::from)).collect();
        db.create_temporary(ROWS, &definitions.join(", "), &[]).await?;
        let sources =
            sources.iter().map(|column| Column { kind: dialect.stored_kind(&column.kind), ..column.clone() }).collect();
        let query = select.replace("{rows}", ROWS).replace("{date}", date);
        let names = db.column_names(&query).await.map_err(in_select)?;

        // The last of several rows with one key wins, so a join must not reorder them. A query that groups or sorts
        // takes no such ending, and keeps its own order.
        let words = select
            .split_once("{rows}")
            .map_or("", |(_, after)| after)
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        let alias = words.into_iter().find(|word| !word.is_empty() && !word.eq_ignore_ascii_case("as"));
        for table in [Some(ROWS), alias].into_iter().filter(|_| may_have_key).flatten().collect::<Vec<_>>() {
            let ordered = format!("{query}\nORDER BY {table}.{order}");
            db.begin_step().await?;
            let works = db.query(&ordered).await.is_ok();
            db.undo_step().await?;
            if works {
                return Ok(Select { query: ordered, sources, names });
            }
        }
        Ok(Select { query, sources, names })
    }

    /// Puts `rows` in `{rows}`, and hands over each row of the result, as text.
    async fn run(&self, db: &mut Connection, rows: &mut Spool, each: crate::db::RowSink<'_>) -> Result<()> {
        db.execute(&format!("DELETE FROM {ROWS}")).await?;
        Transfer::new(db, &self.sources, rows, None, &as_it_is)?.write(db, ROWS).await?;
        db.execute_any(db.dialect().analyze_temporary(ROWS)).await?;
        let mut own_error = None;
        let mut take = |row: &[u8]| each(row).inspect_err(|error| own_error = Some(error.clone()));
        let scanned = db.scan(&self.query, &vec![ColumnType::TEXT; self.names.len()], &mut take).await;
        scanned.map_err(|error| own_error.unwrap_or_else(|| in_select(error)))
    }

    /// Columns that fit the result, for a table that does not exist yet.
    pub async fn infer_columns(&self, db: &mut Connection, rows: &mut Spool, format: &Format) -> Result<Vec<Column>> {
        let format = Format { nulls: vec![String::new()], date_format: None, ..format.clone() };
        let mut profiles = vec![Profile::default(); self.names.len()];
        let mut observe = |row: &[u8]| {
            Values(row).zip(&mut profiles).for_each(|(value, profile)| profile.add(cell(value, true), &format));
            Ok(())
        };
        self.run(db, rows, &mut observe).await?;
        let column =
            |(name, profile): (&String, &Profile)| match find_column(&self.sources, name).map(|source| &source.kind) {
                // Two databases give booleans back as numbers, and MySQL gives instants without their zone.
                Some(kind @ (ColumnType::Bool | ColumnType::Instant { .. })) if !profile.kind(name, None).is_text() => {
                    Column::new(name, kind.clone())
                }
                _ => Column::new(name, profile.kind(name, None)),
            };
        Ok(self.names.iter().zip(&profiles).map(column).collect())
    }

    /// The table's columns that the result and the scope supply.
    pub fn supplied(&self, table: &Table, scope: &Scope, new_columns: Option<NewColumns>) -> Result<Vec<Column>> {
        let mut supplied: Vec<_> = scope.0.iter().map(|(column, _)| &column.name).collect();
        for name in &self.names {
            match super::named(&table.columns, name, "select") {
                Ok(column) => supplied.push(&column.name),
                Err(_) if new_columns == Some(NewColumns::Ignore) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(table
            .columns
            .iter()
            .filter(|column| !column.generated && supplied.contains(&&column.name))
            .cloned()
            .collect())
    }

    /// Whether a time with no offset in the result is in UTC. MySQL's results do not say, so the files' columns must.
    fn is_in_utc(&self, name: &str, target: &ColumnType) -> bool {
        let has = |wanted: fn(&ColumnType) -> bool| self.sources.iter().any(|source| wanted(&source.kind));
        let is_instant = |kind: &ColumnType| matches!(kind, ColumnType::Instant { .. });
        match find_column(&self.sources, name) {
            Some(source) => is_instant(&source.kind),
            None => {
                (is_instant(target) || has(is_instant)) && !has(|kind| matches!(kind, ColumnType::Timestamp { .. }))
            }
        }
    }

    /// Returns the rows to publish, and the first rejects among the result.
    pub async fn publishable(
        &self,
        db: &mut Connection,
        mut staged: Incoming,
        publication: &Publication,
        scope: &Scope,
        format: &Arc<Format>,
    ) -> Result<Selected> {
        let slot = |(place, column): (usize, &Column)| Slot {
            source: self.names.iter().position(|name| {
                find_column(&publication.table.columns, name).is_some_and(|found| found.name == column.name)
            }),
            constant: scope.0.iter().find(|(scoped, _)| scoped.name == column.name).map(|(_, value)| value.clone()),
            caster: Caster::plain(column, format).for_key(publication.key.contains(&place)),
            is_in_utc: db.dialect().drops_zones() && self.is_in_utc(&column.name, &column.kind),
            column: column.clone(),
        };
        let mut slots: Vec<_> = publication.columns.iter().enumerate().map(slot).collect();
        let mut selected = Selected { incoming: Incoming::new(publication), rejects: Vec::new(), rejected: 0 };
        let (mut row, mut number) = (Vec::new(), 0);
        let mut take = |result: &[u8]| {
            number += 1;
            let Some(reject) = cast_row(&mut slots, result, number, &mut row) else {
                return selected.incoming.push_row(&row);
            };
            selected.rejected += 1;
            selected.rejects.extend((selected.rejects.len() < MOST_KEPT_REJECTS).then_some(reject));
            selected.incoming.rejected.push_row(&row)
        };
        self.run(db, &mut staged.rows, &mut take).await?;
        if staged.rejected.rows() > 0 && !publication.key.is_empty() {
            let mut take = |result: &[u8]| {
                cast_row(&mut slots, result, 0, &mut row);
                selected.incoming.rejected.push_row(&row)
            };
            self.run(db, &mut staged.rejected, &mut take).await?;
        }
        Ok(selected)
    }
}

pub struct Selected {
    pub incoming: Incoming,
    pub rejects: Vec<Reject>,
    pub rejected: u64,
}

struct Slot {
    column: Column,
    source: Option<usize>,
    constant: Option<Vec<u8>>,
    caster: Caster,
    is_in_utc: bool,
}

/// A program spelled it, so its point is a decimal point and its float noise is noise.
fn cell(value: Value<'_>, may_be_number: bool) -> Cell<'_> {
    let bytes = if let Value::Text(bytes) | Value::Bytes(bytes) = value { bytes } else { b"" };
    Cell { bytes, kind: if may_be_number { CellKind::Number(0) } else { CellKind::Text } }
}

/// Encodes the row over `out`, with NULL for what does not fit, and returns the first misfit.
fn cast_row(slots: &mut [Slot], result: &[u8], number: u64, out: &mut Vec<u8>) -> Option<Reject> {
    let (values, mut reject): (Vec<_>, _) = (Values(result).collect(), None);
    out.clear();
    for slot in slots {
        let value = slot.source.map_or(Value::Null, |source| values[source]);
        let cell = cell(value, slot.column.kind.is_number());
        let is_time = matches!(slot.column.kind, ColumnType::Timestamp { .. } | ColumnType::Instant { .. });
        let zoned = (slot.is_in_utc && is_time && calendar::parse_timestamp(cell.bytes).is_some())
            .then(|| format!("{}Z", cell.text()));
        match &slot.constant {
            Some(constant) => out.extend_from_slice(constant),
            // Unlike a file, SQL tells an empty text from NULL.
            None if value == Value::Text(b"") && slot.caster.is_text() => value.encode(out),
            None => {
                if let Err(misfit) = slot.caster.cast(zoned.as_deref().map_or(cell, Cell::typed), out) {
                    Value::Null.encode(out);
                    reject.get_or_insert_with(|| Reject::new(number, &slot.column.name, cell.text(), misfit));
                }
            }
        }
    }
    reject
}
