//! A drop whose parts are all staged, and its rows read back from staging.

use super::loading::check_promise;
use super::run::Run;
use super::select::types::{common_kind, stored_kind};
use super::snapshot::{LedgerSnapshot, lock_all};
use super::staging_copy::CopiedChunk;
use crate::config::Limit;
use crate::db::{Connection, Database};
use crate::decode::Findings;
use crate::error::{Kind, Result};
use crate::ledger::staging::{self, Chunk, Content};
use crate::ledger::{Part, details, parts};
use crate::model::text::counted;
use crate::model::{Batch, Column, Counts};
use crate::source::{Listing, Object};
use crate::table::{Conformer, Incoming};
use std::collections::HashMap;
use std::sync::Arc;
use tokio_util::task::AbortOnDropHandle;

pub struct StagedDrop {
    /// Locked, and in the order of their names.
    pub parts: Vec<Arc<Part>>,
    /// What any part supplies.
    pub columns: Vec<Column>,
    pub counts: Counts,
    pub key_mark: Option<i64>,
    /// The table's columns that the publish supplies.
    pub written_columns: Vec<String>,
}

impl StagedDrop {
    /// Also makes the checks that need the whole drop.
    pub async fn lock(
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
        max_rejects: Limit,
    ) -> Result<StagedDrop> {
        let parts: Vec<_> =
            listing.parts.iter().map(|object| snapshot.parts[&snapshot.part_id(object)].clone()).collect();
        lock_all(db, &parts).await?;
        let is_short = |(part, object): &(&Arc<Part>, &Object)| {
            object.expected_rows.is_some_and(|promise| promise.rows == part.rows_read + 1)
        };
        let short = parts.iter().zip(&listing.parts).filter(is_short).map(|(part, _)| part.id).collect();
        let findings = details::read::<Findings>(db, short).await?;
        let (mut columns, mut counts) = (Vec::<Column>::new(), Counts::default());
        for (part, object) in parts.iter().zip(&listing.parts) {
            let has_sure_header = findings.get(&part.id).is_none_or(|findings| !findings.lacks_sure_header);
            check_promise(object.expected_rows, part.rows_read, has_sure_header)
                .map_err(|error| error.at(&part.name))?;
            counts.read += part.rows_read;
            counts.rejected += part.rows_rejected;
            // An empty part's header would otherwise blank a column that no row supplies.
            for column in part.staged_columns.0.iter().filter(|_| part.rows_read > 0) {
                match columns.iter_mut().find(|known| known.name == column.name) {
                    Some(known) => known.kind = common_kind(&known.kind, &column.kind),
                    None => columns.push(column.clone()),
                }
            }
        }
        counts.loaded = counts.read - counts.rejected;
        columns.iter_mut().for_each(|column| column.kind = stored_kind(db.dialect(), &column.kind));
        let staged = StagedDrop { parts, columns, counts, key_mark: None, written_columns: Vec::new() };
        if let Some(part) = staged.parts.iter().find(|part| part.rows_rejected > 0) {
            let first = parts::rejects(db, part.id).await?.first().map(ToString::to_string).unwrap_or_default();
            staged.check_rejects(max_rejects, &format!("{}: {first}", part.name))?;
        }
        Ok(staged)
    }

    pub fn check_rejects(&self, limit: Limit, first: &str) -> Result<()> {
        let Counts { read, rejected, .. } = self.counts;
        if limit.admits(rejected, read) {
            return Ok(());
        }
        Err(Kind::Data
            .error(format!("{first}. {rejected} of {} rejected, and max_rejects is {limit}", counted(read, "row")))
            .remedy("Correct that, or let the other rows load with --max-rejects."))
    }

    /// Starts reading at once, apart from the publishing connection, so that the table can be read meanwhile.
    pub fn read(
        &self,
        run: &Run,
        columns: &[Column],
        incoming: Incoming,
    ) -> impl Future<Output = Result<Incoming>> + use<> {
        let (disk, copies) = run.staging_copy.take(&self.parts);
        let source = |((part, copy), rank): ((&Arc<Part>, _), u64)| {
            let conformer = Conformer::new(&part.staged_columns.0, columns, &run.importer.job.format);
            (part.chunks > 0).then_some((part.id, Source { rank, conformer, copy }))
        };
        let sources = self.parts.iter().zip(copies).zip(0..).filter_map(source).collect();
        let expected = self.parts.iter().map(|part| part.rows_loaded()).sum();
        let reading = read_rows(run.importer.database.clone(), sources, expected, incoming.on(disk));
        let reading = AbortOnDropHandle::new(tokio::spawn(reading));
        async { reading.await? }
    }
}

/// One part's staged rows.
struct Source {
    rank: u64,
    conformer: Option<Conformer>,
    copy: Option<Vec<CopiedChunk>>,
}

impl Source {
    /// `packed` is `batch` as it was staged, if that is at hand.
    fn add(
        &mut self,
        incoming: &mut Incoming,
        number: u64,
        content: Content,
        batch: Batch,
        packed: Option<&[u8]>,
    ) -> Result<()> {
        let (batch, packed) = match &mut self.conformer {
            Some(conformer) => (conformer.conform(&batch)?, None),
            None => (batch, packed),
        };
        match (content, packed) {
            (Content::Rows, Some(packed)) => incoming.push_packed((self.rank, number), packed, &batch),
            (Content::Rows, None) => incoming.push_packed((self.rank, number), &batch.pack(true), &batch),
            _ => batch.rows().try_for_each(|row| incoming.rejected.push_row(row)),
        }
    }
}

async fn read_rows(
    database: Database,
    mut sources: HashMap<i64, Source>,
    expected: u64,
    mut incoming: Incoming,
) -> Result<Incoming> {
    let uncopied: Vec<_> = sources.iter().filter(|(_, source)| source.copy.is_none()).map(|(id, _)| *id).collect();
    for source in sources.values_mut() {
        for CopiedChunk { number, content, extent, rows } in source.copy.take().into_iter().flatten() {
            if content == Content::Rows && source.conformer.is_none() {
                incoming.adopt((source.rank, number), extent, rows)?;
            } else {
                let batch = incoming.rows.read(extent)?;
                source.add(&mut incoming, number, content, batch, None)?;
            }
            tokio::task::yield_now().await;
        }
    }
    if !uncopied.is_empty() {
        let mut take = |Chunk { owner, number, content, data }: Chunk| match sources.get_mut(&owner) {
            Some(source) => source.add(&mut incoming, number, content, Batch::unpack(data)?, Some(data)),
            None => Ok(()),
        };
        let mut db = database.connect().await?;
        db.begin_reading().await?;
        staging::read(&mut db, uncopied, &mut take).await?;
        db.rollback().await;
    }
    if incoming.count() != expected {
        return Err(Kind::Data
            .error(format!("staging has {} rows where the ledger counts {expected}", incoming.count()))
            .remedy("Load the drop again with --reload."));
    }
    Ok(incoming)
}
