//! Notices that a table's rows are recorded under another table's name, or in another ledger.

use super::{Finding, is_from_job, stamp, tags};
use crate::db::{Connection, Table, TableName};
use crate::error::{Kind, Result};
use crate::import::run::{Ending, Run};
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::others::{self, OtherLedger};
use crate::ledger::{DropRecord, TableRecord, drops, tables};
use crate::model::Hold;
use crate::model::text::shell_word;
use crate::table::{self, Scope};

/// Another table of the ledger, whose rows the job's table may hold.
struct Predecessor {
    record: TableRecord,
    /// Nothing is left to ask a person.
    is_certain: bool,
}

impl Run<'_> {
    /// Runs before parts are loaded.
    pub(super) async fn check_table(&mut self, db: &mut Connection, snapshot: &LedgerSnapshot) -> Result<Finding> {
        let finding = match &snapshot.table {
            Some(table) => self.check_existing(db, snapshot, table).await?,
            None => Finding::Agrees,
        };
        if let Finding::Agrees = finding {
            others::announce(db, &snapshot.name).await?;
        }
        Ok(finding)
    }

    async fn check_existing(
        &mut self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        table: &Table,
    ) -> Result<Finding> {
        let name = &snapshot.name;
        let has_rows = table::has_more_than(db, name, &Scope::default(), 0).await?;
        // A process that is appending the first part commits its rows and its record together, so this order is safe.
        // A table that a consumer drains is the same table when it is empty.
        let may_be_known = has_rows || self.allows(Hold::Emptied);
        let is_new = may_be_known && !drops::has_written(db, snapshot.drop.table_id).await?;

        if may_be_known
            && let Some(Predecessor { record, is_certain }) = self.predecessor(db, snapshot, table, is_new).await?
        {
            if self.allows(Hold::Table) {
                return amend(db, name, |table| table.details.unrelated.push(record.id)).await;
            } else if is_certain {
                self.follow_rename(db, name, &record).await?;
                return Ok(Finding::Corrected);
            }
            return Ok(held_for(name, &record));
        }

        let details = &snapshot.table_record.details;
        // A server may have many ledgers, so they are asked once for each drop.
        if details.is_sole_ledger || (details.stamp.is_some() && snapshot.own_parts().next().is_some()) {
            return Ok(Finding::Agrees);
        }
        let could_double = is_new && has_rows && !self.importer.job.mode.is_staged();
        let reason = others::find(db, name).await?.into_iter().find_map(|other| match other {
            OtherLedger::Loads(schema) => Some(format!("the ledger in {schema} already loads {name}")),
            OtherLedger::Unreadable(schema) => could_double
                .then(|| format!("{name} has rows, and a ledger in {schema} that this user cannot read may load it")),
        });
        let reason = match reason {
            None if could_double
                && details.unrelated.is_empty()
                && table::part_ids::has_tagged_rows(db, table).await?
                // Another process may have appended them just now.
                && !drops::has_written(db, snapshot.drop.table_id).await? =>
            {
                format!("{name} has appended rows that this ledger has no record of")
            }
            None => return Ok(Finding::Agrees),
            Some(reason) => reason,
        };
        if self.allows(Hold::Ledger) {
            return amend(db, name, |table| table.details.is_sole_ledger = true).await;
        }
        Ok(Finding::Stop(Ending::held(
            Hold::Ledger,
            format!(
                "{reason}, and two ledgers would each load the same files. Connect with the role and default database \
                 that loaded it. If none of this job's files is in it yet and no other ledger will load them, pass --allow ledger"
            ),
        )))
    }

    /// `is_new`: the ledger has never written to the table.
    async fn predecessor(
        &self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        table: &Table,
        is_new: bool,
    ) -> Result<Option<Predecessor>> {
        let job = &self.importer.job;
        let mut same_files = Vec::new();
        if !is_new && !job.mode.is_staged() {
            same_files = drops::in_other_tables(db, &snapshot.drop).await?;
        }
        if !is_new && same_files.is_empty() {
            return Ok(None);
        }
        let mut doubtful = None;
        for record in tables::all(db).await? {
            let is_other =
                record.id != snapshot.drop.table_id && !snapshot.table_record.details.unrelated.contains(&record.id);
            if !is_other || !(is_new || same_files.iter().any(|drop| drop.table_id == record.id)) {
                continue;
            }
            let drops = drops::latest_of_each_job(db, record.id).await?;
            let is_related = !is_new || drops.iter().any(|drop| is_from_job(job, drop));
            if drops.is_empty() || (job.mode.is_staged() && !is_related) {
                continue;
            }
            let is_gone = !exists(db, &record.name).await?;
            let has_its_columns = |drop: &DropRecord| {
                drop.details.written_columns.iter().all(|name| table.columns.iter().any(|column| column.name == *name))
            };
            let is_suspect = match (job.mode.is_staged(), is_gone) {
                (true, _) => is_gone,
                (false, true) => is_related || drops.iter().any(has_its_columns),
                (false, false) => is_new && is_related,
            };
            if !is_suspect {
                continue;
            }
            let is_drained = is_new && !table::has_more_than(db, &table.name, &Scope::default(), 0).await?;
            let holds_its_rows = match (job.mode.is_staged(), is_drained) {
                (true, _) => Some(true),
                (false, true) => Some(is_gone && is_related),
                (false, false) => tags::holds_rows_of(db, table, record.id).await?,
            };
            if holds_its_rows == Some(false) {
                continue;
            }
            let is_certain = holds_its_rows.is_some() && is_gone && is_new;
            if is_certain {
                return Ok(Some(Predecessor { record, is_certain }));
            }
            doubtful.get_or_insert(Predecessor { record, is_certain });
        }
        Ok(doubtful)
    }

    /// Does what `--renamed-from` asks, unless that has been done.
    pub(super) async fn take_over_record(
        &mut self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        old: &str,
    ) -> Result<()> {
        let mut records = tables::all(db).await?;
        let resolved = db.resolve(&table::parse_name(old)?).await?.to_string();
        let is_named = |record: &TableRecord| record.name == old || record.name.eq_ignore_ascii_case(&resolved);
        records.retain(|record| record.id != snapshot.drop.table_id && is_named(record));
        let unknown = || Kind::Usage.error(format!("--renamed-from: the ledger knows no other table named {old}"));
        let record = records.iter().min_by_key(|record| record.name != resolved).ok_or_else(unknown)?;
        // The flag may be left in a command that is run again, and a second exchange would undo the first.
        if let (Some(table), true) = (&snapshot.table, snapshot.table_record.details.exchanged_with == Some(record.id))
        {
            let is_done = match tags::holds_rows_of(db, table, record.id).await? {
                Some(false) => true,
                _ => !stamp::has_changed(db, &snapshot.table_record, table).await?,
            };
            if is_done {
                return Ok(());
            }
        }
        self.follow_rename(db, &snapshot.name, record).await
    }

    async fn follow_rename(&mut self, db: &mut Connection, name: &TableName, old: &TableRecord) -> Result<()> {
        let is_gone = !exists(db, &old.name).await?;
        drops::lock_table(db, name).await?;
        let old = tables::lock_also(db, old).await?;
        // Another process may have been first.
        if drops::has_written(db, old.id).await? {
            let new = tables::find(db, name).await?;
            tables::exchange(db, &old, &new).await?;
            if is_gone {
                drops::disown(db, old.id).await?;
            }
            if self.importer.job.mode.is_staged() {
                // Nothing proves that the rows came along, and to publish a drop again does no harm.
                drops::doubt_live(db, new.id).await?;
            }
            self.note(format!(
                "{name} was called {}, so the record of what that table was given now counts for it",
                old.name
            ));
        }
        db.commit().await
    }
}

