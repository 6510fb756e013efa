//! Saves a drop in the ledger: its plan before any part is loaded, and its ending afterwards.

use super::context::PassContext;
use super::ending::{Ending, retry_at};
use super::importer::{Importer, WORKER};
use super::plan::{self, FailedParts, Plan};
use super::request::Request;
use super::snapshot::{LedgerSnapshot, lock_all};
use crate::db::{Connection, TableName};
use crate::error::Result;
use crate::ledger::{DropRecord, Json, Part, drops, parts, tables};
use crate::model::{Counts, DropState, Outcome, PartState};
use crate::source::Listing;
use jiff::Timestamp;

/// Whether the plan has work that the ledger does not show yet.
pub fn is_needed(request: &Request, snapshot: &LedgerSnapshot, plan: &Plan) -> bool {
    let Plan::Work(work) = plan else { return false };
    let has_other_shards = request.shard.is_some_and(|shard| shard.count != snapshot.drop.shards);
    !snapshot.is_recorded
        || work.is_table_altered
        || !work.to_save.is_empty()
        || !work.to_delete.is_empty()
        || has_other_shards
}

/// Plans again under the table's lock, since another process may have got there first, and commits that plan.
pub async fn save_plan(
    db: &mut Connection,
    pass: PassContext<'_>,
    failed: &FailedParts,
) -> Result<(LedgerSnapshot, Plan)> {
    tables::lock(db, pass.table_name).await?;
    let mut snapshot = pass.read_snapshot(db).await?;
    let plan = pass.plan_input(&snapshot, failed).plan();
    if let Plan::Work(work) = &plan {
        let touched = work.to_save.iter().map(|part| &part.url).chain(work.to_delete.iter().map(|part| &part.url));
        let touched: Vec<_> = touched.filter_map(|url| snapshot.part_at(url)).collect();
        lock_all(db, &touched).await?;
        let restarted =
            work.to_save.iter().filter(|part| !part.state.is_finished() && snapshot.part_at(&part.url).is_some());
        parts::clear(db, restarted.map(|part| part.id).collect()).await?;
        parts::delete(db, work.to_delete.iter().map(|part| part.id).collect()).await?;
        parts::save(db, &work.to_save).await?;
        let mut drop = DropRecord {
            state: DropState::Loading,
            message: String::new(),
            holds: Json::default(),
            command: String::new(),
            locales: if pass.request.reload { Json::default() } else { snapshot.drop.locales.clone() },
            shards: pass.request.shard.map_or(snapshot.drop.shards, |shard| shard.count),
            published_fingerprint: None,
            failures: 0,
            retry_at: None,
            is_pruned: false,
            ..snapshot.drop.clone()
        };
        drop.details.staged_for = plan::definitions(snapshot.table.as_ref());
        (snapshot.drop, snapshot.is_recorded) = (with_totals(db, drop).await?, true);
        save_drop(db, &snapshot, &snapshot.drop).await?;
    }
    db.commit().await?;
    Ok((snapshot, plan))
}

/// Saves a drop, which may be new. The caller holds the table's lock.
pub async fn save_drop(db: &mut Connection, snapshot: &LedgerSnapshot, drop: &DropRecord) -> Result<()> {
    if !snapshot.table_record.namespaces().contains(&snapshot.namespace) {
        tables::add_namespace(db, &snapshot.name, snapshot.namespace).await?;
    }
    drops::save(db, drop).await
}

/// The drop's record once the table reflects the listed files.
pub fn as_published(listing: &Listing, drop: &DropRecord, counts: Counts) -> DropRecord {
    DropRecord {
        published_at: Some(Timestamp::now()),
        published_fingerprint: Some(listing.fingerprint()),
        published_parts: listing.parts.len() as u64,
        was_marked: listing.is_marked(),
        counts: Json(counts),
        rows_live: counts.added + counts.updated + counts.unchanged,
        failures: 0,
        ..drop.clone()
    }
}

/// Saves `drop` with its ending, and hands the ending back. The caller holds the table's lock, and commits.
pub async fn save_ending(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    drop: DropRecord,
    ending: Ending,
) -> Result<Ending> {
    let version = pass.observation.version();
    let command = ending.command(&pass.importer.command, pass.request, &version);
    let drop = ended(with_totals(db, drop).await?, &ending, command.zip(Some(version)));
    save_drop(db, snapshot, &drop).await.map(|()| ending)
}

