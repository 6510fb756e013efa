//! Describes a table and its columns, from pg_catalog.

use super::types::{self, TypeTree};
use super::{Postgres, session::PostgresSession};
use crate::db::{Dialect, MADE_BY_US, Record, Session, Table, TableName, field, not_a_table};
use crate::error::{Kind, Result};
use crate::model::{Column, ColumnType, Equality};

pub async fn resolve(session: &mut dyn Session, given: &TableName) -> Result<TableName> {
    let name = Postgres.text(&given.name);
    let (in_schema, own_schema) = match given.schema.as_deref().map(|schema| Postgres.text(schema)) {
        Some(schema) => (
            format!("lower(nspname) = lower({schema})"),
            format!(
                "coalesce((SELECT nspname FROM pg_namespace WHERE lower(nspname) = lower({schema}) ORDER BY nspname = {schema} DESC LIMIT 1), {schema})"
            ),
        ),
        None => ("pg_table_is_visible(c.oid) AND nspname <> 'pg_catalog'".into(), "current_schema()".into()),
    };
    let query = format!(
        "SELECT nspname::text, relname::text, (relname <> {name})::int + (nspname <> {own_schema})::int
         FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
         WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND lower(relname) = lower({name}) AND {in_schema}
         UNION ALL SELECT {own_schema}, {name}, 3 ORDER BY 3 LIMIT 1"
    );
    let found = session.records(&query).await?.into_iter().next().unwrap_or_default();
    Ok(TableName { schema: found.first().cloned().flatten(), name: field(&found, 1).into() })
}

pub async fn describe(session: &mut PostgresSession, name: &TableName) -> Result<Option<Table>> {
    let in_sql = Postgres.table(name);
    let table = format!("to_regclass({})", Postgres.text(&in_sql));
    let query = format!(
        "SELECT 'column', attname, format_type(atttypid, atttypmod), attidentity = 'a',
                attnotnull, atthasdef OR attidentity <> '' OR t.typdefault IS NOT NULL, attgenerated <> '',
                NULLIF(attcollation, t.typcollation)::regcollation::text,
                (SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation),
                EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND attnum = ANY (conkey)),
                relkind, relhassubclass, (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = c.tableoid AND objsubid = 0),
                row_security_active(c.oid),
                (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = c.tableoid AND objsubid = attnum)
         FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped JOIN pg_type t ON t.oid = atttypid
         WHERE c.oid = {table} ORDER BY attnum; {}",
        types::query(&table)
    );
    let records = session.records(&query).await?;
    let (records, types) = records.split_at(records.partition_point(|record| field(record, 0) == "column"));
    let Some(first) = records.first() else { return Ok(None) };
    if !matches!(field(first, 10), "r" | "p") {
        return Err(not_a_table(name, "a view or a foreign table"));
    }
    if TypeTree::each(types).count() != records.len() {
        return Err(Kind::Changed.error(format!("{name} was altered while it was described")));
    }
    session.has_policies.insert(in_sql, field(first, 13) == "t");
    let hidden =
        |name: &str, declared: &str| Column { declared: declared.into(), ..Column::new(name, ColumnType::Bytes) };
    let mut locator = vec![hidden("ctid", "tid")];
    // A ctid is unique only within one partition or child table.
    locator.extend((field(first, 11) == "t").then(|| hidden("tableoid", "oid")));
    Ok(Some(Table {
        name: name.clone(),
        columns: records.iter().zip(TypeTree::each(types)).map(column).collect(),
        primary_key: records
            .iter()
            .filter(|record| field(record, 9) == "t")
            .map(|record| field(record, 1).into())
            .collect(),
        is_ours: field(first, 12) == MADE_BY_US,
        locator,
    }))
}

fn column((record, of_type): (&Record, TypeTree)) -> Column {
    let kind = of_type.kind();
    let equality = match kind {
        _ if field(record, 8) == "f" => Equality::Unknown,
        _ if of_type.name().ends_with("citext") => Equality::CaseInsensitive,
        ColumnType::Decimal { digits: None, .. }
        | ColumnType::Float { .. }
        | ColumnType::Json { .. }
        | ColumnType::Other => Equality::Unknown,
        _ => Equality::Bytes,
    };
    Column {
        name: field(record, 1).into(),
        capacity: if kind == ColumnType::Other { of_type.capacity() } else { None },
        kind,
        declared: match field(record, 7) {
            "" => field(record, 2).into(),
            collation => format!("{} COLLATE {collation}", field(record, 2)),
        },
        comment: field(record, 14).into(),
        not_null: field(record, 4) == "t" || of_type.is_not_null(),
        has_default: field(record, 5) == "t",
        generated: field(record, 6) == "t",
        is_insert_only: field(record, 3) == "t",
        equality,
    }
}
