//! A table's stamp, which changes when another table takes its name: a backup, or one that was filled on the side.

use crate::db::{Connection, Table};
use crate::error::Result;
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::TableRecord;
use crate::ledger::tables::{self, Stamp};
use crate::table::{self, part_ids};

async fn read(db: &mut Connection, table: &Table) -> Result<Stamp> {
    Ok(Stamp { object: table::object_id(db, &table.name).await?, tag: part_ids::first_tag(db, table).await? })
}

/// Returns the table's stamp if the record has another one.
pub async fn read_if_changed(db: &mut Connection, record: &TableRecord, table: &Table) -> Result<Option<Stamp>> {
    let Some(recorded) = &record.details.stamp else { return Ok(None) };
    Ok(Some(read(db, table).await?).filter(|stamp| stamp != recorded))
}

/// Records that the table as it is now is the one that the ledger describes. The caller holds the table's lock.
pub async fn save(db: &mut Connection, snapshot: &LedgerSnapshot) -> Result<()> {
    let Some(table) = &snapshot.table else { return Ok(()) };
    let stamp = Some(read(db, table).await?);
    if stamp != snapshot.table_record.details.stamp {
        let mut record = tables::find(db, &snapshot.name).await?;
        record.details.stamp = stamp;
        tables::save(db, &record).await?;
    }
    Ok(())
}
