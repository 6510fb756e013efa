//! Scratch tables: temporary tables that last for one publish.

use crate::db::{Connection, Dialect, RowSink, kinds_of};
use crate::error::Result;
use crate::model::{Column, ColumnType};

/// The first column, which orders the rows and tells them apart.
const NUMBER: &str = "_bucketload_sequence";
/// The last column, if the key is too long for an index. It has the key's checksum, and is indexed in its place.
const CHECKSUM: &str = "_bucketload_checksum";

/// A scratch table. Each of its rows begins with a number of its own.
pub struct Scratch {
    dialect: &'static dyn Dialect,
    name: String,
    /// The number, and then the columns that were asked for.
    columns: Vec<Column>,
    key: Vec<Column>,
}

/// The numbers of some rows of another scratch table.
pub struct Picked {
    pub(super) numbers: Scratch,
    count: u64,
}

fn number_column() -> Column {
    Column::new(NUMBER, ColumnType::BIGINT)
}

fn table_name(label: &str) -> String {
    format!("bucketload_{label}")
}

impl Scratch {
    /// Creates an empty table that can be joined by `key`, which is among its columns and may be empty.
    /// `label` must be unique within the transaction.
    pub async fn create(db: &mut Connection, label: &str, columns: &[Column], key: &[Column]) -> Result<Scratch> {
        let (dialect, name, columns) = (db.dialect(), table_name(label), [&[number_column()], columns].concat());
        let checksum =
            Vec::from_iter(dialect.key_checksum(None, key).map(|_| Column::new(CHECKSUM, ColumnType::BIGINT)));
        let definitions = dialect.definitions(&[&columns[..], &checksum].concat());
        db.create_temporary(&name, &definitions, if checksum.is_empty() { key } else { &checksum }).await?;
        Ok(Scratch { dialect, name, columns, key: key.to_vec() })
    }

    /// Creates a table from a query that gives the number of another scratch table's row, and then `columns`.
    /// It can be joined by that number. Also returns how many rows it has.
    pub(super) async fn from_query(
        db: &mut Connection,
        label: &str,
        columns: &[Column],
        query: &str,
    ) -> Result<(Scratch, u64)> {
        let scratch = Scratch::create(db, label, columns, &[number_column()]).await?;
        let count = db.execute(&format!("INSERT INTO {} {query}", scratch.name)).await?;
        Ok((scratch, count))
    }

    /// The table's name in SQL.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The columns to write: the row's number, and then those that were given to `create`.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Makes the table ready to be joined. Call it once the rows are written.
    pub async fn finish(&self, db: &mut Connection) -> Result<()> {
        let checksum = self.dialect.key_checksum(None, &self.key);
        db.execute_any(checksum.map(|checksum| format!("UPDATE {} SET {CHECKSUM} = {checksum}", self.name))).await?;
        db.execute_any(db.backend().analyze_temporary(&self.name)).await
    }

    /// Reads the rows back in the order of their numbers, without the numbers.
    pub async fn scan_in_order(&self, db: &mut Connection, each: RowSink<'_>) -> Result<()> {
        let query = format!("SELECT {} FROM {} ORDER BY {NUMBER}", self.dialect.read_list(self.values()), self.name);
        db.scan(&query, &kinds_of(self.values()), each).await
    }

    /// The columns that were given to `create`.
    pub(super) fn values(&self) -> &[Column] {
        &self.columns[1..]
    }

    pub(super) fn key(&self) -> &[Column] {
        &self.key
    }

    pub(super) fn number_column(&self) -> &Column {
        &self.columns[0]
    }

    /// The row's number, in a statement where this table has the given alias.
    pub(super) fn number(&self, alias: &str) -> String {
        format!("{alias}.{NUMBER}")
    }

    pub(super) fn has_long_key(&self) -> bool {
        self.dialect.key_checksum(None, &self.key).is_some()
    }

    /// A condition that this table's row, under `alias`, has the key that the row under `other` has in `other_key`.
    pub(super) fn has_key_of(&self, alias: &str, other: &str, other_key: &[Column]) -> String {
        let dialect = self.dialect;
        let equal = |(theirs, ours): (&Column, &Column)| {
            dialect.equal(&dialect.column_of(other, theirs), "=", &dialect.column_of(alias, ours), &theirs.kind)
        };
        let checksum = dialect.key_checksum(Some(other), other_key).map(|sum| format!("{alias}.{CHECKSUM} = {sum}"));
        other_key.iter().zip(&self.key).map(equal).chain(checksum).collect::<Vec<_>>().join(" AND ")
    }

    /// A condition, for a query of one other table, that its row has one of this table's keys.
    pub(super) fn contains_key(&self) -> String {
        let (key, name) = (self.dialect.list(&self.key), &self.name);
        match self.dialect.key_checksum(None, &self.key) {
            Some(checksum) => format!("({key}, {checksum}) IN (SELECT {key}, {CHECKSUM} FROM {name})"),
            None => format!("({key}) IN (SELECT {key} FROM {name})"),
        }
    }

    /// Deletes the rows whose numbers a query gives, and returns how many they were. The numbers go through a table of
    /// their own, because in MySQL a statement may name a temporary table only once.
    pub(super) async fn discard(&self, db: &mut Connection, label: &str, query: &str) -> Result<u64> {
        let picked = Picked::from_query(db, label, query).await?;
        if picked.count == 0 {
            return Ok(0);
        }
        db.execute(&format!("DELETE FROM {} WHERE {}", self.name, picked.contains(NUMBER))).await
    }
}

impl Picked {
    pub(super) async fn from_query(db: &mut Connection, label: &str, query: &str) -> Result<Picked> {
        let (numbers, count) = Scratch::from_query(db, label, &[], query).await?;
        Ok(Picked { numbers, count })
    }

    /// A condition that an expression is one of the numbers.
    pub(super) fn contains(&self, number: &str) -> String {
        format!("{number} IN (SELECT {NUMBER} FROM {})", self.numbers.name)
    }
}

/// A query's result, set aside in a temporary table whose rows have no numbers.
pub(super) struct SavedRows<'a> {
    pub name: String,
    columns: &'a [Column],
}

impl<'a> SavedRows<'a> {
    pub async fn from_query(db: &mut Connection, label: &str, columns: &'a [Column], query: &str) -> Result<Self> {
        let name = table_name(label);
        db.create_temporary(&name, &db.dialect().definitions(columns), &[]).await?;
        db.execute(&format!("INSERT INTO {name} {query}")).await?;
        Ok(SavedRows { name, columns })
    }

    pub fn select(&self, dialect: &dyn Dialect) -> String {
        format!("SELECT {} FROM {}", dialect.list(self.columns), self.name)
    }

    pub async fn insert_into(&self, db: &mut Connection, table: &str) -> Result<u64> {
        db.execute(&format!("{} {}", db.dialect().insert_into(table, self.columns), self.select(db.dialect()))).await
    }
}

/// The columns under the names `k0`, `k1` and so on, where `prefix` is `k`. No name of the user's can then clash with
/// the other columns of a scratch table.
pub(super) fn numbered(prefix: &str, columns: &[Column]) -> Vec<Column> {
    columns.iter().zip(0..).map(|(column, index)| column.renamed(format!("{prefix}{index}"))).collect()
}
