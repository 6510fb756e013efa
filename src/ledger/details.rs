//! JSON documents that are kept under an id, such as a part's. Unlike a column, a field with a default can be added to
//! one without a migration. Tables and drops have theirs read and saved with their records.

use super::record::{self, DetailsRow, Stored};
use crate::db::Connection;
use crate::error::Result;
use serde::{Serialize, de::DeserializeOwned};
use std::collections::HashMap;

const TABLE: &str = DetailsRow::SCHEMA.name;

/// Saves each document under its id. This transaction must have locked the parts that the ids belong to.
pub async fn save<T: Serialize + Sync>(db: &mut Connection, parts: &[(i64, T)]) -> Result<()> {
    let rows: Vec<_> = parts.iter().map(|(id, details)| DetailsRow::new(*id, details)).collect();
    record::save(db, &rows).await
}

/// Reads the documents with these ids. An id that has none is left out.
pub async fn read<T: DeserializeOwned>(db: &mut Connection, ids: Vec<i64>) -> Result<HashMap<i64, T>> {
    let mut found = HashMap::new();
    // One list at a time, so that the text of all the documents is never in memory at once.
    for ids in record::id_lists(ids) {
        for row in record::select::<DetailsRow>(db, &format!("id IN {ids}")).await? {
            found.insert(row.id, serde_json::from_str(&row.json).map_err(|_| record::unreadable(TABLE))?);
        }
    }
    Ok(found)
}

pub(super) async fn clear(db: &mut Connection, ids: Vec<i64>) -> Result<()> {
    record::delete_in(db, TABLE, "id", ids).await
}
