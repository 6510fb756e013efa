//! The part of a publish that reads both sides and changes the table.

use super::newer::{read_history, save_keys};
use super::run::{Ending, Run};
use super::snapshot::LedgerSnapshot;
use super::staged::StagedDrop;
use crate::db::{Connection, Table};
use crate::error::Result;
use crate::ledger::parts;
use crate::model::text::listed;
use crate::model::{Column, Counts, Mode};
use crate::source::Listing;
use crate::table::select::Select;
use crate::table::{self, ChangeLog, Difference, Incoming, Live, LockWaits, Publication};
use jiff::Timestamp;

/// An upsert reads the whole table unless that has more than this many rows for each of the drop's.
const SCAN_RATIO: u64 = 8;

/// What a publish knows of the table's rows.
enum Present {
    Rows(Box<Live>),
    /// A rebuild compares nothing.
    Count(u64),
}

impl Present {
    fn count(&self) -> u64 {
        match self {
            Present::Rows(live) => live.count(),
            Present::Count(rows) => *rows,
        }
    }
}

impl Run<'_> {
    /// Writes the drop into the table and completes its counts, unless it is held.
    pub(super) async fn write_table(
        &mut self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
        table: &Table,
        staged: &mut StagedDrop,
    ) -> Result<Option<Ending>> {
        let lock_waits = LockWaits::limit(db).await?;
        let held = lock_waits.watch(Box::pin(self.compare_and_write(db, listing, snapshot, table, staged))).await?;
        lock_waits.lift(db).await.map(|()| held)
    }

    async fn compare_and_write(
        &mut self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
        table: &Table,
        staged: &mut StagedDrop,
    ) -> Result<Option<Ending>> {
        table::hold_shape(db, table).await?;
        let select = self.prepare_select(db, snapshot, staged).await?;
        let mut publication = self.publication(db, table, staged, select.as_ref())?;
        staged.key_mark = self.remembers_keys().then(|| publication.key_layout().mark());
        staged.written_columns = publication.columns.iter().map(|column| column.name.clone()).collect();
        publication.check_referrers(db).await?;
        publication.starts_empty = !publication.has_more_than(db, 0).await?;

        let reading = match select {
            Some(_) => staged.read(self, &staged.columns, Incoming::unhashed()),
            None => staged.read(self, &publication.columns, Incoming::new(&publication)),
        };
        let present = self.read_table(db, &publication, staged.counts.loaded).await?;
        let mut incoming = db.while_alive(reading).await??;
        let rejected_in_files = staged.counts.rejected;
        if let Some(select) = select {
            incoming = self.run_select(db, snapshot, &publication, staged, select, incoming).await?;
        }
        let mut incoming = incoming.respelled(db, &publication).await?;
        let collisions = incoming.remove_duplicates(db, &publication).await?;
        let rejected_in_select = staged.counts.rejected - rejected_in_files;
        staged.counts.rejected += collisions.count;
        staged.counts.loaded = staged.counts.loaded.saturating_sub(collisions.count);
        if let Some(first) = collisions.rejects.first() {
            staged.check_rejects(self.importer.job.max_rejects, &first.to_string())?;
        }
        parts::save_rejects(db, snapshot.drop.id, rejected_in_select, &collisions.rejects).await?;
        let present = match present {
            Some(present) => present,
            None => Present::Rows(Live::read_matching(db, &publication, &mut incoming).await?.into()),
        };
        if let Some(held) = self.held(listing, snapshot, staged, incoming.count(), present.count()) {
            return Ok(Some(held));
        }

        let duplicates = incoming.duplicate_count() - collisions.count;
        let written = match present {
            Present::Rows(live) => self.write_difference(db, snapshot, &publication, incoming, *live).await?,
            Present::Count(rows) => publication.rebuild(db, &mut incoming, rows).await?,
        };
        if written.added > 0 {
            table::advance_sequences(db, table, &publication.columns).await?;
        }
        let Counts { read, loaded, rejected, filtered, .. } = staged.counts;
        staged.counts =
            Counts { read, loaded, rejected, filtered, duplicate: duplicates + written.duplicate, ..written };
        Ok(None)
    }

    /// Whether this drop's rows may have to prevail over those of a drop that is published after it.
    fn remembers_keys(&self) -> bool {
        self.keeps_keys() || (self.importer.job.mode == Mode::Upsert && self.importer.job.latest_by.is_some())
    }

    fn publication(
        &self,
        db: &Connection,
        table: &Table,
        staged: &StagedDrop,
        select: Option<&Select>,
    ) -> Result<Publication> {
        let (job, scope) = (&self.importer.job, self.scope(table)?);
        let is_supplied = |column: &&Column| {
            !column.generated
                && (staged.columns.is_empty() || staged.columns.iter().any(|staged| staged.name == column.name))
        };
        let columns = match select {
            Some(select) => select.supplied(table, &scope, job.new_columns)?,
            None => table.columns.iter().filter(is_supplied).cloned().collect(),
        };
        let log = job
            .changes
            .then(|| ChangeLog { drop: self.date().unwrap_or_else(|| self.place().into()), at: Timestamp::now() });
        Publication::new(db.dialect(), job, table.clone(), columns, &scope, log)
    }

    /// None where only the rows with the drop's keys are worth reading.
    async fn read_table(
        &self,
        db: &mut Connection,
        publication: &Publication,
        drop_rows: u64,
    ) -> Result<Option<Present>> {
        if publication.rebuilds {
            return Ok(Some(Present::Count(publication.count_rows(db).await?)));
        }
        if publication.starts_empty {
            return Ok(Some(Present::Rows(Box::default())));
        }
        if publication.mode == Mode::Upsert && publication.has_more_than(db, drop_rows * SCAN_RATIO).await? {
            return Ok(None);
        }
        Ok(Some(Present::Rows(Live::read(db, publication, self.importer.job.parallel).await?.into())))
    }

    async fn write_difference(
        &mut self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        publication: &Publication,
        mut incoming: Incoming,
        mut live: Live,
    ) -> Result<Counts> {
        let (columns, replaces) = (publication.columns.clone(), publication.mode == Mode::Replace);
        let compare = tokio::task::spawn_blocking(move || {
            let difference = Difference::between(&mut incoming, &mut live)?;
            let drifting = (replaces && difference.is_most_of(&incoming, &live))
                .then(|| table::drifting_columns(&columns, &mut incoming, &live))
                .transpose()?;
            Ok::<_, crate::error::Error>((incoming, live, difference, drifting))
        });
        let (mut incoming, mut live, difference, drifting) = db.while_alive(compare).await???;
        match drifting.as_deref() {
            None => {}
            Some([]) => self.note(
                "most rows changed: on PostgreSQL, --publish rebuild is faster for such drops, but readers wait".into(),
            ),
            Some(columns) => self.note(format!(
                "most rows changed, nearly all of them in {}: leave that out with select, if it is not needed",
                listed(columns)
            )),
        }

        let job = &self.importer.job;
        let history = if replaces { None } else { Some(read_history(db, job, &snapshot.drop, publication).await?) };
        let counts = publication.apply(db, &mut incoming, &mut live, &difference, history.as_ref()).await?;
        if history.iter().flat_map(|history| &history.writers).any(|writer| writer.is_newer && writer.layout.is_none())
        {
            self.note(
                "a later drop's keys are not kept, so rows already in the table keep the columns that it supplied"
                    .into(),
            );
        }
        if self.remembers_keys() {
            save_keys(db, &snapshot.drop, publication.key_layout(), &mut incoming.keys).await?;
        }
        // Closing large temporary files takes a while, which the commit need not wait for.
        tokio::task::spawn_blocking(move || drop((incoming, live)));
        Ok(counts)
    }
}
