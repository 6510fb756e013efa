//! The ledger's schema. A released migration is never edited: a change is a new one at the end.

use crate::db::{Connection, TableName};
use crate::error::{Kind, Result, failpoint};
use crate::model::ColumnType;

/// Each step may run twice, because MySQL commits DDL as it goes and a process may die between two steps.
enum Step {
    /// A name and its columns. TEXT and BYTES stand for the database's unlimited types, and SORTED for short text in
    /// byte order.
    Table(&'static str, &'static str),
}

/// Steps add tables and alter none. Only a table's owner may alter it in PostgreSQL, and a ledger that was restored from
/// a dump often belongs to another role.
const MIGRATIONS: &[&[Step]] = &[FORMAT_1, FORMAT_2];

const FORMAT_1: &[Step] = &[
    Step::Table("bucketload_tables", "id BIGINT PRIMARY KEY, name TEXT NOT NULL"),
    Step::Table(
        "bucketload_jobs",
        "id BIGINT PRIMARY KEY, name TEXT NOT NULL, paused SMALLINT NOT NULL, first_watched_at BIGINT, watched_at BIGINT, error TEXT",
    ),
    Step::Table(
        "bucketload_drops",
        "id BIGINT PRIMARY KEY, table_id BIGINT NOT NULL, job_id BIGINT NOT NULL, date SORTED NOT NULL, source TEXT NOT NULL,
         scope_id BIGINT NOT NULL, state VARCHAR(16) NOT NULL, message TEXT NOT NULL, holds TEXT NOT NULL, 
         command TEXT NOT NULL, habits TEXT NOT NULL, shards BIGINT NOT NULL, parts BIGINT NOT NULL,
         parts_finished BIGINT NOT NULL, parts_failed BIGINT NOT NULL, bytes BIGINT NOT NULL, attempts BIGINT NOT NULL, failures BIGINT NOT NULL,
         retry_at BIGINT, worker TEXT NOT NULL, updated_at BIGINT NOT NULL, published_at BIGINT, published_fingerprint BIGINT,
         published_parts BIGINT NOT NULL, published_columns TEXT NOT NULL, was_marked SMALLINT NOT NULL,
         counts TEXT NOT NULL, rows_live BIGINT NOT NULL, is_live SMALLINT NOT NULL, key_mark BIGINT,
         is_pruned SMALLINT NOT NULL,
         UNIQUE (job_id, date, id), UNIQUE (table_id, date, id)",
    ),
    Step::Table(
        "bucketload_parts",
        "id BIGINT PRIMARY KEY, drop_id BIGINT NOT NULL, ordinal BIGINT NOT NULL, url TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL,
         size BIGINT NOT NULL, modified_at BIGINT NOT NULL, state VARCHAR(16) NOT NULL, settings BIGINT NOT NULL, rows_read BIGINT NOT NULL,
         rows_rejected BIGINT NOT NULL, staged_columns TEXT NOT NULL, chunks BIGINT NOT NULL, resume TEXT NOT NULL, digest TEXT,
         live_version TEXT, rows_live BIGINT NOT NULL, tag BIGINT, attempts BIGINT NOT NULL, worker TEXT NOT NULL, started_at BIGINT,
         finished_at BIGINT, error TEXT, retry_at BIGINT, UNIQUE (drop_id, id)",
    ),
    Step::Table(
        "bucketload_attempts",
        "part_id BIGINT NOT NULL, started_at BIGINT NOT NULL, number BIGINT NOT NULL, worker TEXT NOT NULL, finished_at BIGINT NOT NULL,
         error TEXT, PRIMARY KEY (part_id, started_at, number)",
    ),
    Step::Table(
        "bucketload_rejects",
        "part_id BIGINT NOT NULL, number BIGINT NOT NULL, file_row BIGINT NOT NULL, column_name TEXT NOT NULL, value TEXT NOT NULL,
         reason TEXT NOT NULL, PRIMARY KEY (part_id, number)",
    ),
    Step::Table("bucketload_staging", "owner_id BIGINT NOT NULL, number BIGINT NOT NULL, kind BIGINT NOT NULL, data BYTES NOT NULL, PRIMARY KEY (owner_id, number)"),
    Step::Table("bucketload_notices", "id BIGINT PRIMARY KEY, state TEXT NOT NULL"),
];

const FORMAT_2: &[Step] = &[Step::Table("bucketload_details", "id BIGINT PRIMARY KEY, details TEXT NOT NULL")];

async fn version(db: &mut Connection) -> Result<usize> {
    let name = db.resolve(&TableName { schema: None, name: "bucketload_version".into() }).await?;
    if db.describe(&name).await?.is_none() {
        return Ok(0);
    }
    match db.number("SELECT max(version) FROM bucketload_version").await? as usize {
        version if version > MIGRATIONS.len() => Err(Kind::Unavailable
            .error(format!(
                "the ledger has format {version}, and this bucketload knows formats up to {}",
                MIGRATIONS.len()
            ))
            .remedy("Upgrade bucketload.")),
        version => Ok(version),
    }
}

/// Whether there is a ledger. One that is out of date is migrated, but none is created.
pub async fn exists(db: &mut Connection) -> Result<bool> {
    match version(db).await? {
        0 => Ok(false),
        version if version == MIGRATIONS.len() => Ok(true),
        _ => migrate(db).await.map(|()| true),
    }
}

/// Creates or migrates the ledger if it needs that. Any number of processes may do so at once.
pub async fn open(db: &mut Connection) -> Result<()> {
    if exists(db).await? { Ok(()) } else { migrate(db).await.map_err(|error| error.at("creating the ledger")) }
}

async fn migrate(db: &mut Connection) -> Result<()> {
    db.begin_ddl().await?;
    let done = version(db).await?;
    run(db, &Step::Table("bucketload_version", "version BIGINT PRIMARY KEY")).await?;
    for (index, steps) in MIGRATIONS.iter().enumerate().skip(done) {
        for step in *steps {
            run(db, step).await?;
            failpoint("in-migration")?;
        }
        db.execute(&format!("INSERT INTO bucketload_version VALUES ({})", index + 1)).await?;
    }
    db.commit().await
}

async fn run(db: &mut Connection, Step::Table(name, columns): &Step) -> Result<()> {
    let dialect = db.dialect();
    let suffix = dialect.ledger_table_suffix(name, columns.contains("BYTES"));
    let columns = columns
        .replace("TEXT", &dialect.type_name(&ColumnType::TEXT, false))
        .replace("BYTES", &dialect.type_name(&ColumnType::Bytes, false));
    let columns = columns.replace("SORTED", dialect.sorted_text());
    db.execute(&format!("CREATE TABLE IF NOT EXISTS {name} ({columns}){suffix}")).await.map(drop)
}
