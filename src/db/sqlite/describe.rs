//! Describes a table and its columns. SQLite does not enforce declared types, so they are mapped to types that we do.

use super::{Sqlite, error::explain, read::records};
use crate::db::{Dialect, MADE_BY_US, Record, Table, TableName, field, not_a_table};
use crate::error::Result;
use crate::model::{Capacity, Column, ColumnType, Equality};
use rusqlite::Connection;

/// SQLite has no schemas, so `sales.orders` is a table with a dot in its name.
pub fn resolve(connection: &Connection, given: &TableName) -> rusqlite::Result<TableName> {
    let name = if given.schema.as_deref() == Some("main") { given.name.clone() } else { given.to_string() };
    let query = format!(
        "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name = {} COLLATE NOCASE",
        Sqlite.text(&name)
    );
    let stored = records(connection, &query)?.1.first().map(|record| field(record, 0).into());
    Ok(TableName { schema: None, name: stored.unwrap_or(name) })
}

pub fn describe(connection: &Connection, name: &TableName) -> Result<Option<Table>> {
    let query = format!(
        "SELECT c.name, c.type, c.\"notnull\", c.dflt_value, c.pk, c.hidden, l.type, l.wr, instr(s.sql, '/* {MADE_BY_US} */')
         FROM sqlite_schema AS s, pragma_table_list(s.name) AS l, pragma_table_xinfo(s.name, 'main') AS c
         WHERE s.name = {} AND l.schema = 'main' ORDER BY c.cid",
        Sqlite.text(&name.name)
    );
    let (_, records) = records(connection, &query).map_err(explain)?;
    let Some(first) = records.first() else { return Ok(None) };
    if field(first, 6) != "table" {
        return Err(not_a_table(name, "a view or a virtual table"));
    }
    let primary_key: Vec<String> =
        records.iter().filter(|record| field(record, 4) != "0").map(|record| field(record, 0).into()).collect();
    let column = |record: &Record| {
        let (_, collation, ..) =
            connection.column_metadata(None, name.name.as_str(), field(record, 0)).map_err(explain)?;
        let collation = collation.map_or("BINARY".into(), |collation| collation.to_string_lossy().to_uppercase());
        let is_row_id = primary_key == [field(record, 0)] && field(record, 1).eq_ignore_ascii_case("integer");
        let kind = kind(field(record, 1));
        Ok(Column {
            capacity: (kind == ColumnType::Other).then_some(Capacity::NumericAffinity),
            declared: format!("{} COLLATE {}", field(record, 1), Sqlite.quote(&collation)),
            not_null: field(record, 2) == "1" || field(record, 4) != "0",
            has_default: record[3].is_some() || is_row_id,
            generated: field(record, 5) != "0",
            equality: if collation == "BINARY" { Equality::Bytes } else { Equality::CaseInsensitive },
            ..Column::new(field(record, 0), kind)
        })
    };
    let columns: Vec<_> = records.iter().map(column).collect::<Result<_>>()?;
    let is_free = |alias: &&str| columns.iter().all(|column| !column.name.eq_ignore_ascii_case(alias));
    let locator = match ["_rowid_", "rowid", "oid"].into_iter().find(is_free).filter(|_| field(first, 7) == "0") {
        Some(alias) => vec![Column::new(alias, ColumnType::BIGINT)],
        None => columns.iter().filter(|column| primary_key.contains(&column.name)).cloned().collect(),
    };
    Ok(Some(Table { name: name.clone(), columns, primary_key, is_ours: field(first, 8) != "0", locator }))
}

pub fn kind(declared: &str) -> ColumnType {
    let (name, sizes) = ColumnType::split_declared(declared);
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    // Only types with one of these words keep text as it is given. Any other type turns what looks like a number into
    // one.
    let keeps_text = has(&["char", "clob", "text"]);
    let digits = sizes.first().map(|precision| (*precision as u16, sizes.get(1).map_or(0, |scale| *scale as u16)));
    match name.as_str() {
        "bool" | "boolean" => ColumnType::Bool,
        "date" => ColumnType::Date,
        "time" => ColumnType::TIME,
        "timestamptz" | "timestamp with time zone" => ColumnType::INSTANT,
        _ if has(&["datetime", "timestamp"]) => ColumnType::TIMESTAMP,
        _ if has(&["decimal", "numeric", "number", "money"]) => ColumnType::Decimal { digits, as_float: !keeps_text },
        _ if has(&["uuid"]) => ColumnType::Uuid,
        _ if has(&["json"]) => ColumnType::Json { binary: !keeps_text },
        _ if has(&["int"]) => ColumnType::BIGINT,
        "" | "any" => ColumnType::TEXT,
        _ if keeps_text => ColumnType::varchar(sizes.first().copied()),
        _ if has(&["blob"]) => ColumnType::Bytes,
        _ if has(&["real", "floa", "doub"]) => ColumnType::Float { single: false, finite: true },
        _ => ColumnType::Other,
    }
}
