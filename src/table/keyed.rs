//! Applies a difference by key. Only changed rows get here, and the database's own equality pairs them.

use super::incoming::project;
use super::referrers::Referrers;
use super::remove::OLD;
use super::scratch::{self, SEQUENCE, discard, same_key};
use super::transfer::as_it_is;
use super::{Difference, History, Incoming, Live, Publication};
use crate::db::Connection;
use crate::error::{Error, Kind, Result, failpoint};
use crate::model::{Column, Counts, Equality, Mode, text::counted};

/// Holds the drop's rows that the table lacks.
pub(super) const NEW: &str = "bucketload_new";

impl Publication {
    /// Holds where a row of `OLD`, as `g`, has the key of one of a temporary table.
    fn has_old_key(&self, alias: &str) -> String {
        same_key(self.dialect, ("g.", &self.renamed_key()), (alias, &self.key_columns()))
    }

    /// Holds where a row of the table, as `t`, is the one that a row of `NEW`, as `n`, is meant for.
    fn matching(&self) -> String {
        let key = self.key_columns();
        format!("{} AND {}", same_key(self.dialect, ("t.", &key), ("n.", &key)), self.in_scope)
    }

    /// The FROM that pairs those rows.
    pub(super) fn paired(&self) -> String {
        format!("FROM {NEW} AS n JOIN {} AS t ON {}", self.name, self.matching())
    }

    /// Also returns how many rows stay because their new versions were rejected.
    pub(super) async fn apply_by_key(
        &self,
        db: &mut Connection,
        incoming: &mut Incoming,
        live: &mut Live,
        difference: &Difference,
        history: Option<&History>,
    ) -> Result<(Counts, u64)> {
        let (mut counts, mut spared) = (Counts::default(), 0);
        let removes = self.mode == Mode::Replace && difference.old.count() > 0;
        if difference.new.count() == 0 && !removes {
            return Ok((counts, spared));
        }
        let key = self.key_columns();
        let mut changed =
            scratch::fill(db, NEW, (&self.columns, &key), &mut incoming.rows, Some(&difference.new), &as_it_is).await?;
        if removes {
            self.gather_old(db, live, &difference.old).await?;
            let updated = self.spare_updated(db).await?;
            spared = self.spare_rejected(db, incoming).await?;
            let leaving = difference.old.count() - updated - spared;
            if leaving > 0 {
                counts.removed = self.remove_old(db, leaving).await?;
            }
        } else if let Some(history) = history {
            counts.duplicate = self.discard_stale(db, incoming, history).await?;
            changed -= counts.duplicate;
        }
        failpoint("mid-publish")?;

        let values = self.dialect.list("n.", &self.columns);
        let additions = |unmatched: String| format!("{values} {unmatched} ORDER BY n.{SEQUENCE}");
        if self.log.is_some() {
            self.log(db, "updated", &format!("{values} {}", self.paired())).await?;
            let logged = additions(self.unmatched(db, "logged").await?);
            self.log(db, "added", &logged).await?;
        }
        let updated = self.update(db).await?;
        if updated != changed || !self.is_key_unique() {
            let insert = self.dialect.insert_into(&self.name, &self.dialect.list("", &self.columns));
            let additions = additions(self.unmatched(db, "matched").await?);
            counts.added = db.execute(&format!("{insert} SELECT {additions}")).await?;
        }
        if self.mode == Mode::Replace
            && updated + counts.added < changed
            && let unmatched = self.unmatched(db, "arrived").await?
            && let missing @ 1.. = db.number(&format!("SELECT count(*) {unmatched}")).await?
        {
            return Err(Kind::Refused
                .error(format!("{} of the drop did not arrive in the table", counted(missing, "row")))
                .remedy(
                    "Nothing was changed. Look for a trigger or rule that skips its rows, or moves them elsewhere.",
                ));
        }
        counts.updated = changed - counts.added;
        Ok((counts, spared))
    }

    /// The FROM and WHERE that give the rows of `NEW`, as `n`, whose keys the table now lacks.
    async fn unmatched(&self, db: &mut Connection, step: &str) -> Result<String> {
        let key = self.key_columns();
        if self.dialect.key_checksum("", &key).is_none() {
            let (matching, first) = (self.matching(), self.dialect.quote(&key[0].name));
            return Ok(format!("FROM {NEW} AS n LEFT JOIN {} AS t ON {matching} WHERE t.{first} IS NULL", self.name));
        }
        // An outer join could not start from the table, so it would search the table once for each long key.
        let matched = scratch::pick(db, step, &format!("SELECT n.{SEQUENCE} {}", self.paired())).await?.0;
        Ok(format!(
            "FROM {NEW} AS n LEFT JOIN {matched} AS m ON m.{SEQUENCE} = n.{SEQUENCE} WHERE m.{SEQUENCE} IS NULL"
        ))
    }

