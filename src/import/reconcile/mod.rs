//! Checks that the ledger still describes the table and the files, before anything is loaded on its word.
//!
//! A table may have been emptied, renamed or restored, and files may have been moved or uploaded again. Each check has
//! one of three results. It finds nothing, and returns `None`. It finds something that only a person can judge, and
//! returns the hold. Or it corrects the ledger, and starts the pass over.

mod amend;
mod appended;
mod contents;
mod lost_rows;
mod moved_files;
mod part_ids;
mod published;
mod rename;
mod stamp;

pub use rename::take_over_record;
pub use stamp::save as save_stamp;

use super::context::PassContext;
use super::ending::Ending;
use super::plan::Plan;
use super::snapshot::LedgerSnapshot;
use crate::db::{Connection, Table};
use crate::error::Result;
use crate::ledger::tables::{self, Stamp};
use crate::ledger::{drops, others};
use crate::model::Hold;
use crate::table::{self, Scope};
use rename::Predecessor;

/// The checks that depend on whether loading a file twice would double its rows.
#[async_trait::async_trait]
trait Reconciler: Sync {
    /// Deals with a table whose `stamp` differs from the recorded one. Returns a hold, or else starts over.
    async fn on_new_stamp(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        table: &Table,
        stamp: Stamp,
    ) -> Result<Ending>;

    /// Looks for another name in the ledger under which the table's rows may be recorded. `is_new` says that the ledger
    /// has never written to the table under its present name.
    async fn find_predecessor(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        table: &Table,
        is_new: bool,
    ) -> Result<Option<Predecessor>>;

    /// Looks for listed files whose bytes were already loaded from another URL.
    async fn follow_moves(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
    ) -> Result<Option<Ending>>;
}

pub async fn reconcile(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    plan: &Plan,
) -> Result<Option<Ending>> {
    let is_idle = pass.listing.is_absent() || (pass.request.unattended && snapshot.newer_live().is_some());
    if !is_idle && let Some(held) = check(db, pass, snapshot, plan).await? {
        return Ok(Some(held));
    }
    clear_obsolete_holds(db, snapshot).await.map(|()| None)
}

async fn check(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    plan: &Plan,
) -> Result<Option<Ending>> {
    let reconciler: &dyn Reconciler =
        if pass.rules().is_idempotent { &published::Published } else { &appended::Appended };
    if let Some(held) = lost_rows::check_emptied(db, pass, snapshot).await? {
        return Ok(Some(held));
    }
    if let Some(table) = &snapshot.table
        && let Some(stamp) = stamp::read_if_changed(db, &snapshot.table_record, table).await?
    {
        return reconciler.on_new_stamp(db, pass, snapshot, table, stamp).await.map(Some);
    }
    if !matches!(plan, Plan::Superseded(_)) {
        contents::follow_versions(db, pass, snapshot).await?;
    }
    let would_load = matches!(plan, Plan::Work(work) if !work.unfinished.is_empty());
    if would_load {
        if let Some(table) = &snapshot.table
            && let Some(held) = check_owner(db, pass, snapshot, table, reconciler).await?
        {
            return Ok(Some(held));
        }
        others::announce(db, &snapshot.name).await?;
    }
    match would_load || matches!(plan, Plan::Held(..)) {
        true => reconciler.follow_moves(db, pass, snapshot).await,
        false => Ok(None),
    }
}

/// Checks that the table's rows are not recorded under another name, or in another ledger.
async fn check_owner(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    table: &Table,
    reconciler: &dyn Reconciler,
) -> Result<Option<Ending>> {
    let has_rows = table::has_more_than(db, &snapshot.name, &Scope::default(), 0).await?;
    // A table that a consumer drains may be a known one even when it is empty.
    let may_be_known = has_rows || pass.allows(Hold::Emptied);
    // The ledger is read after the table. Rows and their record commit together, so rows that were seen have a record.
    let is_new = may_be_known && !drops::has_written(db, snapshot.drop.table_id).await?;
    if may_be_known && let Some(predecessor) = reconciler.find_predecessor(db, pass, snapshot, table, is_new).await? {
        return rename::follow_or_hold(db, pass, predecessor).await.map(Some);
    }
    check_other_ledgers(db, pass, snapshot, table, is_new && has_rows && !pass.rules().is_idempotent).await
}

/// `could_double` says that the table has rows of unknown origin, to which an append might add the same ones.
async fn check_other_ledgers(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    table: &Table,
    could_double: bool,
) -> Result<Option<Ending>> {
    let (name, details) = (&snapshot.name, &snapshot.table_record.details);
    // A server may have many ledgers, so they are searched only once for each drop.
    if details.is_sole_ledger || (details.stamp.is_some() && snapshot.own_parts().next().is_some()) {
        return Ok(None);
    }
    let reason = others::find(db, name).await?.into_iter().find_map(|other| match other {
        others::OtherLedger::Loads(schema) => Some(format!("the ledger in {schema} already loads {name}")),
        others::OtherLedger::Unreadable(schema) => could_double
            .then(|| format!("{name} has rows, and a ledger in {schema} that this user cannot read may load it")),
    });
    let reason = match reason {
        None if could_double
            && details.unrelated.is_empty()
            && table::part_ids::has_tagged_rows(db, table).await?
            // Another process may have appended them just now.
            && !drops::has_written(db, snapshot.drop.table_id).await? =>
        {
            format!("{name} has appended rows that this ledger has no record of")
        }
        None => return Ok(None),
        Some(reason) => reason,
    };
    if pass.allows(Hold::Ledger) {
        return amend::table_record(db, name, |table| table.details.is_sole_ledger = true).await;
    }
    let message = format!(
        "{reason}, and two ledgers would each load the same files. Connect with the role and default database \
         that loaded it. If none of this job's files is in it yet and no other ledger will load them, pass --allow ledger"
    );
    Ok(Some(Ending::held(vec![Hold::Ledger], message)))
}

/// Deletes drops that were held under the job's earlier settings, which would otherwise stay an alarm for ever.
async fn clear_obsolete_holds(db: &mut Connection, snapshot: &LedgerSnapshot) -> Result<()> {
    let obsolete = drops::obsolete_holds(db, &snapshot.drop).await?;
    if obsolete.is_empty() {
        return Ok(());
    }
    tables::lock(db, &snapshot.name).await?;
    drops::delete_if_empty(db, obsolete.iter().map(|drop| drop.id).collect()).await?;
    db.commit().await
}
