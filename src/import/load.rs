//! Loads a drop's parts, after a survey where the table or the values call for one.

mod agreement;
pub mod headers;

use super::input::DownloadCache;
use super::plan::{Task, Work};
use super::run::Run;
use super::shape;
use super::snapshot::LedgerSnapshot;
use super::transaction::Loader;
use crate::config::NewColumns;
use crate::db::Connection;
use crate::decode::{DropFindings, Survey, Target};
use crate::error::{Error, Kind, Result};
use crate::model::{Mode, text::counted};
use crate::source::{Listing, Object};
use agreement::{check_appended, read_findings};
use std::collections::HashSet;
use std::sync::Arc;
use tokio::sync::Semaphore;

impl Run<'_> {
    pub async fn load(&mut self, listing: &Listing, snapshot: &LedgerSnapshot, work: Work) -> Result<()> {
        let importer = self.importer;
        let (job, Work { mut tasks, retire, unfinished, .. }) = (&importer.job, work);
        self.attempted.extend(tasks.iter().map(|task| task.part.id));
        self.say_once(format!("loading {} from {}", counted(tasks.len(), "part"), self.place()));
        importer.progress.begin(tasks.len() as u64, tasks.iter().filter_map(|task| task.object.size).sum());

        let mut db = importer.connect().await?;
        let has_loaded_parts = unfinished.len() < listing.parts.len();
        let earlier = match has_loaded_parts {
            true => read_findings(&mut db, listing, snapshot).await?,
            false => DropFindings::new(snapshot.drop.habits.0.clone()),
        };
        let purpose = self.purpose_of_files(listing);
        let is_fresh = !has_loaded_parts && unfinished.iter().all(|part| part.chunks == 0);
        let remakes = job.select.is_none() && is_fresh && self.should_remake(&mut db, snapshot, purpose).await?;
        let table = snapshot.table.as_ref().filter(|_| job.select.is_none() && !remakes);
        let target = Target { earlier: earlier.into(), ..self.target(&mut db, snapshot, table).await? };
        drop(db);
        let mut loader = Loader {
            job: job.clone(),
            database: importer.database.clone(),
            fetcher: importer.fetcher(&self.request).await?,
            progress: importer.progress.clone(),
            limiter: importer.limiter.clone(),
            target: Arc::new(target),
            table: table.cloned().map(Arc::new),
            copies: Arc::<DownloadCache>::default(),
            staging_copy: self.staging_copy.clone(),
            unreadable: Arc::default(),
            decoding: Arc::new(Semaphore::new(job.parallel)),
        };
        if table.is_some() {
            tasks = self.run_units(&loader, tasks, &retire).await?;
            tasks.iter_mut().for_each(|task| task.restarts = true);
        }
        if tasks.is_empty() {
            return Ok(());
        }

        let earlier = read_findings(&mut importer.connect().await?, listing, snapshot).await?;
        let foreign = unfinished.iter().filter(|part| !self.situation(listing, snapshot).is_in_shard(part));
        let foreign: HashSet<_> = foreign.map(|part| &part.url).collect();
        let others = listing.parts.iter().filter(|object| foreign.contains(&object.url)).cloned().collect();
        let (survey, unreadable) = self.survey(&loader, listing, &tasks, others, &earlier).await?;
        if table.is_none() && job.select.is_none() && !survey.columns.is_empty() {
            self.make_table_for(snapshot, &survey, &earlier, purpose).await?;
        }
        let (table, target) = match job.select {
            Some(_) => (None, self.target_for_select(snapshot, &survey, &earlier).await?),
            // No part could be read, and each is to fail for its own reason.
            None if remakes && survey.columns.is_empty() && !unreadable.is_empty() => (None, (*loader.target).clone()),
            None => self.fit_table(snapshot, &survey, &earlier).await?,
        };
        let locales = earlier.locales(&survey.clues(&target.columns, false, &job.format), &job.format);
        if job.mode == Mode::Append {
            check_appended(&mut importer.connect().await?, snapshot, &earlier, &locales).await?;
        }
        loader.unreadable = Arc::new(unreadable.into_iter().map(|(object, error)| (object.url, error)).collect());
        (loader.table, loader.target) = (table.map(Arc::new), Arc::new(Target { locales: Some(locales), ..target }));
        match self.run_units(&loader, tasks, &retire).await?.is_empty() {
            true => Ok(()),
            false => Err(Kind::Bug.error("a part still needs a survey after one")),
        }
    }

    fn purpose_of_files(&self, listing: &Listing) -> i64 {
        self.purpose(listing.parts.iter().map(|object| (&object.name, object.recorded_version())))
    }

    async fn make_table_for(
        &mut self,
        snapshot: &LedgerSnapshot,
        survey: &Survey,
        earlier: &DropFindings,
        purpose: i64,
    ) -> Result<()> {
        let format = &self.importer.job.format;
        let columns = survey.new_columns(&[], format, &earlier.locales(&survey.clues(&[], true, format), format));
        self.make_table(snapshot, shape::untyped::marked(columns, survey, format), purpose).await
    }

    /// Makes an unused table that was made for some of the drop's parts fit them all, which ends the transaction.
    /// Says whether there was such a table.
    async fn refit_unused_table(
        &mut self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
    ) -> Result<bool> {
        let (job, purpose) = (&self.importer.job, self.purpose_of_files(listing));
        if job.select.is_some() || !self.should_remake(db, snapshot, purpose).await? {
            return Ok(false);
        }
        db.rollback().await;
        let (target, parts) = (Target::unbound(job.format.clone()), listing.parts.clone());
        let (survey, unreadable) =
            shape::survey(job, &self.importer.fetcher(&self.request).await?, &Arc::default(), target, parts, &|_| {
                Ok(())
            })
            .await;
        if let Some((object, error)) = unreadable.iter().find(|(_, error)| error.kind != Kind::Data) {
            return Err(error.clone().at(&object.name));
        }
        if unreadable.is_empty() && !survey.columns.is_empty() {
            self.make_table_for(snapshot, &survey, &DropFindings::new(snapshot.drop.habits.0.clone()), purpose).await?;
        } else {
            // Some part's header is only found by the table's names, or no part has one.
            db.begin().await?;
            shape::unused::record_made(db, &snapshot.name, purpose).await?;
            db.commit().await?;
        }
        // Parts may have to be staged again, and the shards that loaded them may have ended.
        self.request.shard = None;
        Ok(true)
    }

    /// Surveys the tasks' parts, and the `others`, which other shards have yet to load, too if those leave a question open. Checks the headers.
    async fn survey(
        &self,
        loader: &Loader,
        listing: &Listing,
        tasks: &[Task],
        others: Vec<Object>,
        earlier: &DropFindings,
    ) -> Result<(Survey, Vec<(Object, Error)>)> {
        let Loader { job, fetcher, copies, target, table, .. } = loader;
        let table = table.as_deref();
        // Another job may add its own columns to the table, but the parts of one drop belong together.
        let is_strict = job.new_columns.is_none()
            && target.new_columns == NewColumns::Add
            && job.mode == Mode::Append
            && listing.parts.len() > 1;
        let check = |part: &Survey| table.map_or(Ok(()), |table| headers::check_belongs(part, table, is_strict));
        let survey_of = |objects| shape::survey(job, fetcher, copies, (**target).clone(), objects, &check);

        // A new table has to fit the other shards' parts too.
        let is_new = table.is_none() && job.select.is_none();
        let own = if is_new { listing.parts.clone() } else { tasks.iter().map(|task| task.object.clone()).collect() };
        let (mut survey, unreadable) = survey_of(own).await;
        let locales = earlier.locales(&survey.clues(&target.columns, true, &job.format), &job.format);
        let is_settled = headers::check_rules(&job.format, &survey, earlier).is_ok()
            && survey.doubts(&job.format, &locales).is_empty();
        if !is_new && !is_settled {
            survey.merge(survey_of(others).await.0);
        }
        if table.is_none() {
            headers::check_one_table(&survey.groups)?;
        }
        headers::check_rules(&job.format, &survey, earlier)?;
        Ok((survey, unreadable))
    }
}
