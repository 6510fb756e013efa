//! Schema changes that are the same in all databases.

use crate::db::{Connection, TableName};
use crate::error::Result;
use crate::model::Column;

/// Creates a table that is marked as ours. `key` is its primary key, and may be empty.
pub async fn create_table(db: &mut Connection, name: &TableName, columns: &[Column], key: &[Column]) -> Result<()> {
    let backend = db.backend();
    let define = |column: &Column| match key.iter().any(|key| key.name == column.name) {
        true => backend.key_definition(column),
        false => backend.definitions(std::slice::from_ref(column)),
    };
    let mut definitions: Vec<_> = columns.iter().map(define).collect();
    definitions.extend(match key.is_empty() {
        true => db.required_key().map(String::from),
        false => Some(format!("PRIMARY KEY ({})", backend.list(key))),
    });
    let created =
        db.define(&backend.create_table(&backend.table(name), &definitions.join(", "), !key.is_empty())).await;
    created.map_err(|error| error.at(format!("creating {name}")))
}

pub async fn add_column(db: &mut Connection, table: &TableName, column: &Column) -> Result<()> {
    let (table, definition) = (db.dialect().table(table), db.dialect().definitions(std::slice::from_ref(column)));
    let added = db.define(&format!("ALTER TABLE {table} ADD COLUMN {definition}")).await;
    added.map_err(|error| error.at(format!("adding the column {}", column.name)))
}

/// Keeps the table from being altered until this transaction ends. Any query of the table takes that lock.
pub async fn lock_definition(db: &mut Connection, table: &TableName) -> Result<()> {
    db.query(&format!("SELECT 1 FROM {} WHERE 1 = 0", db.dialect().table(table))).await.map(drop)
}

/// Runs the statements that `empty_for_rebuild` returned.
pub async fn recreate_indexes(db: &mut Connection, indexes: &[String]) -> Result<()> {
    for index in indexes {
        db.execute(index).await?;
    }
    Ok(())
}

/// Refreshes the planner's statistics of a table, in a transaction of its own.
pub async fn refresh_statistics(db: &mut Connection, table: &TableName) -> Result<()> {
    db.begin().await?;
    db.execute(&db.backend().analyze(&db.dialect().table(table))).await?;
    db.commit().await
}
