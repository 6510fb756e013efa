//! Describes a table and its columns, from information_schema.

use super::MySql;
use crate::db::{Dialect, MADE_BY_US, Record, Session, Table, TableName, field, not_a_table};
use crate::error::Result;
use crate::model::{Capacity, Charset, Column, ColumnType, Equality, TextLimits};

/// MySQL's own type for instants ends in 2038, so we create DATETIME columns in UTC, and mark them with this comment.
pub const IN_UTC: &str = "UTC";

/// The primary key that we add if the server insists on one. One that the server adds itself is called `my_row_id`.
pub const HIDDEN_KEY: &str = "_bucketload_key BIGINT NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY";

fn is_hidden_key(record: &Record) -> bool {
    let extra = field(record, 5).to_lowercase();
    matches!(field(record, 1), "_bucketload_key" | "my_row_id")
        && extra.contains("auto_increment")
        && extra.contains("invisible")
}

pub fn schema_of(name: &TableName) -> String {
    name.schema.as_deref().map_or("DATABASE()".into(), |schema| MySql.text(schema))
}

/// A condition that picks a table's rows in the views of information_schema.
pub fn is_table(name: &TableName) -> String {
    format!("table_schema = {} AND table_name = {}", schema_of(name), MySql.text(&name.name))
}

pub async fn resolve(session: &mut dyn Session, given: &TableName) -> Result<TableName> {
    let (schema, name) = (schema_of(given), MySql.text(&given.name));
    let query = format!(
        "SELECT DATABASE(), @@lower_case_table_names, (SELECT table_name FROM information_schema.tables
         WHERE table_schema = {schema} AND LOWER(table_name) = LOWER({name}) ORDER BY CAST(table_name AS BINARY) = CAST({name} AS BINARY) DESC LIMIT 1)"
    );
    let found = session.records(&query).await?.into_iter().next().unwrap_or_default();
    let name = match field(&found, 2) {
        "" if field(&found, 1) == "1" => given.name.to_lowercase(),
        "" => given.name.clone(),
        stored => stored.into(),
    };
    Ok(TableName { schema: given.schema.clone().filter(|schema| schema != field(&found, 0)), name })
}

pub async fn describe(session: &mut dyn Session, name: &TableName) -> Result<Option<Table>> {
    let this_table = is_table(name);
    let query = format!(
        "SELECT 't', engine, table_comment, VERSION() FROM information_schema.tables WHERE {this_table};
         SELECT 'c', column_name, column_type, is_nullable, column_default, extra, character_set_name, collation_name, column_comment
         FROM information_schema.columns WHERE {this_table} ORDER BY ordinal_position;
         SELECT 'i', index_name, column_name FROM information_schema.statistics WHERE {this_table} AND non_unique = 0
         ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index"
    );
    let records = session.records(&query).await?;
    let of = |tag: &'static str| records.iter().filter(move |record| field(record, 0) == tag);
    let Some(table) = of("t").next() else { return Ok(None) };
    match field(table, 1) {
        "" => return Err(not_a_table(name, "a view")),
        engine @ ("MyISAM" | "Aria" | "MEMORY" | "CSV" | "ARCHIVE" | "BLACKHOLE" | "MRG_MYISAM") => {
            return Err(not_a_table(name, &format!("a {engine} table"))
                .remedy("Change it with ALTER TABLE ... ENGINE = InnoDB."));
        }
        _ => {}
    }
    let mut columns: Vec<_> = of("c").map(column).collect();
    // In MariaDB a JSON column is LONGTEXT with a json_valid constraint.
    if field(table, 3).contains("MariaDB") && columns.iter().any(|column| column.declared.starts_with("longtext")) {
        let checks = format!(
            "SELECT check_clause FROM information_schema.check_constraints WHERE {}",
            this_table.replacen("table_schema", "constraint_schema", 1)
        );
        let checks = session.records(&checks).await?;
        let is_json = |column: &&mut Column| {
            checks.iter().any(|check| field(check, 0) == format!("json_valid({})", MySql.quote(&column.name)))
        };
        columns.iter_mut().filter(is_json).for_each(|column| column.kind = ColumnType::Json { binary: false });
    }
    let indexed: Vec<_> = of("i").collect();
    let indexes = indexed.chunk_by(|one, other| field(one, 1) == field(other, 1));
    let never_null = |record: &&Record| {
        columns.iter().find(|column| column.name == field(record, 2) && column.not_null && !column.generated).cloned()
    };
    let locator = indexes.into_iter().find_map(|index| index.iter().map(never_null).collect()).unwrap_or_default();
    let hidden_key = of("c").find(|record| is_hidden_key(record)).map(|record| field(record, 1));
    columns.retain(|column| Some(&*column.name) != hidden_key);
    let is_ours = field(table, 2) == MADE_BY_US;
    if is_ours {
        // In a table that we created, TINYINT(1) is a boolean and takes no other numbers.
        columns.iter_mut().filter(|column| column.kind == ColumnType::Bool).for_each(|column| column.capacity = None);
    }
    Ok(Some(Table {
        name: name.clone(),
        primary_key: of("i")
            .filter(|record| field(record, 1) == "PRIMARY" && Some(field(record, 2)) != hidden_key)
            .map(|record| field(record, 2).into())
            .collect(),
        is_ours,
        locator,
        columns,
    }))
}

