//! Operations on all the rows of a table that are in scope.

use super::{ChangeWriter, Scratch};
use crate::db::{Connection, Dialect, RowSink, Share, TableName, kinds_of};
use crate::error::Result;
use crate::model::{Column, ColumnType, Value, Values};

/// The rows of a table that have certain values in certain columns. With no such columns, it is the whole table.
#[derive(Clone)]
pub struct ScopedTable {
    pub(super) dialect: &'static dyn Dialect,
    /// The table's name in SQL.
    pub(super) name: String,
    /// Each column with its encoded value.
    scope: Vec<(Column, Vec<u8>)>,
}

/// Which of the rows in scope a scan reads.
#[derive(Clone, Copy)]
pub enum Subset<'a> {
    All,
    Share(&'a Share),
    /// The rows whose keys are in a scratch table.
    WithKeysIn(&'a Scratch),
}

impl ScopedTable {
    pub fn new(dialect: &'static dyn Dialect, table: &TableName, scope: &[(Column, Vec<u8>)]) -> Self {
        ScopedTable { dialect, name: dialect.table(table), scope: scope.to_vec() }
    }

    /// A condition that the table's row, under this alias, is in scope.
    pub(super) fn in_scope(&self, alias: &str) -> String {
        let equal = |(column, value): &(Column, Vec<u8>)| {
            let (name, value) = (self.dialect.column_of(alias, column), Values(value).next().unwrap_or(Value::Null));
            format!(" AND {}", self.dialect.has_value(&name, value, &column.kind))
        };
        format!("1 = 1{}", self.scope.iter().map(equal).collect::<String>())
    }

    fn select(&self, list: &str) -> String {
        format!("SELECT {list} FROM {} AS t WHERE {}", self.name, self.in_scope("t"))
    }

    pub async fn count(&self, db: &mut Connection) -> Result<u64> {
        db.number(&self.select("count(*)")).await
    }

    /// Whether there are more than `count` rows. It reads no further than that.
    pub async fn has_more_than(&self, db: &mut Connection, count: u64) -> Result<bool> {
        db.exists(&format!("{} LIMIT 1 OFFSET {count}", self.select("1"))).await
    }

    pub async fn scan(
        &self,
        db: &mut Connection,
        columns: &[Column],
        subset: Subset<'_>,
        each: RowSink<'_>,
    ) -> Result<()> {
        let all = self.select(&self.dialect.read_list(columns));
        let query = match subset {
            Subset::All => all,
            Subset::Share(share) => format!("{all} AND {}", share.condition),
            Subset::WithKeysIn(keys) => format!("{all} AND {}", keys.contains_key()),
        };
        db.scan(&query, &kinds_of(columns), each).await
    }

    /// Has one statement both count the rows and send them. Returns how many arrived, and how many it counted.
    pub async fn count_while_sending(&self, db: &mut Connection) -> Result<(u64, u64)> {
        let (mut sent, mut counted) = (0, 0);
        let mut take = |row: &[u8]| {
            if let Some(Value::Int(count)) = Values(row).next() {
                (sent, counted) = (sent + 1, count as u64);
            }
            Ok(())
        };
        db.scan(&self.select(&format!("({})", self.select("count(*)"))), &[ColumnType::BIGINT], &mut take).await?;
        Ok((sent, counted))
    }

    pub async fn log(&self, db: &mut Connection, changes: &ChangeWriter) -> Result<()> {
        changes.insert(db, &self.select(&changes.projection().select_list(self.dialect, "t"))).await
    }

    pub async fn delete(&self, db: &mut Connection) -> Result<u64> {
        db.execute(&db.backend().delete_where(&self.name, &|alias| self.in_scope(alias))).await
    }
}
