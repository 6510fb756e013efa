//! The user's table: its DDL, the difference between it and a drop, and the statements that apply that difference.
//!
//! A drop's rows (`incoming`) and the table's (`live`) are hashed and matched here, not in the database, so the
//! database reads the table once and writes only what changed.

mod by_value;
mod circular;
pub mod ddl;
mod drift;
mod duplicates;
mod incoming;
mod keyed;
mod keys;
mod live;
mod lock_waits;
pub mod part_ids;
mod publication;
mod rebuild;
mod recount;
mod referrers;
mod remake;
mod remove;
mod scratch;
pub mod select;
mod sequences;
mod stale;
mod swap;
mod transfer;
mod update;
mod visibility;

pub use drift::drifting_columns;
pub use incoming::{Conformer, Incoming};
pub use keys::KeyLayout;
pub use live::Live;
pub use lock_waits::LockWaits;
pub use part_ids::{delete_tagged, has_part_id};
pub use publication::{ChangeLog, Difference, Publication};
pub use remake::remake;
pub use sequences::advance_sequences;
pub use stale::{KeyHistory, KeyWriter};

use crate::db::{Connection, Dialect, Table, TableName};
use crate::decode::{Caster, Cell, find_column};
use crate::error::{Kind, Result};
use crate::model::{Column, Value, Values, text::listed};
use std::sync::Arc;

/// `orders`, `sales.orders` or `"Sales"."Orders 2027"`.
pub fn parse_name(text: &str) -> Result<TableName> {
    let (mut parts, mut quote) = (vec![String::new()], None);
    for character in text.chars() {
        let is_at_start = parts.last().is_some_and(String::is_empty);
        match (character, quote) {
            ('"' | '`', None) if is_at_start => quote = Some(character),
            (_, Some(open)) if character == open => quote = None,
            ('.', None) => parts.push(String::new()),
            _ => parts.last_mut().into_iter().for_each(|part| part.push(character)),
        }
    }
    if parts.len() > 2 || parts.iter().any(|part| part.is_empty() || part.len() > 63) {
        return Err(Kind::Usage
            .error(format!("{text:?} is not a table's name: write NAME or SCHEMA.NAME, each of at most 63 bytes")));
    }
    let name = parts.pop().unwrap_or_default();
    if name.to_lowercase().starts_with("bucketload_") {
        return Err(Kind::Usage.error("names that start with bucketload_ are the ledger's: choose another --table"));
    }
    Ok(TableName { schema: parts.pop(), name })
}

/// The column that a setting names.
pub fn named<'a>(columns: &'a [Column], name: &str, setting: &str) -> Result<&'a Column> {
    let missing = || {
        Kind::Usage.error(format!(
            "{setting} names {name}, which is not among the columns: {}",
            listed(columns.iter().map(|column| &column.name))
        ))
    };
    find_column(columns, name).ok_or_else(missing)
}

/// Where those of the `wanted` columns that are among `columns` stand there.
fn positions(columns: &[Column], wanted: &[Column]) -> Vec<usize> {
    wanted.iter().filter_map(|wanted| columns.iter().position(|column| column.name == wanted.name)).collect()
}

/// `columns`, and then those of `more` that are not among them.
fn union(columns: &[Column], more: &[Column]) -> Vec<Column> {
    let is_new = |more: &&Column| columns.iter().all(|column| column.name != more.name);
    columns.iter().chain(more.iter().filter(is_new)).cloned().collect()
}

/// Constant columns, each with its encoded value.
#[derive(Debug, Clone, Default)]
pub struct Scope(pub Vec<(Column, Vec<u8>)>);

impl Scope {
    pub fn of(table: &Table, values: &[(String, String)], format: &Arc<crate::config::Format>) -> Result<Self> {
        let constant = |(name, text): &(String, String)| {
            let (column, mut value) = (named(&table.columns, name, "scope")?, Vec::new());
            let cast = Caster::plain(column, format).for_key(true).cast(Cell::typed(text), &mut value);
            cast.map_err(|cast_error| Kind::Usage.error(format!("scope {name}={text}: {cast_error}")))?;
            Ok((column.clone(), value))
        };
        values.iter().map(constant).collect::<Result<_>>().map(Scope)
    }

