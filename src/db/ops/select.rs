//! Runs a job's `select`, which reads a drop's rows from a temporary table.

use crate::db::{Connection, RowSink};
use crate::error::Result;
use crate::model::{Column, ColumnType};

/// The temporary table that `{rows}` stands for.
pub const ROWS_TABLE: &str = "bucketload_rows";

/// Shows that `ROWS_TABLE` exists in this transaction, so that queries of it can run.
pub struct SelectInput(());

/// Something more to find out about a named column of the result, which comes as a further value of each row.
pub enum ResultProbe {
    /// 1 if the value's type is text, and otherwise NULL.
    IsText(String),
    /// The seconds from 1970 to the value.
    UnixTime(String),
}

impl SelectInput {
    pub async fn create(db: &mut Connection, columns: &[Column]) -> Result<Self> {
        let (_, hidden) = db.backend().filling_order();
        let definitions: Vec<_> =
            [db.dialect().definitions(columns)].into_iter().chain(hidden.map(String::from)).collect();
        db.create_temporary(ROWS_TABLE, &definitions.join(", "), &[]).await.map(SelectInput)
    }

    pub async fn clear(&self, db: &mut Connection) -> Result<()> {
        db.execute(&format!("DELETE FROM {ROWS_TABLE}")).await.map(drop)
    }

    /// Call it once the rows are written.
    pub async fn finish(&self, db: &mut Connection) -> Result<()> {
        db.execute_any(db.backend().analyze_temporary(ROWS_TABLE)).await
    }

    /// The names of a query's columns. The query does not run.
    pub async fn result_names(&self, db: &mut Connection, query: &str) -> Result<Vec<String>> {
        let one_row = format!(
            "SELECT q.* FROM (SELECT 1 AS one) AS o LEFT JOIN (SELECT * FROM ({query}\n) AS p LIMIT 0) AS q ON 1 = 1"
        );
        db.forbid_quoted_strings(true);
        let names = db.column_names(&one_row).await;
        db.forbid_quoted_strings(false);
        names
    }

    /// Whether the database accepts a query. It runs, and any effect that it has is undone.
    pub async fn accepts(&self, db: &mut Connection, query: &str) -> Result<bool> {
        db.savepoint().await?;
        let is_accepted = db.query(query).await.is_ok();
        db.rollback_to_savepoint().await.map(|()| is_accepted)
    }

    /// Reads the `width` columns of a query's result as text, followed by the probes' values. `is_ordered` says that
    /// the query ends with an ORDER BY which has to be kept.
    pub async fn scan(
        &self,
        db: &mut Connection,
        query: &str,
        is_ordered: bool,
        width: usize,
        probes: &[ResultProbe],
        each: RowSink<'_>,
    ) -> Result<()> {
        let backend = db.backend();
        let column = |name| format!("q.{}", backend.quote(name));
        let spelled = probes.iter().map(|probe| match probe {
            ResultProbe::IsText(name) => format!("CASE WHEN {} THEN 1 END", backend.is_text(&column(name))),
            ResultProbe::UnixTime(name) => backend.unix_time(&column(name)),
        });
        let sql = match spelled.collect::<Vec<_>>().join(", ") {
            probes if probes.is_empty() => query.into(),
            // MariaDB ignores the order of a subquery that has no limit.
            probes if is_ordered => format!("SELECT q.*, {probes} FROM ({query} LIMIT {}) AS q", i64::MAX),
            probes => format!("SELECT q.*, {probes} FROM ({query}\n) AS q"),
        };
        db.scan(&sql, &vec![ColumnType::TEXT; width + probes.len()], each).await
    }
}
