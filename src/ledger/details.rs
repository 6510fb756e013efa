//! A JSON document for a table, a drop or a part, under its id. A new field with a default needs no migration.

use super::record::{self, Field, Json, ROWS_IN_A_STATEMENT, id_lists};
use crate::db::{Connection, Dialect};
use crate::error::Result;
use serde::{Serialize, de::DeserializeOwned};
use std::collections::HashMap;

const TABLE: &str = "bucketload_details";

pub(super) fn row(dialect: &dyn Dialect, id: i64, details: &impl Serialize) -> String {
    format!("({id}, {})", dialect.text(&serde_json::to_string(details).unwrap_or_default()))
}

pub(super) async fn save_rows(db: &mut Connection, rows: Vec<String>) -> Result<()> {
    let overwrite = db.dialect().overwrite(&["details"]);
    for rows in rows.chunks(ROWS_IN_A_STATEMENT) {
        db.execute(&format!("INSERT INTO {TABLE} (id, details) VALUES {} {overwrite}", rows.join(", "))).await?;
    }
    Ok(())
}

/// The parts must be locked by this transaction.
pub async fn save<T: Serialize + Sync>(db: &mut Connection, parts: &[(i64, T)]) -> Result<()> {
    save_rows(db, parts.iter().map(|(id, details)| row(db.dialect(), *id, details)).collect()).await
}

/// The details of those parts that have some.
pub async fn read<T>(db: &mut Connection, ids: Vec<i64>) -> Result<HashMap<i64, T>>
where
    T: Serialize + DeserializeOwned + Default,
{
    let mut found = HashMap::new();
    for ids in id_lists(ids) {
        for mut record in db.query(&format!("SELECT id, details FROM {TABLE} WHERE id IN {ids}")).await? {
            let pair = i64::from_sql(record[0].take()).zip(Json::from_sql(record[1].take()));
            let (id, Json(details)) = pair.ok_or_else(|| record::unreadable(TABLE))?;
            found.insert(id, details);
        }
    }
    Ok(found)
}

pub(super) async fn clear(db: &mut Connection, ids: Vec<i64>) -> Result<()> {
    for ids in id_lists(ids) {
        db.execute(&format!("DELETE FROM {TABLE} WHERE id IN {ids}")).await?;
    }
    Ok(())
}
