//! Reconciles under `replace` and `upsert`, where a drop that is in doubt can simply be published again.

use super::contents::{self, match_contents, move_parts};
use super::rename::{self, Predecessor};
use super::{Reconciler, amend};
use crate::db::{Connection, Table};
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::ending::Ending;
use crate::import::snapshot::LedgerSnapshot;
use crate::import::snapshot::identity::{has_same_extract, is_from_job};
use crate::ledger::tables::{self, Stamp};
use crate::ledger::{drops, parts};
use crate::model::Hold;
use crate::source::Object;
use std::collections::HashSet;

pub struct Published;

#[async_trait::async_trait]
impl Reconciler for Published {
    async fn on_new_stamp(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        _table: &Table,
        stamp: Stamp,
    ) -> Result<Ending> {
        tables::lock(db, &snapshot.name).await?;
        let mut record = tables::find(db, &snapshot.name).await?;
        if record.details.stamp.as_ref().is_some_and(|recorded| recorded.object != stamp.object) {
            drops::mark_for_republish(db, record.id).await?;
            pass.log.note(format!("{} has been altered or replaced, so its drops are published again", snapshot.name));
        }
        record.details.stamp = Some(stamp);
        tables::save(db, &record).await?;
        amend::commit(db).await
    }

    /// A new table takes over the record of one that this job used to load, and that no longer exists.
    async fn find_predecessor(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        _table: &Table,
        is_new: bool,
    ) -> Result<Option<Predecessor>> {
        if !is_new {
            return Ok(None);
        }
        for record in rename::candidates(db, snapshot).await? {
            let drops = drops::latest_of_each_job(db, record.id).await?;
            if drops.iter().any(|drop| is_from_job(pass.job, drop)) && !rename::exists(db, &record.name).await? {
                return Ok(Some(Predecessor { record, is_certain: true }));
            }
        }
        Ok(None)
    }

    /// A move is followed only to save loading a file that has the same name and bytes under a new link.
    async fn follow_moves(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
    ) -> Result<Option<Ending>> {
        let urls: HashSet<_> = pass.listing.parts.iter().map(|object| &object.url).collect();
        let vanished = snapshot.own_parts().filter(|part| part.state.is_finished() && !urls.contains(&part.url));
        let vanished: Vec<_> = vanished.cloned().collect();
        let names: HashSet<_> = vanished.iter().map(|part| &part.name).collect();
        let is_new = |object: &&Object| names.contains(&object.name) && snapshot.part_at(&object.url).is_none();
        let new: Vec<_> = pass.listing.parts.iter().filter(is_new).collect();
        let mut matches = match_contents(pass, &new, vanished).await?;
        matches.retain(|(object, part)| object.name == part.name);
        if !matches.is_empty() {
            return move_parts(db, pass, snapshot, contents::as_moves(matches, snapshot)).await;
        }
        if pass.rules().replaces_scope { find_withdrawn_original(db, pass, snapshot).await } else { Ok(None) }
    }
}

/// A copy of a withdrawn drop is withdrawn too.
async fn find_withdrawn_original(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
) -> Result<Option<Ending>> {
    let Some(live) = snapshot.older_live().filter(|_| !pass.allows(Hold::Withdrawn) && !pass.allows(Hold::Older))
    else {
        return Ok(None);
    };
    let objects: Vec<_> = pass.listing.parts.iter().collect();
    for other in drops::overlapping(db, &snapshot.drop).await? {
        let is_withdrawn =
            other.scope_id == snapshot.drop.scope_id && other.date > live.date && other.published_fingerprint.is_some();
        if is_withdrawn && other.parts == objects.len() as u64 && has_same_extract(db, pass.job, &other).await? {
            let parts = parts::of_drop(db, other.id).await?;
            if match_contents(pass, &objects, parts).await?.len() == objects.len() {
                return Ok(Some(Ending::withdrawn(&live.date)));
            }
        }
    }
    Ok(None)
}
