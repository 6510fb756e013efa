//! The usual order of a keyed publish's writes: delete, update, insert.

use super::change_log::{self, RowChange};
use super::{remove, update};
use crate::db::Connection;
use crate::db::ops::{KeyedRows, LocatedRows};
use crate::error::{Result, failpoint};
use crate::model::Counts;
use crate::table::Publication;

/// The table's rows that are to be deleted. There is at least one.
pub struct Leaving<'a> {
    pub rows: LocatedRows<'a>,
    pub count: u64,
}

/// How many rows the database says that it wrote.
#[derive(Default)]
pub struct Written {
    pub updated: u64,
    pub added: u64,
    pub removed: u64,
}

impl Written {
    /// The counts to report for `changed` new rows. Each that was not added counts as one update, however many of the
    /// table's rows have its key.
    pub fn counts(&self, changed: u64) -> Counts {
        Counts { added: self.added, removed: self.removed, updated: changed - self.added, ..Counts::default() }
    }
}

/// Writes the `changed` new rows. Deletes come first, because they free unique values.
pub async fn in_order(
    db: &mut Connection,
    publication: &Publication,
    new: &KeyedRows<'_>,
    changed: u64,
    leaving: Option<&Leaving<'_>>,
) -> Result<Written> {
    let removed = match leaving {
        Some(leaving) => remove::listed(db, publication, &leaving.rows, leaving.count, None).await?,
        None => 0,
    };
    failpoint("mid-publish")?;
    log_new(db, publication, new).await?;
    let updated = update::update(db, publication, new, None).await?;
    let added = if updated != changed || !is_key_unique(publication) { new.insert_unpaired(db).await? } else { 0 };
    Ok(Written { updated, added, removed })
}

/// Logs the new rows, if the job keeps changes. It must come before any is written, or all would look like updates.
pub async fn log_new(db: &mut Connection, publication: &Publication, new: &KeyedRows<'_>) -> Result<()> {
    if let Some(changes) = change_log::writer(db, publication, RowChange::Updated).await? {
        new.log_paired(db, &changes).await?;
    }
    if let Some(changes) = change_log::writer(db, publication, RowChange::Added).await? {
        new.log_unpaired(db, &changes).await?;
    }
    Ok(())
}

/// Whether a constraint keeps two of the table's rows from having one key.
pub fn is_key_unique(publication: &Publication) -> bool {
    let key = publication.key_columns();
    let locator: Vec<_> = publication.table.locator.iter().map(|column| column.name.clone()).collect();
    let is_in_key = |name: &String| key.iter().any(|column| column.name == *name);
    [&publication.table.primary_key, &locator].iter().any(|unique| !unique.is_empty() && unique.iter().all(is_in_key))
}
