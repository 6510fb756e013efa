//! Moves the ledger's record of a table to the table's new name.

use super::{amend, part_ids, stamp};
use crate::db::{Connection, TableName};
use crate::error::{Kind, Result};
use crate::import::context::PassContext;
use crate::import::ending::Ending;
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::{TableRecord, drops, tables};
use crate::model::Hold;
use crate::model::text::shell_word;
use crate::table;

/// Another table in the ledger, whose rows the job's table may hold.
pub struct Predecessor {
    pub record: TableRecord,
    /// The evidence is strong enough to follow the rename without asking.
    pub is_certain: bool,
}

/// The ledger's other tables, without those that a person has declared unrelated to this one.
pub async fn candidates(db: &mut Connection, snapshot: &LedgerSnapshot) -> Result<Vec<TableRecord>> {
    let mut records = tables::all(db).await?;
    let unrelated = &snapshot.table_record.details.unrelated;
    records.retain(|record| record.id != snapshot.drop.table_id && !unrelated.contains(&record.id));
    Ok(records)
}

/// Returns the hold, unless the rename is certain or the person has denied it. Either of those starts over.
pub async fn follow_or_hold(db: &mut Connection, pass: PassContext<'_>, predecessor: Predecessor) -> Result<Ending> {
    let Predecessor { record, is_certain } = predecessor;
    if pass.allows(Hold::Table) {
        amend::table_record(db, pass.table_name, |table| table.details.unrelated.push(record.id)).await
    } else if is_certain {
        follow(db, pass, &record).await?;
        amend::start_over()
    } else {
        Ok(held(pass.table_name, &record))
    }
}

/// Does what `--renamed-from` asks, unless that has been done.
pub async fn take_over_record(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    old: &str,
) -> Result<()> {
    let mut records = tables::all(db).await?;
    let resolved = db.resolve(&table::parse_name(old)?).await?.to_string();
    let is_named = |record: &TableRecord| record.name == old || record.name.eq_ignore_ascii_case(&resolved);
    records.retain(|record| record.id != snapshot.drop.table_id && is_named(record));
    let unknown = || Kind::Usage.error(format!("--renamed-from: the ledger knows no other table named {old}"));
    let record = records.iter().min_by_key(|record| record.name != resolved).ok_or_else(unknown)?;
    // The flag may be left in a command that is run again, and a second exchange of the records would undo the first.
    if let (Some(table), true) = (&snapshot.table, snapshot.table_record.details.exchanged_with == Some(record.id)) {
        let is_done = match part_ids::holds_rows_of(db, table, record.id).await? {
            Some(false) => true,
            _ => stamp::read_if_changed(db, &snapshot.table_record, table).await?.is_none(),
        };
        if is_done {
            return Ok(());
        }
    }
    follow(db, pass, record).await
}

async fn follow(db: &mut Connection, pass: PassContext<'_>, old: &TableRecord) -> Result<()> {
    let (name, is_gone) = (pass.table_name, !exists(db, &old.name).await?);
    tables::lock(db, name).await?;
    let old = tables::lock_also(db, old).await?;
    // Another process may have moved the record already.
    if drops::has_written(db, old.id).await? {
        let new = tables::find(db, name).await?;
        tables::exchange(db, &old, &new).await?;
        if is_gone {
            drops::detach_from_jobs(db, old.id).await?;
        }
        if pass.rules().is_idempotent {
            // Nothing proves that the table has the old one's rows, and publishing a drop again does no harm.
            drops::mark_for_republish(db, new.id).await?;
        }
        pass.log.note(format!(
            "{name} was called {}, so the record of what that table was given now counts for it",
            old.name
        ));
    }
    db.commit().await
}

/// The hold for a table that may have the rows of `old`. The command that it prints is the one that cannot double rows.
pub fn held(name: &TableName, old: &TableRecord) -> Ending {
    let flags = format!("--renamed-from {}", shell_word(&old.name));
    let message = format!(
        "{name} may already hold the rows that were appended to {}. If it is that table or takes its place, \
         pass {flags}. If it has none of those rows, pass --allow table",
        old.name
    );
    Ending { flags: Some(flags), ..Ending::held(vec![Hold::Table], message) }
}

/// Whether a table of the recorded name exists. The ledger joins schema and name with a dot, and a name may itself
/// contain one, so both readings are tried.
pub async fn exists(db: &mut Connection, recorded: &str) -> Result<bool> {
    let qualified = recorded.split_once('.').filter(|_| !db.database().has_one_writer());
    let spellings = qualified.map(|(schema, name)| (Some(schema), name)).into_iter().chain([(None, recorded)]);
    for (schema, name) in spellings.collect::<Vec<_>>() {
        match db.describe(&TableName { schema: schema.map(Into::into), name: name.into() }).await {
            Ok(None) => {}
            // The name belongs to a view, which often takes a renamed table's place.
            Err(error) if error.kind == Kind::Usage => {}
            Err(error) if error.kind == Kind::Transient => return Err(error),
            Ok(Some(_)) | Err(_) => return Ok(true),
        }
    }
    Ok(false)
}