    pub fn constants(&self) -> Vec<(String, Vec<u8>)> {
        self.0.iter().map(|(column, value)| (column.name.clone(), value.clone())).collect()
    }

    /// Holds for the rows of `t` that are in scope.
    pub fn condition(&self, dialect: &dyn Dialect) -> String {
        let equal = |(column, value): &(Column, Vec<u8>)| {
            let (name, value) =
                (format!("t.{}", dialect.quote(&column.name)), Values(value).next().unwrap_or(Value::Null));
            format!(" AND {}", dialect.has_value(&name, value, &column.kind))
        };
        format!("1 = 1{}", self.0.iter().map(equal).collect::<String>())
    }
}

/// Whether more than `count` rows are in scope. It reads no further than that.
pub async fn has_more_than(db: &mut Connection, table: &TableName, scope: &Scope, count: u64) -> Result<bool> {
    let has_more = has_more_where(db, table, &scope.condition(db.dialect()), count).await?;
    if !has_more {
        visibility::check_readable(db, table).await?;
    }
    Ok(has_more)
}

async fn has_more_where(db: &mut Connection, table: &TableName, condition: &str, count: u64) -> Result<bool> {
    let probe = format!("SELECT 1 FROM {} AS t WHERE {condition} LIMIT 1 OFFSET {count}", db.dialect().table(table));
    db.exists(&probe).await
}

/// Keeps the table from being altered until this transaction ends, and checks that it has not been so far.
pub async fn hold_shape(db: &mut Connection, table: &Table) -> Result<()> {
    db.query(&format!("SELECT 1 FROM {} WHERE 1 = 0", db.dialect().table(&table.name))).await?;
    match db.describe(&table.name).await? {
        Some(now) if now.columns == table.columns => Ok(()),
        _ => Err(Kind::Changed.error(format!("{} was altered during the import", table.name))),
    }
}

/// Whether a trigger, rule, policy or child table may skip a write or add to it. None where that cannot be seen.
async fn has_hooks(db: &mut Connection, table: &TableName) -> Result<Option<bool>> {
    let Some(count) = db.dialect().count_hooks(table) else { return Ok(None) };
    Ok(Some(db.number(&count).await? > 0))
}

pub async fn refresh_statistics(db: &mut Connection, table: &TableName) -> Result<()> {
    db.begin().await?;
    db.execute(&db.dialect().analyze(&db.dialect().table(table))).await?;
    db.commit().await
}

/// What the catalog knows the table by, which changes when another table takes its name.
pub async fn object_id(db: &mut Connection, name: &TableName) -> Result<Option<String>> {
    use crate::config::DatabaseUrl;
    let dialect = db.dialect();
    let object = match db.database().url() {
        DatabaseUrl::Postgres(_) => format!("SELECT to_regclass({})::oid", dialect.text(&dialect.table(name))),
        DatabaseUrl::MySql(_) => format!(
            "SELECT UNIX_TIMESTAMP(create_time) FROM information_schema.tables WHERE table_schema = {} AND table_name = {}",
            name.schema.as_deref().map_or("DATABASE()".into(), |schema| dialect.text(schema)),
            dialect.text(&name.name)
        ),
        DatabaseUrl::Sqlite(_) => {
            format!("SELECT rootpage FROM sqlite_schema WHERE name = {}", dialect.text(&name.name))
        }
    };
    Ok(db.query(&object).await?.concat().into_iter().flatten().next())
}

/// Whether any row has a value in the column.
pub async fn has_values(db: &mut Connection, table: &TableName, column: &str) -> Result<bool> {
    let (from, name) = (db.dialect().table(table), db.dialect().quote(column));
    db.exists(&format!("SELECT 1 FROM {from} WHERE {name} IS NOT NULL LIMIT 1")).await
}
