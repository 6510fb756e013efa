//! The drop's side of the comparison.

use super::duplicates::{self, Collisions};
use super::keys::KeyHasher;
use crate::db::Connection;
use crate::db::ops::Scratch;
use crate::error::Result;
use crate::model::Batch;
use crate::spill::{Extent, Hashes, RowSet, ShortHashes, SpillFile, Spool, hash_row};
use crate::table::Publication;
use crate::table::columns::project;
use crate::table::publication::ComparedValues;
use crate::table::transfer::{copy_row, fill};

/// A drop's rows on the temporary disk. They and their keys are hashed as they are added.
#[derive(Default)]
pub struct Incoming {
    pub rows: Spool,
    /// The rejected rows, with NULL for each value that did not fit. The table's rows with their keys are left alone.
    pub rejected: Spool,
    /// Under `upsert`: each row's key, and then its `latest_by`.
    pub keys: Spool,
    /// The rows that are not published, because a later row has the same key.
    pub(super) duplicates: RowSet,
    pub(super) hashes: Hashes,
    key_hashes: ShortHashes,
    /// The indexes in a row of the values that go into `keys`.
    key: Vec<usize>,
    key_hasher: KeyHasher,
    keeps_keys: bool,
    /// Some keys may be equal in the database although their hashes differ.
    has_doubtful_keys: bool,
    /// The rows are hashed, to be compared with the table's.
    is_compared: bool,
    compared: ComparedValues,
    key_buffer: Vec<u8>,
}

impl Incoming {
    /// For rows that are not compared with the table, such as the input of `select`.
    pub fn unhashed() -> Self {
        Incoming::default()
    }

    pub fn new(publication: &Publication) -> Self {
        Incoming {
            keys: Spool::compressed(),
            key: publication.key_and_version(),
            key_hasher: KeyHasher::new(&publication.key_columns()),
            keeps_keys: !publication.replaces(),
            is_compared: !publication.rebuilds && !publication.starts_empty,
            compared: publication.compared_values(),
            ..Incoming::default()
        }
    }

    /// Keeps the rows in a file that already holds some of them, which can then be adopted.
    pub fn on(self, disk: SpillFile) -> Self {
        Incoming { rows: Spool::on(disk), ..self }
    }

    /// How many rows are to be published.
    pub fn count(&self) -> u64 {
        self.rows.rows() - self.duplicates.count()
    }

    /// The rows that are to be published.
    pub(in crate::table) fn kept(&self) -> RowSet {
        self.duplicates.complement(self.rows.rows())
    }

    pub fn duplicate_count(&self) -> u64 {
        self.duplicates.count()
    }

    pub fn push_packed(&mut self, rank: (u64, u64), packed: &[u8], batch: &Batch) -> Result<()> {
        self.rows.push_packed(rank, packed, batch.len())?;
        batch.rows().try_for_each(|row| self.hash(row))
    }

    /// Adds a packed batch that is already in the file that was given to `on`.
    pub fn adopt(&mut self, rank: (u64, u64), extent: Extent, rows: usize) -> Result<()> {
        self.rows.adopt(rank, extent, rows);
        if !self.is_compared && self.key.is_empty() {
            return Ok(());
        }
        self.rows.read(extent)?.rows().try_for_each(|row| self.hash(row))
    }

    pub fn push_row(&mut self, row: &[u8]) -> Result<()> {
        self.rows.push_row(row)?;
        self.hash(row)
    }

    #[inline]
    fn hash(&mut self, row: &[u8]) -> Result<()> {
        if self.is_compared {
            self.hashes.push(hash_row(self.compared.of(row)))?;
        }
        if self.key.is_empty() {
            return Ok(());
        }
        let key = &mut self.key_buffer;
        key.clear();
        project(row, self.key.iter().copied(), key);
        if !self.has_doubtful_keys {
            match self.key_hasher.hash(key) {
                Some(hash) => self.key_hashes.push(hash)?,
                None => self.has_doubtful_keys = true,
            }
        }
        if self.keeps_keys { self.keys.push_row(key) } else { Ok(()) }
    }

    /// Sends the rows through a temporary table if the database may spell a value in its own way, as jsonb sorts an
    /// object's keys. Otherwise such a row would never equal the table's.
    pub async fn respelled(mut self, db: &mut Connection, publication: &Publication) -> Result<Self> {
        let columns = &publication.columns;
        if !columns.iter().any(|column| column.kind.is_respelled()) {
            return Ok(self);
        }
        let scratch = Scratch::create(db, "spelled", columns, &[]).await?;
        fill(db, &scratch, &mut self.rows, None, &copy_row).await?;
        let mut respelled = Incoming { rejected: self.rejected, ..Incoming::new(publication) };
        scratch.scan_in_order(db, &mut |row| respelled.push_row(row)).await?;
        Ok(respelled)
    }

    /// Of the rows that share a key, leaves only the latest to be published.
    pub async fn remove_duplicates(&mut self, db: &mut Connection, publication: &Publication) -> Result<Collisions> {
        let mut key_hashes = std::mem::take(&mut self.key_hashes);
        let suspects = (!self.has_doubtful_keys).then(|| key_hashes.repeated()).transpose()?;
        drop(key_hashes);
        if suspects.as_ref().is_some_and(|suspects| suspects.count() == 0) {
            return Ok(Collisions::default());
        }
        let collisions;
        (self.duplicates, collisions) = duplicates::find(db, publication, &mut self.rows, suspects.as_ref()).await?;
        Ok(collisions)
    }
}
