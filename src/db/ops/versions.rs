//! Compares the versions of an upsert's rows with the table's, and with those of other drops.
//!
//! A row's version is its value in the job's `latest_by` column, where NULL is the earliest. In all of this file `n` is
//! a new row, `t` is the table's row with its key, and `k` is another drop's entry for that key.

use super::{KeyedRows, Scratch};
use crate::db::Connection;
use crate::db::backend::JoinedUpdate;
use crate::error::Result;
use crate::model::Column;

pub struct Versions<'a> {
    pub new: &'a KeyedRows<'a>,
    pub latest_by: Option<&'a Column>,
}

/// The keys that some other drops have written.
pub struct RivalKeys {
    pub keys: Scratch,
    /// The scratch table also has the `latest_by` column.
    pub has_versions: bool,
}

/// A choice among the new rows that are paired with one of the table's.
#[derive(Clone, Copy)]
pub enum Overtaken<'a> {
    /// The table has a later version. Rows for which that version may be from one of these drops are left out.
    InTable { unless_by: &'a [&'a RivalKeys] },
    /// A drop of a later date has the key, and this drop's version is later than neither its own nor the table's.
    /// If that drop's keys are unknown, it is taken to have them all.
    ByNewerDrop(Option<&'a RivalKeys>),
    /// Another drop has a later version, and this drop's is not later than the table's.
    ByLaterVersion(Option<&'a RivalKeys>),
}

impl Versions<'_> {
    pub async fn any(&self, db: &mut Connection, rows: Overtaken<'_>) -> Result<bool> {
        db.exists(&format!("SELECT 1 {} LIMIT 1", self.from(rows))).await
    }

    /// Discards these new rows, and returns how many they were.
    pub async fn discard(&self, db: &mut Connection, label: &str, rows: Overtaken<'_>) -> Result<u64> {
        self.new.rows.discard(db, label, &format!("SELECT {} {}", self.new.rows.number("n"), self.from(rows))).await
    }

    /// Gives these new rows the table's values in some columns. Returns whether there were any such rows.
    pub async fn keep_table_values(
        &self,
        db: &mut Connection,
        label: &str,
        rows: Overtaken<'_>,
        columns: &[Column],
    ) -> Result<bool> {
        if columns.is_empty() {
            return Ok(false);
        }
        let new = &self.new.rows;
        let query = format!("SELECT {}, {} {}", new.number("n"), db.dialect().list_of("t", columns), self.from(rows));
        let (kept, 1..) = Scratch::from_query(db, label, columns, &query).await? else { return Ok(false) };
        let on = |target: &str, source: &str| format!("{} = {}", new.number(target), kept.number(source));
        let update =
            db.backend().update_joined(&JoinedUpdate { table: new.name(), source: kept.name(), columns, on: &on });
        db.execute(&update).await.map(|_| true)
    }

    /// The FROM and WHERE that give these rows.
    fn from(&self, rows: Overtaken) -> String {
        let pairs = self.new.pairs("n", "t");
        let (rival, condition) = match rows {
            Overtaken::InTable { unless_by } => {
                let unexplained = unless_by.iter().map(|rival| format!(" AND NOT {}", self.explains_table(rival)));
                (None, self.is_later("t", "n") + &unexplained.collect::<String>())
            }
            Overtaken::ByNewerDrop(rival) if self.latest_by.is_none() => (rival, "1 = 1".into()),
            Overtaken::ByNewerDrop(rival) => {
                (rival, format!("NOT {} AND NOT {}", self.is_later("n", "t"), self.is_later("n", version_of(rival))))
            }
            Overtaken::ByLaterVersion(rival) => {
                (rival, format!("NOT {} AND {}", self.is_later("n", "t"), self.is_later(version_of(rival), "n")))
            }
        };
        let join = rival.map(|rival| format!("JOIN {} AS k ON {}", rival.keys.name(), has_table_key(rival)));
        format!("FROM {pairs} {} WHERE {condition}", join.unwrap_or_default())
    }

    /// A condition that the row under one alias has a later version than the row under another.
    fn is_later(&self, one: &str, other: &str) -> String {
        let Some(latest_by) = self.latest_by else { return "(1 = 0)".into() };
        let dialect = self.new.table.dialect;
        let [one, other] = [one, other].map(|alias| {
            let value = dialect.column_of(alias, latest_by);
            dialect.exact(&value, &latest_by.kind).unwrap_or(value)
        });
        format!("(({one} > {other} OR ({other} IS NULL AND {one} IS NOT NULL)) IS TRUE)")
    }

    /// A condition that the table's version may have come from the rival.
    fn explains_table(&self, rival: &RivalKeys) -> String {
        let is_as_late =
            if rival.has_versions { format!(" AND NOT {}", self.is_later("t", "k")) } else { String::new() };
        format!("EXISTS (SELECT 1 FROM {} AS k WHERE {}{is_as_late})", rival.keys.name(), has_table_key(rival))
    }
}

fn has_table_key(rival: &RivalKeys) -> String {
    rival.keys.has_key_of("k", "t", rival.keys.key())
}

/// The alias that has the rival's version. Where that was not kept, the table's stands in for it.
fn version_of(rival: Option<&RivalKeys>) -> &'static str {
    if rival.is_some_and(|rival| rival.has_versions) { "k" } else { "t" }
}
