//! What identifies a table, a job, a drop and a part in the ledger.
//!
//! - A table is its name in one ledger.
//! - A job is its name. It owns no rows, so another job that takes the same rows of the same files does the same work.
//! - A drop is a table, a place, a date, and an extract, which is the choice of sheet, member, records and scope.
//! - A part is a table, a URL and an extract.
//!
//! `reconcile` deals with a table or a part that turns up under another name.

use crate::config::Job;
use crate::db::Connection;
use crate::error::Result;
use crate::import::mode::ModeRules;
use crate::ledger::{DropRecord, Part, TableRecord, drops, jobs, parts};
use crate::model::{DropDate, Extract, stable_id};
use crate::source::Listing;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub struct FoundDrop {
    /// The record as this job would save it.
    pub drop: DropRecord,
    /// The record as the ledger has it.
    pub stored: Option<DropRecord>,
    pub namespace: i64,
}

/// Whether a recorded drop took the same rows from its files as the job does.
pub async fn has_same_extract(db: &mut Connection, job: &Job, drop: &DropRecord) -> Result<bool> {
    let extract = job.extract();
    match &drop.details.extract {
        Some(recorded) => Ok(recorded.overlaps_fully(&extract)),
        None if !extract.chooses_table() && (extract.scope.is_empty() || ModeRules::of(job).replaces_scope) => Ok(true),
        // Ledger format 1 has no extract, only one hash of all the settings.
        None => has_same_settings(db, job, drop).await,
    }
}

async fn has_same_settings(db: &mut Connection, job: &Job, drop: &DropRecord) -> Result<bool> {
    Ok(parts::settings_of(db, drop.id).await?.is_none_or(|mark| mark == job.settings_hash(drop.date.parse().ok())))
}

/// Whether a drop is another job's, and surely has other rows than this job would take from the same files.
pub fn is_independent(job: &Job, drop: &DropRecord) -> bool {
    drop.job_id != jobs::id(&job.name)
        && drop.details.extract.as_ref().is_some_and(|extract| extract.is_disjoint_from(&job.extract()))
}

/// By each file's URL, the globs of the jobs that have loaded it and are independent of this one only by their `member`.
/// Two globs may match the same member, which only the zip itself shows.
pub async fn members_of_other_jobs(
    db: &mut Connection,
    job: &Job,
    drop: &DropRecord,
) -> Result<HashMap<String, Vec<String>>> {
    let (mut globs, any_member) = (HashMap::<_, Vec<_>>::new(), Extract { member: None, ..job.extract() });
    for other in drops::overlapping(db, drop).await?.iter().filter(|other| is_independent(job, other)) {
        let extract = other.details.extract.as_ref().filter(|extract| !extract.is_disjoint_from(&any_member));
        let Some(glob) = extract.and_then(|extract| extract.member.as_ref()) else { continue };
        for part in parts::of_drop(db, other.id).await?.into_iter().filter(|part| part.rows_live > 0) {
            globs.entry(part.url).or_default().push(glob.clone());
        }
    }
    Ok(globs)
}

/// Whether a drop was loaded under the job's name or from its source.
pub fn is_from_job(job: &Job, drop: &DropRecord) -> bool {
    let place = job.source.as_ref().map(|source| source.on(drop.date.parse().ok()).to_string());
    drop.job_id == jobs::id(&job.name) || place.is_some_and(|place| canonical(&place) == canonical(&drop.source))
}

fn canonical(place: &str) -> String {
    place.replacen("oss://", "s3://", 1).trim_end_matches('/').into()
}

