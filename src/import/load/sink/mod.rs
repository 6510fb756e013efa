//! Where a part's rows go: straight into the table under `append`, or into staging under `replace` and `upsert`.

mod append;
mod stage;

use super::attempt::PartAttempt;
use crate::cast::ColumnLocales;
use crate::config::Job;
use crate::db::{Connection, Database, Dialect, Encoded, RowSource, Table};
use crate::decode::{DecodeSummary, Piece};
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::ending::Ending;
use crate::import::plan::Task;
use crate::import::publish::{CopiedChunk, Replace, Upsert};
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::Part;
use crate::model::{Column, Counts, Mode};
use crate::schema::DropFindings;
use std::sync::Arc;

pub fn sink_for(job: &Job) -> Arc<dyn Sink> {
    match job.mode {
        Mode::Append => Arc::new(append::AppendSink),
        Mode::Replace => Arc::new(stage::StageSink::new(&Replace)),
        Mode::Upsert => Arc::new(stage::StageSink::new(&Upsert)),
    }
}

/// What one transaction loads.
#[derive(Clone)]
pub struct LoadUnit {
    pub tasks: Vec<Task>,
    /// The tasks are small parts, each of which may fail alone. Otherwise they commit or fail together.
    pub is_group: bool,
    /// Appended parts whose rows are deleted first.
    pub retire: Vec<Part>,
    /// Rows that the database refuses are singled out and rejected. That is slower than letting the part fail.
    pub isolates_refused_rows: bool,
}

impl LoadUnit {
    pub fn of(tasks: Vec<Task>) -> Self {
        LoadUnit { tasks, is_group: false, retire: Vec::new(), isolates_refused_rows: false }
    }

    /// Whether none of the tasks may be loaded without the others.
    pub fn is_indivisible(&self) -> bool {
        self.tasks.iter().any(|task| task.is_correction)
    }
}

/// A piece's rows in the form in which they are sent to the database.
#[derive(Default)]
pub struct SinkRows {
    /// If this is empty, any rows are still in the piece, for the writer to cut up.
    pub encoded: Vec<Encoded>,
    /// How many chunks they add to staging, and the copies of those on the temporary disk.
    pub chunks: u64,
    pub copied: Vec<CopiedChunk>,
}

/// The methods stand in the order in which a load calls them. `table` is the table that the rows were cast for.
#[async_trait::async_trait]
pub trait Sink: Send + Sync {
    /// Fails if a survey's `locales` contradict parts that are already loaded and cannot be loaded again.
    async fn check_loaded_parts(
        &self,
        _pass: PassContext<'_>,
        _loaded: &DropFindings,
        _locales: &ColumnLocales,
    ) -> Result<()> {
        Ok(())
    }

    /// Whether some of a part's rows may be committed before the rest, so that a large part can be resumed.
    fn has_checkpoints(&self) -> bool;

    /// The `_part_id` to give the task's rows, if they get one.
    fn tag(&self, _table: Option<&Table>, _task: &Task) -> Option<i64> {
        None
    }

    /// Prepares the transaction. Returns how many rows it deleted to make way for the unit's.
    async fn begin(&self, _db: &mut Connection, _table: Option<&Table>, _unit: &LoadUnit) -> Result<u64> {
        Ok(0)
    }

    /// Takes the rows out of a piece and encodes them. It runs on the decoder's thread. `first_chunk` is the number of
    /// chunks that the part has so far. `in_slices` says that the writer would rather send the rows a few at a time.
    fn encode(
        &self,
        dialect: &dyn Dialect,
        part_id: i64,
        first_chunk: u64,
        piece: &mut Piece,
        in_slices: bool,
    ) -> SinkRows;

    async fn write(
        &self,
        db: &mut Connection,
        table: Option<&Table>,
        columns: &[Column],
        rows: RowSource<'_>,
    ) -> Result<()>;

    /// Fails if a part that has been read to its end must not be committed.
    fn check_part(&self, _job: &Job, _attempt: &PartAttempt, _decoded: &DecodeSummary) -> Result<()> {
        Ok(())
    }

    /// Gives the attempt's part its finished state.
    fn finish_part(&self, attempt: &mut PartAttempt, decoded: &DecodeSummary);

    /// `supplied` has the columns that any of the transaction's parts had.
    async fn before_commit(&self, _db: &mut Connection, _table: Option<&Table>, _supplied: &[Column]) -> Result<()> {
        Ok(())
    }

    fn after_commit(&self, _attempt: &mut PartAttempt) {}

    /// Adds to the counts of some `loaded` parts what loading them has done to the table.
    fn table_counts(&self, loaded: Counts, _removed: u64) -> Counts {
        loaded
    }

    /// Ends a drop whose parts are all loaded and whose gate is open. The caller holds the table's lock, and commits.
    /// `found_work` says that this run has seen the drop unfinished.
    async fn complete(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        found_work: bool,
    ) -> Result<Ending>;

    /// Whether a large drop leaves the table's statistics so wrong that the database's own upkeep is not enough.
    fn outdates_statistics(&self, _database: &Database, _snapshot: &LedgerSnapshot) -> bool {
        true
    }
}