/// Whether the ledger already shows this ending, so that nothing need be locked or written.
pub fn shows_ending(pass: PassContext<'_>, snapshot: &LedgerSnapshot, ending: &Ending) -> bool {
    let held = (!ending.holds.is_empty()).then(|| (String::new(), pass.observation.version()));
    let (saved, wanted) = (&snapshot.drop, ended(snapshot.drop.clone(), ending, held));
    snapshot.is_recorded
        && !snapshot.is_outdated
        && (saved.state, &saved.message) == (wanted.state, &wanted.message)
        && (wanted.state.is_finished() || saved.details.held_version == wanted.details.held_version)
}

/// Commits a hold that was found before the plan was recorded.
pub async fn save_hold(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    held: &Ending,
) -> Result<()> {
    if shows_ending(pass, snapshot, held) {
        return Ok(());
    }
    tables::lock(db, &snapshot.name).await?;
    let snapshot = pass.read_snapshot(db).await?;
    save_ending(db, pass, &snapshot, snapshot.drop.clone(), held.clone()).await?;
    db.commit().await
}

/// Gives back the parts that this process had claimed, and saves why it ended. Returns the time at which a watcher
/// should retry. A run that found no work leaves a held drop as it is.
pub async fn save_error(
    importer: &Importer,
    table: &TableName,
    drop_id: i64,
    ending: &Ending,
    found_work: bool,
) -> Result<Option<Timestamp>> {
    let mut db = importer.connect().await?;
    tables::lock(&mut db, table).await?;
    release_claimed_parts(&mut db, drop_id).await?;
    let is_open = |drop: &DropRecord| !drop.state.is_finished() && (drop.state != DropState::Held || found_work);
    let mut retry = None;
    if let Some(drop) = drops::find(&mut db, drop_id).await?.filter(is_open) {
        retry = (ending.outcome == Outcome::Failed).then(|| retry_at(drop.failures));
        let drop = DropRecord { failures: drop.failures + u64::from(retry.is_some()), retry_at: retry, ..drop };
        let drop = ended(with_totals(&mut db, drop).await?, ending, None);
        drops::save(&mut db, &drop).await?;
    }
    db.commit().await.map(|()| retry)
}

async fn release_claimed_parts(db: &mut Connection, drop_id: i64) -> Result<()> {
    let mut claimed = parts::of_drop(db, drop_id).await?;
    claimed.retain(|part| part.state == PartState::Loading && part.worker == *WORKER);
    let locked = parts::try_lock(db, claimed.iter().map(|part| part.id).collect()).await?;
    let released = locked.into_iter().filter(|part| part.state == PartState::Loading);
    parts::save(db, &released.map(|part| Part { state: PartState::Pending, ..part }).collect::<Vec<_>>()).await
}

/// Applies an ending to a drop's record. `held` has the command that lifts its holds, and the version that they apply to.
fn ended(mut drop: DropRecord, ending: &Ending, held: Option<(String, String)>) -> DropRecord {
    let state = ending.state(&drop);
    let open = Some(ending).filter(|_| !state.is_finished());
    let (command, version) = open.and(held).unzip();
    drop.details.held_version = version;
    if ending.outcome == Outcome::Published {
        drop.details.staged_for.clear();
    }
    DropRecord {
        state,
        message: open.map(|ending| ending.message.clone()).unwrap_or_default(),
        holds: Json(open.map(|ending| ending.holds.clone()).unwrap_or_default()),
        command: command.unwrap_or_default(),
        retry_at: drop.retry_at.filter(|_| state == DropState::Failed),
        ..drop
    }
}

/// Fills in the totals of the drop's parts, this worker's name and the time.
async fn with_totals(db: &mut Connection, drop: DropRecord) -> Result<DropRecord> {
    let totals = parts::totals(db, drop.id).await?;
    Ok(DropRecord {
        parts: totals.parts,
        parts_finished: totals.finished,
        parts_failed: totals.failed,
        bytes: totals.bytes,
        attempts: totals.attempts,
        worker: WORKER.clone(),
        updated_at: Timestamp::now(),
        ..drop
    })
}
