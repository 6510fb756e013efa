//! What the ledger and the catalog say of a drop at one moment. It is plain data, which the planner works from.

pub mod identity;

use super::mode::ModeRules;
use super::request::Request;
use crate::config::Job;
use crate::db::{Connection, Table, TableName};
use crate::error::{Kind, Result};
use crate::ledger::{DropRecord, Part, TableRecord, drops, parts, tables};
use crate::source::{Listing, Object};
use std::{borrow::Borrow, collections::HashMap, sync::Arc};

const LOCKED_AT_ONCE: usize = 5000;

pub struct LedgerSnapshot {
    pub name: TableName,
    pub table: Option<Table>,
    pub table_record: TableRecord,
    /// The drop's record as this job would save it. A drop that is not in the ledger has a blank one.
    pub drop: DropRecord,
    /// The seed from which the ids of the drop and of its new parts are hashed.
    pub namespace: i64,
    pub is_recorded: bool,
    /// The saved record names another job, or lacks the job's sheet and scope, so it has to be saved again.
    pub is_outdated: bool,
    /// The drop's parts, and any listed file that the table got from another drop, by `part_id`.
    pub parts: HashMap<i64, Arc<Part>>,
    /// Listed files that were appended with another sheet or scope, whose rows may be the same as this job's.
    pub other_extracts: Vec<Part>,
    /// The drop whose rows are in this drop's scope now.
    pub live: Option<DropRecord>,
    /// The drop that the job published last, which may be this one.
    pub last: Option<DropRecord>,
    /// A drop of another job, from other files or sheets, whose rows this job's first `replace` would remove.
    pub other_job: Option<DropRecord>,
}

impl LedgerSnapshot {
    pub async fn read(
        db: &mut Connection,
        job: &Job,
        request: &Request,
        name: &TableName,
        listing: &Listing,
    ) -> Result<Self> {
        let table_record = tables::find(db, name).await?;
        let found = identity::find_drop(db, job, &table_record, &request.place(job), request.date).await?;
        let (parts, other_extracts) = identity::find_parts(db, job, &table_record, &found, listing).await?;
        let (live, last) = drops::live_and_last(db, &found.drop).await?;
        let other_job = match ModeRules::of(job).replaces_scope && last.is_none() {
            true => find_other_job(db, job, &found.drop).await?,
            false => None,
        };
        // Two watched jobs that share a drop would otherwise keep taking it from each other.
        let changes_job = |stored: &DropRecord| {
            stored.job_id != found.drop.job_id && (stored.job_id == drops::NO_JOB || !request.unattended)
        };
        Ok(LedgerSnapshot {
            name: name.clone(),
            table: db.describe(name).await?,
            table_record,
            namespace: found.namespace,
            is_recorded: found.stored.is_some(),
            is_outdated: found
                .stored
                .as_ref()
                .is_some_and(|stored| stored.details.extract.is_none() || changes_job(stored)),
            drop: found.drop,
            parts,
            other_extracts,
            live,
            last,
            other_job,
        })
    }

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

async fn find_other_job(db: &mut Connection, job: &Job, drop: &DropRecord) -> Result<Option<DropRecord>> {
    let has_same_files =
        |other: &DropRecord| other.details.extract.as_ref().is_none_or(|extract| *extract == job.extract());
    let is_own = |other: &DropRecord| {
        other.job_id == drop.job_id
            || (other.details.is_by_flags && !job.is_named)
            || (identity::is_from_job(job, other) && has_same_files(other))
    };
    let others = drops::latest_of_each_job(db, drop.table_id).await?;
    Ok(others.into_iter().find(|other| other.rows_live > 0 && other.job_id != drops::NO_JOB && !is_own(other)))
}

/// Locks parts. If another process holds one or has changed it since it was read, this rolls back and starts over.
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
