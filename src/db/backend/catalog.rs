//! What a database's catalog says about a table, besides its columns.

use super::Dialect;
use crate::db::{Connection, ForeignKey, Record, TableName, field};
use crate::error::Result;

#[async_trait::async_trait]
pub trait Catalog: Dialect {
    /// The catalog's id for the table, which changes when another table takes its name.
    async fn object_id(&self, db: &mut Connection, table: &TableName) -> Result<Option<String>>;

    /// The tables whose foreign keys point at this one, as far as the user may see them.
    async fn referrers(&self, db: &mut Connection, table: &TableName) -> Result<Vec<Referrer>>;

    /// Whether the user's privileges let `referrers` list every table.
    async fn sees_all_referrers(&self, _db: &mut Connection) -> Result<bool> {
        Ok(true)
    }

    /// If a table that the user may not see could point at this one, says how to get the privilege to see it.
    async fn remedy_for_hidden_referrers(
        &self,
        _db: &mut Connection,
        _table: &TableName,
    ) -> Result<Option<&'static str>> {
        Ok(None)
    }

    async fn foreign_keys(&self, db: &mut Connection, table: &TableName) -> Result<Vec<ForeignKey>>;

    /// For each unique index, the names of the columns that it depends on.
    async fn unique_indexes(&self, db: &mut Connection, table: &TableName) -> Result<Vec<Vec<String>>>;

    /// The names of the columns that an index other than the primary key, a view or the like uses, or may use.
    async fn columns_in_use(&self, db: &mut Connection, table: &TableName) -> Result<Vec<String>>;

    /// The sequences from which the table's columns take their defaults.
    async fn sequences(&self, _db: &mut Connection, _table: &TableName) -> Result<Vec<Sequence>> {
        Ok(Vec::new())
    }

    /// Whether the table has a hook: a trigger, rule, policy or child table that may skip a write or add to it.
    /// None for a database whose triggers can be hidden from the user, but cannot skip a write.
    async fn has_hooks(&self, _db: &mut Connection, _table: &TableName) -> Result<Option<bool>> {
        Ok(None)
    }

    /// Whether the table's triggers skip updates, but only those that would change nothing.
    async fn skips_only_redundant_updates(&self, _db: &mut Connection, _table: &TableName) -> Result<bool> {
        Ok(false)
    }

    async fn visibility(&self, _db: &mut Connection, _table: &TableName) -> Result<Visibility> {
        Ok(Visibility::All)
    }

    /// The schemas, other than the connection's own, that have a table called `name`, and how each relates to `table`.
    async fn other_schemas_with(
        &self,
        _db: &mut Connection,
        _name: &str,
        _table: &TableName,
    ) -> Result<Vec<OtherSchema>> {
        Ok(Vec::new())
    }

    /// Whether the catalog lists only the tables on which the user has some privilege.
    fn hides_tables(&self) -> bool {
        false
    }

    /// Whether the catalog would list a table of this name in this schema, if there were one.
    async fn would_list(&self, _db: &mut Connection, _schema: &str, _name: &str) -> Result<bool> {
        Ok(true)
    }
}

/// A table that has a foreign key to another.
pub struct Referrer {
    pub table: String,
    /// A delete in the other table changes rows of this one, by CASCADE, SET NULL or SET DEFAULT.
    pub cascades: bool,
}

pub struct Sequence {
    pub column: String,
    /// The sequence, as `Dml::advance_sequence` needs it spelled.
    pub id: String,
}

/// Which of a table's rows row-level security lets the user see.
#[derive(PartialEq)]
pub enum Visibility {
    All,
    Some,
    None,
}

/// Another schema on the same server, as it relates to some table.
pub struct OtherSchema {
    pub name: String,
    /// The table's schema, as a connection whose own schema is this one would resolve it.
    pub table_schema: Option<String>,
    /// Whoever works in this schema is likely to be able to write to the table.
    pub may_write_table: bool,
}

/// Reads records of the three fields of `OtherSchema`.
pub fn other_schemas_from(records: &[Record]) -> Vec<OtherSchema> {
    let schema = |record: &Record| OtherSchema {
        name: field(record, 0).into(),
        table_schema: record[1].clone(),
        may_write_table: field(record, 2) == "1",
    };
    records.iter().map(schema).collect()
}

/// Reads records of a table's name, and 1 if deletes cascade to it.
pub fn referrers_from(records: &[Record]) -> Vec<Referrer> {
    records
        .iter()
        .map(|record| Referrer { table: field(record, 0).into(), cascades: field(record, 1) == "1" })
        .collect()
}

/// Reads records of a key's id, one of its columns, and the schema, table and column that it points at, sorted by id.
pub fn foreign_keys_from(records: &[Record]) -> Vec<ForeignKey> {
    let key = |records: &[Record]| ForeignKey {
        parent: TableName { schema: records[0][2].clone(), name: field(&records[0], 3).into() },
        columns: records.iter().map(|record| (field(record, 1).into(), field(record, 4).into())).collect(),
    };
    records.chunk_by(|one, other| one[0] == other[0]).map(key).collect()
}

/// Reads records of an index's id and one of its columns, sorted by id. The column is NULL for an expression.
pub fn unique_indexes_from(records: &[Record]) -> Vec<Vec<String>> {
    let columns = |records: &[Record]| records.iter().filter_map(|record| record[1].clone()).collect();
    records.chunk_by(|one, other| one[0] == other[0]).map(columns).collect()
}

/// Reads records of a column and its sequence.
pub fn sequences_from(records: &[Record]) -> Vec<Sequence> {
    records.iter().map(|record| Sequence { column: field(record, 0).into(), id: field(record, 1).into() }).collect()
}
