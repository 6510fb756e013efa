//! What one publish is to do, and the order in which it is done.

use super::referrers::Referrers;
use super::transfer::{Transfer, as_it_is};
use super::{Incoming, KeyHistory, KeyLayout, Live, Scope, ddl, named};
use crate::config::{Job, Publish};
use crate::db::{Connection, Dialect, Table};
use crate::error::{Kind, Result, failpoint};
use crate::model::{Column, Counts, Mode, Value, text::listed};
use crate::spill::RowSet;
use jiff::Timestamp;
use std::mem::discriminant;

#[derive(Clone)]
pub struct Publication {
    pub table: Table,
    /// The columns that the drop supplies, in the table's order.
    pub columns: Vec<Column>,
    pub mode: Mode,
    /// The table is rewritten, and nothing is compared.
    pub rebuilds: bool,
    /// No row was in scope, as on a first load or where each date has its own, so nothing is compared either.
    pub starts_empty: bool,
    /// Places in `columns`.
    pub key: Vec<usize>,
    pub(super) latest_by: Option<usize>,
    pub(super) dialect: &'static dyn Dialect,
    /// The table's name in SQL.
    pub(super) name: String,
    /// Holds for the rows of `t` that the drop speaks for.
    pub(super) in_scope: String,
    pub(super) log: Option<ChangeLog>,
    /// Columns that single out a row. Empty where only its values can.
    locator: Vec<Column>,
    /// Looked up only where rows are deleted that may come back.
    pub(super) referrers: Referrers,
}

/// The stamp on a publish's rows in `<table>_changes`.
#[derive(Clone)]
pub struct ChangeLog {
    pub drop: String,
    pub at: Timestamp,
}

pub struct Difference {
    /// The drop's rows that the table lacks, and the table's that the drop lacks.
    pub(super) new: RowSet,
    pub(super) old: RowSet,
}

impl Difference {
    pub fn between(incoming: &mut Incoming, live: &mut Live) -> Result<Self> {
        if live.count() == 0 {
            return Ok(Difference { new: incoming.kept(), old: RowSet::default() });
        }
        let (new, old) = incoming.hashes.unpaired(&incoming.duplicates, &mut live.hashes)?;
        Ok(Difference { new, old })
    }

    /// Whether most rows are replaced by others, in a table large enough for that to matter.
    pub fn is_most_of(&self, incoming: &Incoming, live: &Live) -> bool {
        live.count() >= 20 && self.new.count() * 2 > incoming.count() && self.old.count() * 2 > live.count()
    }
}

impl Publication {
    pub fn new(
        dialect: &'static dyn Dialect,
        job: &Job,
        table: Table,
        columns: Vec<Column>,
        scope: &Scope,
        log: Option<ChangeLog>,
    ) -> Result<Self> {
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
        if key.is_empty() && (job.mode == Mode::Upsert || job.latest_by.is_some()) {
            let needs = if job.mode == Mode::Upsert { "upsert" } else { "latest_by" };
            return Err(Kind::Usage.error(format!(
                "{needs} needs a key, and the files supply no primary key of {}: name one with --key",
                table.name
            )));
        }
        Ok(Publication {
            latest_by: job.latest_by.as_deref().map(|name| place(name, "latest_by")).transpose()?,
            name: dialect.table(&table.name),
            in_scope: if job.mode == Mode::Replace {
                scope.condition(dialect)
            } else {
                Scope::default().condition(dialect)
            },
            mode: job.mode,
            rebuilds: job.publish == Publish::Rebuild,
            starts_empty: false,
            locator: dialect.locator(&table),
            referrers: Referrers::default(),
            table,
            columns,
            key,
            dialect,
            log,
        })
    }

    /// Whether more than `count` rows are in scope. It reads no further than that.
    pub async fn has_more_than(&self, db: &mut Connection, count: u64) -> Result<bool> {
        super::has_more_where(db, &self.table.name, &self.in_scope, count).await
    }

    pub fn key_layout(&self) -> KeyLayout {
        KeyLayout { key: self.key_columns(), latest_by: self.latest_by.map(|place| self.columns[place].clone()) }
    }

    pub(super) fn key_columns(&self) -> Vec<Column> {
        self.key.iter().map(|place| self.columns[*place].clone()).collect()
    }

    /// A MySQL table with no unique index has nothing else to find a row by.
    pub(super) fn locates_by_value(&self) -> bool {
        self.locator.is_empty()
    }

    pub(super) fn locator(&self) -> &[Column] {
        if self.locates_by_value() { &self.columns } else { &self.locator }
    }

    /// What a `replace` remembers of each row of the table, in case it has to go.
    pub(super) fn place_columns(&self) -> Vec<Column> {
        super::union(self.locator(), &self.key_columns())
    }

