//! Makes a staged drop's rows the table's, in the one transaction that holds the table's lock.

mod apply;
mod key_history;
mod mode;
mod recheck;
mod replace;
mod select;
mod staged;
mod staging_copy;
mod upsert;

pub use mode::PublishMode;
pub use replace::Replace;
pub use staged::check_rejects;
pub use staging_copy::{CopiedChunk, StagingCopy};
pub use upsert::Upsert;

use super::context::PassContext;
use super::ending::Ending;
use super::record;
use super::snapshot::LedgerSnapshot;
use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::ledger::{DropRecord, Json, Part, drops, jobs, parts, staging};
use crate::model::text::counted;
use crate::model::{Outcome, PartState};
use apply::{Applied, TableChange};
use recheck::RereadParts;
use staged::StagedDrop;
use std::sync::Arc;

const SAVED_AT_ONCE: usize = 5000;

/// Publishes one drop. It lasts for a run, which may start over several times.
pub struct Publisher {
    mode: &'static dyn PublishMode,
    pub staging_copy: Arc<StagingCopy>,
    reread: RereadParts,
}

impl Publisher {
    pub fn new(mode: &'static dyn PublishMode) -> Self {
        Publisher { mode, staging_copy: Arc::default(), reread: RereadParts::default() }
    }

    /// The caller holds the table's lock, has found every part staged and the gate open, and commits afterwards.
    pub async fn publish(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
    ) -> Result<Ending> {
        if !db.while_alive(pass.importer.list(pass.request)).await??.agrees_with(pass.listing) {
            return Err(Kind::StartOver.error("the drop's files or parts keep changing"));
        }
        let staged = StagedDrop::lock(db, pass, snapshot, self.staging_copy.clone()).await?;
        self.mode.check_parts(pass.job, &staged.parts)?;
        recheck::check_one_reading(db, pass, snapshot, &staged, &self.reread).await?;
        recheck::refit_unused_table(db, pass, snapshot, &staged).await?;

        pass.log.info(format!("publishing {}", counted(staged.counts.loaded, "row")));
        let applied = match &snapshot.table {
            Some(table) => apply::apply(db, pass, snapshot, self.mode, table, &staged)
                .await
                .map_err(|error| error.at(format!("publishing to {}", snapshot.name)))?,
            None if staged.counts.loaded > 0 => return select::create_table(db, pass, snapshot, &staged).await,
            // With no rows there is nothing to infer a table from.
            None => match apply::find_holds(pass, snapshot, self.mode, &staged, 0, 0) {
                Some(held) => Applied::Held(held),
                None => Applied::Written(TableChange { counts: staged.counts, ..TableChange::default() }),
            },
        };
        match applied {
            Applied::Held(held) => record::save_ending(db, pass, snapshot, snapshot.drop.clone(), held).await,
            Applied::Written(change) => record_published(db, pass, snapshot, staged, change).await,
        }
    }
}

/// Deletes the staged rows, and marks the parts and the drop as published.
async fn record_published(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    staged: StagedDrop,
    change: TableChange,
) -> Result<Ending> {
    jobs::fail_if_paused(db, &pass.job.name).await?;
    staging::clear(db, staged.parts.iter().map(|part| part.id).collect::<Vec<_>>()).await?;
    let published = |part: &Arc<Part>| Part {
        state: PartState::Published,
        live_version: Some(part.version.clone()),
        rows_live: part.rows_loaded(),
        tag: None,
        chunks: 0,
        staged_columns: Json::default(),
        ..Part::clone(part)
    };
    for parts in staged.parts.chunks(SAVED_AT_ONCE) {
        parts::save(db, &parts.iter().map(published).collect::<Vec<_>>()).await?;
    }
    // A drop with no rows keeps the last one's columns, so that the next drop is compared with those.
    let published_columns = match staged.columns.is_empty() {
        true => snapshot.last.as_ref().map(|last| last.published_columns.clone()).unwrap_or_default(),
        false => Json(staged.columns),
    };
    let mut drop = DropRecord {
        published_columns,
        is_live: pass.rules().replaces_scope,
        key_layout_hash: change.key_layout_hash,
        ..record::as_published(pass.listing, &snapshot.drop, change.counts)
    };
    drop.details.written_columns = change.columns;
    if drop.is_live {
        drops::make_only_live(db, &drop).await?;
    }
    let ending = Ending { rows: Some(change.counts), ..Ending::new(Outcome::Published, "") };
    record::save_ending(db, pass, snapshot, drop, ending).await
}
