//! Rejected rows. Each has an owner: the part that it was read from, or its drop if it was rejected during the publish.

use super::Part;
use crate::db::Connection;
use crate::decode::MOST_KEPT_REJECTS;
use crate::error::Result;
use crate::ledger::record::{self, stored};
use crate::model::Reject;

stored! {
    pub struct StoredReject in "bucketload_rejects" {
        owner: i64 => "part_id",
        number: u64,
        file_row: u64,
        column_name: String,
        value: String,
        reason: String,
    }
    primary key (part_id, number)
}

/// Saves an owner's rejects. Its first `earlier` ones, which an earlier checkpoint saved, stay. Any others are
/// replaced.
pub async fn save_rejects(db: &mut Connection, owner: i64, earlier: u64, rejects: &[Reject]) -> Result<()> {
    let stored = |(number, reject): (u64, &Reject)| StoredReject {
        owner,
        number,
        file_row: reject.row,
        column_name: reject.column.clone(),
        value: reject.value.clone(),
        reason: reject.reason.clone(),
    };
    let rejects: Vec<_> = (earlier..MOST_KEPT_REJECTS as u64).zip(rejects).map(stored).collect();
    db.execute(&format!("DELETE FROM bucketload_rejects WHERE part_id = {owner} AND number >= {earlier}")).await?;
    record::insert(db, &rejects).await
}

/// A drop's parts that have rejects, including the parts that failed because they had too many.
pub async fn with_rejects(db: &mut Connection, drop_id: i64) -> Result<Vec<Part>> {
    record::select(db, &format!("drop_id = {drop_id} AND EXISTS (SELECT 1 FROM bucketload_rejects WHERE part_id = bucketload_parts.id) ORDER BY name")).await
}

pub async fn rejects(db: &mut Connection, owner: i64) -> Result<Vec<Reject>> {
    let stored = record::select::<StoredReject>(db, &format!("part_id = {owner} ORDER BY file_row, number")).await?;
    Ok(stored
        .into_iter()
        .map(|stored| Reject {
            row: stored.file_row,
            column: stored.column_name,
            value: stored.value,
            reason: stored.reason,
        })
        .collect())
}