fn column(record: &Record) -> Column {
    let (declared, extra, collation) = (field(record, 2), field(record, 5).to_lowercase(), field(record, 7));
    let kind = match kind(declared, field(record, 6)) {
        ColumnType::Timestamp { decimals } if field(record, 8) == IN_UTC => {
            ColumnType::Instant { decimals, until_2038: false }
        }
        kind => kind,
    };
    // These collations are known to ignore only case and trailing spaces in ASCII text. One for a particular language
    // may take two different letters for the same.
    const NEUTRAL: [&str; 7] = [
        "_bin",
        "_general_ci",
        "_unicode_ci",
        "_unicode_520_ci",
        "mb4_0900_ai_ci",
        "_uca1400_ai_ci",
        "latin1_swedish_ci",
    ];
    let equality = match kind {
        ColumnType::Text(_) if NEUTRAL.iter().any(|ending| collation.ends_with(ending)) => Equality::CaseInsensitive,
        ColumnType::Text(_) | ColumnType::Json { .. } | ColumnType::Other => Equality::Unknown,
        _ => Equality::Bytes,
    };
    Column {
        comment: Some(field(record, 8)).filter(|comment| *comment != IN_UTC).unwrap_or_default().into(),
        declared: if collation.is_empty() {
            format!("{declared} NULL")
        } else {
            format!("{declared} COLLATE {collation} NULL")
        },
        not_null: field(record, 3) == "NO",
        // MariaDB spells the lack of a default as NULL, and a default of that text with its quotes.
        has_default: record[4].as_deref().is_some_and(|default| default != "NULL") || extra.contains("auto_increment"),
        generated: extra.contains("virtual") || extra.contains("stored") || extra.contains("persistent"),
        equality,
        capacity: capacity(declared),
        ..Column::new(field(record, 1), kind)
    }
}

/// The labels of an `enum` or a `set`.
fn labels(declared: &str, name: &str) -> Option<Vec<String>> {
    let labels = declared.strip_prefix(name)?.strip_prefix("('")?.strip_suffix("')")?;
    Some(labels.split("','").map(|label| label.replace("''", "'").replace(r"\\", r"\")).collect())
}

fn capacity(declared: &str) -> Option<Capacity> {
    let (words, sizes) = ColumnType::split_declared(declared);
    match (words.split(' ').next()?, &sizes[..]) {
        ("tinyint", [1]) => Some(Capacity::AlsoIntegers(if words.contains("unsigned") { 0..=255 } else { -128..=127 })),
        (name @ ("float" | "double"), &[_, scale]) => {
            Some(Capacity::Float { single: name == "float", scale: Some(scale as u16) })
        }
        // A shorter value would be padded with zeros.
        ("binary", &[length]) => Some(Capacity::Bytes { least: length, most: length }),
        ("varbinary", &[most]) => Some(Capacity::Bytes { least: 0, most }),
        ("tinyblob", _) => Some(Capacity::Bytes { least: 0, most: 255 }),
        ("blob", _) => Some(Capacity::Bytes { least: 0, most: 65_535 }),
        _ => labels(declared, "set").map(Capacity::Labels),
    }
}

fn kind(declared: &str, charset: &str) -> ColumnType {
    if let Some(labels) = labels(declared, "enum") {
        return ColumnType::Enum(labels);
    }
    let (words, sizes) = ColumnType::split_declared(declared);
    let (size, unsigned) = (sizes.first().copied(), words.contains("unsigned"));
    let int =
        |bits: u32| if unsigned { ColumnType::Int { min: 0, max: (1 << bits) - 1 } } else { ColumnType::int(bits) };
    let charset = match charset {
        "utf8" | "utf8mb3" | "ucs2" => Charset::ThreeBytes,
        "latin1" => Charset::Latin1,
        "ascii" => Charset::Ascii,
        _ => Charset::Unicode,
    };
    let text = |characters, bytes, padded| ColumnType::Text(TextLimits { characters, bytes, padded, charset });
    let decimals = size.unwrap_or(0) as u8;
    match (words.split(' ').next().unwrap_or_default(), &sizes[..]) {
        ("tinyint" | "bit", [1]) => ColumnType::Bool,
        ("bit", &[bits @ ..=63]) => ColumnType::Int { min: 0, max: i64::MAX >> (63 - bits) },
        ("bit", _) => ColumnType::decimal(20, 0),
        ("tinyint", _) => int(8),
        ("smallint", _) => int(16),
        ("mediumint", _) => int(24),
        ("int", _) => int(32),
        ("bigint", _) if unsigned => ColumnType::decimal(20, 0),
        ("bigint", _) => ColumnType::BIGINT,
        ("year", [2]) => ColumnType::Int { min: 1970, max: 2069 },
        ("year", _) => ColumnType::Int { min: 1901, max: 2155 },
        // FLOAT(7,2) rounds as a decimal does.
        ("decimal" | "float" | "double", &[precision, scale]) => ColumnType::decimal(precision as u16, scale as u16),
        (name @ ("float" | "double"), _) => ColumnType::Float { single: name == "float", finite: true },
        (name @ ("char" | "varchar"), _) => text(size, None, name == "char"),
        ("tinytext", _) => text(None, Some(255), false),
        ("text", _) => text(None, Some(65_535), false),
        ("mediumtext" | "longtext", _) => text(None, None, false),
        ("date", _) => ColumnType::Date,
        ("time", _) => ColumnType::Time { decimals, beyond_day: true },
        ("datetime", _) => ColumnType::Timestamp { decimals },
        ("timestamp", _) => ColumnType::Instant { decimals, until_2038: true },
        ("json", _) => ColumnType::Json { binary: true },
        ("uuid", _) => ColumnType::Uuid,
        ("binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob", _) => ColumnType::Bytes,
        _ => ColumnType::Other,
    }
}
