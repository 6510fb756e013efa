//! Changes a column's type. MODIFY forgets whatever it is not told again, so the rest of the definition is carried
//! over.

use super::MySql;
use crate::db::{Dialect, Session, Table, field};
use crate::error::{Kind, Result};
use crate::model::Column;

pub async fn retype(session: &mut dyn Session, table: &Table, old: &Column, new: &Column) -> Result<()> {
    let (name, table) = (MySql.quote(&old.name), MySql.table(&table.name));
    let created = session.records(&format!("SHOW CREATE TABLE {table}")).await?.pop().unwrap_or_default();
    let old_type = old.declared.trim_end_matches(" NULL").split(" COLLATE ").next().unwrap_or_default();
    let start = format!("  {name} {old_type}");
    let Some(rest) = field(&created, 1).lines().find_map(|line| line.strip_prefix(&start)) else {
        return Err(Kind::Changed.error(format!("the column is no longer a {old_type}")));
    };
    let (mut new_type, mut rest) = (MySql.type_name(&new.kind, old.not_null), rest.trim_end_matches(',').to_string());
    if !new.kind.is_text() {
        rest = without_collation(&rest).into();
    } else if without_collation(&rest) != rest {
        new_type.truncate(new_type.find(" COLLATE ").unwrap_or(new_type.len()));
    }
    if new_type.ends_with("text") {
        rest = with_default_as_expression(&rest);
    }
    session.define(&format!("ALTER TABLE {table} MODIFY {name} {new_type}{rest}")).await
}

/// The rest of a column's definition, after the character set and collation with which it may begin.
fn without_collation(rest: &str) -> &str {
    [" CHARACTER SET ", " COLLATE "].iter().fold(rest, |rest, clause| match rest.strip_prefix(clause) {
        Some(named) => &named[named.find(' ').unwrap_or(named.len())..],
        None => rest,
    })
}

/// MySQL gives a TEXT column a default only in brackets.
fn with_default_as_expression(rest: &str) -> String {
    let Some((before, literal)) = rest.split_once(" DEFAULT '").filter(|(before, _)| !before.contains('\'')) else {
        return rest.into();
    };
    // A quote within the literal is doubled, so the first single one ends it.
    let end = literal.replace("''", "  ").find('\'').unwrap_or_default();
    format!("{before} DEFAULT ('{}'){}", &literal[..end], &literal[end + 1..])
}
