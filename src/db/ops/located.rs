//! Operations on rows of a table that were read earlier, and are now listed in a scratch table.

use super::scratch::{SavedRows, numbered};
use super::{ChangeWriter, ScopedTable, Scratch};
use crate::db::backend::{AliasCondition, CountedRows, DeleteByValue, Located, Projection};
use crate::db::{Backend, Connection, Dialect, ForeignKey, Table};
use crate::error::Result;
use crate::model::{Column, ColumnType};

/// The columns by which a row that was read is found again.
#[derive(Clone)]
pub struct Locator {
    pub columns: Vec<Column>,
    /// The table has no unique key or row id, so the columns are all those that are compared, and several rows may
    /// have the same values in them.
    pub is_by_value: bool,
}

impl Locator {
    pub fn of(dialect: &dyn Dialect, table: &Table, compared: &[Column]) -> Self {
        match dialect.locator(table) {
            columns if columns.is_empty() => Locator { columns: compared.to_vec(), is_by_value: true },
            columns => Locator { columns, is_by_value: false },
        }
    }

    /// The columns of a temporary table that holds these locators.
    pub(super) fn copies(&self, backend: &dyn Backend) -> Vec<Column> {
        numbered("l", &self.columns).into_iter().map(|column| backend.locator_copy(column)).collect()
    }
}

/// A list of rows that may be deleted. A listed row that has since left the scope is not touched.
pub struct LocatedRows<'a> {
    table: &'a ScopedTable,
    locator: &'a Locator,
    list: Scratch,
    /// The list's columns for the key, for the locator, and for the digest.
    listed_key: Vec<Column>,
    listed_locator: Vec<Column>,
    digest: Column,
}

impl<'a> LocatedRows<'a> {
    /// Creates the empty list. Each row that is written to it has the key and then the locator. If the locator is by
    /// value, a 16-byte digest of the row follows.
    pub async fn create(
        db: &mut Connection,
        table: &'a ScopedTable,
        key: &[Column],
        locator: &'a Locator,
    ) -> Result<Self> {
        let (listed_key, listed_locator) = (numbered("k", key), locator.copies(db.backend()));
        let digest = Column { declared: "binary(16)".into(), ..Column::new("_bucketload_digest", ColumnType::Bytes) };
        let mut columns = [&listed_key[..], &listed_locator].concat();
        columns.extend(locator.is_by_value.then(|| digest.clone()));
        let list = Scratch::create(db, "old", &columns, &[]).await?;
        Ok(LocatedRows { table, locator, list, listed_key, listed_locator, digest })
    }

    pub fn list(&self) -> &Scratch {
        &self.list
    }

    /// For each row of `keys`, takes one row with that key off the list. Returns how many it took off.
    pub async fn unlist_one_for_each(&self, db: &mut Connection, keys: &Scratch) -> Result<u64> {
        let query =
            format!("SELECT min({}) {} GROUP BY {}", self.list.number("g"), self.joined_with(keys), keys.number("n"));
        self.list.discard(db, "updated", &query).await
    }

    /// Takes every row whose key is in `keys` off the list. Returns how many it took off.
    pub async fn unlist_all_with(&self, db: &mut Connection, keys: &Scratch) -> Result<u64> {
        self.list.discard(db, "spared", &format!("SELECT {} {}", self.list.number("g"), self.joined_with(keys))).await
    }

    /// The FROM that pairs the list, as `g`, with `keys`, as `n`.
    fn joined_with(&self, keys: &Scratch) -> String {
        format!(
            "FROM {} AS g JOIN {} AS n ON {}",
            self.list.name(),
            keys.name(),
            keys.has_key_of("n", "g", &self.listed_key)
        )
    }

    fn located<'b>(&'b self, filter: AliasCondition<'b>) -> Located<'b> {
        let (table, list) = (&self.table.name, self.list.name());
        Located { table, locator: &self.locator.columns, list, listed: &self.listed_locator, filter }
    }

    fn in_scope(&self) -> impl Fn(&str) -> String + Sync {
        |alias| still_in_scope(self.table, alias)
    }

