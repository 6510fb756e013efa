//! Writes to a table whose foreign keys lead back to it, as from an employee to a manager.
//!
//! No one order of deletes, updates and inserts suits every such drop, so the steps are tried until each has passed.
//! A delete can cascade to rows that should stay, so it is tried last, and its effect is checked.

use super::write::{Leaving, Written, log_new};
use super::{remove, update};
use crate::db::ops::{KeyedRows, Subset};
use crate::db::{Connection, ForeignKey, Savepoint, TableName};
use crate::error::{Kind, Result, failpoint};
use crate::model::{Column, text::counted};
use crate::spill::{Hashes, RowSet, hash_row};
use crate::table::Publication;
use crate::table::columns::union;

const ATTEMPT: Savepoint = Savepoint("attempt");

/// The foreign keys of such a table.
pub struct Cycle {
    /// The names of the columns of all its foreign keys.
    columns: Vec<String>,
    /// The foreign keys that point straight at the table itself.
    self_references: Vec<ForeignKey>,
}

impl Cycle {
    /// None if no chain of foreign keys leads back to the table.
    pub async fn of(db: &mut Connection, table: &TableName) -> Result<Option<Cycle>> {
        let mut own = db.backend().foreign_keys(db, table).await?;
        let (mut pending, mut seen): (Vec<_>, _) = (own.iter().map(|key| key.parent.clone()).collect(), Vec::new());
        while let Some(next) = pending.pop() {
            if next == *table {
                let columns = own.iter().flat_map(|key| &key.columns).map(|(name, _)| name.clone()).collect();
                own.retain(|key| key.parent == *table);
                return Ok(Some(Cycle { columns, self_references: own }));
            } else if !seen.contains(&next) {
                pending.extend(db.backend().foreign_keys(db, &next).await?.into_iter().map(|key| key.parent));
                seen.push(next);
            }
        }
        Ok(None)
    }
}

#[derive(Clone, Copy)]
enum WriteStep<'a> {
    Update,
    Add,
    /// MySQL checks a foreign key after each row, so there a row may have to be deleted before the one that it points
    /// at.
    Remove {
        leaving: &'a Leaving<'a>,
        leaves_first: bool,
    },
}

/// A step that the database refuses is tried again after the next one that it accepts.
pub async fn write(
    db: &mut Connection,
    publication: &Publication,
    new: &KeyedRows<'_>,
    leaving: Option<&Leaving<'_>>,
    cycle: &Cycle,
) -> Result<Written> {
    log_new(db, publication, new).await?;
    // If the inserts come first, the update must not take in the rows that they added.
    let present = new.pick_paired(db, "present").await?;
    let mut pending = vec![WriteStep::Update, WriteStep::Add];
    if let Some(leaving) = leaving {
        pending.extend([false, true].map(|leaves_first| WriteStep::Remove { leaving, leaves_first }));
    }

    let (mut written, mut refusals) = (Written::default(), Vec::new());
    while let Some(&step) = pending.get(refusals.len()) {
        ATTEMPT.set(db).await?;
        let attempt = match step {
            WriteStep::Update => {
                update::update(db, publication, new, Some(&present)).await.map(|rows| written.updated = rows)
            }
            WriteStep::Add => new.insert_unpaired(db).await.map(|rows| written.added = rows),
            WriteStep::Remove { leaving, leaves_first } => {
                remove_no_others(db, publication, leaving, cycle, leaves_first).await.map(|rows| written.removed = rows)
            }
        };
        match attempt {
            Ok(()) => {
                // Either way of removing does the work of both.
                pending.retain(|other| std::mem::discriminant(other) != std::mem::discriminant(&step));
                refusals.clear();
                failpoint("mid-publish")?;
                ATTEMPT.release(db).await?;
            }
            Err(refusal) if refusal.kind.is_refusal() => {
                ATTEMPT.roll_back(db).await?;
                refusals.push(refusal);
            }
            Err(error) => return Err(error),
        }
    }
    refusals.into_iter().next().map_or(Ok(written), Err)
}

/// Deletes the leaving rows. It fails if that also deletes another row in scope, or changes a foreign key that the drop
/// supplies. The database does not count what a cascade does, so the keys are hashed before and after.
async fn remove_no_others(
    db: &mut Connection,
    publication: &Publication,
    leaving: &Leaving<'_>,
    cycle: &Cycle,
    leaves_first: bool,
) -> Result<u64> {
    let is_link = |column: &&Column| cycle.columns.iter().any(|name| name.eq_ignore_ascii_case(&column.name));
    let links: Vec<_> = publication.columns.iter().filter(is_link).cloned().collect();
    let columns = union(&publication.key_columns(), &links);
    let mut before = hash_columns(db, publication, &columns).await?;
    let leaves_first = leaves_first.then_some(&cycle.self_references[..]);
    remove::listed(db, publication, &leaving.rows, leaving.count, leaves_first).await?;
    let mut after = hash_columns(db, publication, &columns).await?;
    let gone = before.unpaired(&RowSet::default(), &mut after)?.0.count();
    if gone <= leaving.count {
        return Ok(gone);
    }
    Err(Kind::Refused
        .error(format!(
            "to delete the rows that the drop lacks would cascade to {} that it has",
            counted(gone - leaving.count, "row")
        ))
        .remedy("Nothing was changed. Correct the files, in which rows point at others that are missing."))
}

async fn hash_columns(db: &mut Connection, publication: &Publication, columns: &[Column]) -> Result<Hashes> {
    let mut hashes = <Hashes>::default();
    publication.rows.scan(db, columns, Subset::All, &mut |row| hashes.push(hash_row(row))).await?;
    Ok(hashes)
}
