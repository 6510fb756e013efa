//! Updates and deletes in MySQL, which joins tables in them with a syntax of its own.

use super::{MySql, by_value, instants};
use crate::db::backend::{
    AliasCondition, CountedRows, DeleteByValue, Dml, JoinedUpdate, Located, Projection, Sequence,
};
use crate::db::{Connection, Dialect, TableName};
use crate::error::Result;
use crate::model::{Column, ColumnType};

#[async_trait::async_trait]
impl Dml for MySql {
    fn delete_where(&self, table: &str, condition: AliasCondition) -> String {
        format!("DELETE t FROM {table} AS t WHERE {}", condition("t"))
    }

    /// MySQL passes the instants of a joined UPDATE through local time. The rows with an instant that this would shift
    /// are updated by a second statement, with the zone fixed at its present offset.
    fn update_joined(&self, update: &JoinedUpdate) -> String {
        let JoinedUpdate { table, source, columns, on } = *update;
        let assign = |column: &Column| format!("t.{0} = n.{0}", self.quote(&column.name));
        let assignments = columns.iter().map(assign).collect::<Vec<_>>().join(", ");
        let statement = |on: &str| format!("UPDATE {table} AS t JOIN {source} AS n ON {on} SET {assignments}");
        let (on, zoned) = (on("t", "n"), columns.iter().filter(|column| instants::is_zoned(&column.kind)));
        let shifts: Vec<_> = zoned.map(|column| instants::shifts_in_local_time(&self.column_of("n", column))).collect();
        if shifts.is_empty() {
            return statement(&on);
        }
        // MariaDB copies instants exactly, and skips a comment that is meant for MySQL 8.
        let shifts = format!("(/*!80000 {} OR */ FALSE)", shifts.join(" OR "));
        let shifted = instants::at_fixed_offset(&statement(&format!("{on} AND {shifts} IS TRUE")));
        format!("{}; {shifted}", statement(&format!("{on} AND {shifts} IS NOT TRUE")))
    }

    fn exact_insert(&self, columns: &[Column], insert: String) -> String {
        if columns.iter().any(|column| instants::is_zoned(&column.kind)) {
            instants::at_fixed_offset(&insert)
        } else {
            insert
        }
    }

    fn locking(&self, query: String, _alias: &str) -> String {
        format!("{query} FOR UPDATE")
    }

    /// An ENUM may hold an empty value that cannot be written to one, so its copy is text.
    fn locator_copy(&self, mut column: Column) -> Column {
        if let (ColumnType::Enum(_), Some((_, collation))) = (&column.kind, column.declared.rsplit_once("') COLLATE "))
        {
            column.declared = format!("text COLLATE {collation}");
        }
        column
    }

    fn select_located(&self, rows: &Located, projection: Projection) -> String {
        format!("SELECT {} {}", projection.select_list(self, "t"), from_located(rows))
    }

    fn delete_located(&self, rows: &Located) -> String {
        format!("DELETE t {}", from_located(rows))
    }

    async fn match_by_value(&self, db: &mut Connection, rows: &CountedRows<'_>) -> Result<DeleteByValue> {
        by_value::prepare(db, rows).await
    }

    /// SETVAL takes only a literal, and ignores one that the sequence has passed.
    async fn advance_sequence(&self, db: &mut Connection, table: &TableName, sequence: &Sequence) -> Result<()> {
        let (table, column, sequence) = (self.table(table), self.quote(&sequence.column), &sequence.id);
        let advance = format!(
            "SET @bucketload = (SELECT FLOOR(MAX({column})) FROM {table} WHERE {column} <= (SELECT maximum_value FROM {sequence}));
             EXECUTE IMMEDIATE COALESCE(CONCAT({}, @bucketload, ')'), 'DO 0')",
            self.text(&format!("DO SETVAL({sequence}, "))
        );
        db.execute(&advance).await.map(drop)
    }
}

/// The FROM and WHERE that give the located rows as `t`. The join starts from the list, so the table is not scanned.
fn from_located(rows: &Located) -> String {
    let same = |(column, listed): (&Column, &Column)| {
        MySql.equal(&MySql.column_of("t", column), "=", &MySql.column_of("g", listed), &column.kind)
    };
    let same = rows.locator.iter().zip(rows.listed).map(same).collect::<Vec<_>>().join(" AND ");
    format!("FROM {} AS g STRAIGHT_JOIN {} AS t WHERE {same} AND {}", rows.list, rows.table, (rows.filter)("t"))
}
