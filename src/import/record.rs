//! Enters a plan's parts in the ledger, before any is loaded.

use super::conclude::with_totals;
use super::facts::{Facts, lock_all};
use super::plan::{Plan, Work};
use super::run::Run;
use crate::db::{Connection, TableName};
use crate::error::Result;
use crate::ledger::{DropRecord, Json, drops, parts, tables};
use crate::model::DropState;
use crate::source::Listing;

impl Run<'_> {
    pub fn needs_recording(&self, facts: &Facts, work: &Work) -> bool {
        let shards = self.request.shard.map_or(0, |shard| shard.count);
        !facts.is_recorded
            || !work.enter.is_empty()
            || !work.forget.is_empty()
            || (shards > 0 && shards != facts.drop.shards)
    }

    /// Saves the drop, which may be new, under the table's lock.
    pub async fn enter_drop(&self, db: &mut Connection, facts: &Facts, drop: DropRecord) -> Result<()> {
        if !facts.table_record.namespaces().contains(&facts.namespace) {
            tables::add_namespace(db, &facts.name, facts.namespace).await?;
        }
        drops::save(db, &drop).await
    }

    /// Plans again under the table's lock, since another process may have got there first, and records that plan.
    pub async fn record(&mut self, db: &mut Connection, listing: &Listing, name: &TableName) -> Result<(Facts, Plan)> {
        drops::lock_table(db, name).await?;
        let mut facts = self.read_facts(db, listing).await?;
        let plan = self.situation(listing, &facts).plan();
        if let Plan::Work(work) = &plan {
            let touched = work.enter.iter().map(|part| &part.url).chain(work.forget.iter().map(|part| &part.url));
            let touched: Vec<_> = touched.filter_map(|url| facts.part_at(url)).collect();
            lock_all(db, &touched).await?;
            let restarted =
                work.enter.iter().filter(|part| !part.state.is_finished() && facts.part_at(&part.url).is_some());
            parts::clear(db, restarted.map(|part| part.id).collect()).await?;
            parts::forget(db, work.forget.iter().map(|part| part.id).collect()).await?;
            parts::save(db, &work.enter).await?;
            let habits = if self.request.reload { Json::default() } else { facts.drop.habits.clone() };
            let shards = self.request.shard.map_or(facts.drop.shards, |shard| shard.count);
            let drop = DropRecord {
                habits,
                shards,
                published_fingerprint: None,
                failures: 0,
                is_pruned: false,
                ..facts.drop.clone()
            };
            let drop = DropRecord {
                state: DropState::Loading,
                message: String::new(),
                holds: Json::default(),
                command: String::new(),
                retry_at: None,
                ..drop
            };
            facts.drop = with_totals(db, drop).await?;
            facts.is_recorded = true;
            self.enter_drop(db, &facts, facts.drop.clone()).await?;
        }
        db.commit().await?;
        Ok((facts, plan))
    }
}
