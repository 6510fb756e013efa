//! Finds other ledgers on the same server that load a table. A ledger is in its connection's default schema or
//! database, so two users may each have one, and would then load the same files twice.

use super::record::Stored;
use super::{drops, tables};
use crate::db::{Connection, TableName};
use crate::error::{Kind, Result};

/// A schema that has a table of this name has a ledger.
const DROPS: &str = drops::DropRecord::SCHEMA.name;

pub enum OtherLedger {
    /// The ledger in this schema has loaded the table.
    Loads(String),
    /// There may be a ledger in this schema that loads the table, and this user cannot read it.
    Unreadable(String),
}

/// The other ledgers that load the table, or may. Call this outside a transaction, which a refused read would abort.
pub async fn find(db: &mut Connection, table: &TableName) -> Result<Vec<OtherLedger>> {
    let mut found = Vec::new();
    for schema in db.backend().other_schemas_with(db, DROPS, table).await? {
        let id = tables::id(&TableName { schema: schema.table_schema, name: table.name.clone() });
        match db.exists(&drops::has_written_query(&format!("{}.", db.dialect().quote(&schema.name)), id)).await {
            Ok(has_written) => found.extend(has_written.then_some(OtherLedger::Loads(schema.name))),
            Err(error) if error.kind == Kind::Transient => return Err(error),
            Err(_) => found.extend(schema.may_write_table.then_some(OtherLedger::Unreadable(schema.name))),
        }
    }
    if db.backend().hides_tables() {
        found.extend(find_unlisted(db, table).await?);
    }
    Ok(found)
}

/// MySQL's catalog shows a user only the tables that they have rights on, so it may hide a ledger. A ledger that loads
/// a table in another database therefore records its claim in a table of this name, in that database.
///
/// No other database hides tables, so the statements on this one are in MySQL's own SQL.
const CLAIMS: &str = "bucketload_elsewhere";

fn claims_beside(table: &TableName) -> TableName {
    TableName { schema: table.schema.clone(), name: CLAIMS.into() }
}

/// A ledger that MySQL's catalog does not show: one that has claimed the table, or one that the table's own database
/// could be hiding.
async fn find_unlisted(db: &mut Connection, table: &TableName) -> Result<Option<OtherLedger>> {
    let (dialect, claims) = (db.dialect(), claims_beside(table));
    if db.describe(&claims).await?.is_some() {
        let (claims, name) = (dialect.table(&claims), dialect.text(&table.name));
        let query = format!("SELECT ledger FROM {claims} WHERE name = {name} AND ledger <> DATABASE()");
        if let Some(schema) = db.query(&query).await?.concat().into_iter().flatten().next() {
            return Ok(Some(OtherLedger::Unreadable(schema)));
        }
    }
    let Some(home) = &table.schema else { return Ok(None) };
    Ok((!db.backend().would_list(db, home, DROPS).await?).then(|| OtherLedger::Unreadable(home.clone())))
}

/// Records this ledger's claim to a table in another MySQL database. Does nothing if the user may not create a table
/// there.
pub async fn announce(db: &mut Connection, table: &TableName) -> Result<()> {
    if !db.backend().hides_tables() || table.schema.is_none() {
        return Ok(());
    }
    let (claims, name) = (db.dialect().table(&claims_beside(table)), db.dialect().text(&table.name));
    let claim = format!(
        "CREATE TABLE IF NOT EXISTS {claims} (name VARCHAR(64), ledger VARCHAR(64), PRIMARY KEY (name, ledger)){};
         INSERT IGNORE INTO {claims} VALUES ({name}, DATABASE())",
        db.dialect().ledger_table_suffix(CLAIMS, false)
    );
    match db.execute(&claim).await {
        Err(error) if error.kind == Kind::Transient => Err(error),
        _ => Ok(()),
    }
}
