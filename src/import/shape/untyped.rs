//! A column that was made with no values to go on is text only until its first values come.

use crate::db::{Connection, Table, TableName};
use crate::decode::Survey;
use crate::error::Result;
use crate::import::run::Run;
use crate::import::select::types::UNTYPED;
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::details;
use crate::model::{Column, ColumnType, stable_id};
use crate::{config::Format, table::ddl};
use std::collections::BTreeSet;

/// Gives the type `UNTYPED` to the new columns that the survey found no values for.
pub fn marked(mut columns: Vec<Column>, survey: &Survey, format: &Format) -> Vec<Column> {
    for column in &mut columns {
        if !survey.has_values(&column.name) && survey.stated_kind(&column.name, format).is_none() {
            column.kind = UNTYPED;
        }
    }
    columns
}

/// The column as the database gets it.
pub fn plain(column: &Column) -> Column {
    if column.kind == UNTYPED { Column::new(&column.name, ColumnType::TEXT) } else { column.clone() }
}

pub fn names(columns: &[Column]) -> BTreeSet<String> {
    columns.iter().filter(|column| column.kind == UNTYPED).map(|column| column.name.clone()).collect()
}

fn record_id(table: &TableName) -> i64 {
    stable_id(&["untyped", &table.to_string()])
}

/// A column that has taken another type stays on record, for a process that still knows it as text.
pub async fn recorded(db: &mut Connection, table: &TableName) -> Result<BTreeSet<String>> {
    let id = record_id(table);
    Ok(details::read(db, vec![id]).await?.remove(&id).unwrap_or_default())
}

pub async fn record(db: &mut Connection, table: &TableName, names: BTreeSet<String>) -> Result<()> {
    details::save(db, &[(record_id(table), names)]).await
}

/// The table's columns that still wait for their type.
pub async fn of_table(db: &mut Connection, table: &Table) -> Result<BTreeSet<String>> {
    let mut names = if table.is_ours { recorded(db, &table.name).await? } else { BTreeSet::new() };
    names.retain(|name| table.columns.iter().any(|column| column.name == *name && column.kind.is_text()));
    Ok(names)
}

impl Run<'_> {
    /// Gives waiting columns the types of their first values. One that has come to hold text stays text.
    pub(in crate::import) async fn give_types(&mut self, snapshot: &LedgerSnapshot, typed: &[Column]) -> Result<()> {
        let mut db = self.importer.connect().await?;
        db.begin_ddl().await?;
        let Some(table) = db.describe(&snapshot.name).await? else { return db.commit().await };
        let made = super::unused::as_made(&mut db, snapshot, &table).await?;
        let (waiting, mut on_record) = (of_table(&mut db, &table).await?, recorded(&mut db, &table.name).await?);
        for column in typed.iter().filter(|column| waiting.contains(&column.name)) {
            if column.kind.is_text() || crate::table::has_values(&mut db, &table.name, &column.name).await? {
                on_record.remove(&column.name);
                continue;
            }
            let remedy = format!("Change its type yourself, or keep it as text with --columns {}=:text.", column.name);
            ddl::widen(&mut db, &table, column).await.map_err(|error| error.remedy(remedy))?;
            self.note(format!("made the empty column {} {}, for its first values", column.name, column.kind));
        }
        record(&mut db, &table.name, on_record).await?;
        if let Some(made) = made {
            super::unused::record_made(&mut db, &table.name, made.purpose).await?;
        }
        db.commit().await
    }
}