    /// Where an update moves a row, locks the rows and brings their locators up to date.
    pub async fn follow_moved(&self, db: &mut Connection) -> Result<()> {
        db.execute_any(db.backend().follow_moved(&self.located(&|_| "1 = 1".into()))).await
    }

    /// How many of the rows are still in the table.
    pub async fn count(&self, db: &mut Connection) -> Result<u64> {
        db.number(&db.backend().select_located(&self.located(&self.in_scope()), Projection::Count)).await
    }

    pub async fn log(&self, db: &mut Connection, changes: &ChangeWriter) -> Result<()> {
        let query = if self.locator.is_by_value {
            let values = changes.projection_of(&self.listed_locator).select_list(db.dialect(), "g");
            format!("SELECT {values} FROM {} AS g", self.list.name())
        } else {
            self.follow_moved(db).await?;
            db.backend().select_located(&self.located(&self.in_scope()), changes.projection())
        };
        changes.insert(db, &query).await
    }

    pub async fn delete(&self, db: &mut Connection) -> Result<u64> {
        db.execute(&db.backend().delete_located(&self.located(&self.in_scope()))).await
    }

    /// Deletes those of the rows at which no row of the same table points through one of these foreign keys.
    pub async fn delete_leaves(&self, db: &mut Connection, self_references: &[ForeignKey]) -> Result<u64> {
        let is_leaf = |alias: &str| {
            let unreferenced = self_references.iter().map(|key| format!(" AND {}", self.is_unreferenced(alias, key)));
            still_in_scope(self.table, alias) + &unreferenced.collect::<String>()
        };
        db.execute(&db.backend().delete_located(&self.located(&is_leaf))).await
    }

    /// DISTINCT makes MySQL copy the subquery's rows, without which it could not read the table that it changes.
    fn is_unreferenced(&self, alias: &str, key: &ForeignKey) -> String {
        let quote = |name| self.table.dialect.quote(name);
        let own = key.columns.iter().map(|(own, _)| quote(own)).collect::<Vec<_>>().join(", ");
        let same = key.columns.iter().map(|(own, parent)| format!("child.{} = {alias}.{}", quote(own), quote(parent)));
        let same = same.collect::<Vec<_>>().join(" AND ");
        format!("NOT EXISTS (SELECT 1 FROM (SELECT DISTINCT {own} FROM {}) AS child WHERE {same})", self.table.name)
    }

    /// Prepares to delete rows whose locator is by value. `stored` is every column of the table that can be written.
    pub async fn match_by_value(&self, db: &mut Connection, stored: &'a [Column]) -> Result<ValueMatch<'a>> {
        let in_scope = |alias: &str| self.table.in_scope(alias);
        let rows = CountedRows {
            rows: self.located(&in_scope),
            number: self.list.number_column(),
            digest: &self.digest,
            stored,
        };
        Ok(ValueMatch { table: self.table, stored, statements: db.backend().match_by_value(db, &rows).await? })
    }
}

/// A condition that a located row is in scope. IS TRUE keeps a planner from searching by the scope in place of the
/// locators.
pub(super) fn still_in_scope(table: &ScopedTable, alias: &str) -> String {
    format!("({}) IS TRUE", table.in_scope(alias))
}

/// The table's rows that have the same values as listed rows.
pub struct ValueMatch<'a> {
    table: &'a ScopedTable,
    stored: &'a [Column],
    statements: DeleteByValue,
}

impl ValueMatch<'_> {
    /// Deletes them all. That is too many if the table has more copies of a row than are listed.
    pub async fn delete_all(&self, db: &mut Connection) -> Result<u64> {
        db.execute(&self.statements.delete).await
    }

    /// Deletes them all, and inserts the copies that were not listed again. Returns how many rows are gone in the end.
    pub async fn delete_and_restore_excess(&self, db: &mut Connection) -> Result<u64> {
        let excess = SavedRows::from_query(db, "kept", self.stored, &self.statements.select_excess).await?;
        let deleted = self.delete_all(db).await?;
        Ok(deleted.saturating_sub(excess.insert_into(db, &self.table.name).await?))
    }
}
