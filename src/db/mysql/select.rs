//! A job's `select` in MySQL.

use super::MySql;
use crate::db::Connection;
use crate::db::backend::{JobSelect, SqlSyntax};
use crate::error::Result;

/// The name and definition of a hidden column that numbers a temporary table's rows.
pub const FILLING_ORDER: (&str, &str) =
    ("_bucketload_row", "_bucketload_row BIGINT NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY");

#[async_trait::async_trait]
impl JobSelect for MySql {
    fn syntax(&self) -> SqlSyntax {
        SqlSyntax {
            hash_comments: true,
            dashes_need_space: true,
            backslash_escapes: true,
            backtick_names: true,
            ..SqlSyntax::default()
        }
    }

    fn filling_order(&self) -> (&'static str, Option<&'static str>) {
        (FILLING_ORDER.0, Some(FILLING_ORDER.1))
    }

    /// Numbers and times have a coercibility of 5, and NULL has 6.
    fn is_text(&self, value: &str) -> String {
        format!("coercibility({value}) < 5")
    }

    fn drops_zones(&self) -> bool {
        true
    }

    /// Tries a day in winter and a day in summer.
    async fn has_local_times(&self, db: &mut Connection) -> Result<bool> {
        let query = "SELECT UNIX_TIMESTAMP('2020-01-01') <> 1577836800 OR UNIX_TIMESTAMP('2020-07-01') <> 1593561600";
        Ok(db.number(query).await? == 1)
    }

    fn unix_time(&self, value: &str) -> String {
        format!("UNIX_TIMESTAMP({value})")
    }
}
