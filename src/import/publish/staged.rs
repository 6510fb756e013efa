//! A drop whose parts are all staged, and its rows read back from staging.

use super::staging_copy::{CopiedChunk, StagingCopy};
use crate::config::Limit;
use crate::db::{Connection, Database};
use crate::error::{Kind, Result};
use crate::import::context::PassContext;
use crate::import::evolve::untyped::{UNTYPED, stored_kind};
use crate::import::snapshot::{LedgerSnapshot, lock_all};
use crate::import::survey::findings::check_row_count;
use crate::ledger::staging::{self, Chunk, Content};
use crate::ledger::{Part, details, parts};
use crate::model::text::counted;
use crate::model::{Batch, Column, ColumnType, Counts};
use crate::schema::Findings;
use crate::source::Object;
use crate::table::{Conformer, Incoming};
use std::collections::HashMap;
use std::sync::Arc;
use tokio_util::task::AbortOnDropHandle;

pub struct StagedDrop {
    /// The parts, locked and in the order of their names.
    pub parts: Vec<Arc<Part>>,
    /// Every column that any part with rows supplies.
    pub columns: Vec<Column>,
    pub counts: Counts,
    copy: Arc<StagingCopy>,
}

impl StagedDrop {
    /// Locks the parts, and checks their row counts and the drop's share of rejects.
    pub async fn lock(
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        copy: Arc<StagingCopy>,
    ) -> Result<StagedDrop> {
        let objects = &pass.listing.parts;
        let parts: Vec<_> = objects.iter().map(|object| snapshot.parts[&snapshot.part_id(object)].clone()).collect();
        lock_all(db, &parts).await?;
        let is_one_short = |(part, object): &(&Arc<Part>, &Object)| {
            object.expected_rows.is_some_and(|expected| expected.rows == part.rows_read + 1)
        };
        let one_short = parts.iter().zip(objects).filter(is_one_short).map(|(part, _)| part.id).collect();
        let findings = details::read::<Findings>(db, one_short).await?;
        let (mut columns, mut counts) = (Vec::<Column>::new(), Counts::default());
        for (part, object) in parts.iter().zip(objects) {
            let has_sure_header = findings.get(&part.id).is_none_or(|findings| !findings.lacks_sure_header);
            check_row_count(object.expected_rows, part.rows_read, has_sure_header)
                .map_err(|error| error.at(&part.name))?;
            counts.read += part.rows_read;
            counts.rejected += part.rows_rejected;
            // A part without rows supplies no column. Otherwise its header could set a column to NULL in every row.
            for column in part.staged_columns.0.iter().filter(|_| part.rows_read > 0) {
                match columns.iter_mut().find(|known| known.name == column.name) {
                    Some(known) => known.kind = common_kind(&known.kind, &column.kind),
                    None => columns.push(column.clone()),
                }
            }
        }
        counts.loaded = counts.read - counts.rejected;
        columns.iter_mut().for_each(|column| column.kind = stored_kind(db.dialect(), &column.kind));
        if let Some(part) = parts.iter().find(|part| part.rows_rejected > 0) {
            let first = parts::rejects(db, part.id).await?.first().map(ToString::to_string).unwrap_or_default();
            check_rejects(counts, pass.job.max_rejects, &format!("{}: {first}", part.name))?;
        }
        Ok(StagedDrop { parts, columns, counts, copy })
    }

    /// Starts to read the staged rows into `incoming` on a task of its own, so that the caller can read the table meanwhile.
    pub fn read(
        &self,
        pass: PassContext<'_>,
        columns: &[Column],
        incoming: Incoming,
    ) -> impl Future<Output = Result<Incoming>> + use<> {
        let (disk, copies) = self.copy.take(&self.parts);
        let source = |((part, copy), rank): ((&Arc<Part>, _), u64)| {
            let conformer = Conformer::new(&part.staged_columns.0, columns, &pass.job.format);
            (part.chunks > 0).then_some((part.id, StagedPart { rank, conformer, copy }))
        };
        let sources = self.parts.iter().zip(copies).zip(0..).filter_map(source).collect();
        let expected = self.parts.iter().map(|part| part.rows_loaded()).sum();
        let reading = read_rows(pass.importer.database.clone(), sources, expected, incoming.on(disk));
        let reading = AbortOnDropHandle::new(tokio::spawn(reading));
        async { reading.await? }
    }
}

/// Fails if the drop has more rejects than `limit` allows. `first` describes the first of them.
pub fn check_rejects(counts: Counts, limit: Limit, first: &str) -> Result<()> {
    let Counts { read, rejected, .. } = counts;
    if limit.admits(rejected, read) {
        return Ok(());
    }
    Err(Kind::Data
        .error(format!("{first}. {rejected} of {} rejected, and max_rejects is {limit}", counted(read, "row")))
        .remedy("Correct that, or let the other rows load with --max-rejects."))
}

/// A type that holds the values of both, for a column that two parts were staged with different types for.
fn common_kind(one: &ColumnType, other: &ColumnType) -> ColumnType {
    let digits = |kind: &ColumnType| match kind {
        ColumnType::Decimal { digits: Some(digits), .. } => *digits,
        _ => (0, 0),
    };
    let time_rank = |kind: &ColumnType| match kind {
        ColumnType::Date => Some(0),
        ColumnType::Timestamp { .. } => Some(1),
        ColumnType::Instant { .. } => Some(2),
        _ => None,
    };
    match (one, other) {
        _ if one == other => one.clone(),
        (kind, untyped) | (untyped, kind) if *untyped == UNTYPED => kind.clone(),
        (ColumnType::Float { .. }, kind) | (kind, ColumnType::Float { .. }) if kind.is_number() => ColumnType::DOUBLE,
        (ColumnType::Int { .. }, ColumnType::Int { .. }) => ColumnType::BIGINT,
        _ if one.is_number() && other.is_number() => {
            let (one, other) = (digits(one), digits(other));
            ColumnType::decimal(one.0.max(other.0).max(15), one.1.max(other.1))
        }
        _ => match time_rank(one).zip(time_rank(other)) {
            Some((rank, other_rank)) => if rank > other_rank { one } else { other }.clone(),
            None => ColumnType::TEXT,
        },
    }
}

/// How to read one part's staged rows.
struct StagedPart {
    /// The part's place in the order of the drop.
    rank: u64,
    /// Converts the rows, if they were staged with other columns than are wanted.
    conformer: Option<Conformer>,
    /// The part's chunks on the temporary disk, if this run staged them.
    copy: Option<Vec<CopiedChunk>>,
}

impl StagedPart {
    /// Adds one chunk. `packed` has the same rows still compressed, which saves compressing them again.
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
    mut sources: HashMap<i64, StagedPart>,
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
