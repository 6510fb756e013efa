//! Keeps an upsert from taking the table back in time, column by column.
//!
//! A value stays if a drop that supplied its column has a later version of the row: a greater `latest_by`, or else a
//! later date. This drop's other values for that row are still written. Such another drop is called a rival here.

use super::history::{KeyHistory, KeyWriter, send_keys};
use crate::db::Connection;
use crate::db::ops::{KeyedRows, Overtaken, Scratch, Versions};
use crate::error::Result;
use crate::model::{Column, ColumnType, Values};
use crate::spill::{Hashes, RowSet, Spool, hash_row};
use crate::table::Publication;
use crate::table::transfer::{copy_row, fill};

/// The new rows for which the table has a greater `latest_by`, whoever wrote it.
const BEHIND_TABLE: Overtaken = Overtaken::InTable { unless_by: &[] };

/// Gives the new rows the table's values where those are later. Then discards the rows that would change nothing, and
/// returns how many they were. `own_keys` are the keys of all this drop's rows.
pub async fn discard(
    db: &mut Connection,
    publication: &Publication,
    new: &KeyedRows<'_>,
    own_keys: &mut Spool,
    history: &KeyHistory,
) -> Result<u64> {
    let (updatable, latest_by) = (publication.updatable_compared_columns(), publication.latest_by_column());
    let versions = Versions { new, latest_by };
    let supplies_all = |writer: &KeyWriter| updatable.iter().all(|column| writer.supplies(column));
    let supplies_version = |writer: &KeyWriter| latest_by.is_some_and(|column| writer.supplies(column));
    // If another job writes `latest_by` but not all our columns, the table's version says nothing about those others.
    let shares_version =
        |writer: &KeyWriter| writer.layout.is_some() && supplies_version(writer) && !supplies_all(writer);
    let is_version_shared = history.writers.iter().any(shares_version) && versions.any(db, BEHIND_TABLE).await?;
    let is_rival = |writer: &&KeyWriter| {
        (writer.is_newer || (is_version_shared && writer.layout.is_some()))
            && (supplies_all(writer) || updatable.iter().any(|column| writer.supplies(column)))
    };
    let rivals: Vec<_> = history.writers.iter().filter(is_rival).collect();
    let rival_keys = send_keys(db, publication, own_keys, &rivals, &history.format).await?;

    let mut stale = 0;
    if latest_by.is_some() {
        let sharers = rivals.iter().zip(&rival_keys).filter(|(rival, _)| is_version_shared && shares_version(rival));
        let sharers: Vec<_> = sharers.filter_map(|(_, keys)| keys.as_ref()).collect();
        stale += versions.discard(db, "earlier", Overtaken::InTable { unless_by: &sharers }).await?;
    }
    let mut has_kept_some = false;
    for (index, (rival, keys)) in rivals.iter().zip(&rival_keys).enumerate() {
        let overtaken = match rival.is_newer {
            true => Overtaken::ByNewerDrop(keys.as_ref()),
            false if supplies_version(rival) => Overtaken::ByLaterVersion(keys.as_ref()),
            false => continue,
        };
        let label = format!("overtaken_{index}");
        if supplies_all(rival) {
            stale += versions.discard(db, &label, overtaken).await?;
        } else {
            // `latest_by` is left until after the loop, because the other rivals are judged by it.
            let is_theirs = |column: &&Column| rival.supplies(column) && Some(*column) != latest_by;
            let theirs: Vec<_> = updatable.iter().filter(is_theirs).cloned().collect();
            has_kept_some |= versions.keep_table_values(db, &label, overtaken, &theirs).await?;
        }
    }
    if let Some(latest_by) = latest_by.filter(|_| is_version_shared) {
        has_kept_some |=
            versions.keep_table_values(db, "behind", BEHIND_TABLE, std::slice::from_ref(latest_by)).await?;
    }
    Ok(stale + if has_kept_some { discard_unchanged(db, publication, new).await? } else { 0 })
}

/// Discards the new rows that equal the table's. They are compared by hash, since SQL cannot compare every type.
async fn discard_unchanged(db: &mut Connection, publication: &Publication, new: &KeyedRows<'_>) -> Result<u64> {
    let compared = publication.compared_values().after_number();
    let (mut ours, mut theirs, mut numbers) = (<Hashes>::default(), <Hashes>::default(), Spool::default());
    let mut take = |row: &[u8]| {
        numbers.push_row(Values::split(row, 1).0)?;
        ours.push(hash_row(compared.of(row)))
    };
    new.scan_numbered(db, &mut take).await?;
    new.scan_table_numbered(db, &mut |row| theirs.push(hash_row(compared.of(row)))).await?;

    let (changed, _) = ours.unpaired(&RowSet::default(), &mut theirs)?;
    let unchanged = Scratch::create(db, "same", &[Column::new("picked", ColumnType::BIGINT)], &[]).await?;
    fill(db, &unchanged, &mut numbers, Some(&changed.complement(ours.count())), &copy_row).await?;
    new.discard_listed(db, &unchanged).await
}
