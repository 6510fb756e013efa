//! Writes each part's rows into staging, and publishes them all at once when the drop is complete.
//!
//! Only the whole drop shows whether it has too many rejects, so the publish checks that, and no part does.

use super::{Sink, SinkRows};
use crate::db::{Connection, Dialect, RowSource, Table};
use crate::decode::{DecodeSummary, Piece};
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::ending::Ending;
use crate::import::load::attempt::PartAttempt;
use crate::import::publish::{PublishMode, Publisher};
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::Json;
use crate::ledger::staging::{self, Chunk, Content};
use crate::model::{Batch, Column, PartState};

pub struct StageSink {
    publisher: Publisher,
}

impl StageSink {
    pub fn new(mode: &'static dyn PublishMode) -> Self {
        StageSink { publisher: Publisher::new(mode) }
    }
}

#[async_trait::async_trait]
impl Sink for StageSink {
    fn has_checkpoints(&self) -> bool {
        true
    }

    /// Rejected rows are staged too, so that a publish can leave the table's rows with their keys alone.
    fn encode(
        &self,
        dialect: &dyn Dialect,
        part_id: i64,
        first_chunk: u64,
        piece: &mut Piece,
        _in_slices: bool,
    ) -> SinkRows {
        let mut rows = SinkRows::default();
        for (content, batch) in [(Content::Rows, &piece.rows), (Content::Rejected, &piece.rejected_rows)] {
            if !batch.is_empty() {
                let chunk =
                    Chunk { owner: part_id, number: first_chunk + rows.chunks, content, data: &batch.pack(true) };
                rows.encoded.push(chunk.encode(dialect));
                rows.copied.extend(self.publisher.staging_copy.write(&chunk, batch.len()));
                rows.chunks += 1;
            }
        }
        piece.rows = Batch::default();
        rows
    }

    async fn write(
        &self,
        db: &mut Connection,
        _table: Option<&Table>,
        _columns: &[Column],
        rows: RowSource<'_>,
    ) -> Result<()> {
        staging::write(db, rows).await
    }

    fn finish_part(&self, attempt: &mut PartAttempt, decoded: &DecodeSummary) {
        attempt.part.state = PartState::Staged;
        if let Some(columns) = &decoded.columns {
            attempt.part.staged_columns = Json(columns.clone());
        }
    }

    fn after_commit(&self, attempt: &mut PartAttempt) {
        if attempt.part.state == PartState::Staged {
            self.publisher.staging_copy.confirm(&attempt.part, std::mem::take(&mut attempt.copied));
        }
    }

    async fn complete(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        _found_work: bool,
    ) -> Result<Ending> {
        self.publisher.publish(db, pass, snapshot).await
    }
}
