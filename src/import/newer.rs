//! What later drops have upserted, which an older drop must not overwrite.

use crate::db::Connection;
use crate::error::Result;
use crate::ledger::staging::{self, Chunk};
use crate::ledger::{Drop, drops};
use crate::model::Batch;
use crate::table::{Newer, Publication, Spool};

pub(super) async fn read_newer_keys(db: &mut Connection, drop: &Drop, publication: &Publication) -> Result<Newer> {
    let newer = drops::newer(db, drop).await?;
    if newer.is_empty() {
        return Ok(Newer::Nothing);
    }
    // Keys are kept as encoded values, which fit only the key columns that they were made for.
    if newer.iter().any(|newer| newer.key_mark != Some(publication.key_mark())) {
        return Ok(Newer::Unknown);
    }
    let mut keys = Spool::default();
    let mut take = |chunk: Chunk| keys.push_packed((0, 0), chunk.data, Batch::unpack(chunk.data)?.len());
    staging::read(db, newer.iter().map(|newer| newer.id).collect(), &mut take).await?;
    Ok(Newer::Keys(Box::new(keys)))
}
