//! Writes rows through a temporary table, where row-level security forbids COPY or COPY would silently cut a value.

use super::{Postgres, session::PostgresSession};
use crate::db::{DbFault, Dialect, RowSource, Session, field, is_our_own};
use crate::error::Result;
use crate::model::{Capacity, Column};

const RELAY: &str = "bucketload_relay";

/// The column's type without its modifier (the 3 of `interval(3)`), if only the server can tell what the modifier cuts.
fn unconstrained(column: &Column) -> Option<&str> {
    match &column.capacity {
        Some(Capacity::RoundTrip { unconstrained, .. }) => Some(unconstrained),
        _ => None,
    }
}

pub async fn is_needed(session: &mut PostgresSession, table: &str, columns: &[Column]) -> Result<bool> {
    if columns.iter().any(|column| unconstrained(column).is_some()) {
        return Ok(true);
    }
    if !is_our_own(table) && !session.has_policies.contains_key(table) {
        let answer = session.records(&format!("SELECT row_security_active({})", Postgres.text(table))).await?;
        session.has_policies.insert(table.into(), answer.iter().any(|record| field(record, 0) == "t"));
    }
    Ok(session.has_policies.get(table) == Some(&true))
}

pub async fn write(session: &mut PostgresSession, table: &str, columns: &[Column], rows: RowSource<'_>) -> Result<()> {
    let loosened = |column: &Column| match (Postgres.quote(&column.name), unconstrained(column)) {
        (name, Some(kind)) => format!("NULL::{kind} AS {name}"),
        (name, None) => name,
    };
    let loosened = columns.iter().map(loosened).collect::<Vec<_>>().join(", ");
    let create =
        format!("CREATE TEMPORARY TABLE {RELAY} ON COMMIT DROP AS SELECT {loosened} FROM {table} WITH NO DATA");
    session.execute(&create).await?;
    session.copy(RELAY, columns, rows).await?;
    for column in columns.iter().filter(|column| unconstrained(column).is_some()) {
        let (name, declared) = (Postgres.quote(&column.name), &column.declared);
        let stored = format!("({name}::{declared})::text");
        let changed = format!("SELECT {name}, {stored} FROM {RELAY} WHERE {name}::text <> {stored} LIMIT 1");
        if let Some(record) = session.records(&changed).await?.first() {
            let (given, stored) = (field(record, 0), field(record, 1));
            return Err(
                DbFault::Refused.error(format!("the column {} would keep {given:?} as {stored:?}", column.name))
            );
        }
    }
    let insert = Postgres.insert_into(table, columns);
    let mut insert = format!("{insert} SELECT * FROM {RELAY}");
    if session.has_policies.get(table) == Some(&true) {
        // RETURNING makes the server refuse a row that the user could not see afterwards, and so could never correct.
        insert = format!("WITH written AS ({insert} RETURNING tableoid) SELECT count(*) FROM written");
    }
    session.execute(&format!("{insert}; DROP TABLE {RELAY}")).await.map(drop)
}
