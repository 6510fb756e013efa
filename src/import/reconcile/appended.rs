//! Reconciles under `append`, where loading a file again would double its rows. Whatever is in doubt is held.

use super::rename::{self, Predecessor};
use super::{Reconciler, amend, lost_rows, moved_files, part_ids};
use crate::db::{Connection, Table};
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::ending::Ending;
use crate::import::snapshot::LedgerSnapshot;
use crate::import::snapshot::identity::is_from_job;
use crate::ledger::tables::{self, Stamp};
use crate::ledger::{DropRecord, drops};
use crate::model::Hold;
use crate::table::{self, Scope};

pub struct Appended;

#[async_trait::async_trait]
impl Reconciler for Appended {
    async fn on_new_stamp(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        table: &Table,
        stamp: Stamp,
    ) -> Result<Ending> {
        let missing = part_ids::missing_at_end(db, table, snapshot.drop.table_id).await?;
        let has_latest_rows = missing.as_ref().is_some_and(Vec::is_empty);
        if !has_latest_rows
            && !pass.allows(Hold::Table)
            && let Some(held) = check_swapped(db, snapshot, table, &stamp).await?
        {
            return Ok(held);
        }
        if let Some(missing) = missing.filter(|missing| !missing.is_empty())
            && let Some(held) = lost_rows::settle_missing_parts(db, pass, missing).await?
        {
            return Ok(held);
        }
        amend::table_record(db, &snapshot.name, |record| record.details.stamp = Some(stamp)).await
    }

    async fn find_predecessor(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        table: &Table,
        is_new: bool,
    ) -> Result<Option<Predecessor>> {
        // A table that the ledger knows is compared only with those that were given this very drop.
        let same_files = if is_new { Vec::new() } else { drops::in_other_tables(db, &snapshot.drop).await? };
        if !is_new && same_files.is_empty() {
            return Ok(None);
        }
        let has_its_columns = |drop: &DropRecord| {
            drop.details.written_columns.iter().all(|name| table.columns.iter().any(|column| column.name == *name))
        };
        let mut doubtful = None;
        for record in rename::candidates(db, snapshot).await? {
            if !is_new && same_files.iter().all(|drop| drop.table_id != record.id) {
                continue;
            }
            let drops = drops::latest_of_each_job(db, record.id).await?;
            if drops.is_empty() {
                continue;
            }
            let is_related = !is_new || drops.iter().any(|drop| is_from_job(pass.job, drop));
            let is_gone = !rename::exists(db, &record.name).await?;
            let is_suspect =
                if is_gone { is_related || drops.iter().any(has_its_columns) } else { is_new && is_related };
            if !is_suspect {
                continue;
            }
            let is_drained = is_new && !table::has_more_than(db, &table.name, &Scope::default(), 0).await?;
            let holds_its_rows = match is_drained {
                true => Some(is_gone && is_related),
                false => part_ids::holds_rows_of(db, table, record.id).await?,
            };
            match holds_its_rows {
                Some(false) => {}
                Some(true) if is_gone && is_new => return Ok(Some(Predecessor { record, is_certain: true })),
                _ => _ = doubtful.get_or_insert(Predecessor { record, is_certain: false }),
            }
        }
        Ok(doubtful)
    }

    async fn follow_moves(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
    ) -> Result<Option<Ending>> {
        moved_files::follow(db, pass, snapshot).await
    }
}

/// Holds the drop if the table is one that the ledger knows by another name, or has only rows that it does not know.
async fn check_swapped(
    db: &mut Connection,
    snapshot: &LedgerSnapshot,
    table: &Table,
    stamp: &Stamp,
) -> Result<Option<Ending>> {
    let recorded = snapshot.table_record.details.stamp.as_ref().map(|recorded| &recorded.object);
    let had_this_object = |had: &Stamp| had.object == stamp.object && Some(&had.object) != recorded;
    for other in tables::all(db).await? {
        let is_its_table = other.id != snapshot.drop.table_id
            && match part_ids::holds_rows_of(db, table, other.id).await? {
                Some(holds) => holds,
                None => other.details.stamp.as_ref().is_some_and(had_this_object),
            };
        if is_its_table {
            return Ok(Some(rename::held(&snapshot.name, &other)));
        }
    }
    if stamp.tag.is_none() || part_ids::holds_rows_of(db, table, snapshot.drop.table_id).await? != Some(false) {
        return Ok(None);
    }
    let message = format!(
        "{} has appended rows, but none of those that the ledger records. Put the right table back, or empty \
         this one and pass --reload. If none of its rows came from this job's files, pass --allow table",
        snapshot.name
    );
    Ok(Some(Ending::held(vec![Hold::Table], message)))
}
