//! Cuts a table into ranges of pages, to be read in parallel. One server process sends rows far more slowly than we can
//! hash them.

use super::Postgres;
use crate::db::{Dialect, Session, Share, TableName, field};
use crate::error::Result;

/// A smaller share is read in about the time that a connection takes to open.
const LEAST_BYTES: u64 = 4 << 20;
/// More would take a busy server's cores from its other users.
const MOST_SHARES: usize = 4;
/// The first version that reads a range of ctids without reading the whole table.
const LEAST_VERSION: u32 = 140_000;

pub async fn divide(session: &mut dyn Session, table: &TableName, most: usize) -> Result<Vec<Share>> {
    let table = Postgres.table(table);
    let size = format!(
        "SELECT pg_relation_size({}), current_setting('block_size')
         WHERE current_setting('server_version_num')::int >= {LEAST_VERSION}
         AND has_function_privilege('pg_export_snapshot()', 'EXECUTE')",
        Postgres.text(&table)
    );
    let size = session.records(&size).await?.pop().unwrap_or_default();
    let [bytes, page_bytes] = [0, 1].map(|index| field(&size, index).parse::<u64>().unwrap_or(1));
    let count = (bytes / LEAST_BYTES).min(most.min(MOST_SHARES) as u64);
    if count < 2 {
        return Ok(Vec::new());
    }
    let snapshot = session.records("SELECT pg_export_snapshot()").await?.pop().unwrap_or_default();
    // NOWAIT avoids a deadlock: a share could queue behind an ALTER TABLE that waits for the publishing transaction.
    let opening = format!(
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {};
         LOCK TABLE {table} IN ACCESS SHARE MODE NOWAIT",
        Postgres.text(field(&snapshot, 0))
    );
    let start = |index: u64| format!("'({},0)'", bytes / page_bytes * index / count);
    // The last share has no end, since the table may have grown before the snapshot was taken.
    let end = |index: u64| if index < count { format!(" AND ctid < {}", start(index)) } else { String::new() };
    let share =
        |index| Share { condition: format!("ctid >= {}{}", start(index), end(index + 1)), opening: opening.clone() };
    Ok((0..count).map(share).collect())
}
