//! Makes a staged drop's rows the table's, in the one transaction that holds the table's lock.

use super::facts::Facts;
use super::holds;
use super::run::{Ending, Run};
use super::staged::{Staged, read_newer_keys};
use crate::bucket::Listing;
use crate::db::{Connection, Table};
use crate::error::{Kind, Result};
use crate::ledger::staging::{self, Chunk, Content};
use crate::ledger::{Drop, Json, Part, drops, jobs, parts};
use crate::model::text::{counted, listed};
use crate::model::{Column, Counts, Hold, Mode, Outcome, PartState};
use crate::table::select::Select;
use crate::table::{self, ChangeLog, Difference, Incoming, Live, Newer, Publication};
use jiff::Timestamp;

/// An upsert reads the whole table unless that has more than this many rows for each of the drop's.
const SCAN_RATIO: u64 = 8;

impl Run<'_> {
    /// Returns None if the pass has to start over.
    pub async fn publish(&mut self, db: &mut Connection, listing: &Listing, facts: &Facts) -> Result<Option<Ending>> {
        let (importer, job) = (self.importer, &self.importer.job);
        self.found_work = true;
        if !db.while_alive(importer.list(&self.request)).await??.agrees_with(listing) {
            return Ok(None);
        }
        let mut staged = Staged::lock(db, listing, facts, job.max_rejects).await?;
        self.say_once(format!("publishing {}", counted(staged.counts.loaded, "row")));
        let held = match &facts.table {
            Some(table) => self
                .write_table(db, listing, facts, table, &mut staged)
                .await
                .map_err(|error| error.at(format!("publishing to {}", facts.name)))?,
            None if staged.counts.loaded > 0 => return self.create_for_select(db, facts, &staged).await.map(|()| None),
            None => self.held(listing, facts, &staged, 0, 0),
        };
        if let Some(ending) = held {
            self.save_ending(db, facts.drop.clone(), &ending).await?;
            return Ok(Some(ending));
        }

        jobs::obey_pause(db, &job.name).await?;
        staging::clear(db, staged.parts.iter().map(|part| part.id).collect::<Vec<_>>()).await?;
        let published = |part: Part| Part {
            state: PartState::Published,
            live_version: Some(part.version.clone()),
            rows_live: part.rows_loaded(),
            tag: None,
            chunks: 0,
            staged_columns: Json::default(),
            ..part
        };
        parts::save(db, &staged.parts.into_iter().map(published).collect::<Vec<_>>()).await?;
        let published_columns = if staged.columns.is_empty() {
            facts.last.as_ref().map(|last| last.published_columns.clone()).unwrap_or_default()
        } else {
            Json(staged.columns)
        };
        let (is_live, key_mark) = (job.mode == Mode::Replace, staged.key_mark);
        let drop = Drop { published_columns, is_live, key_mark, ..self.as_published(listing, facts, staged.counts) };
        if is_live {
            drops::displace_others(db, &drop).await?;
        }
        let ending = Ending::new(Outcome::Published, "");
        self.save_ending(db, drop, &ending).await?;
        self.summary.rows = staged.counts;
        Ok(Some(ending))
    }

    fn keeps_keys(&self) -> bool {
        self.importer.job.mode == Mode::Upsert && self.request.date.is_some()
    }

    fn held(&self, listing: &Listing, facts: &Facts, staged: &Staged, rows: u64, live_rows: u64) -> Option<Ending> {
        let (job, situation) = (&self.importer.job, self.situation(listing, facts));
        let found = if job.mode == Mode::Replace {
            holds::find(job, listing, facts, &staged.parts, rows, live_rows)
        } else {
            Vec::new()
        };
        let (holds, reasons): (Vec<Hold>, Vec<_>) =
            found.into_iter().filter(|(hold, _)| !situation.allows(*hold)).unzip();
        (!holds.is_empty()).then(|| Ending { holds, ..Ending::new(Outcome::Held, reasons.join("; ")) })
    }

    async fn prepare_select(
        &self,
        db: &mut Connection,
        facts: &Facts,
        staged: &Staged,
    ) -> Result<Option<(Select, Incoming)>> {
        let Some(query) = self.importer.job.select.as_ref().filter(|_| staged.counts.read > 0) else { return Ok(None) };
        let reading = staged.read(self.importer, &staged.columns, Incoming::unhashed());
        let may_have_key = !self.importer.job.key.is_empty()
            || facts.table.as_ref().is_some_and(|table| !table.primary_key.is_empty());
        let select =
            Select::prepare(db, query, &self.date().unwrap_or_default(), &staged.columns, may_have_key).await?;
        Ok(Some((select, db.while_alive(reading).await??)))
    }

    /// Only the query's result shows what columns its table needs.
    async fn create_for_select(&mut self, db: &mut Connection, facts: &Facts, staged: &Staged) -> Result<()> {
        let (select, mut rows) = self
            .prepare_select(db, facts, staged)
            .await?
            .ok_or_else(|| Kind::Changed.error(format!("{} was dropped", facts.name)))?;
        let columns = select.infer_columns(db, &mut rows.rows, &self.importer.job.format).await?;
        db.rollback().await;
        let mut db = self.importer.connect().await?;
        db.begin_ddl().await?;
        if db.describe(&facts.name).await?.is_none() {
            self.create_table(&mut db, &facts.name, columns).await?;
        }
        db.commit().await
    }

    /// Writes the drop into the table and completes its counts, unless it is held.
    async fn write_table(
        &mut self,
        db: &mut Connection,
        listing: &Listing,
        facts: &Facts,
        table: &Table,
        staged: &mut Staged,
    ) -> Result<Option<Ending>> {
        let job = self.importer.job.clone();
        table::hold_shape(db, table).await?;
        let (scope, select) = (self.scope(table)?, self.prepare_select(db, facts, staged).await?);
        let is_supplied = |column: &&Column| {
            !column.generated
                && (staged.columns.is_empty() || staged.columns.iter().any(|staged| staged.name == column.name))
        };
        let columns = match &select {
            Some((select, _)) => select.supplied(table, &scope, job.new_columns)?,
            None => table.columns.iter().filter(is_supplied).cloned().collect(),
        };
        let log = job
            .changes
            .then(|| ChangeLog { drop: self.date().unwrap_or_else(|| self.place.clone()), at: Timestamp::now() });
        let publication = Publication::new(db.dialect(), &job, table.clone(), columns, &scope, log)?;
        staged.key_mark = self.keeps_keys().then(|| publication.key_mark());
        let rebuilds = publication.rebuilds;
        publication.check_referrers(db).await?;

        let reads_all = !rebuilds
            && (job.mode == Mode::Replace
                || !table::has_more_than(db, &table.name, &Default::default(), staged.counts.loaded * SCAN_RATIO)
                    .await?);
        let (mut live, mut counted_rows) = (None, None);
        let incoming = match select {
            Some((select, rows)) => {
                let selected = select.publishable(db, rows, &publication, &scope, &job.format).await?;
                let counts = &mut staged.counts;
                (counts.rejected, counts.loaded) =
                    (counts.rejected + selected.rejected, counts.loaded.saturating_sub(selected.rejected));
                counts.filtered = counts.loaded.saturating_sub(selected.incoming.count());
                if let Some(first) = selected.rejects.first() {
                    staged.check_rejects(job.max_rejects, &format!("the result of select: {first}"))?;
                }
                parts::save_rejects(db, facts.drop.id, 0, &selected.rejects).await?;
                selected.incoming
            }
            None => {
                let reading = staged.read(self.importer, &publication.columns, Incoming::new(&publication));
                if reads_all {
                    live = Some(Live::read(db, &publication).await?);
                } else if rebuilds {
                    counted_rows = Some(publication.count_rows(db).await?);
                }
                db.while_alive(reading).await??
            }
        };
        let mut incoming = incoming.respelled(db, &publication).await?;
        incoming.remove_duplicates(db, &publication).await?;
        let live = match live {
            None if rebuilds => None,
            None if reads_all => Some(Live::read(db, &publication).await?),
            None => Some(Live::read_matching(db, &publication, &mut incoming).await?),
            live => live,
        };
        let live_rows = match live.as_ref().map(Live::count).or(counted_rows) {
            Some(rows) => rows,
            None => publication.count_rows(db).await?,
        };
        if let Some(held) = self.held(listing, facts, staged, incoming.count(), live_rows) {
            return Ok(Some(held));
        }

        let duplicates = incoming.duplicate_count();
        let written = match live {
            Some(live) => self.write_difference(db, facts, &publication, incoming, live).await?,
            None => publication.rebuild(db, &mut incoming, live_rows).await?,
        };
        let Counts { read, loaded, rejected, filtered, .. } = staged.counts;
        staged.counts =
            Counts { read, loaded, rejected, filtered, duplicate: duplicates + written.duplicate, ..written };
        Ok(None)
    }

    async fn write_difference(
        &mut self,
        db: &mut Connection,
        facts: &Facts,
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

        let newer =
            if self.keeps_keys() { read_newer_keys(db, &facts.drop, publication).await? } else { Newer::Nothing };
        let counts = publication.apply(db, &mut incoming, &mut live, &difference, newer).await?;
        if self.keeps_keys() {
            staging::clear(db, [facts.drop.id]).await?;
            let (dialect, mut entries) = (db.dialect(), incoming.keys.entries()?.into_iter().zip(0..));
            let mut next = || {
                let Some((entry, number)) = entries.next() else { return Ok(None) };
                Ok(Some(
                    Chunk {
                        owner: facts.drop.id,
                        number,
                        content: Content::Keys,
                        data: &incoming.keys.read(entry)?.pack(true),
                    }
                    .encode(dialect),
                ))
            };
            staging::write(db, &mut next).await?;
        }
        Ok(counts)
    }
}
