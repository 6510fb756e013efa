//! Updates the rows that stay, in place.

use super::Publication;
use super::keyed::NEW;
use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::model::{Column, Equality, text::counted};

impl Publication {
    /// The columns that an update may change. An equal key may still be spelled otherwise, as `Smith` for `smith`.
    pub(super) fn updatable_columns(&self) -> Vec<Column> {
        let may_differ =
            |(place, column): &(usize, &Column)| !self.key.contains(place) || column.equality != Equality::Bytes;
        self.columns.iter().enumerate().filter(may_differ).map(|(_, column)| column.clone()).collect()
    }

    /// Writes the rows of `NEW` for which `only` holds over those with their keys. Returns how many it updated.
    pub(super) async fn update(&self, db: &mut Connection, only: &str) -> Result<u64> {
        let (fixed, columns): (Vec<_>, Vec<_>) =
            self.updatable_columns().into_iter().partition(|column| column.is_insert_only);
        // An identity that is GENERATED ALWAYS takes another value only by an INSERT.
        for column in &fixed {
            if self.changes(db, column).await? {
                let conflict = format!(
                    "{} is GENERATED ALWAYS, and cannot change in a table with triggers, policies or rows that point at it",
                    column.name
                );
                return self.reinsert(db, Kind::Refused.error(conflict)).await;
            }
        }
        if columns.is_empty() {
            return Ok(0);
        }
        let names: Vec<_> = columns.iter().map(|column| self.dialect.quote(&column.name)).collect();
        let update = self.dialect.exact_update(&columns, &|rows| {
            self.dialect.update_from(&self.name, NEW, &names, &format!("{} AND {only} AND {rows}", self.matching()))
        });
        db.savepoint().await?;
        match db.execute(&update).await {
            Ok(updated) => db.release_savepoint().await.map(|()| updated),
            Err(conflict) if conflict.kind == Kind::Duplicate => {
                db.rollback_to_savepoint().await?;
                self.swap(db, &update, conflict).await
            }
            Err(error) => Err(error),
        }
    }

    /// Holds where `t` and `n` differ in one of these columns.
    pub(super) fn differ(&self, columns: &[Column]) -> String {
        let same = |column: &Column| {
            let name = self.dialect.quote(&column.name);
            let [old, new] = ["t", "n"].map(|alias| self.dialect.comparable(&format!("{alias}.{name}"), &column.kind));
            format!(" AND ({} OR {old} IS NULL AND {new} IS NULL)", self.dialect.equal(&old, "=", &new, &column.kind))
        };
        format!("(1 = 1{}) IS NOT TRUE", columns.iter().map(same).collect::<String>())
    }

    /// Whether the drop gives some row another value in this column.
    pub(super) async fn changes(&self, db: &mut Connection, column: &Column) -> Result<bool> {
        let differ = self.differ(std::slice::from_ref(column));
        db.exists(&format!("SELECT 1 {} WHERE {differ} LIMIT 1", self.paired())).await
    }

    /// For when the database has skipped some updates. That is harmless only if they would have changed nothing.
    pub(super) async fn check_updated(&self, db: &mut Connection) -> Result<()> {
        if let Some(query) = self.dialect.skips_only_redundant_updates(&self.table.name)
            && db.number(&query).await? == 1
        {
            return Ok(());
        }
        let differ = self.differ(&self.updatable_columns());
        match db.number(&format!("SELECT count(*) {} WHERE {differ}", self.paired())).await? {
            0 => Ok(()),
            skipped => Err(Kind::Refused
                .error(format!("{} of the table could not be updated", counted(skipped, "row")))
                .remedy("Nothing was changed. Look for a trigger, rule or policy that skips its updates.")),
        }
    }
}
