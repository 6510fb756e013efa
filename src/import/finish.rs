//! The transaction that ends a pass. It holds the table's lock, so only one process publishes a drop.

use super::context::PassContext;
use super::ending::Ending;
use super::plan::Plan;
use super::snapshot::LedgerSnapshot;
use super::{evolve, prune, reconcile, record};
use crate::db::Connection;
use crate::error::{Error, Result, failpoint};
use crate::ledger::{drops, tables};
use crate::model::Counts;
use crate::table;

/// Statistics are refreshed only after at least this many rows have changed, and a tenth of the table.
const LEAST_CHANGED_FOR_STATISTICS: u64 = 1000;

/// Returns the ending if there is nothing to save, as when a watcher finds a published drop unchanged.
pub async fn ending_if_nothing_to_save(
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    plan: &Plan,
    ending: Option<Ending>,
) -> Option<Ending> {
    let ending = ending?;
    match plan {
        Plan::Absent => Some(Ending { message: pass.importer.describe_absence(pass.request).await, ..ending }),
        Plan::Unchanged if !snapshot.is_recorded => Some(ending),
        _ => record::shows_ending(pass, snapshot, &ending).then_some(ending),
    }
}

/// Begins the transaction, and returns what the ledger says now that no other process can change the drop.
pub async fn lock(db: &mut Connection, pass: PassContext<'_>) -> Result<LedgerSnapshot> {
    evolve::prepare_change_log(db, pass).await?;
    tables::lock(db, pass.table_name).await?;
    pass.read_snapshot(db).await
}

/// `has_written` says that this run may have changed the table.
pub async fn commit(db: &mut Connection, snapshot: &LedgerSnapshot, has_written: bool) -> Result<()> {
    if has_written || snapshot.table_record.details.stamp.is_none() {
        reconcile::save_stamp(db, snapshot).await?;
    }
    prune::prune(db, snapshot.drop.table_id).await?;
    failpoint("before-publish-commit")?;
    db.commit().await?;
    failpoint("after-publish-commit")
}

/// Refreshes the query planner's statistics after a large change. The rows are committed, so a failure is only logged.
pub async fn refresh_statistics(db: &mut Connection, snapshot: &LedgerSnapshot, rows: Counts) {
    let changed = rows.added + rows.updated + rows.removed;
    let refresh = async {
        if changed >= LEAST_CHANGED_FOR_STATISTICS
            && changed * 10 >= rows.unchanged.max(drops::rows_expected(db, snapshot.drop.table_id).await?)
        {
            table::refresh_statistics(db, &snapshot.name).await?;
        }
        Ok::<_, Error>(())
    };
    if let Err(error) = refresh.await {
        tracing::warn!("cannot refresh the statistics of {}: {}", snapshot.name, error.message);
    }
}
