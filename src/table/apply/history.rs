//! The keys that other drops have upserted, which the ledger keeps in staging.

use crate::config::Format;
use crate::db::Connection;
use crate::db::ops::{RivalKeys, Scratch};
use crate::error::Result;
use crate::ledger::staging::{self, Chunk};
use crate::model::{Batch, Column};
use crate::spill::Spool;
use crate::table::columns::{positions, union};
use crate::table::diff::KeyHasher;
use crate::table::transfer::{copy_row, fill};
use crate::table::{Conformer, KeyLayout, Publication};
use fixedbitset::FixedBitSet;
use std::sync::Arc;

/// The size of the filter that keeps most keys which this drop lacks from being sent to the database.
const FILTER_BITS: usize = 1 << 24;

/// The drops that have written to the table and may have later versions of its rows.
pub struct KeyHistory {
    pub writers: Vec<KeyWriter>,
    pub format: Arc<Format>,
}

/// A group of drops that supplied the same columns by the same key.
pub struct KeyWriter {
    /// Their dates are later than this drop's.
    pub is_newer: bool,
    /// The names of the columns that they supplied.
    pub columns: Vec<String>,
    /// The columns of their kept keys. None if their keys are not kept, so that any row may be theirs.
    pub layout: Option<KeyLayout>,
    pub drops: Vec<i64>,
}

impl KeyWriter {
    pub fn supplies(&self, column: &Column) -> bool {
        self.columns.contains(&column.name)
    }
}

/// Copies each writer's keys from staging to a scratch table, in the types that their columns have now. A writer whose
/// keys are not kept gets None. `own_keys` are this drop's, by which most keys that it lacks are left out.
pub async fn send_keys(
    db: &mut Connection,
    publication: &Publication,
    own_keys: &mut Spool,
    writers: &[&KeyWriter],
    format: &Arc<Format>,
) -> Result<Vec<Option<RivalKeys>>> {
    let (table, own_key, mut sent) = (&publication.table, publication.key_columns(), Vec::new());
    let filter =
        if writers.iter().any(|writer| writer.layout.is_some()) { key_filter(&own_key, own_keys)? } else { None };
    for (index, writer) in writers.iter().enumerate() {
        let Some(layout) = &writer.layout else {
            sent.push(None);
            continue;
        };
        let key: Vec<_> =
            positions(&table.columns, &layout.key).into_iter().map(|place| table.columns[place].clone()).collect();
        let is_theirs_too = |ours: &Column| layout.latest_by.as_ref().is_some_and(|theirs| theirs.name == ours.name);
        let latest = publication.latest_by_column().cloned().filter(is_theirs_too);
        let columns = union(&key, latest.as_slice());

        let (mut conformer, mut hasher) = (Conformer::new(&layout.columns(), &columns, format), KeyHasher::new(&key));
        let (filter, mut keys) = (filter.as_ref().filter(|_| key == own_key), Spool::default());
        let mut take = |chunk: Chunk| {
            let mut batch = Batch::unpack(chunk.data)?;
            if let Some(conformer) = &mut conformer {
                batch = conformer.conform(&batch)?;
            }
            let may_be_ours = |row: &&[u8]| {
                filter.is_none_or(|filter| hasher.hash(row).is_none_or(|hash| filter.contains(filter_bit(hash))))
            };
            batch.rows().filter(may_be_ours).try_for_each(|row| keys.push_row(row))
        };
        staging::read(db, writer.drops.clone(), &mut take).await?;
        let scratch = Scratch::create(db, &format!("keys_{index}"), &columns, &key).await?;
        fill(db, &scratch, &mut keys, None, &copy_row).await?;
        sent.push(Some(RivalKeys { keys: scratch, has_versions: latest.is_some() }));
    }
    Ok(sent)
}

/// A set with one bit for the hash of each of these keys. None if hashes cannot tell which keys are equal.
fn key_filter(key: &[Column], keys: &mut Spool) -> Result<Option<FixedBitSet>> {
    let (mut filter, mut hasher) = (Some(FixedBitSet::with_capacity(FILTER_BITS)), KeyHasher::new(key));
    keys.each(None, |_, row| {
        match (hasher.hash(row), &mut filter) {
            (Some(hash), Some(filter)) => filter.insert(filter_bit(hash)),
            _ => filter = None,
        }
        Ok(())
    })?;
    Ok(filter)
}

fn filter_bit(hash: u128) -> usize {
    hash as usize % FILTER_BITS
}
