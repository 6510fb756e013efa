//! A table that we made and never used is only a first guess, so it gives way to a corrected command or file.

use crate::db::{Connection, Table, TableName};
use crate::error::Result;
use crate::import::run::Run;
use crate::import::snapshot::{LedgerSnapshot, lock_all};
use crate::ledger::{DropRecord, details, drops, parts};
use crate::model::{Column, DropState, PartState, stable_id};
use crate::table;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Another drop that is unfinished, and was worked on this recently, is still counting on the table's columns.
const AT_WORK_WITHIN: SignedDuration = SignedDuration::from_hours(1);

/// A table as we left it, kept in the ledger.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Made {
    /// Stands for the settings and the files that it was made for.
    pub purpose: i64,
    columns: Vec<Column>,
    key: Vec<String>,
}

fn made_id(name: &TableName) -> i64 {
    stable_id(&["made", &name.to_string()])
}

pub async fn record_made(db: &mut Connection, name: &TableName, purpose: i64) -> Result<()> {
    let Some(Table { columns, primary_key: key, .. }) = db.describe(name).await? else { return Ok(()) };
    details::save(db, &[(made_id(name), Made { purpose, columns, key })]).await
}

pub async fn is_unused(db: &mut Connection, snapshot: &LedgerSnapshot, table: &Table) -> Result<bool> {
    Ok(table.is_ours
        && !drops::has_published(db, snapshot.drop.table_id).await?
        && !table::has_more_than(db, &table.name, &Default::default(), 0).await?)
}

/// How the table was made, if it is unused and nobody has altered its columns since.
pub async fn as_made(db: &mut Connection, snapshot: &LedgerSnapshot, table: &Table) -> Result<Option<Made>> {
    if !is_unused(db, snapshot, table).await? {
        return Ok(None);
    }
    let id = made_id(&table.name);
    let made = details::read::<Made>(db, vec![id]).await?.remove(&id);
    let is_plain =
        |column: &Column| !(column.has_default || column.generated) || table.primary_key.contains(&column.name);
    let is_unaltered = |made: &Made| {
        let shapes = |columns: &[Column]| {
            columns.iter().map(|column| Column::new(&column.name, column.kind.clone())).collect::<Vec<_>>()
        };
        shapes(&made.columns) == shapes(&table.columns) && made.key == table.primary_key
    };
    // Ledger format 1 did not record how a table was made.
    let is_as_made = made.as_ref().map_or_else(|| table.columns.iter().all(is_plain), is_unaltered);
    Ok(is_as_made.then(|| made.unwrap_or_default()))
}

impl Run<'_> {
    /// Stands for the job's settings and these files, each given by its name and version.
    pub fn purpose<'a>(&self, files: impl Iterator<Item = (&'a String, &'a str)>) -> i64 {
        let settings = self.importer.job.settings_mark(self.request.date);
        files.fold(settings, |sum, (name, version)| sum.wrapping_add(stable_id(&[name, version])))
    }

    /// Whether the table should be made anew, as if it did not exist.
    pub async fn should_remake(&self, db: &mut Connection, snapshot: &LedgerSnapshot, purpose: i64) -> Result<bool> {
        let Some(table) = &snapshot.table else { return Ok(false) };
        if as_made(db, snapshot, table).await?.is_none_or(|made| made.purpose == purpose) {
            return Ok(false);
        }
        // The same job and date with another source is the corrected command's forerunner.
        let is_at_work = |other: &DropRecord| {
            (other.job_id, &other.date) != (snapshot.drop.job_id, &snapshot.drop.date)
                && matches!(other.state, DropState::Loading | DropState::Incomplete)
                && other.updated_at > Timestamp::now() - AT_WORK_WITHIN
        };
        Ok(drops::with_rows(db, snapshot.drop.table_id, None).await?.is_empty()
            && !drops::of_table(db, snapshot.drop.table_id).await?.iter().any(is_at_work))
    }

    /// Gives an unused table these columns and key, while it holds every lock that a loader would need.
    pub(super) async fn remake_table(
        &mut self,
        snapshot: &LedgerSnapshot,
        columns: &[Column],
        key: &[Column],
        untyped: BTreeSet<String>,
        purpose: i64,
    ) -> Result<()> {
        let mut locking = self.importer.connect().await?;
        drops::lock_table(&mut locking, &snapshot.name).await?;
        let mut all = Vec::new();
        for drop in drops::of_table(&mut locking, snapshot.drop.table_id).await? {
            all.extend(parts::of_drop(&mut locking, drop.id).await?);
        }
        lock_all(&mut locking, &all).await?;

        // MySQL commits at each schema change, which would let go of the locks. SQLite has only the one writer.
        let mut second = None;
        if !self.importer.database.has_one_writer() {
            second.insert(self.importer.connect().await?).begin_ddl().await?;
        }
        let db = second.as_mut().unwrap_or(&mut locking);
        let mut is_changed = false;
        if let Some(table) = db.describe(&snapshot.name).await?
            && all.iter().all(|part| part.rows_live == 0)
            && as_made(db, snapshot, &table).await?.is_some()
        {
            is_changed = table::remake(db, &table, columns, key, &self.importer.job.format).await?;
            record_made(db, &snapshot.name, purpose).await?;
            super::untyped::record(db, &snapshot.name, untyped).await?;
        }
        if let Some(mut second) = second {
            second.commit().await?;
        }
        if is_changed {
            // The rows that select reads do not depend on an unused table.
            let is_kept = |drop_id| self.importer.job.select.is_some() && drop_id == snapshot.drop.id;
            all.retain(|part| (part.state == PartState::Staged || part.chunks > 0) && !is_kept(part.drop_id));
            parts::unload(&mut locking, all).await?;
            self.made_table = true;
            self.note(format!("made the unused table {} anew", snapshot.name));
        }
        locking.commit().await
    }
}
