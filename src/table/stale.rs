//! Keeps an upsert from taking the table back in time, column by column.
//!
//! A value stays if a drop that supplied its column has a later version of the row: a greater `latest_by`, or else a
//! later date. The drop's other values for that row are still written.

use super::keyed::NEW;
use super::keys::{KeyHasher, KeyLayout};
use super::scratch::{self, SEQUENCE, discard, same_key};
use super::transfer::as_it_is;
use super::{Conformer, Incoming, Publication};
use crate::config::Format;
use crate::db::Connection;
use crate::error::Result;
use crate::ledger::staging::{self, Chunk};
use crate::model::{Batch, Column, ColumnType, Values};
use crate::spill::Spool;
use crate::spill::{Hashes, RowSet, hash_row};
use std::sync::Arc;

/// The size of the filter that keeps most of the keys that this drop lacks from being sent to the database.
const FILTER_BITS: u64 = 1 << 24;

/// The drops that have written to the table and may have later versions of its rows.
pub struct KeyHistory {
    pub writers: Vec<KeyWriter>,
    pub format: Arc<Format>,
}

/// Drops that supplied the same columns by the same key.
pub struct KeyWriter {
    /// Their dates are later than this drop's.
    pub is_newer: bool,
    pub columns: Vec<String>,
    /// None if their keys are not kept, so that any row may be theirs.
    pub layout: Option<KeyLayout>,
    pub drops: Vec<i64>,
}

impl KeyWriter {
    pub fn supplies(&self, column: &Column) -> bool {
        self.columns.contains(&column.name)
    }
}

/// A writer whose keys, if they are kept, are in a temporary table.
struct Rival<'a> {
    writer: &'a KeyWriter,
    /// That table's name, and what holds where a row of it, as `k`, has the key of one of `t`.
    keys: Option<(String, String)>,
    /// Its keys come with their values of this drop's `latest_by`.
    has_versions: bool,
}

impl Publication {
    /// Gives the rows of `NEW` the table's values where those are later. Discards the rows that then change nothing,
    /// and returns how many they were.
    pub(super) async fn discard_stale(
        &self,
        db: &mut Connection,
        incoming: &mut Incoming,
        history: &KeyHistory,
    ) -> Result<u64> {
        let (updatable, paired) = (self.updatable_columns(), self.paired());
        let covers = |writer: &KeyWriter| updatable.iter().all(|column| writer.supplies(column));
        let latest = self.latest_by.map(|place| &self.columns[place]);
        let behind = self.is_later("t", "n").map(|is_behind| format!("{paired} WHERE {is_behind}"));
        // Where another job also writes `latest_by`, the table's value may say nothing of this drop's other columns.
        let shares_latest = |writer: &KeyWriter| {
            writer.layout.is_some() && latest.is_some_and(|latest| writer.supplies(latest)) && !covers(writer)
        };
        let is_shared = match &behind {
            Some(behind) if history.writers.iter().any(shares_latest) => {
                db.exists(&format!("SELECT 1 {behind} LIMIT 1")).await?
            }
            _ => false,
        };
        let is_rival = |writer: &&KeyWriter| {
            (writer.is_newer || (is_shared && writer.layout.is_some()))
                && (covers(writer) || updatable.iter().any(|column| writer.supplies(column)))
        };
        let writers = history.writers.iter().filter(is_rival).collect();
        let rivals = self.send_keys(db, incoming, writers, &history.format).await?;

        let mut stale = 0;
        if let Some(behind) = &behind {
            let sharers = rivals.iter().filter(|rival| is_shared && shares_latest(rival.writer));
            let unexplained: String =
                sharers.filter_map(|rival| Some(format!(" AND NOT {}", self.explains(rival)?))).collect();
            stale += discard(db, NEW, "earlier", &format!("SELECT n.{SEQUENCE} {behind}{unexplained}")).await?;
        }
        let mut has_kept_some = false;
        for (index, rival) in rivals.iter().enumerate() {
            let join = rival.keys.as_ref().map(|(name, same_key)| format!("JOIN {name} AS k ON {same_key}"));
            let rows = format!("{paired} {} WHERE {}", join.unwrap_or_default(), self.prevails(rival));
            let step = format!("overtaken_{index}");
            if covers(rival.writer) {
                stale += discard(db, NEW, &step, &format!("SELECT n.{SEQUENCE} {rows}")).await?;
            } else {
                // `latest_by` comes last, because the other rivals are judged by it.
                let is_theirs = |column: &&Column| rival.writer.supplies(column) && Some(*column) != latest;
                let theirs: Vec<_> = updatable.iter().filter(is_theirs).cloned().collect();
                has_kept_some |= self.keep_live_values(db, &step, &theirs, &rows).await?;
            }
        }
        if let (Some(latest), Some(behind), true) = (latest, &behind, is_shared) {
            has_kept_some |= self.keep_live_values(db, "behind", std::slice::from_ref(latest), behind).await?;
        }
        Ok(stale + if has_kept_some { self.discard_unchanged(db).await? } else { 0 })
    }

