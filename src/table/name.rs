//! A table's name, as a user writes it.

use crate::db::TableName;
use crate::error::{Kind, Result};

/// Reads a name such as `orders`, `sales.orders` or `"Sales"."Orders 2027"`.
pub fn parse_name(text: &str) -> Result<TableName> {
    let (mut parts, mut quote) = (vec![String::new()], None);
    for character in text.chars() {
        let is_at_start = parts.last().is_some_and(String::is_empty);
        match (character, quote) {
            ('"' | '`', None) if is_at_start => quote = Some(character),
            (_, Some(open)) if character == open => quote = None,
            ('.', None) => parts.push(String::new()),
            _ => parts.last_mut().into_iter().for_each(|part| part.push(character)),
        }
    }
    if parts.len() > 2 || parts.iter().any(|part| part.is_empty() || part.len() > 63) {
        return Err(Kind::Usage
            .error(format!("{text:?} is not a table's name: write NAME or SCHEMA.NAME, each of at most 63 bytes")));
    }
    let name = parts.pop().unwrap_or_default();
    if name.to_lowercase().starts_with("bucketload_") {
        return Err(Kind::Usage.error("names that start with bucketload_ are the ledger's: choose another --table"));
    }
    Ok(TableName { schema: parts.pop(), name })
}
