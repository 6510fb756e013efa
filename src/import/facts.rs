//! What the ledger and the table say of a drop, and the two checks that keep the ledger true.

use super::run::Run;
use crate::bucket::{Listing, Object};
use crate::db::{Connection, Table, TableName};
use crate::error::{Kind, Result};
use crate::ledger::{Drop, Part, drops, jobs, parts, staging};
use crate::model::{DropState, Mode, stable_id};
use crate::table::{self, Scope};
use futures::StreamExt;
use std::collections::HashMap;

pub struct Facts {
    pub name: TableName,
    pub table: Option<Table>,
    /// As it would be entered, if it is not in the ledger.
    pub drop: Drop,
    pub is_recorded: bool,
    /// The ledger has it under another job's name.
    pub is_renamed: bool,
    /// The drop's parts, and any listed file that the table knows from another drop.
    pub parts: HashMap<i64, Part>,
    /// The drop whose rows this one's scope holds, and the one that the job published last.
    pub live: Option<Drop>,
    pub last: Option<Drop>,
}

impl Facts {
    pub fn part_id(&self, object: &Object) -> i64 {
        parts::id(self.drop.table_id, &object.url)
    }

    pub fn own_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.values().filter(|part| part.drop_id == self.drop.id)
    }

    /// The live drop, if it is a later one.
    pub fn newer_live(&self) -> Option<&Drop> {
        self.live.as_ref().filter(|live| !self.drop.date.is_empty() && live.date > self.drop.date)
    }
}