    /// Holds where one alias has a greater `latest_by` than another, if the job has that. NULL is the least.
    fn is_later(&self, one: &str, other: &str) -> Option<String> {
        let latest = &self.columns[self.latest_by?];
        let [one, other] = [one, other].map(|alias| {
            let value = format!("{alias}.{}", self.dialect.quote(&latest.name));
            self.dialect.exact(&value, &latest.kind).unwrap_or(value)
        });
        Some(format!("(({one} > {other} OR ({other} IS NULL AND {one} IS NOT NULL)) IS TRUE)"))
    }

    /// Holds where the table's `latest_by` may be the rival's.
    fn explains(&self, rival: &Rival) -> Option<String> {
        let (name, same_key) = rival.keys.as_ref()?;
        let is_as_late =
            self.is_later("t", "k").filter(|_| rival.has_versions).map(|later| format!(" AND NOT {later}"));
        Some(format!("EXISTS (SELECT 1 FROM {name} AS k WHERE {same_key}{})", is_as_late.unwrap_or_default()))
    }

    /// Holds where the rival's version of a row is later than this drop's.
    fn prevails(&self, rival: &Rival) -> String {
        let theirs = if rival.has_versions { "k" } else { "t" };
        let (Some(ours_is_live), Some(ours_is_later), Some(theirs_is_later), Some(latest)) =
            (self.is_later("n", "t"), self.is_later("n", theirs), self.is_later(theirs, "n"), self.latest_by)
        else {
            return "1 = 1".into();
        };
        match rival.writer.is_newer {
            true => format!("NOT {ours_is_live} AND NOT {ours_is_later}"),
            false if rival.writer.supplies(&self.columns[latest]) => {
                format!("NOT {ours_is_live} AND {theirs_is_later}")
            }
            false => "1 = 0".into(),
        }
    }

