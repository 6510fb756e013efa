//! Keeps the keys that each drop upserted, so that an older version of a row cannot overwrite a newer one.
//!
//! The keys are kept in staging. The drop's `key_layout_hash` is a hash of their columns, and the ledger's details have the
//! columns for each hash.

use crate::config::Job;
use crate::db::{Connection, Table};
use crate::error::Result;
use crate::ledger::staging::{self, Chunk, Content};
use crate::ledger::{DropRecord, details, drops};
use crate::model::{Column, stable_id};
use crate::spill::Spool;
use crate::table::{KeyHistory, KeyLayout, KeyWriter, Publication};
use std::collections::HashMap;

/// Ledger format 1 has only the hash of a key's columns. To find them, every key of two or three columns among this
/// many is hashed and compared.
const MOST_GUESSED_COLUMNS: usize = 24;

fn layout_id(drop: &DropRecord, mark: i64) -> i64 {
    stable_id(&["keys", &drop.table_id.to_string(), &mark.to_string()])
}

pub(super) async fn save_keys(
    db: &mut Connection,
    drop: &DropRecord,
    layout: KeyLayout,
    keys: &mut Spool,
) -> Result<()> {
    details::save(db, &[(layout_id(drop, layout.mark()), layout)]).await?;
    staging::clear(db, [drop.id]).await?;
    let (dialect, mut entries) = (db.dialect(), keys.entries()?.into_iter().zip(0..));
    let mut next = || {
        let Some((entry, number)) = entries.next() else { return Ok(None) };
        let data = &keys.fetch(entry.extent)?;
        Ok(Some(Chunk { owner: drop.id, number, content: Content::Keys, data }.encode(dialect)))
    };
    staging::write(db, &mut next).await
}

/// Finds the drops that may have newer rows than `drop`: the later ones and, under `latest_by`, the earlier ones too.
pub(super) async fn read_history(
    db: &mut Connection,
    job: &Job,
    drop: &DropRecord,
    publication: &Publication,
) -> Result<KeyHistory> {
    let is_newer = |other: &DropRecord| !drop.date.is_empty() && other.date > drop.date;
    let others = match job.latest_by {
        Some(_) => drops::of_table(db, drop.table_id).await?,
        None if drop.date.is_empty() => Vec::new(),
        None => drops::newer(db, drop).await?,
    };
    let others: Vec<_> = others
        .iter()
        .filter(|other| other.key_layout_hash.is_some() || (is_newer(other) && other.rows_live > 0))
        .collect();
    let ids = others.iter().filter_map(|other| other.key_layout_hash).map(|mark| layout_id(drop, mark)).collect();
    let recorded = details::read::<KeyLayout>(db, ids).await?;

    let (table, mut writers, mut layouts) = (&publication.table, Vec::<KeyWriter>::new(), HashMap::new());
    for other in others {
        let layout = other.key_layout_hash.and_then(|mark| {
            let find = || recorded.get(&layout_id(drop, mark)).cloned().or_else(|| guess_layout(other, publication));
            layouts.entry(mark).or_insert_with(find).clone()
        });
        let layout = layout.filter(|layout| layout.key.iter().all(|column| has_column(table, column)));
        let (is_newer, has_select) = (is_newer(other), job.select.is_some() && other.job_id == drop.job_id);
        let columns = written_columns(other, table, has_select);
        let is_alike = |writer: &&mut KeyWriter| {
            (writer.is_newer, &writer.columns, &writer.layout) == (is_newer, &columns, &layout)
        };
        match writers.iter_mut().find(is_alike) {
            Some(writer) => writer.drops.push(other.id),
            None => writers.push(KeyWriter { is_newer, columns, layout, drops: vec![other.id] }),
        }
    }
    Ok(KeyHistory { writers, format: job.format.clone() })
}

fn has_column(table: &Table, column: &Column) -> bool {
    table.columns.iter().any(|other| other.name == column.name)
}

/// The table's columns that a drop wrote. Ledger format 1 has only the files' columns, which say nothing of that if a
/// `select` came between, so the drop is then taken to have written them all.
fn written_columns(drop: &DropRecord, table: &Table, has_select: bool) -> Vec<String> {
    if !drop.details.written_columns.is_empty() {
        return drop.details.written_columns.clone();
    }
    let published = &drop.published_columns.0;
    let are_the_tables =
        !has_select && !published.is_empty() && published.iter().all(|column| has_column(table, column));
    if are_the_tables { published } else { &table.columns }.iter().map(|column| column.name.clone()).collect()
}

/// Finds the key that has the drop's mark, with the types that its columns had then or have now.
fn guess_layout(drop: &DropRecord, publication: &Publication) -> Option<KeyLayout> {
    let own_key = publication.key_layout().key.into_iter().map(|column| column.name).collect();
    [&drop.published_columns.0, &publication.table.columns].into_iter().find_map(|columns| {
        let named = |names: &Vec<String>| {
            names.iter().filter_map(|name| columns.iter().find(|column| column.name == *name)).collect()
        };
        let few = || columns.iter().take(MOST_GUESSED_COLUMNS);
        let singles = columns.iter().map(|one| vec![one]);
        let pairs = few().flat_map(|one| few().map(move |two| vec![one, two]));
        let triples = pairs.clone().flat_map(|pair| few().map(move |three| [&pair[..], &[three]].concat()));
        [named(&own_key), named(&publication.table.primary_key)]
            .into_iter()
            .chain(singles.chain(pairs).chain(triples))
            .map(|key| KeyLayout { key: key.into_iter().cloned().collect(), latest_by: None })
            .find(|layout| Some(layout.mark()) == drop.key_layout_hash)
    })
}
