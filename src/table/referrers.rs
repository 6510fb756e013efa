//! Foreign keys that point at the table. To delete a row only to write it again must not cascade to the rows behind them.

use crate::db::{Connection, TableName};
use crate::error::{Kind, Result};

#[derive(Clone, Default)]
pub struct Referrers {
    pub tables: Vec<String>,
    /// Those of them that a delete changes, by CASCADE, SET NULL or SET DEFAULT.
    pub cascading: Vec<String>,
    /// There may be others, in tables that the user may not see.
    may_be_hidden: bool,
}

impl Referrers {
    pub async fn of(db: &mut Connection, table: &TableName) -> Result<Self> {
        let mut referrers = Referrers::default();
        for record in db.query(&db.dialect().referrers(table)).await? {
            if let [Some(name), Some(cascades)] = &record[..] {
                referrers.tables.push(name.clone());
                referrers.cascading.extend((cascades == "1").then(|| name.clone()));
            }
        }
        if let Some(hidden) = db.dialect().hidden_referrers() {
            let grants = db.query(hidden.grants).await?;
            referrers.may_be_hidden = !grants.iter().flatten().flatten().any(|grant| (hidden.are_shown_by)(grant));
        }
        Ok(referrers)
    }

    /// Whether a delete may change the rows of other tables.
    pub fn may_cascade(&self) -> bool {
        self.may_be_hidden || !self.cascading.is_empty()
    }

    pub fn are_surely_none(&self) -> bool {
        !self.may_be_hidden && self.tables.is_empty()
    }

    /// Fails if the table has an index, which is all that a foreign key needs, and the user cannot see them all.
    pub async fn check_all_seen(&self, db: &mut Connection, table: &TableName) -> Result<()> {
        let Some(hidden) = db.dialect().hidden_referrers().filter(|_| self.may_be_hidden) else { return Ok(()) };
        if db.number(&(hidden.count_indexes)(table)).await? == 0 {
            return Ok(());
        }
        Err(Kind::Unavailable
            .error(format!(
                "without a key, changed rows are deleted and added again, and this user cannot see whether that would \
                 cascade from {table} to a table in another database"
            ))
            .remedy(format!("{}, or update rows in place with --key under replace or upsert.", hidden.remedy)))
    }
}
