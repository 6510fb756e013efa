//! Operations on rows in a scratch table, each of which is paired with the table's rows that have its key.

use super::{ChangeWriter, Picked, ScopedTable, Scratch};
use crate::db::backend::{JoinedUpdate, Projection};
use crate::db::{Connection, RowSink, kinds_of};
use crate::error::Result;
use crate::model::Column;

/// Rows that are to be written to a table. The database's own equality decides which keys are the same.
pub struct KeyedRows<'a> {
    pub(super) table: &'a ScopedTable,
    pub(super) rows: Scratch,
}

/// An UPDATE, which can be run again after a rollback.
pub struct UpdateStatement(String);

impl UpdateStatement {
    /// Returns how many rows the database says that it updated.
    pub async fn run(&self, db: &mut Connection) -> Result<u64> {
        db.execute(&self.0).await
    }
}

impl<'a> KeyedRows<'a> {
    /// `rows` has a key, and its columns have the names of the table's.
    pub fn new(table: &'a ScopedTable, rows: Scratch) -> Self {
        KeyedRows { table, rows }
    }

    pub fn scratch(&self) -> &Scratch {
        &self.rows
    }

    /// A condition that one of these rows, under the alias `new`, is paired with the table's row under `old`.
    fn is_pair(&self, new: &str, old: &str) -> String {
        format!("{} AND {}", self.rows.has_key_of(new, old, self.rows.key()), self.table.in_scope(old))
    }

    /// The join of these rows, under the alias `new`, with the table's, under `old`.
    pub(super) fn pairs(&self, new: &str, old: &str) -> String {
        format!("{} AS {new} JOIN {} AS {old} ON {}", self.rows.name(), self.table.name, self.is_pair(new, old))
    }

    /// A condition that the rows under two aliases differ in one of these columns. NULL is the same as NULL.
    pub(super) fn differ(&self, new: &str, old: &str, columns: &[Column]) -> String {
        let dialect = self.table.dialect;
        let same = |column: &Column| {
            let [old, new] =
                [old, new].map(|alias| dialect.comparable(&dialect.column_of(alias, column), &column.kind));
            format!(" AND ({} OR {old} IS NULL AND {new} IS NULL)", dialect.equal(&old, "=", &new, &column.kind))
        };
        format!("(1 = 1{}) IS NOT TRUE", columns.iter().map(same).collect::<String>())
    }

    pub async fn count_pairs(&self, db: &mut Connection) -> Result<u64> {
        db.number(&format!("SELECT count(*) FROM {}", self.pairs("n", "t"))).await
    }

    /// How many pairs differ in one of these columns.
    pub async fn count_differing(&self, db: &mut Connection, columns: &[Column]) -> Result<u64> {
        db.number(&format!("SELECT count(*) FROM {} WHERE {}", self.pairs("n", "t"), self.differ("n", "t", columns)))
            .await
    }

    pub async fn any_pair_differs(&self, db: &mut Connection, column: &Column) -> Result<bool> {
        let differ = self.differ("n", "t", std::slice::from_ref(column));
        db.exists(&format!("SELECT 1 FROM {} WHERE {differ} LIMIT 1", self.pairs("n", "t"))).await
    }

    pub async fn any_pair_agrees(&self, db: &mut Connection, column: &Column) -> Result<bool> {
        let differ = self.differ("n", "t", std::slice::from_ref(column));
        db.exists(&format!("SELECT 1 FROM {} WHERE NOT ({differ}) LIMIT 1", self.pairs("n", "t"))).await
    }

    /// Notes which of the rows have a key that the table has now.
    pub async fn pick_paired(&self, db: &mut Connection, label: &str) -> Result<Picked> {
        Picked::from_query(db, label, &format!("SELECT {} FROM {}", self.rows.number("n"), self.pairs("n", "t"))).await
    }