/// The hold of a table that may have the rows of another's record. Its command is the answer that doubles no row.
pub(super) fn held_for(name: &TableName, old: &TableRecord) -> Finding {
    let flags = format!("--renamed-from {}", shell_word(&old.name));
    let message = format!(
        "{name} may already hold the rows that were appended to {}. If it is that table or takes its place, \
         pass {flags}. If it has none of those rows, pass --allow table",
        old.name
    );
    Finding::Stop(Ending { flags: Some(flags), ..Ending::held(Hold::Table, message) })
}

/// Records a person's answer.
pub(super) async fn amend(
    db: &mut Connection,
    name: &TableName,
    change: impl FnOnce(&mut TableRecord),
) -> Result<Finding> {
    drops::lock_table(db, name).await?;
    let mut record = tables::find(db, name).await?;
    change(&mut record);
    tables::save(db, &record).await?;
    db.commit().await.map(|()| Finding::Corrected)
}

/// The ledger keeps a schema and a name as one text, and a name may have a dot in it.
async fn exists(db: &mut Connection, recorded: &str) -> Result<bool> {
    let qualified = recorded.split_once('.').filter(|_| !db.database().has_one_writer());
    let spellings = qualified.map(|(schema, name)| (Some(schema), name)).into_iter().chain([(None, recorded)]);
    for (schema, name) in spellings.collect::<Vec<_>>() {
        match db.describe(&TableName { schema: schema.map(Into::into), name: name.into() }).await {
            // A view often takes a renamed table's place.
            Ok(None) => {}
            Err(error) if error.kind == Kind::Usage => {}
            Err(error) if error.kind == Kind::Passing => return Err(error),
            Ok(Some(_)) | Err(_) => return Ok(true),
        }
    }
    Ok(false)
}
