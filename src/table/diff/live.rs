//! The table's side of the comparison.

use super::Incoming;
use crate::db::ops::{ScopedTable, Scratch, Subset};
use crate::db::{Connection, Database, Share};
use crate::error::{Result, failpoint};
use crate::model::{Batch, Column, Values};
use crate::spill::{Hashes, Spool, hash_row};
use crate::table::Publication;
use crate::table::columns::{positions, project, union};
use crate::table::transfer::fill;
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::task::JoinSet;

/// The size of the sample from which `drifting_columns` tells which columns always differ.
const SAMPLE_ROWS: usize = 500;
/// How many rows a reader hashes before it takes the lock that it shares with the others.
const ROWS_AT_ONCE: usize = 4096;

/// What is kept from one read of the table: each row's hash, and what it takes to find the row again.
#[derive(Default)]
pub struct Live {
    pub(super) hashes: Hashes,
    /// Each row's values in `Publication::remembered_columns`.
    pub(in crate::table) remembered: Spool,
    /// The first few rows, whole.
    pub(super) sample: Batch,
}

impl Live {
    pub fn count(&self) -> u64 {
        self.hashes.count()
    }

    /// Reads every row in scope, over up to `connections` connections.
    pub async fn read(db: &mut Connection, publication: &Publication, connections: usize) -> Result<Live> {
        let scan = TableScan::prepare(db, publication).await?;
        let shares = db.divide(&publication.table.name, connections).await?;
        if !shares.is_empty() {
            let reading = scan.afresh().read_shares(db.database().clone(), shares);
            match db.while_alive(reading).await? {
                Ok(live) => return Ok(live),
                // There may be no connection to spare, or an ALTER TABLE may be waiting for this transaction.
                Err(error) => tracing::debug!("reading the table over one connection, after: {}", error.message),
            }
        }
        scan.read(db, Subset::All).await?;
        Ok(scan.finish())
    }

    /// Reads only the rows that have one of the drop's keys, which is all that a small upsert needs of a large table.
    pub async fn read_matching(
        db: &mut Connection,
        publication: &Publication,
        incoming: &mut Incoming,
    ) -> Result<Live> {
        let key = publication.key_columns();
        let key_only = |_, row: &[u8], out: &mut Vec<u8>| out.extend_from_slice(Values::split(row, key.len()).0);
        let wanted = Scratch::create(db, "wanted", &key, &key).await?;
        fill(db, &wanted, &mut incoming.keys, None, &key_only).await?;
        let scan = TableScan::prepare(db, publication).await?;
        scan.read(db, Subset::WithKeysIn(&wanted)).await?;
        Ok(scan.finish())
    }
}

/// Reads rows into a `Live`. Its clones add to the same one, so that several connections can read at once.
#[derive(Clone)]
struct TableScan {
    table: ScopedTable,
    /// The columns that are only remembered, and then those that are compared.
    columns: Vec<Column>,
    /// How many columns come before those that are compared.
    leading: usize,
    /// The indexes in `columns` of those that are remembered. None if they are just `columns`.
    kept: Option<Vec<usize>>,
    live: Arc<Mutex<Live>>,
}

impl TableScan {
    async fn prepare(db: &mut Connection, publication: &Publication) -> Result<TableScan> {
        let remembered = publication.remembered_columns();
        if !remembered.is_empty() {
            db.backend().pin_locators(db).await?;
        }
        let mut columns = union(publication.compared_columns(), &remembered);
        let leading = columns.len() - publication.compared_columns().len();
        columns.rotate_right(leading);
        let kept = (remembered != columns).then(|| positions(&columns, &remembered));
        Ok(TableScan { table: publication.rows.clone(), columns, leading, kept, live: Arc::default() })
    }

    /// The same scan, into an empty `Live` of its own.
    fn afresh(&self) -> TableScan {
        TableScan { live: Arc::default(), ..self.clone() }
    }

    fn live(&self) -> MutexGuard<'_, Live> {
        self.live.lock().expect("nothing panics under this lock")
    }

    fn finish(self) -> Live {
        std::mem::take(&mut self.live())
    }

    async fn read_shares(self, database: Database, shares: Vec<Share>) -> Result<Live> {
        let mut readers = JoinSet::new();
        for share in shares {
            let (scan, database) = (self.clone(), database.clone());
            readers.spawn(async move {
                let mut db = database.connect_if_spare().await?;
                db.begin_share(&share).await?;
                scan.read(&mut db, Subset::Share(&share)).await?;
                failpoint("after-share")?;
                db.commit().await
            });
        }
        while let Some(read) = readers.join_next().await {
            read??;
        }
        Ok(self.finish())
    }

    async fn read(&self, db: &mut Connection, subset: Subset<'_>) -> Result<()> {
        let (mut hashes, mut remembered, mut is_sampling) = (Vec::new(), Batch::default(), true);
        let mut take = |row: &[u8]| {
            let (_, values) = Values::split(row, self.leading);
            if is_sampling {
                let sample = &mut self.live().sample;
                sample.push(values);
                is_sampling = sample.len() < SAMPLE_ROWS && !sample.is_full();
            }
            match &self.kept {
                None => remembered.push(row),
                Some(kept) if kept.is_empty() => {}
                Some(kept) => {
                    project(row, kept.iter().copied(), &mut remembered.bytes);
                    remembered.end_row();
                }
            }
            hashes.push(hash_row(values));
            if hashes.len() < ROWS_AT_ONCE && !remembered.is_full() {
                Ok(())
            } else {
                self.add(&mut hashes, &mut remembered)
            }
        };
        self.table.scan(db, &self.columns, subset, &mut take).await?;
        self.add(&mut hashes, &mut remembered)
    }

    fn add(&self, hashes: &mut Vec<u128>, remembered: &mut Batch) -> Result<()> {
        let mut live = self.live();
        hashes.drain(..).try_for_each(|hash| live.hashes.push(hash))?;
        live.remembered.push_batch(remembered)?;
        remembered.clear();
        Ok(())
    }
}