pub async fn find_drop(
    db: &mut Connection,
    job: &Job,
    table: &TableRecord,
    place: &str,
    date: Option<DropDate>,
) -> Result<FoundDrop> {
    let (job_id, extract) = (jobs::id(&job.name), job.extract());
    let scope = if ModeRules::of(job).replaces_scope { job.scope_on(date) } else { Vec::new() };
    let scope_id = stable_id(&[&serde_json::json!(scope).to_string().to_lowercase()]);
    let date = date.map(|date| date.to_string()).unwrap_or_default();
    let id_in = |namespace: i64| stable_id(&[&namespace.to_string(), &canonical(place), &date, &scope_id.to_string()]);
    let namespaces: HashMap<_, _> =
        table.namespaces().into_iter().map(|namespace| (id_in(namespace), namespace)).collect();
    let mut candidates = drops::find_each(db, namespaces.keys().copied().collect::<Vec<_>>()).await?;
    candidates.sort_by_key(|drop| (drop.job_id != job_id, drop.id));

    let mut stored = None;
    for drop in &candidates {
        // Another job's drop counts as this one's if loading it again would double its rows, or change nothing.
        let is_same_work = !ModeRules::of(job).is_idempotent
            || drop.job_id == job_id
            || (drop.details.extract.as_ref().is_none_or(|recorded| recorded.files == extract.files)
                && has_same_settings(db, job, drop).await?);
        if is_same_work && has_same_extract(db, job, drop).await? {
            stored = Some(drop.clone());
            break;
        }
    }
    let namespace = stored.as_ref().map(|drop| namespaces[&drop.id]).unwrap_or_else(|| {
        let mut words = serde_json::json!([table.id, table.details.generation, extract.sheet, extract.scope]);
        if extract.member.is_some() || extract.records.is_some() {
            words = serde_json::json!([words, extract.member, extract.records]);
        }
        let mut namespace = stable_id(&[&words.to_string()]);
        while candidates.iter().any(|drop| drop.id == id_in(namespace)) {
            namespace = stable_id(&[&namespace.to_string(), &job.name]);
        }
        namespace
    });
    let (id, source) = (id_in(namespace), place.into());
    let mut drop =
        DropRecord { id, table_id: table.id, job_id, date, source, scope_id, ..stored.clone().unwrap_or_default() };
    (drop.details.extract, drop.details.is_by_flags) = (Some(extract), !job.is_named);
    drop.details.has_select = job.select.is_some();
    Ok(FoundDrop { drop, stored, namespace })
}

/// Finds the ledger's records of the listed files: the snapshot's `parts` and its `other_extracts`.
pub async fn find_parts(
    db: &mut Connection,
    job: &Job,
    table: &TableRecord,
    found: &FoundDrop,
    listing: &Listing,
) -> Result<(HashMap<i64, Arc<Part>>, Vec<Part>)> {
    let key = |url: &str| parts::id(found.namespace, url);
    let mut known = HashMap::new();
    if found.stored.is_some() {
        parts::each_of_drop(db, found.drop.id, |part| _ = known.insert(key(&part.url), Arc::new(part))).await?;
    }

    let mut ids = Vec::new();
    for namespace in table.namespaces() {
        let is_open = |url: &&String| match known.get(&key(url)) {
            part if namespace == found.namespace => part.is_none(),
            part => !ModeRules::of(job).is_idempotent && part.is_none_or(|part| part.live_version.is_none()),
        };
        ids.extend(listing.parts.iter().map(|object| &object.url).filter(is_open).map(|url| parts::id(namespace, url)));
    }
    let mut elsewhere = parts::find(db, ids).await?;
    elsewhere.retain(|part| part.drop_id != found.drop.id);
    let mut owners = HashMap::new();
    for drop in drops::find_each(db, elsewhere.iter().map(|part| part.drop_id).collect::<BTreeSet<_>>()).await? {
        owners.insert(drop.id, (has_same_extract(db, job, &drop).await?, is_independent(job, &drop)));
    }
    let mut other_extracts = Vec::new();
    for part in elsewhere {
        let (is_same, is_independent) = owners.get(&part.drop_id).copied().unwrap_or((true, false));
        if is_same || part.id == key(&part.url) {
            if known
                .get(&key(&part.url))
                .is_none_or(|other| other.live_version.is_none() && part.live_version.is_some())
            {
                known.insert(key(&part.url), Arc::new(part));
            }
        } else if !is_independent && part.rows_live > 0 {
            other_extracts.push(part);
        }
    }
    Ok((known, other_extracts))
}
