//! Unused tables. One that bucketload created and has never filled is only a first guess, so a corrected command or
//! file may give it other columns.

use crate::db::{Connection, Table, TableName};
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::{DropRecord, details, drops};
use crate::model::{Column, DropState, stable_id};
use crate::table;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Another drop that is unfinished, and was worked on this recently, is still counting on the table's columns.
const AT_WORK_WITHIN: SignedDuration = SignedDuration::from_hours(1);

/// The ledger's record of a table as bucketload last created or altered it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TableOrigin {
    /// The hash of the settings and the files that it was made for.
    #[serde(rename = "purpose")]
    pub inputs: i64,
    columns: Vec<Column>,
    key: Vec<String>,
}

fn origin_id(name: &TableName) -> i64 {
    stable_id(&["made", &name.to_string()])
}

pub async fn record_origin(db: &mut Connection, name: &TableName, inputs: i64) -> Result<()> {
    let Some(Table { columns, primary_key: key, .. }) = db.describe(name).await? else { return Ok(()) };
    details::save(db, &[(origin_id(name), TableOrigin { inputs, columns, key })]).await
}

pub async fn is_unused(db: &mut Connection, snapshot: &LedgerSnapshot, table: &Table) -> Result<bool> {
    Ok(table.is_ours
        && !drops::has_published(db, snapshot.drop.table_id).await?
        && !table::has_more_than(db, &table.name, &Default::default(), 0).await?)
}

/// Returns how the table was made, if it is unused and nobody has altered its columns since.
pub async fn origin_if_unaltered(
    db: &mut Connection,
    snapshot: &LedgerSnapshot,
    table: &Table,
) -> Result<Option<TableOrigin>> {
    if !is_unused(db, snapshot, table).await? {
        return Ok(None);
    }
    let id = origin_id(&table.name);
    let origin = details::read::<TableOrigin>(db, vec![id]).await?.remove(&id);
    let is_plain =
        |column: &Column| !(column.has_default || column.generated) || table.primary_key.contains(&column.name);
    let is_unaltered = |origin: &TableOrigin| {
        let shapes = |columns: &[Column]| {
            columns.iter().map(|column| Column::new(&column.name, column.kind.clone())).collect::<Vec<_>>()
        };
        shapes(&origin.columns) == shapes(&table.columns) && origin.key == table.primary_key
    };
    // Ledger format 1 did not record how a table was made.
    let is_as_made = origin.as_ref().map_or_else(|| table.columns.iter().all(is_plain), is_unaltered);
    Ok(is_as_made.then(|| origin.unwrap_or_default()))
}

/// A hash of the job's settings and the listed files, which is all that a new table's columns depend on.
pub fn inputs(pass: PassContext<'_>) -> i64 {
    let files = pass.listing.parts.iter().map(|object| stable_id(&[&object.name, object.recorded_version()]));
    files.fold(pass.job.settings_hash(pass.request.date), i64::wrapping_add)
}

/// Whether the table is unused and was made for other inputs, so that it should be made anew as if it did not exist.
pub async fn should_remake(db: &mut Connection, pass: PassContext<'_>, snapshot: &LedgerSnapshot) -> Result<bool> {
    let (Some(table), drop) = (&snapshot.table, &snapshot.drop) else { return Ok(false) };
    if origin_if_unaltered(db, snapshot, table).await?.is_none_or(|origin| origin.inputs == inputs(pass)) {
        return Ok(false);
    }
    // A drop of the same job and date does not count: it is what the command left before its source was corrected.
    let is_at_work = |other: &DropRecord| {
        (other.job_id, &other.date) != (drop.job_id, &drop.date)
            && matches!(other.state, DropState::Loading | DropState::Incomplete)
            && other.updated_at > Timestamp::now() - AT_WORK_WITHIN
    };
    Ok(drops::with_rows(db, drop.table_id, None).await?.is_empty()
        && !drops::of_table(db, drop.table_id).await?.iter().any(is_at_work))
}
