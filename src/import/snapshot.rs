//! What the ledger and the table say of a drop.

use super::identity;
use super::run::Run;
use crate::db::{Connection, Table, TableName};
use crate::error::{Kind, Result};
use crate::ledger::{DropRecord, Part, TableRecord, drops, parts, tables};
use crate::model::Mode;
use crate::source::{Listing, Object};
use crate::table::{self, Scope};
use std::{borrow::Borrow, collections::HashMap, sync::Arc};

const LOCKED_AT_ONCE: usize = 5000;

pub struct LedgerSnapshot {
    pub name: TableName,
    pub table: Option<Table>,
    pub table_record: TableRecord,
    /// As it would be entered, if it is not in the ledger.
    pub drop: DropRecord,
    /// What the ids of the drop and of its new parts are hashed from.
    pub namespace: i64,
    pub is_recorded: bool,
    /// The ledger has it under another job's name, or without the job's extract.
    pub is_outdated: bool,
    /// The drop's parts, and any listed file that the table knows from another drop, by `part_id`.
    pub parts: HashMap<i64, Arc<Part>>,
    /// Listed files that were appended with another sheet or scope, and whose rows may be the ones that the job takes.
    pub other_extracts: Vec<Part>,
    /// The drop whose rows this one's scope holds, and the one that the job published last.
    pub live: Option<DropRecord>,
    pub last: Option<DropRecord>,
    /// Until a `replace` job has published: a drop by which another job, with other files or sheets, has rows in the table.
    pub other_job: Option<DropRecord>,
}

impl LedgerSnapshot {
    pub fn part_id(&self, object: &Object) -> i64 {
        parts::id(self.namespace, &object.url)
    }

    pub fn part_at(&self, url: &str) -> Option<&Part> {
        self.parts.get(&parts::id(self.namespace, url)).map(Arc::as_ref)
    }

    pub fn own_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.values().map(Arc::as_ref).filter(|part| part.drop_id == self.drop.id)
    }

    /// The live drop, if it is a later one.
    pub fn newer_live(&self) -> Option<&DropRecord> {
        self.live.as_ref().filter(|live| !self.drop.date.is_empty() && live.date > self.drop.date)
    }

    /// The live drop, if it is an earlier one.
    pub fn older_live(&self) -> Option<&DropRecord> {
        self.live.as_ref().filter(|live| !live.date.is_empty() && live.date < self.drop.date)
    }
}

impl Run<'_> {
    pub async fn read_facts(&mut self, db: &mut Connection, listing: &Listing) -> Result<LedgerSnapshot> {
        let job = &self.importer.job;
        let name = match &self.table_name {
            Some(name) => name.clone(),
            None => self.table_name.insert(db.resolve(&table::parse_name(&job.table)?).await?).clone(),
        };
        let table_record = tables::find(db, &name).await?;
        let found = identity::find_drop(db, job, &table_record, self.place(), self.request.date).await?;
        let (parts, other_extracts) = identity::find_parts(db, job, &table_record, &found, listing).await?;
        let (live, last) = drops::live_and_last(db, &found.drop).await?;
        let mut other_job = None;
        if job.mode == Mode::Replace && last.is_none() {
            let others = drops::latest_of_each_job(db, table_record.id).await?;
            let has_same_files =
                |other: &DropRecord| other.details.extract.as_ref().is_none_or(|extract| *extract == job.extract());
            let is_own = |other: &DropRecord| {
                other.job_id == found.drop.job_id
                    || (other.details.is_by_flags && !job.is_named)
                    || (identity::is_from_job(job, other) && has_same_files(other))
            };
            other_job =
                others.into_iter().find(|other| other.rows_live > 0 && other.job_id != drops::NO_JOB && !is_own(other));
        }
        Ok(LedgerSnapshot {
            table: db.describe(&name).await?,
            name,
            table_record,
            namespace: found.namespace,
            is_recorded: found.stored.is_some(),
            is_outdated: found.stored.is_some_and(|stored| {
                stored.details.extract.is_none()
                    || (stored.job_id != found.drop.job_id
                        && (stored.job_id == drops::NO_JOB || !self.request.unattended))
            }),
            drop: found.drop,
            parts,
            other_extracts,
            live,
            last,
            other_job,
        })
    }

    pub fn scope(&self, table: &Table) -> Result<Scope> {
        Scope::of(table, &self.importer.job.scope_on(self.request.date), &self.importer.job.format)
    }
}

/// Locks parts, provided that nobody has them and that they are still as they were read.
pub async fn lock_all(db: &mut Connection, expected: &[impl Borrow<Part> + Sync]) -> Result<()> {
    for expected in expected.chunks(LOCKED_AT_ONCE) {
        let by_id: HashMap<_, _> = expected.iter().map(Borrow::borrow).map(|part: &Part| (part.id, part)).collect();
        let locked = parts::try_lock(db, by_id.keys().copied().collect()).await?;
        if locked.len() < by_id.len() || locked.iter().any(|part| by_id[&part.id] != part) {
            db.rollback().await;
            db.evict_frozen().await;
            return Err(Kind::StartOver.error("another process is at work on the drop's parts"));
        }
    }
    Ok(())
}
