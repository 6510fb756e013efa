//! The inputs that stay the same throughout one pass.

use super::importer::Importer;
use super::log::RunLog;
use super::mode::ModeRules;
use super::plan::{FailedParts, Observation, PlanInput};
use super::request::Request;
use super::snapshot::LedgerSnapshot;
use crate::config::Job;
use crate::db::{Connection, Table, TableName};
use crate::error::Result;
use crate::model::Hold;
use crate::source::Listing;
use crate::table::Scope;
use jiff::Timestamp;

/// A step can only read this. What it finds or does, it returns.
#[derive(Clone, Copy)]
pub struct PassContext<'a> {
    pub importer: &'a Importer,
    pub job: &'a Job,
    pub request: &'a Request,
    pub table_name: &'a TableName,
    pub listing: &'a Listing,
    pub observation: Observation,
    pub log: &'a RunLog,
}

impl<'a> PassContext<'a> {
    pub fn rules(&self) -> ModeRules {
        ModeRules::of(self.job)
    }

    pub fn allows(&self, hold: Hold) -> bool {
        self.request.allowed(self.job, &self.observation.version()).contains(&hold)
    }

    /// The job's `scope` for this drop, cast to the table's types.
    pub fn scope(&self, table: &Table) -> Result<Scope> {
        Scope::of(table, &self.job.scope_on(self.request.date), &self.job.format)
    }

    pub async fn read_snapshot(&self, db: &mut Connection) -> Result<LedgerSnapshot> {
        LedgerSnapshot::read(db, self.job, self.request, self.table_name, self.listing).await
    }

    pub fn plan_input(&self, snapshot: &'a LedgerSnapshot, failed: &'a FailedParts) -> PlanInput<'a> {
        PlanInput {
            job: self.job,
            listing: self.listing,
            snapshot,
            settings: self.job.settings_hash(self.request.date),
            allowed: self.request.allowed(self.job, &self.observation.version()),
            reload: self.request.reload,
            unattended: self.request.unattended,
            shard: self.request.shard,
            observation: self.observation,
            now: Timestamp::now(),
            failed,
        }
    }
}