impl Run<'_> {
    pub async fn read_facts(&mut self, db: &mut Connection, listing: &Listing) -> Result<Facts> {
        let job = &self.importer.job;
        let name = match &self.table_name {
            Some(name) => name.clone(),
            None => self.table_name.insert(db.resolve(&table::parse_name(&job.table)?).await?).clone(),
        };
        let (table_id, date) = (drops::table_id(&name), self.date().unwrap_or_default());
        let scope = if job.mode == Mode::Replace { job.scope_on(self.request.date) } else { Vec::new() };
        let scope_id = stable_id(&[&serde_json::json!(scope).to_string().to_lowercase()]);
        let place = self.place().replacen("oss://", "s3://", 1);
        let id = stable_id(&[&table_id.to_string(), place.trim_end_matches('/'), &date, &scope_id.to_string()]);
        let stored = drops::find(db, id).await?;
        let is_recorded = stored.is_some();
        let is_renamed =
            !self.request.unattended && stored.as_ref().is_some_and(|drop| drop.job_id != jobs::id(&job.name));
        let drop = Drop {
            id,
            table_id,
            job_id: jobs::id(&job.name),
            date,
            source: self.place().into(),
            scope_id,
            ..stored.unwrap_or_default()
        };

        let own = if is_recorded { parts::of_drop(db, id).await? } else { Vec::new() };
        let mut parts: HashMap<_, _> = own.into_iter().map(|part| (part.id, part)).collect();
        let unknown = listing
            .parts
            .iter()
            .map(|object| parts::id(table_id, &object.url))
            .filter(|id| !parts.contains_key(id))
            .collect();
        parts.extend(parts::find(db, unknown).await?.into_iter().map(|part| (part.id, part)));
        let (live, last) = drops::live_and_last(db, &drop).await?;
        Ok(Facts { table: db.describe(&name).await?, name, drop, is_recorded, is_renamed, parts, live, last })
    }

    pub fn scope(&self, table: &Table) -> Result<Scope> {
        Scope::of(table, &self.importer.job.scope_on(self.request.date), &self.importer.job.format)
    }

    async fn is_emptied(&self, db: &mut Connection, name: &TableName, table: Option<&Table>) -> Result<bool> {
        let Some(table) = table else { return Ok(true) };
        let scope = if self.importer.job.mode == Mode::Replace {
            self.scope(table).unwrap_or_default()
        } else {
            Scope::default()
        };
        Ok(!table::has_more_than(db, name, &scope, 0).await?)
    }

    /// If the table has lost the rows that the ledger expects in it, makes the ledger forget them. Says whether it did.
    pub async fn forget_lost_rows(&mut self, db: &mut Connection, facts: &Facts) -> Result<bool> {
        let scope_id =
            (self.importer.job.mode == Mode::Replace && facts.table.is_some()).then_some(facts.drop.scope_id);
        if !self.is_emptied(db, &facts.name, facts.table.as_ref()).await?
            || drops::with_rows(db, facts.drop.table_id, scope_id).await?.is_empty()
        {
            return Ok(false);
        }
        drops::lock_table(db, &facts.name).await?;
        let lost = drops::with_rows(db, facts.drop.table_id, scope_id).await?;
        let mut forgotten = Vec::new();
        for drop in &lost {
            let published: Vec<_> =
                parts::of_drop(db, drop.id).await?.into_iter().filter(|part| part.live_version.is_some()).collect();
            forgotten.extend(lock_all(db, &published).await?);
        }
        // Only now that the parts are locked does an empty table prove that their rows are gone.
        let table = db.describe(&facts.name).await?;
        if self.is_emptied(db, &facts.name, table.as_ref()).await? {
            let forget = |part: Part| Part { live_version: None, rows_live: 0, tag: None, ..part };
            parts::unload(db, forgotten.into_iter().map(forget).collect()).await?;
            staging::clear(db, lost.iter().map(|drop| drop.id).collect::<Vec<_>>()).await?;
            let message = format!("{} was found missing or empty, so its rows are loaded again", facts.name);
            for drop in lost {
                let state = DropState::Incomplete;
                drops::save(
                    db,
                    &Drop {
                        state,
                        message: message.clone(),
                        published_fingerprint: None,
                        rows_live: 0,
                        is_live: false,
                        key_mark: None,
                        ..drop
                    },
                )
                .await?;
            }
            self.note(message);
        }
        db.commit().await?;
        Ok(true)
    }

    /// A second upload of the same bytes may have another ETag, and a copied file has another time. Such a part takes
    /// the new version and is otherwise left alone. Says whether there was one.
    pub async fn adopt_same_bytes(&mut self, db: &mut Connection, listing: &Listing, facts: &Facts) -> Result<bool> {
        let job = &self.importer.job;
        let suspect = |object: &Object| {
            let part = facts.parts.get(&facts.part_id(object))?;
            let is_suspect = part.state.is_finished()
                && part.version != object.version
                && part.size == object.size
                && part.digest.is_some();
            is_suspect.then(|| (part.clone(), object.clone()))
        };
        let mut suspects: Vec<_> = listing.parts.iter().filter_map(suspect).collect();
        suspects.retain(|(part, object)| self.importer.memory().rewrites.get(&part.id) != Some(&object.version));
        let fetcher = listing.fetcher.clone();
        let compare = |(part, object): (Part, Object)| {
            let download = fetcher.download(&object, 0);
            async move { (download.finish().await.map(|digest| digest == part.digest), part, object) }
        };
        let compared: Vec<_> =
            futures::stream::iter(suspects).map(compare).buffer_unordered(job.parallel).collect().await;
        let compared = compared
            .into_iter()
            .map(|(is_same, part, object)| Ok((is_same.map_err(|error| error.at(&object.name))?, part, object)));
        let (same, rewritten): (Vec<_>, Vec<_>) =
            compared.collect::<Result<Vec<_>>>()?.into_iter().partition(|(is_same, ..)| *is_same);
        self.importer
            .memory()
            .rewrites
            .extend(rewritten.into_iter().map(|(_, part, object)| (part.id, object.version)));
        if same.is_empty() {
            return Ok(false);
        }

        drops::lock_table(db, &facts.name).await?;
        let (before, objects): (Vec<_>, Vec<_>) = same.into_iter().map(|(_, part, object)| (part, object)).unzip();
        lock_all(db, &before).await?;
        let adopt = |(part, object): (Part, Object)| {
            let live_version =
                part.live_version.clone().map(|live| if live == part.version { object.version.clone() } else { live });
            Part { version: object.version, modified_at: object.modified, live_version, ..part }
        };
        parts::save(db, &before.into_iter().zip(objects).map(adopt).collect::<Vec<_>>()).await?;
        db.commit().await?;
        Ok(true)
    }
}

/// Locks parts, provided that nobody has them and that they are still as they were read.
pub async fn lock_all(db: &mut Connection, expected: &[Part]) -> Result<Vec<Part>> {
    let locked = parts::try_lock(db, expected.iter().map(|part| part.id).collect()).await?;
    let by_id: HashMap<_, _> = expected.iter().map(|part| (part.id, part)).collect();
    if locked.len() == by_id.len() && locked.iter().all(|part| by_id.get(&part.id) == Some(&part)) {
        return Ok(locked);
    }
    db.rollback().await;
    db.evict_frozen().await;
    Err(Kind::Busy.error("another process is at work on the drop's parts"))
}
