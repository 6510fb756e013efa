//! A drop whose parts are all staged, and its rows read back from staging.

use super::Importer;
use super::facts::{Facts, lock_all};
use super::loading::check_promise;
use crate::bucket::Listing;
use crate::config::Format;
use crate::config::Limit;
use crate::db::{Connection, Database};
use crate::error::{Kind, Result};
use crate::ledger::staging::{self, Chunk, Content};
use crate::ledger::{Drop, Part, drops, parts};
use crate::model::text::counted;
use crate::model::{Batch, Column, Counts};
use crate::table::select::common_kind;
use crate::table::{Conformer, Incoming, Newer, Publication, Spool};
use std::{collections::HashMap, sync::Arc};
use tokio_util::task::AbortOnDropHandle;

pub struct Staged {
    /// Locked, and in the order of their names.
    pub parts: Vec<Part>,
    /// What any part supplies.
    pub columns: Vec<Column>,
    pub counts: Counts,
    pub key_mark: Option<i64>,
}

impl Staged {
    /// Also makes the checks that need the whole drop.
    pub async fn lock(db: &mut Connection, listing: &Listing, facts: &Facts, max_rejects: Limit) -> Result<Staged> {
        let parts: Vec<_> = listing.parts.iter().map(|object| facts.parts[&facts.part_id(object)].clone()).collect();
        lock_all(db, &parts).await?;
        let (mut columns, mut counts) = (Vec::<Column>::new(), Counts::default());
        for (part, object) in parts.iter().zip(&listing.parts) {
            check_promise(object.promised_rows, part.rows_read).map_err(|error| error.at(&part.name))?;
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
        columns.iter_mut().for_each(|column| column.kind = db.dialect().stored_kind(&column.kind));
        let staged = Staged { parts, columns, counts, key_mark: None };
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

    /// Starts reading at once, over a second connection, so that the first can read the table meanwhile.
    pub fn read(
        &self,
        importer: &Importer,
        columns: &[Column],
        incoming: Incoming,
    ) -> impl Future<Output = Result<Incoming>> + use<> {
        let (database, format) = (importer.database.clone(), importer.job.format.clone());
        let reading = read_rows(database, format, self.parts.clone(), columns.to_vec(), incoming);
        let reading = AbortOnDropHandle::new(tokio::spawn(reading));
        async { reading.await? }
    }
}

async fn read_rows(
    database: Database,
    format: Arc<Format>,
    parts: Vec<Part>,
    columns: Vec<Column>,
    mut incoming: Incoming,
) -> Result<Incoming> {
    let plan = |(rank, part): (usize, &Part)| {
        (part.id, (rank as u64, Conformer::new(&part.staged_columns.0, &columns, &format)))
    };
    let mut by_part: HashMap<_, _> = parts.iter().enumerate().filter(|(_, part)| part.chunks > 0).map(plan).collect();
    let owners = by_part.keys().copied().collect();
    let mut take = |chunk: Chunk| {
        let Some((rank, conformer)) = by_part.get_mut(&chunk.owner) else { return Ok(()) };
        let batch = Batch::unpack(chunk.data)?;
        let conformed = conformer.as_mut().map(|conformer| conformer.conform(&batch)).transpose()?;
        match (chunk.content, &conformed) {
            (Content::Rows, None) => incoming.push_packed((*rank, chunk.number), chunk.data, &batch),
            (Content::Rows, Some(conformed)) => {
                incoming.push_packed((*rank, chunk.number), &conformed.pack(true), conformed)
            }
            _ => conformed.as_ref().unwrap_or(&batch).rows().try_for_each(|row| incoming.rejected.push_row(row)),
        }
    };
    let mut db = database.connect().await?;
    db.begin_reading().await?;
    staging::read(&mut db, owners, &mut take).await?;
    db.rollback().await;
    match parts.iter().map(Part::rows_loaded).sum::<u64>() {
        expected if expected == incoming.count() => Ok(incoming),
        expected => Err(Kind::Data
            .error(format!("staging has {} rows where the ledger counts {expected}", incoming.count()))
            .remedy("Load the drop again with --reload.")),
    }
}

pub(super) async fn read_newer_keys(db: &mut Connection, drop: &Drop, publication: &Publication) -> Result<Newer> {
    let newer = drops::newer(db, drop).await?;
    if newer.is_empty() {
        return Ok(Newer::Nothing);
    }
    // Keys are kept as encoded values, which fit only the key columns that they were made for.
    if newer.iter().any(|newer| newer.key_mark != Some(publication.key_mark())) {
        return Ok(Newer::Unknown);
    }
    let mut keys = Spool::default();
    let mut take = |chunk: Chunk| keys.push_packed((0, 0), chunk.data, Batch::unpack(chunk.data)?.len());
    staging::read(db, newer.iter().map(|newer| newer.id).collect(), &mut take).await?;
    Ok(Newer::Keys(Box::new(keys)))
}
