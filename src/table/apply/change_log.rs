//! Logs a publish's rows in `<table>_changes`, for a job that keeps that table.

use crate::db::ops::ChangeWriter;
use crate::db::{Connection, TableName};
use crate::error::Result;
use crate::model::{Column, Value};
use crate::spill::{RowSet, Spool};
use crate::table::transfer::transfer;
use crate::table::{ChangeLog, Publication, ddl};
use std::mem::discriminant;

/// The value of the `_change` column.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum RowChange {
    Added,
    Updated,
    Removed,
}

/// A writer that logs rows which are already in the database. None if the job keeps no changes.
pub async fn writer(db: &mut Connection, publication: &Publication, change: RowChange) -> Result<Option<ChangeWriter>> {
    let Some(log) = &publication.log else { return Ok(None) };
    let (name, columns) = changes_table(db, publication).await?;
    Ok(Some(ChangeWriter::new(db.dialect(), &name, columns, &stamp(log, change))))
}

/// Logs some of a spool's rows as added, if the job keeps changes.
pub async fn log_added(db: &mut Connection, publication: &Publication, rows: &mut Spool, added: &RowSet) -> Result<()> {
    let Some(log) = &publication.log else { return Ok(()) };
    let stamped = |_, row: &[u8], out: &mut Vec<u8>| {
        stamp(log, RowChange::Added).into_iter().for_each(|value| value.encode(out));
        out.extend_from_slice(row);
    };
    let (name, columns) = changes_table(db, publication).await?;
    let name = db.dialect().table(&name);
    transfer(db, &name, &columns, rows, Some(added), &stamped).await.map(drop)
}

fn stamp(log: &ChangeLog, change: RowChange) -> [Value<'_>; 3] {
    [Value::text(&log.drop), Value::text(change.into()), Value::Timestamp(log.at.as_microsecond())]
}

/// The name of the table of changes, and the columns to write: the stamp's, and then those that the drop supplies.
async fn changes_table(db: &mut Connection, publication: &Publication) -> Result<(TableName, Vec<Column>)> {
    let name = ddl::changes_name(&publication.table.name);
    let changes = db.describe(&name).await?;
    // A table of changes that the user made may have other types, so a declared type is used only if it is of the same
    // kind.
    let columns = publication.columns.iter().map(|column| {
        let mut theirs = changes.iter().flat_map(|changes| &changes.columns);
        let alike =
            theirs.find(|other| other.name == column.name && discriminant(&other.kind) == discriminant(&column.kind));
        let declared = alike.map(|alike| alike.declared.clone()).unwrap_or_default();
        Column { declared, ..Column::new(&column.name, column.kind.clone()) }
    });
    let stamp = ddl::stamp_columns_of(changes.as_ref());
    Ok((name, stamp.into_iter().chain(columns).collect()))
}
