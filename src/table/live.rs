//! One read of the table's rows, which keeps only their hashes and where they are.

use super::incoming::project;
use super::{Incoming, Publication, scratch};
use crate::db::{Connection, Database, Share};
use crate::error::{Result, failpoint};
use crate::model::{Batch, ColumnType, Mode, Values};
use crate::spill::Spool;
use crate::spill::{Hashes, hash_row};
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::task::JoinSet;

/// Enough rows to tell which columns always differ.
const SAMPLE_ROWS: usize = 500;
/// How many rows a reader hashes before it takes the lock that it shares with the others.
const ROWS_AT_ONCE: usize = 4096;

#[derive(Default)]
pub struct Live {
    pub(super) hashes: Hashes,
    /// Under `replace`: each row's `place_columns`.
    pub(super) places: Spool,
    pub(super) sample: Batch,
}

impl Live {
    pub fn count(&self) -> u64 {
        self.hashes.count()
    }

    /// Reads every row in scope, over up to `connections` connections.
    pub async fn read(db: &mut Connection, publication: &Publication, connections: usize) -> Result<Live> {
        let scan = Scan::prepare(db, publication, &publication.in_scope).await?;
        let shares = db.divide(&publication.table.name, connections).await?;
        if !shares.is_empty() {
            let reading = scan.afresh().read_shares(db.database().clone(), shares);
            match db.while_alive(reading).await? {
                Ok(live) => return Ok(live),
                // There may be no connection to spare, or an ALTER TABLE may be waiting for this transaction.
                Err(error) => tracing::debug!("reading the table over one connection, after: {}", error.message),
            }
        }
        scan.read(db, "").await?;
        Ok(scan.finish())
    }

    /// Reads only the rows that have one of the drop's keys, which is all that a small upsert needs of a large table.
    pub async fn read_matching(
        db: &mut Connection,
        publication: &Publication,
        incoming: &mut Incoming,
    ) -> Result<Live> {
        let key = publication.key_columns();
        let shape = |_, row: &[u8], out: &mut Vec<u8>| out.extend_from_slice(Values::split(row, key.len()).0);
        scratch::fill(db, "bucketload_wanted", (&key, &key), &mut incoming.keys, None, &shape).await?;
        let (mut theirs, mut wanted) = (db.dialect().list("", &key), db.dialect().list("", &key));
        if let Some(checksum) = db.dialect().key_checksum("", &key) {
            (theirs, wanted) = (format!("{theirs}, {checksum}"), format!("{wanted}, {}", scratch::CHECKSUM));
        }
        let scan =
            Scan::prepare(db, publication, &format!("({theirs}) IN (SELECT {wanted} FROM bucketload_wanted)")).await?;
        scan.read(db, "").await?;
        Ok(scan.finish())
    }
}

/// Its clones all add to one `Live`.
#[derive(Clone)]
struct Scan {
    query: String,
    kinds: Vec<ColumnType>,
    /// How many values come before those that are compared.
    leading: usize,
    /// Which values are kept as the row's place, unless all are.
    kept: Option<Vec<usize>>,
    live: Arc<Mutex<Live>>,
}

impl Scan {
    async fn prepare(db: &mut Connection, publication: &Publication, condition: &str) -> Result<Scan> {
        let mut place = Vec::new();
        if publication.mode == Mode::Replace {
            db.execute_any(db.dialect().pin_locators()).await?;
            place = publication.place_columns();
        }
        let mut columns = super::union(&publication.columns, &place);
        let leading = columns.len() - publication.columns.len();
        columns.rotate_right(leading);
        Ok(Scan {
            query: format!("SELECT {} FROM {} AS t WHERE {condition}", publication.read(&columns), publication.name),
            kinds: columns.iter().map(|column| column.kind.clone()).collect(),
            leading,
            kept: (place != columns).then(|| super::positions(&columns, &place)),
            live: Arc::default(),
        })
    }

    fn afresh(&self) -> Scan {
        Scan { live: Arc::default(), ..self.clone() }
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
                scan.read(&mut db, &format!("AND {}", share.condition)).await?;
                failpoint("after-share")?;
                db.commit().await
            });
        }
        while let Some(read) = readers.join_next().await {
            read??;
        }
        Ok(self.finish())
    }

    async fn read(&self, db: &mut Connection, narrower: &str) -> Result<()> {
        let (mut hashes, mut places, mut is_sampling) = (Vec::new(), Batch::default(), true);
        let mut take = |row: &[u8]| {
            let (_, values) = Values::split(row, self.leading);
            if is_sampling {
                let sample = &mut self.live().sample;
                sample.push(values);
                is_sampling = sample.len() < SAMPLE_ROWS && !sample.is_full();
            }
            match &self.kept {
                None => places.push(row),
                Some(kept) if kept.is_empty() => {}
                Some(kept) => {
                    project(row, kept.iter().copied(), &mut places.bytes);
                    places.end_row();
                }
            }
            hashes.push(hash_row(values));
            if hashes.len() < ROWS_AT_ONCE && !places.is_full() { Ok(()) } else { self.add(&mut hashes, &mut places) }
        };
        db.scan(&format!("{} {narrower}", self.query), &self.kinds, &mut take).await?;
        self.add(&mut hashes, &mut places)
    }

    fn add(&self, hashes: &mut Vec<u128>, places: &mut Batch) -> Result<()> {
        let mut live = self.live();
        hashes.drain(..).try_for_each(|hash| live.hashes.push(hash))?;
        live.places.push_batch(places)?;
        places.clear();
        Ok(())
    }
}
