//! The last check before a `replace` commits: the rows in scope must number what the drop says.
//!
//! Usually one count settles it. If it does not, other writers may be the cause. A second connection sees their rows
//! and not ours, so the difference between its count and ours is what this transaction did.

use crate::db::Connection;
use crate::db::ops::{LockWaits, ScopedTable};
use crate::error::{Error, Kind, Result};
use crate::model::Counts;
use crate::model::text::{counted, grouped};
use std::time::Duration;

/// Two connections cannot count at the same instant, so on a busy table they may need several tries to agree.
const MOST_ROUNDS: usize = 8;

/// Checks the count of a table that nobody else can have written to during the publish.
pub async fn confirm_exactly(db: &mut Connection, rows: &ScopedTable, expected: u64) -> Result<()> {
    let found = rows.count(db).await?;
    if found == expected { Ok(()) } else { Err(miscount(Kind::Refused, found, expected)) }
}

/// Checks that the scope has `expected` rows, give or take what others have written since it was read with `read` rows.
pub async fn confirm(
    db: &mut Connection,
    rows: &ScopedTable,
    read: u64,
    expected: u64,
    written: &Counts,
) -> Result<()> {
    if db.database().has_one_writer() {
        return confirm_exactly(db, rows, expected).await;
    }
    let mut found = rows.count(db).await?;
    if found == expected {
        return Ok(());
    }
    // The planned and the reported change differ if others added or deleted a row that we were about to.
    let (planned, reported) = (expected as i64 - read as i64, written.added as i64 - written.removed as i64);
    let mut outside = db.database().connect().await?;
    outside.begin().await?;
    // An ALTER TABLE may be waiting for our transaction, and this one would queue behind it for ever.
    let lock_waits = LockWaits::limit_to(&mut outside, Duration::from_secs(5)).await?;
    let mut before = db.while_alive(rows.count(&mut outside)).await??;
    if before > read {
        db.while_alive(check_reads_are_whole(&mut outside, rows)).await??;
    }
    let mut is_busy = before != read;
    for _ in 0..MOST_ROUNDS {
        found = outside.while_alive(rows.count(db)).await??;
        let after = db.while_alive(rows.count(&mut outside)).await??;
        is_busy |= after != read;
        let least = before.min(after) as i64 + planned.min(reported);
        let most = before.max(after) as i64 + planned.max(reported);
        if found == expected || (is_busy && (least..=most).contains(&(found as i64))) {
            lock_waits.lift(&mut outside).await?;
            return outside.commit().await;
        }
        before = after;
    }
    Err(miscount(if is_busy || planned != reported { Kind::Changed } else { Kind::Refused }, found, expected))
}

/// More rows than were read may mean that the server cut the read short, so this tests whether it sends whole results.
async fn check_reads_are_whole(db: &mut Connection, table: &ScopedTable) -> Result<()> {
    let (sent, rows) = table.count_while_sending(db).await?;
    if sent == rows {
        return Ok(());
    }
    Err(Kind::Unavailable
        .error(format!("the server sends only {} of the table's {}", grouped(sent), counted(rows, "row")))
        .remedy("Lift the limit that it or a proxy puts on a result."))
}

fn miscount(kind: Kind, found: u64, expected: u64) -> Error {
    kind.error(format!("the table would have {} where the drop makes {expected}", counted(found, "row"))).remedy(
        "Nothing was changed. Look for a trigger, rule, policy or foreign key that skips, moves, adds or deletes its rows.",
    )
}