    fn is_key_unique(&self) -> bool {
        let key = self.key_columns();
        let locator: Vec<_> = self.table.locator.iter().map(|column| column.name.clone()).collect();
        let is_in_key = |name: &String| key.iter().any(|column| column.name == *name);
        [&self.table.primary_key, &locator].iter().any(|unique| !unique.is_empty() && unique.iter().all(is_in_key))
    }

    /// Takes off the list of rows to delete one for each new row's key.
    async fn spare_updated(&self, db: &mut Connection) -> Result<u64> {
        let same_key = self.has_old_key("n.");
        let updated =
            format!("SELECT min(g.{SEQUENCE}) FROM {OLD} AS g JOIN {NEW} AS n ON {same_key} GROUP BY n.{SEQUENCE}");
        discard(db, OLD, "updated", &updated).await
    }

    /// Takes off that list all rows whose new version was rejected.
    async fn spare_rejected(&self, db: &mut Connection, incoming: &mut Incoming) -> Result<u64> {
        if incoming.rejected.rows() == 0 {
            return Ok(0);
        }
        let key = self.key_columns();
        let shape = |_, row: &[u8], out: &mut Vec<u8>| project(row, self.key.iter().copied(), out);
        scratch::fill(db, "bucketload_rejected", (&key, &key), &mut incoming.rejected, None, &shape).await?;
        let rejected =
            format!("SELECT g.{SEQUENCE} FROM {OLD} AS g JOIN bucketload_rejected AS r ON {}", self.has_old_key("r."));
        discard(db, OLD, "spared", &rejected).await
    }

    /// The columns that an update may change. An equal key may still be spelled otherwise, as `Smith` for `smith`.
    pub(super) fn updatable_columns(&self) -> Vec<Column> {
        let may_differ =
            |(place, column): &(usize, &Column)| !self.key.contains(place) || column.equality != Equality::Bytes;
        self.columns.iter().enumerate().filter(may_differ).map(|(_, column)| column.clone()).collect()
    }

    /// Returns how many rows it updated.
    async fn update(&self, db: &mut Connection) -> Result<u64> {
        let (fixed, columns): (Vec<_>, Vec<_>) =
            self.updatable_columns().into_iter().partition(|column| column.is_insert_only);
        // An identity that is GENERATED ALWAYS takes another value only by an INSERT.
        for column in &fixed {
            let name = self.dialect.quote(&column.name);
            if db.number(&format!("SELECT 1 {} WHERE t.{name} <> n.{name} LIMIT 1", self.paired())).await? == 1 {
                let conflict =
                    format!("{} is GENERATED ALWAYS, and cannot change in a table that others reference", column.name);
                return self.reinsert(db, Kind::Refused.error(conflict)).await;
            }
        }
        if columns.is_empty() {
            return Ok(0);
        }
        let names: Vec<_> = columns.iter().map(|column| self.dialect.quote(&column.name)).collect();
        let update = self.dialect.exact_update(&columns, &|rows| {
            self.dialect.update_from(&self.name, NEW, &names, &format!("{} AND {rows}", self.matching()))
        });
        db.begin_step().await?;
        match db.execute(&update).await {
            Ok(updated) => db.keep_step().await.map(|()| updated),
            Err(conflict) if conflict.kind == Kind::Duplicate => {
                db.undo_step().await?;
                self.reinsert(db, conflict).await
            }
            Err(error) => Err(error),
        }
    }

    /// No database lets an UPDATE swap two unique values, so the rows are taken out whole and put back changed.
    async fn reinsert(&self, db: &mut Connection, conflict: Error) -> Result<u64> {
        let referrers = Referrers::of(db, &self.table.name).await?;
        if !referrers.tables.is_empty() {
            return Err(conflict);
        }
        let (stored, locator) = (self.stored_columns(), self.renamed_locator());
        let value = |column: &Column| {
            let is_supplied = self.columns.iter().any(|supplied| supplied.name == column.name);
            format!("{}.{}", if is_supplied { "n" } else { "t" }, self.dialect.quote(&column.name))
        };
        let values = stored.iter().map(value).collect::<Vec<_>>().join(", ");
        // The lock keeps others from changing the columns that are ours only to carry over.
        let paired = format!("{} {}", self.paired(), self.dialect.locking());
        scratch::create(db, "bucketload_moved", &stored, &[]).await?;
        db.execute(&format!("INSERT INTO bucketload_moved SELECT 0, {values} {paired}")).await?;
        let rows = if self.locates_by_value() {
            self.paired()
        } else {
            scratch::create(db, "bucketload_left", &locator, &[]).await?;
            let places = self.dialect.list("t.", self.locator());
            db.execute(&format!("INSERT INTO bucketload_left SELECT 0, {places} {paired}")).await?;
            self.located("bucketload_left")
        };
        referrers.delete(db, &self.dialect.delete(&rows)).await?;
        self.put_back(db, "bucketload_moved").await
    }
}
