//! Tables, from pg_catalog.

use super::Postgres;
use crate::db::{Dialect, MADE_BY_US, Record, Session, Table, TableName, field, not_a_table};
use crate::error::Result;
use crate::model::{Column, ColumnType, Equality, TextLimits};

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

pub async fn describe(session: &mut dyn Session, name: &TableName) -> Result<Option<Table>> {
    let table = Postgres.text(&(&Postgres as &dyn Dialect).table(name));
    // A domain is read and written as its base type.
    let query = format!(
        "SELECT attname, format_type(atttypid, atttypmod),
                format_type(b.oid, CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE atttypmod END),
                (SELECT json_agg(enumlabel) FROM pg_enum WHERE enumtypid = b.oid),
                attnotnull OR t.typnotnull, atthasdef OR attidentity <> '' OR t.typdefault IS NOT NULL, attgenerated <> '',
                NULLIF(attcollation, t.typcollation)::regcollation::text,
                (SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation),
                EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND attnum = ANY (conkey)),
                relkind, relhassubclass, (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = c.tableoid AND objsubid = 0)
         FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
         JOIN pg_type t ON t.oid = atttypid JOIN pg_type b ON b.oid = CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END
         WHERE c.oid = to_regclass({table}) ORDER BY attnum"
    );
    let records = session.records(&query).await?;
    let Some(first) = records.first() else { return Ok(None) };
    if !matches!(field(first, 10), "r" | "p") {
        return Err(not_a_table(name, "a view or a foreign table"));
    }
    let hidden =
        |name: &str, declared: &str| Column { declared: declared.into(), ..Column::new(name, ColumnType::Bytes) };
    let mut locator = vec![hidden("ctid", "tid")];
    // Each partition numbers its own rows.
    locator.extend((field(first, 11) == "t").then(|| hidden("tableoid", "oid")));
    Ok(Some(Table {
        name: name.clone(),
        columns: records.iter().map(column).collect(),
        primary_key: records
            .iter()
            .filter(|record| field(record, 9) == "t")
            .map(|record| field(record, 0).into())
            .collect(),
        is_ours: field(first, 12) == MADE_BY_US,
        locator,
    }))
}

fn column(record: &Record) -> Column {
    let kind = serde_json::from_str(field(record, 3)).map_or_else(|_| kind(field(record, 2)), ColumnType::Enum);
    let equality = match kind {
        _ if field(record, 8) == "f" => Equality::Unknown,
        _ if field(record, 2).ends_with("citext") => Equality::CaseBlind,
        ColumnType::Decimal { digits: None, .. }
        | ColumnType::Float { .. }
        | ColumnType::Json { .. }
        | ColumnType::Other => Equality::Unknown,
        _ => Equality::Bytes,
    };
    Column {
        name: field(record, 0).into(),
        kind,
        declared: match field(record, 7) {
            "" => field(record, 1).into(),
            collation => format!("{} COLLATE {collation}", field(record, 1)),
        },
        not_null: field(record, 4) == "t",
        has_default: field(record, 5) == "t",
        generated: field(record, 6) == "t",
        equality,
    }
}

fn kind(declared: &str) -> ColumnType {
    let (name, sizes) = ColumnType::split_declared(declared);
    let decimals = sizes.first().map_or(6, |decimals| *decimals as u8);
    match (name.as_str(), &sizes[..]) {
        ("boolean", _) => ColumnType::Bool,
        ("smallint", _) => ColumnType::int(16),
        ("integer", _) => ColumnType::int(32),
        ("bigint", _) => ColumnType::BIGINT,
        ("real", _) => ColumnType::Float { single: true, finite: false },
        ("double precision", _) => ColumnType::DOUBLE,
        ("numeric", []) => ColumnType::Decimal { digits: None, as_float: false },
        ("numeric", &[precision, scale]) => ColumnType::decimal(precision as u16, scale as u16),
        ("text" | "citext" | "character varying", _) => ColumnType::varchar(sizes.first().copied()),
        ("character" | "bpchar", _) => {
            ColumnType::Text(TextLimits { characters: sizes.first().copied(), padded: true, ..TextLimits::default() })
        }
        ("date", _) => ColumnType::Date,
        ("time without time zone", _) => ColumnType::Time { decimals, beyond_day: false },
        ("timestamp without time zone", _) => ColumnType::Timestamp { decimals },
        ("timestamp with time zone", _) => ColumnType::Instant { decimals, until_2038: false },
        ("uuid", _) => ColumnType::Uuid,
        ("json" | "jsonb", _) => ColumnType::Json { binary: name == "jsonb" },
        ("bytea", _) => ColumnType::Bytes,
        _ => ColumnType::Other,
    }
}
