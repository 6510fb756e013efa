//! Creates the ledger, and brings one of an earlier format up to date.
//!
//! The columns of a table are the fields of its record, and never change once it is released: a test compares them with
//! the dumps in `fixtures/ledgers`. Migrations only add tables, because PostgreSQL lets none but its owner alter a table,
//! and a ledger that was restored from a dump often belongs to another role. So there are two ways to store more:
//!
//! - Add a field with a default to a details document, such as `DropDetails`. That needs no migration.
//! - Define a new record with `stored!`, and add a format that lists it to the end of `FORMATS`.

use super::drops::DropRecord;
use super::jobs::JobRecord;
use super::notices::Notice;
use super::parts::{Attempt, Part, StoredReject};
use super::record::{self, DetailsRow, Stored, stored};
use super::schema::TableSchema;
use super::staging;
use super::tables::TableRecord;
use crate::db::{Connection, TableName};
use crate::error::{Kind, Result, failpoint};

/// The tables that each format added. The first entry is format 1.
const FORMATS: &[&[TableSchema]] = &[
    &[
        TableRecord::SCHEMA,
        JobRecord::SCHEMA,
        DropRecord::SCHEMA,
        Part::SCHEMA,
        Attempt::SCHEMA,
        StoredReject::SCHEMA,
        staging::SCHEMA,
        Notice::SCHEMA,
    ],
    &[DetailsRow::SCHEMA],
];

stored! {
    /// A format whose tables have all been created.
    pub struct AppliedFormat in "bucketload_version" {
        version: u64,
    }
    primary key (version)
}

/// The ledger's format, or 0 if there is no ledger.
async fn version(db: &mut Connection) -> Result<usize> {
    let name = db.resolve(&TableName { schema: None, name: AppliedFormat::SCHEMA.name.into() }).await?;
    if db.describe(&name).await?.is_none() {
        return Ok(0);
    }
    match db.number("SELECT max(version) FROM bucketload_version").await? as usize {
        version if version > FORMATS.len() => Err(Kind::Unavailable
            .error(format!(
                "the ledger has format {version}, and this bucketload knows formats up to {}",
                FORMATS.len()
            ))
            .remedy("Upgrade bucketload.")),
        version => Ok(version),
    }
}

/// Says whether there is a ledger. It migrates one of an earlier format, but never creates one.
pub async fn exists(db: &mut Connection) -> Result<bool> {
    match version(db).await? {
        0 => Ok(false),
        version if version == FORMATS.len() => Ok(true),
        _ => migrate(db).await.map(|()| true),
    }
}

/// Says whether there is a ledger of this build's format, without writing anything.
pub async fn is_current(db: &mut Connection) -> Result<bool> {
    Ok(version(db).await? == FORMATS.len())
}

/// Creates or migrates the ledger if it needs that. Any number of processes may do so at once.
pub async fn open(db: &mut Connection) -> Result<()> {
    if exists(db).await? { Ok(()) } else { migrate(db).await.map_err(|error| error.at("creating the ledger")) }
}

/// MySQL commits each CREATE TABLE by itself, so a process that dies here may leave some tables of a format. The next
/// one creates the rest.
async fn migrate(db: &mut Connection) -> Result<()> {
    db.begin_ddl().await?;
    let applied = version(db).await?;
    db.execute(&AppliedFormat::SCHEMA.create(db.dialect())).await?;
    for (index, tables) in FORMATS.iter().enumerate().skip(applied) {
        for table in *tables {
            db.execute(&table.create(db.dialect())).await?;
            failpoint("in-migration")?;
        }
        record::insert(db, &[AppliedFormat { version: index as u64 + 1 }]).await?;
    }
    db.commit().await
}
