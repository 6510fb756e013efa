//! Deletes from the ledger what is no longer needed, so that it does not grow without end.

use crate::db::Connection;
use crate::error::{Result, failpoint};
use crate::ledger::{drops, parts};
use jiff::{SignedDuration, Timestamp};

/// The staged rows of a drop that nobody has worked on for this long are deleted.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Attempts, rejects and upserted keys are kept for this long.
const PRUNED_AFTER: SignedDuration = SignedDuration::from_hours(90 * 24);

/// The caller holds the table's lock.
pub async fn prune(db: &mut Connection, table_id: i64) -> Result<()> {
    for abandoned in drops::abandoned(db, table_id, Timestamp::now() - ABANDONED_AFTER).await? {
        let mut staged = parts::of_drop(db, abandoned.id).await?;
        staged.retain(|part| part.chunks > 0);
        let locked = parts::try_lock(db, staged.iter().map(|part| part.id).collect()).await?;
        parts::unload(db, locked).await?;
    }
    failpoint("in-clean-up")?;
    drops::prune(db, table_id, Timestamp::now() - PRUNED_AFTER).await
}
