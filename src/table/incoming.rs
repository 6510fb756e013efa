//! A drop's rows on their way to the table.

use super::Publication;
use super::keys::KeyHasher;
use super::scratch::{self, SEQUENCE};
use super::transfer::as_it_is;
use crate::config::Format;
use crate::db::Connection;
use crate::decode::{Caster, Cell, CellKind};
use crate::error::{Kind, Result};
use crate::model::{Batch, Column, ColumnType, Mode, Value, Values};
use crate::spill::{Disk, Extent, Spool};
use crate::spill::{Hashes, RowSet, ShortHashes, hash_row};
use std::sync::Arc;

#[derive(Default)]
pub struct Incoming {
    pub rows: Spool,
    /// Rows that were rejected, with NULL for what did not fit.
    pub rejected: Spool,
    /// Under `upsert`: each row's key, and then its `latest_by`.
    pub keys: Spool,
    /// Rows that lost to another with their key.
    pub(super) duplicates: RowSet,
    pub(super) hashes: Hashes,
    key_hashes: ShortHashes,
    /// Where the values of `keys` stand in a row.
    key: Vec<usize>,
    key_hasher: KeyHasher,
    keeps_keys: bool,
    /// Some keys may be equal in the database although their hashes differ.
    has_doubtful_keys: bool,
    is_compared: bool,
    scratch: Vec<u8>,
}

/// Encodes the values at some places of a row, in the order of `places`.
#[inline]
pub(super) fn project(row: &[u8], places: impl Iterator<Item = usize>, out: &mut Vec<u8>) {
    places.for_each(|place| out.extend_from_slice(Values::split(Values::split(row, place).1, 1).0));
}

impl Incoming {
    /// Rows that are only passed on, as to `select`, and not compared.
    pub fn unhashed() -> Self {
        Incoming::default()
    }

    pub fn new(publication: &Publication) -> Self {
        Incoming {
            keys: Spool::compressed(),
            key: publication.key.iter().copied().chain(publication.latest_by).collect(),
            key_hasher: KeyHasher::new(&publication.key_columns()),
            keeps_keys: publication.mode == Mode::Upsert,
            is_compared: !publication.rebuilds && !publication.starts_empty,
            ..Incoming::default()
        }
    }

    /// Keeps its rows on a disk that already holds some of them.
    pub fn on(self, disk: Disk) -> Self {
        Incoming { rows: Spool::on(disk), ..self }
    }

    /// How many rows are to be published.
    pub fn count(&self) -> u64 {
        self.rows.rows() - self.duplicates.count()
    }

    /// The rows that are to be published.
    pub(super) fn kept(&self) -> RowSet {
        self.duplicates.complement(self.rows.rows())
    }

    pub fn duplicate_count(&self) -> u64 {
        self.duplicates.count()
    }

    pub fn push_packed(&mut self, rank: (u64, u64), packed: &[u8], batch: &Batch) -> Result<()> {
        self.rows.push_packed(rank, packed, batch.len())?;
        batch.rows().try_for_each(|row| self.hash(row))
    }

    /// Takes a packed batch that already lies on the disk of `rows`.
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
            self.hashes.push(hash_row(row))?;
        }
        if self.key.is_empty() {
            return Ok(());
        }
        let key = &mut self.scratch;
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

    /// Passes the rows through the database, so that they are spelled as the table's are: jsonb sorts its keys.
    pub async fn respelled(mut self, db: &mut Connection, publication: &Publication) -> Result<Self> {
        let columns = &publication.columns;
        if !columns.iter().any(|column| column.kind.is_respelled()) {
            return Ok(self);
        }
        scratch::fill(db, "bucketload_spelled", (columns, &[]), &mut self.rows, None, &as_it_is).await?;
        let mut respelled = Incoming { rejected: self.rejected, ..Incoming::new(publication) };
        let query = format!("SELECT {} FROM bucketload_spelled AS t ORDER BY {SEQUENCE}", publication.read(columns));
        let kinds: Vec<_> = columns.iter().map(|column| column.kind.clone()).collect();
        db.scan(&query, &kinds, &mut |row| respelled.push_row(row)).await?;
        Ok(respelled)
    }

    /// The rows that may share their key with another. None where any may.
    pub(super) fn take_suspects(&mut self) -> Result<Option<RowSet>> {
        let mut key_hashes = std::mem::take(&mut self.key_hashes);
        (!self.has_doubtful_keys).then(|| key_hashes.repeated()).transpose()
    }
}

/// The type that a value was staged in, and the way from its text to the column's type.
type Recast = (ColumnType, Caster);

/// Brings a part's staged rows into the drop's columns: a part may lack some, or predate a widening.
pub struct Conformer {
    /// For each column: its place in the staged row, and a caster if its type has changed since.
    slots: Vec<(Option<usize>, Option<Recast>)>,
    names: Vec<String>,
}

impl Conformer {
    /// None where the rows can go as they are.
    pub fn new(staged: &[Column], wanted: &[Column], format: &Arc<Format>) -> Option<Self> {
        let slot = |column: &Column| {
            let place = staged.iter().position(|other| other.name == column.name);
            let before = place.map(|place| staged[place].kind.clone()).filter(|kind| *kind != column.kind);
            (place, before.map(|kind| (kind, Caster::plain(column, format))))
        };
        let slots: Vec<_> = wanted.iter().map(slot).collect();
        let is_same = staged.len() == wanted.len()
            && slots.iter().enumerate().all(|(index, slot)| slot.0 == Some(index) && slot.1.is_none());
        (!is_same).then(|| Conformer { slots, names: wanted.iter().map(|column| column.name.clone()).collect() })
    }

    pub fn conform(&mut self, staged: &Batch) -> Result<Batch> {
        let (mut batch, mut text) = (Batch::default(), Vec::new());
        for row in staged.rows() {
            let values: Vec<_> = Values(row).collect();
            for ((place, recast), name) in self.slots.iter_mut().zip(&self.names) {
                match (place.map_or(Value::Null, |place| values[place]), recast) {
                    (value, Some((kind, caster))) if value != Value::Null && value != Value::Text(b"") => {
                        text.clear();
                        value.write_text_as(kind, &mut text);
                        caster.cast(Cell { bytes: &text, kind: CellKind::Text }, &mut batch.bytes).map_err(
                            |cast_error| {
                                Kind::Data
                                    .error(format!(
                                        "the column {name} has changed since {:?} was staged for it: {cast_error}",
                                        value.spelled(kind)
                                    ))
                                    .remedy("Load the drop again with --reload.")
                            },
                        )?;
                    }
                    (Value::Text(b""), Some((_, caster))) if !caster.is_text() => Value::Null.encode(&mut batch.bytes),
                    (value, _) => value.encode(&mut batch.bytes),
                }
            }
            batch.end_row();
        }
        Ok(batch)
    }
}
