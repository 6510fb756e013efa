//! The description of one publish: which table, which of its rows and columns, and by what key.

use super::columns::{named, union};
use super::{Scope, referrers};
use crate::config::{Job, Publish};
use crate::db::ops::{Locator, ScopedTable};
use crate::db::{Connection, Dialect, Table};
use crate::error::{Kind, Result};
use crate::model::{Column, Equality, Mode, Values, lineage, stable_id, text::listed};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone)]
pub struct Publication {
    pub table: Table,
    /// The columns that the drop supplies, in the table's order, except that those which are not compared come last.
    pub columns: Vec<Column>,
    /// How many of the columns are compared. The others are those of `lineage`.
    compared: usize,
    pub mode: Mode,
    /// The table is emptied and written again, and nothing is compared.
    pub rebuilds: bool,
    /// No row is in scope, as on a first load, so the drop's rows need no hashes. The caller finds that out and sets
    /// it.
    pub starts_empty: bool,
    /// The indexes in `columns` of the key, which may be empty, and of the `latest_by` column.
    pub key: Vec<usize>,
    pub(super) latest_by: Option<usize>,
    /// The table's rows that the drop is compared with.
    pub(super) rows: ScopedTable,
    pub(super) locator: Locator,
    pub(super) log: Option<ChangeLog>,
}

/// How many values at the start of a row are compared, unless all of them are.
#[derive(Clone, Copy, Default)]
pub(super) struct ComparedValues(Option<usize>);

impl ComparedValues {
    #[inline]
    pub(super) fn of(self, row: &[u8]) -> &[u8] {
        self.0.map_or(row, |count| Values::split(row, count).0)
    }

    /// The same for rows that have one more value in front.
    pub(super) fn after_number(self) -> Self {
        ComparedValues(self.0.map(|count| count + 1))
    }
}

/// The drop and the time with which a publish stamps its rows in `<table>_changes`.
#[derive(Clone)]
pub struct ChangeLog {
    pub drop: String,
    pub at: Timestamp,
}

impl Publication {
    pub fn new(
        dialect: &'static dyn Dialect,
        job: &Job,
        table: Table,
        mut columns: Vec<Column>,
        scope: &Scope,
        log: Option<ChangeLog>,
    ) -> Result<Self> {
        // A column that identifies a row or its version is data, even if `lineage` fills it.
        let key_names = if job.key.is_empty() { &table.primary_key } else { &job.key };
        let is_lineage = |column: &Column| {
            job.format.lineage
                && lineage::is_column(&column.name)
                && !key_names.iter().chain(&job.latest_by).any(|name| name.eq_ignore_ascii_case(&column.name))
        };
        columns.sort_by_key(is_lineage);
        let compared = columns.iter().filter(|column| !is_lineage(column)).count();
        let place = |name: &str, setting| {
            let column = named(&columns, name, setting)?;
            Ok(columns.iter().position(|other| other.name == column.name).unwrap_or_default())
        };
        let key: Vec<_> = match job.key.is_empty() {
            true => table
                .primary_key
                .iter()
                .map(|name| columns.iter().position(|column| column.name == *name))
                .collect::<Option<_>>()
                .unwrap_or_default(),
            false => job.key.iter().map(|name| place(name, "key")).collect::<Result<_>>()?,
        };
        // An upsert finds a key in the whole table, whatever scope its row has so far.
        let (scope, needs_key) = match job.mode {
            Mode::Upsert => (&[][..], Some("upsert")),
            _ => (&scope.0[..], job.latest_by.as_ref().map(|_| "latest_by")),
        };
        if let Some(needs) = needs_key.filter(|_| key.is_empty()) {
            return Err(Kind::Usage.error(format!(
                "{needs} needs a key, and the files supply no primary key of {}: name one with --key",
                table.name
            )));
        }
        Ok(Publication {
            latest_by: job.latest_by.as_deref().map(|name| place(name, "latest_by")).transpose()?,
            rows: ScopedTable::new(dialect, &table.name, scope),
            locator: Locator::of(dialect, &table, &columns[..compared]),
            mode: job.mode,
            rebuilds: job.publish == Publish::Rebuild,
            starts_empty: false,
            table,
            columns,
            compared,
            key,
            log,
        })
    }

