//! Updates and deletes in SQLite.

use super::Sqlite;
use crate::db::backend::{Dml, JoinedUpdate, Located, Projection};

impl Dml for Sqlite {
    /// OR ABORT overrules a table that is declared to skip or replace a conflicting row silently.
    fn update_joined(&self, update: &JoinedUpdate) -> String {
        update.in_standard_sql(self, "UPDATE OR ABORT")
    }

    fn select_located(&self, rows: &Located, projection: Projection) -> String {
        format!("SELECT {} {}", projection.select_list(self, "t"), from_located(rows))
    }

    fn delete_located(&self, rows: &Located) -> String {
        format!("DELETE {}", from_located(rows))
    }
}

/// The FROM and WHERE that give the located rows as `t`.
fn from_located(rows: &Located) -> String {
    format!("FROM {} AS t WHERE {} AND {}", rows.table, rows.is_listed(&Sqlite, "t"), (rows.filter)("t"))
}
