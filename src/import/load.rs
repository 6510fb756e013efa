//! Loads a drop's parts, after a survey where the table or the values call for one.

use super::facts::Facts;
use super::input::Copies;
use super::plan::Work;
use super::run::Run;
use super::shape;
use super::transaction::Loader;
use crate::bucket::Listing;
use crate::error::{Kind, Result};
use crate::model::text::counted;
use std::{collections::HashMap, sync::Arc};
use tokio::sync::Semaphore;

impl Run<'_> {
    pub async fn load(&mut self, listing: &Listing, facts: &Facts, work: Work) -> Result<()> {
        let importer = self.importer;
        let (job, Work { mut tasks, retire, .. }) = (&importer.job, work);
        self.attempted.extend(tasks.iter().map(|task| task.part.id));
        self.say_once(format!("loading {} from {}", counted(tasks.len(), "part"), self.place()));
        importer.progress.begin(tasks.len() as u64, tasks.iter().map(|task| task.object.size).sum());

        let mut loader = Loader {
            job: job.clone(),
            database: importer.database.clone(),
            fetcher: listing.fetcher.clone(),
            progress: importer.progress.clone(),
            pace: importer.pace.clone(),
            target: Arc::new(self.target(&mut importer.connect().await?, facts.table.as_ref(), None).await?),
            table: facts.table.clone().map(Arc::new),
            copies: Arc::<Copies>::default(),
            staging_copy: self.staging_copy.clone(),
            unreadable: Arc::default(),
            replacing: Arc::default(),
            decoding: Arc::new(Semaphore::new(job.parallel)),
        };
        if facts.table.is_some() && job.select.is_none() {
            tasks = self.run_units(&loader, tasks, &retire).await?;
            tasks.iter_mut().for_each(|task| task.restarts = true);
        }
        if tasks.is_empty() {
            return Ok(());
        }

        // A new table has to fit the other shards' parts too.
        let is_new = facts.table.is_none() && job.select.is_none();
        let objects =
            if is_new { listing.parts.clone() } else { tasks.iter().map(|task| task.object.clone()).collect() };
        let (survey, unreadable) =
            shape::survey(job, &loader.fetcher, &loader.copies, (*loader.target).clone(), objects).await;
        let (table, target) = self.fit_table(facts, &survey).await?;
        loader.unreadable =
            Arc::new(unreadable.into_iter().map(|(object, error)| (object.url, error)).collect::<HashMap<_, _>>());
        (loader.table, loader.target) = (table.map(Arc::new), Arc::new(target));
        match self.run_units(&loader, tasks, &retire).await?.is_empty() {
            true => Ok(()),
            false => Err(Kind::Bug.error("a part still needs a survey after one")),
        }
    }
}