    /// Whether the table's rows that the drop lacks are deleted. If not, the publish is an upsert.
    pub(super) fn replaces(&self) -> bool {
        self.mode == Mode::Replace
    }

    /// The columns by which a row counts as changed.
    pub fn compared_columns(&self) -> &[Column] {
        &self.columns[..self.compared]
    }

    pub(super) fn compared_values(&self) -> ComparedValues {
        ComparedValues((self.compared < self.columns.len()).then_some(self.compared))
    }

    pub fn key_layout(&self) -> KeyLayout {
        KeyLayout { key: self.key_columns(), latest_by: self.latest_by_column().cloned() }
    }

    pub(super) fn key_columns(&self) -> Vec<Column> {
        self.key.iter().map(|place| self.columns[*place].clone()).collect()
    }

    pub(super) fn latest_by_column(&self) -> Option<&Column> {
        self.latest_by.map(|place| &self.columns[place])
    }

    /// The indexes in `columns` of the key, and then of `latest_by`.
    pub(super) fn key_and_version(&self) -> Vec<usize> {
        self.key.iter().copied().chain(self.latest_by).collect()
    }

    /// What is remembered of each of the table's rows, so that it can be deleted: its locator and its key.
    /// An upsert deletes nothing, so it remembers nothing.
    pub(super) fn remembered_columns(&self) -> Vec<Column> {
        if self.replaces() { union(&self.locator.columns, &self.key_columns()) } else { Vec::new() }
    }

    /// The columns that an update may change. They include a key's column if equal values can be spelled
    /// differently in it, as `Smith` and `smith`.
    pub(super) fn updatable_columns(&self) -> Vec<Column> {
        let may_differ =
            |(place, column): &(usize, &Column)| !self.key.contains(place) || column.equality != Equality::Bytes;
        self.columns.iter().enumerate().filter(may_differ).map(|(_, column)| column.clone()).collect()
    }

    /// Those of them in which a new value is a change to the row.
    pub(super) fn updatable_compared_columns(&self) -> Vec<Column> {
        self.updatable_columns().into_iter().filter(|column| self.compared_columns().contains(column)).collect()
    }

    /// Every column that can be written, whether the drop supplies it or not.
    pub(super) fn stored_columns(&self) -> Vec<Column> {
        self.table.columns.iter().filter(|column| !column.generated).cloned().collect()
    }

    pub async fn count_rows(&self, db: &mut Connection) -> Result<u64> {
        self.rows.count(db).await
    }

    /// Whether more than `count` rows are in scope. It reads no further than that.
    pub async fn has_more_than(&self, db: &mut Connection, count: u64) -> Result<bool> {
        self.rows.has_more_than(db, count).await
    }

    /// Fails if changed rows would be deleted and added again, and other tables point at this one: their rows would
    /// lose their parent, or be deleted with it.
    pub async fn check_referrers(&self, db: &mut Connection) -> Result<()> {
        if !self.replaces() || (!self.key.is_empty() && !self.rebuilds) {
            return Ok(());
        }
        let referrers = referrers::all(db, &self.table.name).await?;
        if referrers.is_empty() {
            return Ok(());
        }
        let remedy = if self.rebuilds {
            "publish = rebuild cannot empty it"
        } else {
            "replace needs a --key to update its rows in place"
        };
        Err(Kind::Usage.error(format!("{} is referenced by {}, so {remedy}", self.table.name, listed(&referrers))))
    }
}

/// The columns that the ledger keeps of each upserted row, for later publishes: its key, and then its `latest_by`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyLayout {
    pub key: Vec<Column>,
    pub latest_by: Option<Column>,
}

impl KeyLayout {
    pub fn columns(&self) -> Vec<Column> {
        self.key.iter().chain(&self.latest_by).cloned().collect()
    }

    /// A hash of the columns and their types. It is part of the ledger's format.
    pub fn mark(&self) -> i64 {
        let key = serde_json::json!(self.key).to_string();
        match &self.latest_by {
            None => stable_id(&[&key]),
            Some(latest_by) => stable_id(&[&key, &serde_json::json!(latest_by).to_string()]),
        }
    }
}
