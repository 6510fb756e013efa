//! Notices that another table has taken the name: a backup, or one that was filled on the side.

use super::table::{amend, held_for};
use super::{Finding, tags};
use crate::db::{Connection, Table};
use crate::error::Result;
use crate::import::run::{Ending, Run};
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::tables::{self, Stamp};
use crate::ledger::{TableRecord, drops};
use crate::model::Hold;

pub async fn read(db: &mut Connection, table: &Table) -> Result<Stamp> {
    let object = crate::table::object_id(db, &table.name).await?;
    Ok(Stamp { object, tag: crate::table::part_ids::first_tag(db, table).await? })
}

/// Says whether the table may not be the one that its record describes.
pub async fn has_changed(db: &mut Connection, record: &TableRecord, table: &Table) -> Result<bool> {
    let Some(recorded) = &record.details.stamp else { return Ok(false) };
    Ok(*recorded != read(db, table).await?)
}

impl Run<'_> {
    /// Under the table's lock: notes that the table as it now is has the rows that this run gave it.
    pub async fn stamp_table(&self, db: &mut Connection, snapshot: &LedgerSnapshot) -> Result<()> {
        let Some(table) =
            snapshot.table.as_ref().filter(|_| self.found_work || snapshot.table_record.details.stamp.is_none())
        else {
            return Ok(());
        };
        let stamp = Some(read(db, table).await?);
        if stamp != snapshot.table_record.details.stamp {
            let mut record = tables::find(db, &snapshot.name).await?;
            record.details.stamp = stamp;
            tables::save(db, &record).await?;
        }
        Ok(())
    }

    pub(super) async fn check_stamp(&mut self, db: &mut Connection, snapshot: &LedgerSnapshot) -> Result<Finding> {
        let (Some(table), Some(recorded)) = (&snapshot.table, &snapshot.table_record.details.stamp) else {
            return Ok(Finding::Agrees);
        };
        let stamp = read(db, table).await?;
        if stamp == *recorded {
            return Ok(Finding::Agrees);
        }
        if self.importer.job.mode.is_staged() {
            drops::lock_table(db, &snapshot.name).await?;
            let mut record = tables::find(db, &snapshot.name).await?;
            if record.details.stamp.as_ref().is_some_and(|recorded| recorded.object != stamp.object) {
                drops::doubt_live(db, record.id).await?;
                self.note(format!("{} has been altered or replaced, so its drops are published again", snapshot.name));
            }
            record.details.stamp = Some(stamp);
            tables::save(db, &record).await?;
            return db.commit().await.map(|()| Finding::Corrected);
        }

        let missing = tags::missing_at_end(db, table, snapshot.drop.table_id).await?;
        if !self.allows(Hold::Table) && missing.as_ref().is_none_or(|missing| !missing.is_empty()) {
            let mut others = tables::all(db).await?;
            others.retain(|other| other.id != snapshot.drop.table_id);
            for other in others {
                let had_object = |had: &Stamp| had.object == stamp.object && had.object != recorded.object;
                let is_its_table = match tags::holds_rows_of(db, table, other.id).await? {
                    Some(holds) => holds,
                    None => other.details.stamp.as_ref().is_some_and(had_object),
                };
                if is_its_table {
                    return Ok(held_for(&snapshot.name, &other));
                }
            }
            if stamp.tag.is_some() && tags::holds_rows_of(db, table, snapshot.drop.table_id).await? == Some(false) {
                let message = format!(
                    "{} has appended rows, but none of those that the ledger records. Put the right table back, or empty \
                     this one and pass --reload. If none of its rows came from this job's files, pass --allow table",
                    snapshot.name
                );
                return Ok(Finding::Stop(Ending::held(Hold::Table, message)));
            }
        }
        if let Some(missing) = missing.filter(|missing| !missing.is_empty())
            && let stop @ Finding::Stop(_) = self.settle_missing_parts(db, snapshot, missing).await?
        {
            return Ok(stop);
        }
        amend(db, &snapshot.name, |record| record.details.stamp = Some(stamp)).await
    }
}
