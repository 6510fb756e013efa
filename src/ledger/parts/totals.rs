//! How far the parts of a drop have got, summed by the database.

use crate::db::{Connection, Record};
use crate::error::Result;
use crate::ledger::field::Field;
use crate::ledger::record::unreadable;
use crate::model::PartState;

/// Sums over a drop's parts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct PartTotals {
    pub parts: u64,
    pub finished: u64,
    pub failed: u64,
    pub bytes: u64,
    pub attempts: u64,
    /// This count of rows and the next cover only the finished parts.
    pub read: u64,
    pub rejected: u64,
}

pub async fn totals(db: &mut Connection, drop_id: i64) -> Result<PartTotals> {
    let query = format!(
        "SELECT state, count(*), sum(size), sum(attempts), sum(rows_read), sum(rows_rejected) FROM bucketload_parts WHERE drop_id = {drop_id} GROUP BY state"
    );
    let mut totals = PartTotals::default();
    for record in db.query(&query).await? {
        let (state, [parts, bytes, attempts, read, rejected]) =
            read_sums(record).ok_or_else(|| unreadable("bucketload_parts"))?;
        totals.parts += parts;
        totals.bytes += bytes;
        totals.attempts += attempts;
        totals.failed += if state == PartState::Failed { parts } else { 0 };
        if state.is_finished() {
            totals.finished += parts;
            totals.read += read;
            totals.rejected += rejected;
        }
    }
    Ok(totals)
}

fn read_sums(record: Record) -> Option<(PartState, [u64; 5])> {
    let mut values = record.into_iter();
    let state = PartState::from_sql(values.next()?)?;
    Some((state, values.map(u64::from_sql).collect::<Option<Vec<_>>>()?.try_into().ok()?))
}

/// The indexes of the shards that have parts left to load, when the drop is split into `count` shards.
pub async fn missing_shards(db: &mut Connection, drop_id: i64, count: u64) -> Result<Vec<u64>> {
    let query = format!(
        "SELECT DISTINCT ordinal % {count} FROM bucketload_parts WHERE drop_id = {drop_id} AND state IN ('pending', 'loading', 'failed') ORDER BY 1"
    );
    Ok(db.query(&query).await?.into_iter().filter_map(|record| record[0].as_deref()?.parse().ok()).collect())
}
