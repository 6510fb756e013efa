//! Applies a difference by key. Only the rows that changed are sent, and the database's own equality pairs them.

use super::circular::{self, Cycle};
use super::history::KeyHistory;
use super::write::{self, Leaving, Written};
use super::{remove, stale, update};
use crate::db::ops::{KeyedRows, LocatedRows, Scratch};
use crate::db::{Connection, Visibility};
use crate::error::{Kind, Result};
use crate::model::{Counts, text::counted};
use crate::table::columns::project;
use crate::table::transfer::{copy_row, fill};
use crate::table::{Difference, Incoming, Live, Publication, referrers};

/// Also returns how many of the table's rows stay only because their new versions were rejected.
pub async fn replace(
    db: &mut Connection,
    publication: &Publication,
    incoming: &mut Incoming,
    live: &mut Live,
    difference: &Difference,
) -> Result<(Counts, u64)> {
    if difference.new.count() == 0 && difference.old.count() == 0 {
        return Ok((Counts::default(), 0));
    }
    let (new, changed) = send_new(db, publication, incoming, difference).await?;
    let (mut leaving, mut spared) = (None, 0);
    if difference.old.count() > 0 {
        let rows = remove::list(db, publication, live, &difference.old).await?;
        let updated = rows.unlist_one_for_each(db, new.scratch()).await?;
        spared = spare_rejected(db, publication, incoming, &rows).await?;
        let count = difference.old.count() - updated - spared;
        leaving = (count > 0).then_some(Leaving { rows, count });
    }
    let written = write_rows(db, publication, &new, changed, leaving.as_ref()).await?;
    check_written(db, publication, &new, &written, written.updated + written.added < changed).await?;
    Ok((written.counts(changed), spared))
}

pub async fn upsert(
    db: &mut Connection,
    publication: &Publication,
    incoming: &mut Incoming,
    difference: &Difference,
    history: Option<&KeyHistory>,
) -> Result<Counts> {
    if difference.new.count() == 0 {
        return Ok(Counts::default());
    }
    let (new, sent) = send_new(db, publication, incoming, difference).await?;
    let stale = match history {
        Some(history) => stale::discard(db, publication, &new, &mut incoming.keys, history).await?,
        None => 0,
    };
    let changed = sent - stale;
    let written = write_rows(db, publication, &new, changed, None).await?;
    let total = written.updated + written.added;
    // If several of the table's rows have one key they are all updated, and their count could hide a skipped row.
    let falls_short = total < changed
        || (!write::is_key_unique(publication)
            && db.backend().has_hooks(db, &publication.table.name).await? == Some(true)
            && total < new.count_pairs(db).await?);
    check_written(db, publication, &new, &written, falls_short).await?;
    Ok(Counts { duplicate: stale, ..written.counts(changed) })
}

/// Sends the drop's rows that the table lacks to a scratch table. Also returns how many they are.
async fn send_new<'a>(
    db: &mut Connection,
    publication: &'a Publication,
    incoming: &mut Incoming,
    difference: &Difference,
) -> Result<(KeyedRows<'a>, u64)> {
    let scratch = Scratch::create(db, "new", &publication.columns, &publication.key_columns()).await?;
    let count = fill(db, &scratch, &mut incoming.rows, Some(&difference.new), &copy_row).await?;
    Ok((KeyedRows::new(&publication.rows, scratch), count))
}

/// Takes the rows whose new version was rejected off the list of rows to delete, and returns how many they were.
async fn spare_rejected(
    db: &mut Connection,
    publication: &Publication,
    incoming: &mut Incoming,
    old: &LocatedRows<'_>,
) -> Result<u64> {
    if incoming.rejected.rows() == 0 {
        return Ok(0);
    }
    let key = publication.key_columns();
    let key_only = |_, row: &[u8], out: &mut Vec<u8>| project(row, publication.key.iter().copied(), out);
    let rejected = Scratch::create(db, "rejected", &key, &key).await?;
    fill(db, &rejected, &mut incoming.rejected, None, &key_only).await?;
    old.unlist_all_with(db, &rejected).await
}

async fn write_rows(
    db: &mut Connection,
    publication: &Publication,
    new: &KeyedRows<'_>,
    changed: u64,
    leaving: Option<&Leaving<'_>>,
) -> Result<Written> {
    match Cycle::of(db, &publication.table.name).await? {
        Some(cycle) => circular::write(db, publication, new, leaving, &cycle).await,
        None => write::in_order(db, publication, new, changed, leaving).await,
    }
}

/// Looks at the table again if there is a doubt that every new row arrived. `falls_short` says that the database
/// reported fewer writes than there were rows.
async fn check_written(
    db: &mut Connection,
    publication: &Publication,
    new: &KeyedRows<'_>,
    written: &Written,
    falls_short: bool,
) -> Result<()> {
    let table = &publication.table.name;
    // If a trigger changes keys, a row that was deleted and one that was added may be the same.
    let may_have_cascaded = written.removed > 0 && written.added > 0 && referrers::may_cascade(db, table).await?;
    let may_be_hidden = written.added > 0 && db.backend().visibility(db, table).await? != Visibility::All;
    if (falls_short || may_be_hidden || may_have_cascaded)
        && let missing @ 1.. = new.count_unpaired(db).await?
    {
        let missing = counted(missing, "row");
        return Err(match falls_short || may_be_hidden {
            true => Kind::Refused
                .error(format!("{missing} of the drop did not arrive in the table"))
                .remedy("Nothing was changed. Look for a trigger, rule or policy that skips, moves or hides its rows."),
            false => Kind::Refused
                .error(format!(
                    "a trigger changes the key of {missing} of the drop, so a row that stays could be deleted and \
                     added again, which would cascade to the rows that point at it"
                ))
                .remedy("Nothing was changed. Spell the keys as the table does, in the files or with select."),
        });
    }
    if falls_short { update::check_skipped(db, publication, new).await } else { Ok(()) }
}
