//! Changes a column's type. SQLite has no ALTER COLUMN, so the table is made anew, with its indexes and triggers.
//! It is never renamed, which would rewrite the views and foreign keys that name it.

use super::{Sqlite, error::explain, read::records};
use crate::db::{Dialect, Table, field};
use crate::error::{Kind, Result};
use crate::model::{Column, ColumnType};
use rusqlite::Connection;

pub fn statements(connection: &Connection, table: &Table, old: &Column, new: &Column) -> Result<String> {
    let query = |sql: String| records(connection, &sql).map(|(_, records)| records).map_err(explain);
    let (name, literal) = (Sqlite.quote(&table.name.name), Sqlite.text(&table.name.name));
    let schema = query(format!(
        "SELECT sql FROM sqlite_schema WHERE tbl_name = {literal} COLLATE NOCASE AND sql IS NOT NULL ORDER BY type <> 'table', rowid"
    ))?;
    // The table may have gained columns since it was described.
    let columns = query(format!("SELECT name, type, hidden FROM pragma_table_xinfo({literal}, 'main') ORDER BY cid"))?;
    let create = columns.iter().position(|column| field(column, 0) == old.name).and_then(|place| {
        with_type(field(schema.first()?, 0), place, field(&columns[place], 1), &Sqlite.type_name(&new.kind, false))
    });
    let Some(create) = create else {
        return Err(Kind::Unavailable
            .error("its definition cannot be read")
            .remedy("Change the column's type yourself."));
    };

    let mut names: Vec<_> =
        columns.iter().filter(|column| field(column, 2) == "0").map(|column| field(column, 0)).collect();
    names.extend(table.locator.iter().filter(|column| !table.columns.contains(column)).map(|row_id| &*row_id.name));
    let value = |name: &&str| if *name == old.name { respelled(old, new) } else { Sqlite.quote(name) };
    let values = names.iter().map(value).collect::<Vec<_>>().join(", ");
    let names = names.iter().map(|name| Sqlite.quote(name)).collect::<Vec<_>>().join(", ");
    // An index's statement may end in a comment.
    let ended = |sql: &str| format!("{sql}{};", if sql.contains("--") { "\n" } else { "" });
    let built_on_it: String = schema[1..].iter().map(|object| ended(field(object, 0))).collect();
    Ok(format!(
        "CREATE TEMPORARY TABLE bucketload_retyping AS SELECT {values} FROM {name}; DROP TABLE {name}; {create}\n;
         INSERT INTO {name} ({names}) SELECT * FROM bucketload_retyping; DROP TABLE bucketload_retyping; {built_on_it}"
    ))
}

/// An expression for the column's values, as the new type spells them.
fn respelled(old: &Column, new: &Column) -> String {
    let name = Sqlite.quote(&old.name);
    match (&old.kind, &new.kind) {
        (ColumnType::Date, ColumnType::Timestamp { .. }) => {
            format!("iif(length({name}) = 10, {name} || ' 00:00:00', {name})")
        }
        (kind, ColumnType::Decimal { digits: Some((16.., scale)), .. }) => {
            let before = if let ColumnType::Decimal { digits: Some((_, scale)), .. } = kind { *scale } else { 0 };
            let is_double = matches!(kind, ColumnType::Decimal { as_float: true, .. });
            let digits = if is_double { format!("printf('%.{before}f', {name})") } else { name.clone() };
            let point = if before == 0 && *scale > 0 { "." } else { "" };
            format!(
                "iif({name} IS NULL, NULL, {digits} || '{point}{}')",
                "0".repeat(scale.saturating_sub(before).into())
            )
        }
        _ => name,
    }
}

/// A CREATE TABLE statement with another type for the column at `place`.
fn with_type(create: &str, place: usize, old: &str, new: &str) -> Option<String> {
    let (mut rest, mut depth, mut commas) = (create, 0, 0);
    while depth != 1 || commas != place {
        match next_token(&mut rest)? {
            "(" => depth += 1,
            ")" => depth -= 1,
            "," if depth == 1 => commas += 1,
            _ => {}
        }
    }
    let _name = next_token(&mut rest)?;
    let rest = skip_space(rest);
    let after = rest.get(..old.len()).filter(|found| found.eq_ignore_ascii_case(old)).map(|_| &rest[old.len()..])?;
    Some(format!("{} {new}{after}", &create[..create.len() - rest.len()].trim_end_matches(' ')))
}

fn skip_space(text: &str) -> &str {
    let text = text.trim_start();
    let comment =
        [("--", "\n"), ("/*", "*/")].into_iter().find_map(|(start, end)| text.strip_prefix(start)?.split_once(end));
    comment.map_or(text, |(_, after)| skip_space(after))
}

/// Takes a word, a quoted name or text, or one other character.
fn next_token<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = skip_space(rest);
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$' || !c.is_ascii();
    let length = match text.chars().next()? {
        '[' => text.find(']')? + 1,
        quote @ ('"' | '\'' | '`') => text[1..].replace(&format!("{quote}{quote}"), "  ").find(quote)? + 2,
        first if is_in_word(first) => text.find(|c| !is_in_word(c)).unwrap_or(text.len()),
        _ => 1,
    };
    *rest = &text[length..];
    Some(&text[..length])
}
