//! Deletes the table's rows that a drop lacks.

use super::incoming::project;
use super::{Live, Publication, scratch};
use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::model::{Column, ColumnType, Value, text::counted};
use crate::spill::RowSet;

/// Holds the keys and locators of rows that may have to go.
pub(super) const OLD: &str = "bucketload_old";
/// A digest of a row of `OLD`, which groups identical rows where the table has no locator.
pub(super) const DIGEST: &str = "_bucketload_digest";

/// The columns as `k0`, `k1` and so on, where `prefix` is `k`.
fn numbered(prefix: &str, columns: &[Column]) -> Vec<Column> {
    columns.iter().zip(0..).map(|(column, index)| column.renamed(format!("{prefix}{index}"))).collect()
}

impl Publication {
    /// The key's columns as `OLD` names them.
    pub(super) fn renamed_key(&self) -> Vec<Column> {
        numbered("k", &self.key_columns())
    }

    pub(super) fn renamed_locator(&self) -> Vec<Column> {
        let mut locator = numbered("l", self.locator());
        // MySQL may hold an empty value in an ENUM, and will not write one.
        for column in locator.iter_mut().filter(|column| matches!(column.kind, ColumnType::Enum(_))) {
            if let Some((_, collation)) = column.declared.rsplit_once("') COLLATE ") {
                column.declared = format!("text COLLATE {collation}");
            }
        }
        locator
    }

    pub(super) async fn gather_old(&self, db: &mut Connection, live: &mut Live, old: &RowSet) -> Result<()> {
        let by_value = self.locates_by_value();
        let mut columns = [self.renamed_key(), self.renamed_locator()].concat();
        columns.extend(
            by_value.then(|| Column { declared: "binary(16)".into(), ..Column::new(DIGEST, ColumnType::Bytes) }),
        );
        let places = super::positions(&self.place_columns(), &[&self.key_columns(), self.locator()].concat());
        let shape = |_, row: &[u8], out: &mut Vec<u8>| {
            project(row, places.iter().copied(), out);
            if by_value {
                Value::Bytes(&crate::spill::hash_row(row).to_le_bytes()).encode(out);
            }
        };
        scratch::fill(db, OLD, (&columns, &[]), &mut live.places, Some(old), &shape).await.map(drop)
    }

    /// Deletes every row in scope, and returns how many there were.
    pub(super) async fn remove_all(&self, db: &mut Connection, live: &mut Live, all: &RowSet) -> Result<u64> {
        let rows = format!("FROM {} AS t WHERE {}", self.name, self.in_scope);
        self.log(db, "removed", &format!("{} {rows}", self.dialect.list("t.", &self.columns))).await?;
        let removed = db.execute(&self.dialect.delete(&rows)).await?;
        if removed >= all.count() || self.locates_by_value() {
            return Ok(removed);
        }
        self.gather_old(db, live, all).await?;
        Ok(removed + self.remove_missed(db).await?)
    }

    /// The FROM and WHERE that give, as `t`, the rows that a temporary table locates and that are still in scope.
    pub(super) fn located(&self, located: &str) -> String {
        // IS TRUE keeps a planner from searching by the scope in place of the locators.
        format!("{} AND ({}) IS TRUE", self.dialect.located(&self.name, self.locator(), located), self.in_scope)
    }

    /// Deletes the `count` rows that `OLD` locates. Returns fewer where others have deleted some first.
    /// The rows for which `first` holds go before the others, for as long as there are any.
    pub(super) async fn remove_old(&self, db: &mut Connection, count: u64, first: Option<&str>) -> Result<u64> {
        if self.locates_by_value() {
            self.log(db, "removed", &format!("{} FROM {OLD}", self.dialect.list("", &self.renamed_locator()))).await?;
            return self.remove_by_value(db, count).await;
        }
        let rows = self.located(OLD);
        if self.log.is_some() {
            self.follow_moved(db).await?;
            self.log(db, "removed", &format!("{} {rows}", self.dialect.list("t.", &self.columns))).await?;
        }
        let mut removed = 0;
        while let Some(first) = first
            && let deleted @ 1.. = db.execute(&self.dialect.delete(&format!("{rows} AND {first}"))).await?
        {
            removed += deleted;
        }
        removed += db.execute(&self.dialect.delete(&rows)).await?;
        Ok(removed + if removed < count { self.remove_missed(db).await? } else { 0 })
    }

    async fn follow_moved(&self, db: &mut Connection) -> Result<()> {
        db.execute_any(self.dialect.follow_moved(&self.name, self.locator(), OLD)).await
    }

    /// A row that a delete missed has been moved by an update, or has been deleted by someone else, or is kept from us.
    async fn remove_missed(&self, db: &mut Connection) -> Result<u64> {
        let rows = self.located(OLD);
        self.follow_moved(db).await?;
        let found = db.number(&format!("SELECT count(*) {rows}")).await?;
        let removed = if found > 0 { db.execute(&self.dialect.delete(&rows)).await? } else { 0 };
        if removed < found {
            return Err(Kind::Refused
                .error(format!("{} that the drop lacks could not be deleted", counted(found - removed, "row")))
                .remedy("A trigger, rule or policy of the table keeps them: change it, or use --mode upsert."));
        }
        Ok(removed)
    }

    /// Every column that can be written, whether the drop supplies it or not.
    pub(super) fn stored_columns(&self) -> Vec<Column> {
        self.table.columns.iter().filter(|column| !column.generated).cloned().collect()
    }

    /// Inserts whole rows from a temporary table.
    pub(super) async fn put_back(&self, db: &mut Connection, source: &str) -> Result<u64> {
        let columns = self.dialect.list("", &self.stored_columns());
        db.execute(&format!("{} SELECT {columns} FROM {source}", self.dialect.insert_into(&self.name, &columns))).await
    }
}
