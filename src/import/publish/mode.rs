//! The steps of a publish in which `replace` and `upsert` differ.

use crate::config::Job;
use crate::db::Connection;
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::Part;
use crate::model::{Counts, Hold};
use crate::table::{Difference, Incoming, Live, Publication};
use std::sync::Arc;

/// The drop's rows, the table's rows, and which of each the other lacks.
pub struct Comparison {
    pub incoming: Incoming,
    pub live: Live,
    pub difference: Difference,
}

#[async_trait::async_trait]
pub trait PublishMode: Send + Sync {
    /// Fails if the staged parts cannot be published together.
    fn check_parts(&self, _job: &Job, _parts: &[Arc<Part>]) -> Result<()> {
        Ok(())
    }

    /// The holds that apply, each with its reason, if `rows` rows are to meet `live_rows` in the table.
    fn holds(
        &self,
        _pass: PassContext<'_>,
        _snapshot: &LedgerSnapshot,
        _parts: &[Arc<Part>],
        _rows: u64,
        _live_rows: u64,
    ) -> Vec<(Hold, String)> {
        Vec::new()
    }

    /// Whether to read all the table's rows in scope, rather than only those that have one of the drop's keys.
    async fn reads_whole_table(
        &self,
        _db: &mut Connection,
        _publication: &Publication,
        _drop_rows: u64,
    ) -> Result<bool> {
        Ok(true)
    }

    /// Advice for the user on a difference that is about to be written. It may take long, so it runs on a blocking thread.
    fn advise(&self, _publication: &Publication, _comparison: &mut Comparison) -> Result<Option<String>> {
        Ok(None)
    }

    /// Writes the difference to the table. Returns the counts and, if the drop's keys are kept, their `key_layout_hash`.
    async fn write(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        publication: &Publication,
        comparison: &mut Comparison,
    ) -> Result<(Counts, Option<i64>)>;
}
