//! Schema changes. The caller runs them in a transaction of their own, before any rows are written.

use crate::db::{Connection, Table, TableName};
use crate::error::Result;
use crate::model::{Column, ColumnType, PART_ID};

pub async fn create(db: &mut Connection, name: &TableName, columns: &[Column], key: &[Column]) -> Result<()> {
    let dialect = db.dialect();
    let define = |column: &Column| match key.iter().any(|key| key.name == column.name) {
        true => format!("{} {} NOT NULL", dialect.quote(&column.name), dialect.type_name(&column.kind, true)),
        false => dialect.definitions(std::slice::from_ref(column)),
    };
    let mut definitions: Vec<_> = columns.iter().map(define).collect();
    definitions.extend((!key.is_empty()).then(|| format!("PRIMARY KEY ({})", dialect.list("", key))));
    let definitions = db.with_required_key(&definitions.join(", "));
    let created = db.define(&dialect.create_table(&dialect.table(name), &definitions, !key.is_empty())).await;
    created.map_err(|error| error.at(format!("creating {name}")))
}

pub async fn add_column(db: &mut Connection, table: &TableName, column: &Column) -> Result<()> {
    let dialect = db.dialect();
    let added = db
        .define(&format!(
            "ALTER TABLE {} ADD COLUMN {}",
            dialect.table(table),
            dialect.definitions(std::slice::from_ref(column))
        ))
        .await;
    added.map_err(|error| error.at(format!("adding the column {}", column.name)))
}

/// How many digits the column's numbers need before the point, with room for those that are staged or still to come.
pub async fn whole_digits(db: &mut Connection, table: &TableName, column: &Column) -> Result<u16> {
    if !column.kind.is_number() {
        return Ok(0);
    }
    let (table, name) = (db.dialect().table(table), db.dialect().quote(&column.name));
    let largest =
        db.query(&format!("SELECT max(abs({name})) FROM {table}")).await?.concat().into_iter().flatten().next();
    Ok(largest.and_then(|largest| largest.parse::<f64>().ok()).unwrap_or(0.0).max(1.0).log10() as u16 + 3)
}

pub async fn widen(db: &mut Connection, table: &Table, wider: &Column) -> Result<()> {
    let old = super::named(&table.columns, &wider.name, "widening")?;
    db.retype(table, old, wider)
        .await
        .map_err(|error| error.at(format!("widening the column {} from {} to {}", old.name, old.kind, wider.kind)))
}

pub fn changes_name(table: &TableName) -> TableName {
    TableName { name: format!("{}_changes", &table.name[..table.name.floor_char_boundary(55)]), ..table.clone() }
}

/// What comes before the table's own columns in `<table>_changes`.
pub fn change_columns() -> [Column; 3] {
    [
        Column::new("_drop", ColumnType::TEXT),
        Column::new("_change", ColumnType::TEXT),
        Column::new("_published_at", ColumnType::INSTANT),
    ]
}

/// The same, for a user's own table of changes, which may keep the time in MySQL's other type for instants.
pub fn change_columns_of(changes: Option<&Table>) -> [Column; 3] {
    let [drop, change, at] = change_columns();
    let is_theirs = |column: &&Column| column.name == at.name && matches!(column.kind, ColumnType::Instant { .. });
    let theirs = changes.and_then(|changes| changes.columns.iter().find(is_theirs));
    [drop, change, theirs.map_or(at.clone(), |theirs| Column::new(&at.name, theirs.kind.clone()))]
}

/// The columns that `<table>_changes` lacks, or has with another type than the table.
pub fn changes_lacks(table: &Table, changes: Option<&Table>) -> Vec<Column> {
    let has = |column: &Column| {
        changes.is_some_and(|changes| {
            changes
                .columns
                .iter()
                .any(|other| other.name == column.name && (other.kind == column.kind || !changes.is_ours))
        })
    };
    table.columns.iter().filter(|column| !column.generated && column.name != PART_ID && !has(column)).cloned().collect()
}

/// Creates `<table>_changes`, or lets it catch up with the table.
pub async fn align_changes(db: &mut Connection, table: &Table) -> Result<()> {
    let name = changes_name(&table.name);
    let Some(changes) = db.describe(&name).await? else {
        return create(db, &name, &[&change_columns()[..], &changes_lacks(table, None)].concat(), &[]).await;
    };
    for column in changes_lacks(table, Some(&changes)) {
        if changes.columns.iter().any(|other| other.name == column.name) {
            widen(db, &changes, &column).await?;
        } else {
            add_column(db, &name, &column).await?;
        }
    }
    Ok(())
}