    /// Brings the writers' keys from staging into temporary tables, in the types that their columns have now.
    async fn send_keys<'a>(
        &self,
        db: &mut Connection,
        incoming: &mut Incoming,
        writers: Vec<&'a KeyWriter>,
        format: &Arc<Format>,
    ) -> Result<Vec<Rival<'a>>> {
        let (own_key, mut rivals) = (self.key_columns(), Vec::new());
        let filter =
            if writers.iter().any(|writer| writer.layout.is_some()) { self.key_filter(incoming)? } else { None };
        for (writer, index) in writers.into_iter().zip(0..) {
            let name = format!("bucketload_keys_{index}");
            let Some(layout) = &writer.layout else {
                rivals.push(Rival { writer, keys: None, has_versions: false });
                continue;
            };
            let places = super::positions(&self.table.columns, &layout.key);
            let key: Vec<_> = places.into_iter().map(|place| self.table.columns[place].clone()).collect();
            let latest = self.latest_by.map(|place| self.columns[place].clone());
            let latest = latest.filter(|ours| layout.latest_by.as_ref().is_some_and(|theirs| theirs.name == ours.name));
            let columns = super::union(&key, latest.as_slice());

            let (mut conformer, mut hasher) =
                (Conformer::new(&layout.columns(), &columns, format), KeyHasher::new(&key));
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
            scratch::fill(db, &name, (&columns, &key), &mut keys, None, &as_it_is).await?;
            let keys = Some((name, same_key(self.dialect, ("t.", &key), ("k.", &key))));
            rivals.push(Rival { writer, keys, has_versions: latest.is_some() });
        }
        Ok(rivals)
    }

    /// Has a bit set for each of the drop's keys. None where hashes cannot tell which keys are equal.
    fn key_filter(&self, incoming: &mut Incoming) -> Result<Option<RowSet>> {
        let (mut filter, mut hasher) = (Some(RowSet::default()), KeyHasher::new(&self.key_columns()));
        incoming.keys.each(None, |_, row| {
            match (hasher.hash(row), &mut filter) {
                (Some(hash), Some(filter)) => filter.insert(filter_bit(hash)),
                _ => filter = None,
            }
            Ok(())
        })?;
        Ok(filter)
    }

    /// Copies columns from the table into the rows of `NEW` that a FROM and WHERE give. Says whether there were any.
    async fn keep_live_values(&self, db: &mut Connection, step: &str, columns: &[Column], rows: &str) -> Result<bool> {
        if columns.is_empty() {
            return Ok(false);
        }
        let name = format!("bucketload_{step}");
        scratch::create(db, &name, columns, &[Column::new(SEQUENCE, ColumnType::BIGINT)]).await?;
        let values = self.dialect.list("t.", columns);
        if db.execute(&format!("INSERT INTO {name} SELECT n.{SEQUENCE}, {values} {rows}")).await? == 0 {
            return Ok(false);
        }
        let names: Vec<_> = columns.iter().map(|column| self.dialect.quote(&column.name)).collect();
        let update = self.dialect.exact_update(columns, &|rows| {
            self.dialect.update_from(NEW, &name, &names, &format!("t.{SEQUENCE} = n.{SEQUENCE} AND {rows}"))
        });
        db.execute(&update).await?;
        Ok(true)
    }

    /// Discards the rows of `NEW` that equal the table's. They are compared here, since not every type has an equality.
    async fn discard_unchanged(&self, db: &mut Connection) -> Result<u64> {
        let columns = [&[Column::new(SEQUENCE, ColumnType::BIGINT)], &self.columns[..]].concat();
        let kinds: Vec<_> = columns.iter().map(|column| column.kind.clone()).collect();
        let (mut ours, mut theirs, mut sequences) = (<Hashes>::default(), <Hashes>::default(), Spool::default());
        let mut take = |row: &[u8]| {
            sequences.push_row(Values::split(row, 1).0)?;
            ours.push(hash_row(row))
        };
        db.scan(&format!("SELECT {} FROM {NEW}", self.read(&columns)), &kinds, &mut take).await?;
        let live = format!("SELECT n.{SEQUENCE}, {} {}", self.dialect.list("t.", &self.columns), self.paired());
        let mut take = |row: &[u8]| theirs.push(hash_row(row));
        db.scan(&format!("SELECT {} FROM ({live}) AS p", self.read(&columns)), &kinds, &mut take).await?;

        let (changed, _) = ours.unpaired(&RowSet::default(), &mut theirs)?;
        let (columns, unchanged) = ([columns[0].renamed("picked")], changed.complement(ours.count()));
        scratch::fill(db, "bucketload_same", (&columns, &[]), &mut sequences, Some(&unchanged), &as_it_is).await?;
        discard(db, NEW, "unchanged", "SELECT picked FROM bucketload_same").await
    }
}

fn filter_bit(hash: u128) -> u64 {
    hash as u64 % FILTER_BITS
}
