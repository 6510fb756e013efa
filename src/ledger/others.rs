//! Finds other ledgers on the same server that load a table. A ledger is in its connection's default schema or
//! database, so two users may each have one, and would then load the same files twice.

use super::{drops, tables};
use crate::config::DatabaseUrl;
use crate::db::{Connection, TableName};
use crate::error::{Kind, Result};

pub enum OtherLedger {
    /// The ledger in this schema has loaded the table.
    Loads(String),
    /// There may be a ledger in this schema that loads the table, and this user cannot read it.
    Unreadable(String),
}

/// The other ledgers that load the table, or may. Call this outside a transaction, which a refused read would abort.
pub async fn find(db: &mut Connection, table: &TableName) -> Result<Vec<OtherLedger>> {
    let dialect = db.dialect();
    // A row for each other schema with a ledger: its name, the table's schema as that ledger would record it, and
    // whether its owner could be writing to the table.
    let ledgers = match db.database().url() {
        DatabaseUrl::Sqlite(_) => return Ok(Vec::new()),
        DatabaseUrl::Postgres(_) => format!(
            "SELECT nspname, {}, has_table_privilege(relowner, to_regclass({}), 'INSERT')::int
             FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
             WHERE relname = 'bucketload_drops' AND relkind = 'r' AND c.oid <> to_regclass('bucketload_drops')",
            dialect.text(table.schema.as_deref().unwrap_or_default()),
            dialect.text(&dialect.table(table))
        ),
        DatabaseUrl::MySql(_) => {
            let home = table.schema.as_deref().map_or("DATABASE()".into(), |schema| dialect.text(schema));
            format!(
                "SELECT table_schema, IF(table_schema = {home}, NULL, {home}), table_schema = {home} FROM information_schema.tables
                 WHERE table_name = 'bucketload_drops' AND table_schema <> DATABASE()"
            )
        }
    };
    let mut found = Vec::new();
    for ledger in db.query(&ledgers).await? {
        let (schema, is_suspect) = (ledger[0].clone().unwrap_or_default(), ledger[2].as_deref() == Some("1"));
        let id = tables::id(&TableName { schema: ledger[1].clone(), name: table.name.clone() });
        match db.exists(&drops::has_written_query(&format!("{}.", dialect.quote(&schema)), id)).await {
            Ok(has_written) => found.extend(has_written.then_some(OtherLedger::Loads(schema))),
            Err(error) if error.kind == Kind::Passing => return Err(error),
            Err(_) => found.extend(is_suspect.then_some(OtherLedger::Unreadable(schema))),
        }
    }
    if let DatabaseUrl::MySql(_) = db.database().url() {
        found.extend(find_unlisted(db, table).await?);
    }
    Ok(found)
}

/// MySQL's catalog shows a user only the tables that they have rights on, so it may hide a ledger. A ledger that loads
/// a table in another database therefore records its claim in a table of this name, in that database.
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
    let would_be_listed = format!(
        "SELECT 1 FROM information_schema.tables WHERE table_schema = {0} AND table_name = 'bucketload_drops'
         UNION SELECT 1 FROM information_schema.schema_privileges WHERE privilege_type = 'SELECT' AND {0} LIKE table_schema
         UNION SELECT 1 FROM information_schema.user_privileges WHERE privilege_type = 'SELECT'",
        dialect.text(home)
    );
    Ok((!db.exists(&would_be_listed).await?).then(|| OtherLedger::Unreadable(home.clone())))
}

/// Records this ledger's claim to a table in another MySQL database. Does nothing if the user may not create a table
/// there.
pub async fn announce(db: &mut Connection, table: &TableName) -> Result<()> {
    if !matches!(db.database().url(), DatabaseUrl::MySql(_)) || table.schema.is_none() {
        return Ok(());
    }
    let (claims, name) = (db.dialect().table(&claims_beside(table)), db.dialect().text(&table.name));
    let claim = format!(
        "CREATE TABLE IF NOT EXISTS {claims} (name VARCHAR(64), ledger VARCHAR(64), PRIMARY KEY (name, ledger)){};
         INSERT IGNORE INTO {claims} VALUES ({name}, DATABASE())",
        db.dialect().ledger_table_suffix(CLAIMS, false)
    );
    match db.execute(&claim).await {
        Err(error) if error.kind == Kind::Passing => Err(error),
        _ => Ok(()),
    }
}