    /// A select list that gives the columns' values as they are stored.
    pub(super) fn read(&self, columns: &[Column]) -> String {
        columns.iter().map(|column| self.dialect.read(column)).collect::<Vec<_>>().join(", ")
    }

    /// Deleting a row to put its changed twin in its place would break, or cascade to, the rows that point at it.
    pub async fn check_referrers(&mut self, db: &mut Connection) -> Result<()> {
        if self.mode != Mode::Replace || (!self.key.is_empty() && !self.rebuilds) {
            return Ok(());
        }
        self.referrers = Referrers::of(db, &self.table.name).await?;
        let remedy = if self.rebuilds {
            "publish = rebuild cannot empty it"
        } else {
            "replace needs a --key to update its rows in place"
        };
        match self.referrers.tables.is_empty() {
            true => Ok(()),
            false => Err(Kind::Usage.error(format!(
                "{} is referenced by {}, so {remedy}",
                self.table.name,
                listed(&self.referrers.tables)
            ))),
        }
    }

    /// Writes the difference, and returns what was added, updated, removed, unchanged, or lost to a newer row.
    pub async fn apply(
        &self,
        db: &mut Connection,
        incoming: &mut Incoming,
        live: &mut Live,
        difference: &Difference,
        history: Option<&KeyHistory>,
    ) -> Result<Counts> {
        let (counts, spared) = match !self.key.is_empty() && live.count() > 0 {
            true => self.apply_by_key(db, incoming, live, difference, history).await?,
            false => (self.remove_and_add(db, incoming, live, difference).await?, 0),
        };
        if self.mode == Mode::Replace {
            self.confirm(db, live.count(), incoming.count() + spared, &counts).await?;
        }
        Ok(Counts { unchanged: incoming.count() - difference.new.count(), ..counts })
    }

    async fn remove_and_add(
        &self,
        db: &mut Connection,
        incoming: &mut Incoming,
        live: &mut Live,
        difference: &Difference,
    ) -> Result<Counts> {
        let (old, new) = (&difference.old, Some(&difference.new));
        let mut additions = Transfer::new(db, &self.columns, &mut incoming.rows, new, &as_it_is)?;
        let mut removed = 0;
        if old.count() > 0 {
            self.referrers.check_all_seen(db, &self.table.name).await?;
            if old.count() == live.count() {
                removed = self.remove_all(db, live, old).await?;
            } else {
                self.gather_old(db, live, old).await?;
                let removing = self.remove_old(db, old.count(), None);
                (removed, ()) = tokio::try_join!(biased; removing, async { additions.read_ahead() })?;
            }
        }
        failpoint("mid-publish")?;
        let added = additions.write(db, &self.name).await?;
        if let Some(log) = &self.log {
            let stamped = |_, row: &[u8], out: &mut Vec<u8>| {
                [Value::text(&log.drop), Value::text("added"), Value::Timestamp(log.at.as_microsecond())]
                    .into_iter()
                    .for_each(|value| value.encode(out));
                out.extend_from_slice(row);
            };
            let (changes, columns) = self.changes_table(db).await?;
            Transfer::new(db, &columns, &mut incoming.rows, new, &stamped)?.write(db, &changes).await?;
        }
        Ok(Counts { added, removed, ..Counts::default() })
    }

    async fn changes_table(&self, db: &mut Connection) -> Result<(String, Vec<Column>)> {
        let name = ddl::changes_name(&self.table.name);
        let changes = db.describe(&name).await?;
        // A user's own table of changes may declare them otherwise. MySQL copies an instant exactly only to its own type.
        let columns = self.columns.iter().map(|column| {
            let mut theirs = changes.iter().flat_map(|changes| &changes.columns);
            let alike = theirs
                .find(|other| other.name == column.name && discriminant(&other.kind) == discriminant(&column.kind));
            let declared = alike.map(|alike| alike.declared.clone()).unwrap_or_default();
            Column { declared, ..Column::new(&column.name, column.kind.clone()) }
        });
        let stamp = ddl::change_columns_of(changes.as_ref());
        Ok((self.dialect.table(&name), stamp.into_iter().chain(columns).collect()))
    }

    /// Copies rows to `<table>_changes`, if the job keeps that. `rows` is a select list and all that follows it.
    pub(super) async fn log(&self, db: &mut Connection, change: &str, rows: &str) -> Result<()> {
        let Some(log) = &self.log else { return Ok(()) };
        let (changes, columns) = self.changes_table(db).await?;
        let insert = self.dialect.insert_into(&changes, &self.dialect.list("", &columns));
        let at = self.dialect.literal(Value::Timestamp(log.at.as_microsecond()), &columns[2].kind);
        let insert = format!("{insert} SELECT {}, '{change}', {at}, {rows}", self.dialect.text(&log.drop));
        db.execute(&self.dialect.exact_insert(&self.columns, insert)).await.map(drop)
    }
}
