//! Reads the staged rows and the table's, checks the holds, and writes what differs.

use super::mode::{Comparison, PublishMode};
use super::select;
use super::staged::{StagedDrop, check_rejects};
use crate::db::{Connection, Table};
use crate::error::{Error, Result};
use crate::import::context::PassContext;
use crate::import::ending::Ending;
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::parts;
use crate::model::{Column, Counts};
use crate::table::select::Select;
use crate::table::{self, ChangeLog, Difference, Incoming, Live, LockWaits, Publication};
use jiff::Timestamp;

pub enum Applied {
    Held(Ending),
    Written(TableChange),
}

#[derive(Default)]
pub struct TableChange {
    pub counts: Counts,
    /// The names of the table's columns that the drop supplied.
    pub columns: Vec<String>,
    /// A hash of the key's columns, if the drop's keys were kept.
    pub key_layout_hash: Option<i64>,
}

/// What a publish has read of the table.
enum TableRows {
    Hashed(Box<Live>),
    /// A rebuild compares nothing, so it only counts the rows.
    Counted(u64),
}

impl TableRows {
    fn count(&self) -> u64 {
        match self {
            TableRows::Hashed(live) => live.count(),
            TableRows::Counted(rows) => *rows,
        }
    }
}

/// Any wait for an application's locks is limited, and an error then names who holds them.
pub async fn apply(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    mode: &'static dyn PublishMode,
    table: &Table,
    staged: &StagedDrop,
) -> Result<Applied> {
    let lock_waits = LockWaits::limit(db).await?;
    let applied = lock_waits.watch(Box::pin(compare_and_write(db, pass, snapshot, mode, table, staged))).await?;
    lock_waits.lift(db).await.map(|()| applied)
}

async fn compare_and_write(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    mode: &'static dyn PublishMode,
    table: &Table,
    staged: &StagedDrop,
) -> Result<Applied> {
    table::hold_shape(db, table).await?;
    let select = select::prepare(db, pass, snapshot, staged).await?;
    let mut publication = publication(db, pass, table, staged, select.as_ref())?;
    publication.check_referrers(db).await?;
    publication.starts_empty = !publication.has_more_than(db, 0).await?;

    // The staged rows and the table are read at the same time.
    let reading = match select {
        Some(_) => staged.read(pass, &staged.columns, Incoming::unhashed()),
        None => staged.read(pass, &publication.columns, Incoming::new(&publication)),
    };
    let table_rows = read_table(db, pass, mode, &publication, staged.counts.loaded).await?;
    let (mut incoming, mut counts) = (db.while_alive(reading).await??, staged.counts);
    if let Some(select) = select {
        (incoming, counts) = select::run(db, pass, snapshot, &publication, staged, select, incoming).await?;
    }
    let mut incoming = incoming.respelled(db, &publication).await?;
    let collisions = incoming.remove_duplicates(db, &publication).await?;
    let rejected_by_select = counts.rejected - staged.counts.rejected;
    counts.rejected += collisions.count;
    counts.loaded = counts.loaded.saturating_sub(collisions.count);
    if let Some(first) = collisions.rejects.first() {
        check_rejects(counts, pass.job.max_rejects, &first.to_string())?;
    }
    parts::save_rejects(db, snapshot.drop.id, rejected_by_select, &collisions.rejects).await?;
    let table_rows = match table_rows {
        Some(rows) => rows,
        None => TableRows::Hashed(Live::read_matching(db, &publication, &mut incoming).await?.into()),
    };
    if let Some(held) = find_holds(pass, snapshot, mode, staged, incoming.count(), table_rows.count()) {
        return Ok(Applied::Held(held));
    }

    let duplicates = incoming.duplicate_count() - collisions.count;
    let (written, key_layout_hash) = match table_rows {
        TableRows::Hashed(live) => write_difference(db, pass, snapshot, mode, &publication, incoming, *live).await?,
        TableRows::Counted(rows) => (publication.rebuild(db, &mut incoming, rows).await?, None),
    };
    if written.added > 0 {
        table::advance_sequences(db, table, &publication.columns).await?;
    }
    let Counts { read, loaded, rejected, filtered, .. } = counts;
    let counts = Counts { read, loaded, rejected, filtered, duplicate: duplicates + written.duplicate, ..written };
    let columns = publication.columns.iter().map(|column| column.name.clone()).collect();
    Ok(Applied::Written(TableChange { counts, columns, key_layout_hash }))
}

/// The ending for the holds that apply and are not allowed, if there are any.
pub fn find_holds(
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    mode: &dyn PublishMode,
    staged: &StagedDrop,
    rows: u64,
    live_rows: u64,
) -> Option<Ending> {
    let found = mode.holds(pass, snapshot, &staged.parts, rows, live_rows);
    let (holds, reasons): (Vec<_>, Vec<_>) = found.into_iter().filter(|(hold, _)| !pass.allows(*hold)).unzip();
    (!holds.is_empty()).then(|| Ending::held(holds, reasons.join("; ")))
}

fn publication(
    db: &Connection,
    pass: PassContext<'_>,
    table: &Table,
    staged: &StagedDrop,
    select: Option<&Select>,
) -> Result<Publication> {
    let (job, scope) = (pass.job, pass.scope(table)?);
    let is_supplied = |column: &&Column| {
        !column.generated
            && (staged.columns.is_empty() || staged.columns.iter().any(|staged| staged.name == column.name))
    };
    let columns = match select {
        Some(select) => select.supplied(table, &scope, job.new_columns)?,
        None => table.columns.iter().filter(is_supplied).cloned().collect(),
    };
    let drop = pass.request.date.map_or_else(|| pass.request.place(job), |date| date.to_string());
    let log = job.changes.then(|| ChangeLog { drop, at: Timestamp::now() });
    Publication::new(db.dialect(), job, table.clone(), columns, &scope, log)
}

/// Returns None if only the rows with the drop's keys are worth reading, which has to wait until those are known.
async fn read_table(
    db: &mut Connection,
    pass: PassContext<'_>,
    mode: &dyn PublishMode,
    publication: &Publication,
    drop_rows: u64,
) -> Result<Option<TableRows>> {
    Ok(if publication.rebuilds {
        Some(TableRows::Counted(publication.count_rows(db).await?))
    } else if publication.starts_empty {
        Some(TableRows::Hashed(Box::default()))
    } else if mode.reads_whole_table(db, publication, drop_rows).await? {
        Some(TableRows::Hashed(Live::read(db, publication, pass.job.parallel).await?.into()))
    } else {
        None
    })
}

async fn write_difference(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    mode: &'static dyn PublishMode,
    publication: &Publication,
    mut incoming: Incoming,
    mut live: Live,
) -> Result<(Counts, Option<i64>)> {
    let owned_publication = publication.clone();
    let compare = tokio::task::spawn_blocking(move || {
        let difference = Difference::between(&mut incoming, &mut live)?;
        let mut comparison = Comparison { incoming, live, difference };
        let advice = mode.advise(&owned_publication, &mut comparison)?;
        Ok::<_, Error>((comparison, advice))
    });
    let (mut comparison, advice) = db.while_alive(compare).await???;
    advice.into_iter().for_each(|advice| pass.log.note(advice));
    let written = mode.write(db, pass, snapshot, publication, &mut comparison).await?;
    // Closing large temporary files takes a while, which the commit need not wait for.
    tokio::task::spawn_blocking(move || drop(comparison));
    Ok(written)
}