    /// The statement that copies these columns into the table's paired rows: from the rows in `only`, or from all.
    pub fn update(&self, db: &Connection, columns: &[Column], only: Option<&Picked>) -> UpdateStatement {
        let on = |old: &str, new: &str| match only {
            Some(only) => format!("{} AND {}", self.is_pair(new, old), only.contains(&self.rows.number(new))),
            None => self.is_pair(new, old),
        };
        let update = JoinedUpdate { table: &self.table.name, source: self.rows.name(), columns, on: &on };
        UpdateStatement(db.backend().update_joined(&update))
    }

    /// Inserts the rows whose keys the table lacks, in the order of their numbers.
    pub async fn insert_unpaired(&self, db: &mut Connection) -> Result<u64> {
        let columns = self.rows.values();
        let query = self.select_unpaired(db, "matched", Projection::Columns { literals: &[], columns }).await?;
        db.execute(&format!("{} {query}", db.dialect().insert_into(&self.table.name, columns))).await
    }

    pub async fn count_unpaired(&self, db: &mut Connection) -> Result<u64> {
        let query = self.select_unpaired(db, "arrived", Projection::Count).await?;
        db.number(&query).await
    }

    pub async fn log_paired(&self, db: &mut Connection, changes: &ChangeWriter) -> Result<()> {
        let list = changes.projection().select_list(db.dialect(), "n");
        changes.insert(db, &format!("SELECT {list} FROM {}", self.pairs("n", "t"))).await
    }

    pub async fn log_unpaired(&self, db: &mut Connection, changes: &ChangeWriter) -> Result<()> {
        let query = self.select_unpaired(db, "logged", changes.projection()).await?;
        changes.insert(db, &query).await
    }

    /// A query of the rows whose keys the table lacks now. It may need a scratch table, which gets `label`.
    async fn select_unpaired(&self, db: &mut Connection, label: &str, projection: Projection<'_>) -> Result<String> {
        let (dialect, number) = (db.dialect(), self.rows.number("n"));
        let anti_join = if self.rows.has_long_key() {
            // An outer join could not start from the table, so it would search the table once for each long key.
            let paired = self.pick_paired(db, label).await?.numbers;
            format!("{} AS m ON {1} = {number} WHERE {1} IS NULL", paired.name(), paired.number("m"))
        } else {
            let first = dialect.column_of("t", &self.rows.key()[0]);
            format!("{} AS t ON {} WHERE {first} IS NULL", self.table.name, self.is_pair("n", "t"))
        };
        let query = format!(
            "SELECT {} FROM {} AS n LEFT JOIN {anti_join}",
            projection.select_list(dialect, "n"),
            self.rows.name()
        );
        Ok(if let Projection::Count = projection { query } else { format!("{query} ORDER BY {number}") })
    }

    /// Reads each of these rows, with its number first.
    pub async fn scan_numbered(&self, db: &mut Connection, each: RowSink<'_>) -> Result<()> {
        let columns = self.rows.columns();
        db.scan(
            &format!("SELECT {} FROM {}", db.dialect().read_list(columns), self.rows.name()),
            &kinds_of(columns),
            each,
        )
        .await
    }

    /// Reads the table's paired rows in the form of `scan_numbered`, each with the number of the row that it is paired
    /// with.
    pub async fn scan_table_numbered(&self, db: &mut Connection, each: RowSink<'_>) -> Result<()> {
        let (dialect, columns) = (db.dialect(), self.rows.columns());
        let values = dialect.list_of("t", self.rows.values());
        let paired = format!("SELECT {}, {values} FROM {}", self.rows.number("n"), self.pairs("n", "t"));
        db.scan(&format!("SELECT {} FROM ({paired}) AS p", dialect.read_list(columns)), &kinds_of(columns), each).await
    }

    /// Discards the rows whose numbers are the values of a scratch table with one column. Returns how many they were.
    pub async fn discard_listed(&self, db: &mut Connection, numbers: &Scratch) -> Result<u64> {
        let query = format!("SELECT {} FROM {}", db.dialect().list(numbers.values()), numbers.name());
        self.rows.discard(db, "unchanged", &query).await
    }
}
