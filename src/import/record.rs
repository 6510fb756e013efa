//! Enters a plan's parts in the ledger, before any is loaded.

use super::conclude::with_totals;
use super::plan::{Plan, Work};
use super::run::Run;
use super::snapshot::{LedgerSnapshot, lock_all};
use crate::db::{Connection, TableName};
use crate::error::Result;
use crate::ledger::{DropRecord, Json, drops, parts, tables};
use crate::model::DropState;
use crate::source::Listing;

impl Run<'_> {
    pub fn needs_recording(&self, snapshot: &LedgerSnapshot, work: &Work) -> bool {
        let shards = self.request.shard.map_or(0, |shard| shard.count);
        !snapshot.is_recorded
            || !work.enter.is_empty()
            || !work.forget.is_empty()
            || (shards > 0 && shards != snapshot.drop.shards)
    }

    /// Saves the drop, which may be new, under the table's lock.
    pub async fn enter_drop(&self, db: &mut Connection, snapshot: &LedgerSnapshot, drop: DropRecord) -> Result<()> {
        if !snapshot.table_record.namespaces().contains(&snapshot.namespace) {
            tables::add_namespace(db, &snapshot.name, snapshot.namespace).await?;
        }
        drops::save(db, &drop).await
    }

    /// Plans again under the table's lock, since another process may have got there first, and records that plan.
    pub async fn record(
        &mut self,
        db: &mut Connection,
        listing: &Listing,
        name: &TableName,
    ) -> Result<(LedgerSnapshot, Plan)> {
        drops::lock_table(db, name).await?;
        let mut snapshot = self.read_facts(db, listing).await?;
        let plan = self.situation(listing, &snapshot).plan();
        if let Plan::Work(work) = &plan {
            let touched = work.enter.iter().map(|part| &part.url).chain(work.forget.iter().map(|part| &part.url));
            let touched: Vec<_> = touched.filter_map(|url| snapshot.part_at(url)).collect();
            lock_all(db, &touched).await?;
            let restarted =
                work.enter.iter().filter(|part| !part.state.is_finished() && snapshot.part_at(&part.url).is_some());
            parts::clear(db, restarted.map(|part| part.id).collect()).await?;
            parts::forget(db, work.forget.iter().map(|part| part.id).collect()).await?;
            parts::save(db, &work.enter).await?;
            let habits = if self.request.reload { Json::default() } else { snapshot.drop.habits.clone() };
            let shards = self.request.shard.map_or(snapshot.drop.shards, |shard| shard.count);
            let drop = DropRecord {
                habits,
                shards,
                published_fingerprint: None,
                failures: 0,
                is_pruned: false,
                ..snapshot.drop.clone()
            };
            let drop = DropRecord {
                state: DropState::Loading,
                message: String::new(),
                holds: Json::default(),
                command: String::new(),
                retry_at: None,
                ..drop
            };
            snapshot.drop = with_totals(db, drop).await?;
            snapshot.is_recorded = true;
            self.enter_drop(db, &snapshot, snapshot.drop.clone()).await?;
        }
        db.commit().await?;
        Ok((snapshot, plan))
    }
}
