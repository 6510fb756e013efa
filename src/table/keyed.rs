//! Applies a difference by key. Only changed rows get here, and the database's own equality pairs them.

use super::incoming::project;
use super::remove::OLD;
use super::scratch::{self, SEQUENCE, discard};
use super::transfer::as_it_is;
use super::{Difference, Incoming, Live, Publication, Spool};
use crate::db::Connection;
use crate::error::{Error, Kind, Result, failpoint};
use crate::model::{Column, Counts, Equality, Mode};

/// Holds the drop's rows that the table lacks.
const NEW: &str = "bucketload_new";

/// What later drops have already upserted.
pub enum Newer {
    Nothing,
    Keys(Box<Spool>),
    /// Their keys are no longer kept, so any row of the table may be theirs.
    Unknown,
}

impl Publication {
    /// Holds where two aliases have the same key. That of `g` is `OLD`.
    fn same_key(&self, one: &str, other: &str) -> String {
        let column = |alias: &str, index: usize| match alias {
            "g" => format!("g.k{index}"),
            _ => format!("{alias}.{}", self.dialect.quote(&self.columns[self.key[index]].name)),
        };
        (0..self.key.len())
            .map(|index| format!("{} = {}", column(one, index), column(other, index)))
            .collect::<Vec<_>>()
            .join(" AND ")
    }

    fn matching(&self) -> String {
        format!("{} AND {}", self.same_key("t", "n"), self.in_scope)
    }

    pub(super) async fn apply_by_key(
        &self,
        db: &mut Connection,
        incoming: &mut Incoming,
        live: &mut Live,
        difference: &Difference,
        newer: Newer,
    ) -> Result<Counts> {
        let mut counts = Counts::default();
        let removes = self.mode == Mode::Replace && difference.old.count() > 0;
        if difference.new.count() == 0 && !removes {
            return Ok(counts);
        }
        let key = self.key_columns();
        let mut changed =
            scratch::fill(db, NEW, (&self.columns, &key), &mut incoming.rows, Some(&difference.new), &as_it_is).await?;
        if removes {
            self.gather_old(db, live, &difference.old).await?;
            counts.removed = difference.old.count() - self.spare_old(db, incoming).await?;
            if counts.removed > 0 {
                self.remove_old(db, counts.removed).await?;
            }
        } else if self.mode == Mode::Upsert {
            counts.duplicate = self.discard_stale(db, newer).await?;
            changed -= counts.duplicate;
        }
        failpoint("mid-publish")?;

        let (table, matching) = (&self.name, self.matching());
        let values = self.dialect.list("n.", &self.columns);
        let unmatched = format!(
            "{values} FROM {NEW} AS n LEFT JOIN {table} AS t ON {matching} WHERE t.{} IS NULL ORDER BY n.{SEQUENCE}",
            self.dialect.quote(&key[0].name)
        );
        self.log(db, "updated", &format!("{values} FROM {NEW} AS n JOIN {table} AS t ON {matching}")).await?;
        self.log(db, "added", &unmatched).await?;
        if self.update(db).await? != changed || !self.is_key_unique() {
            let insert = self.dialect.insert_into(table, &self.dialect.list("", &self.columns));
            counts.added = db.execute(&format!("{insert} SELECT {unmatched}")).await?;
        }
        counts.updated = changed - counts.added;
        Ok(counts)
    }

    fn is_key_unique(&self) -> bool {
        let key = self.key_columns();
        let locator: Vec<_> = self.table.locator.iter().map(|column| column.name.clone()).collect();
        let is_in_key = |name: &String| key.iter().any(|column| column.name == *name);
        [&self.table.primary_key, &locator].iter().any(|unique| !unique.is_empty() && unique.iter().all(is_in_key))
    }

    /// Takes off the list of rows to delete one for each new row's key, and all whose new version was rejected.
    async fn spare_old(&self, db: &mut Connection, incoming: &mut Incoming) -> Result<u64> {
        let updated = format!(
            "SELECT min(g.{SEQUENCE}) FROM {OLD} AS g JOIN {NEW} AS n ON {} GROUP BY n.{SEQUENCE}",
            self.same_key("g", "n")
        );
        let mut spared = discard(db, OLD, "updated", &updated).await?;
        if incoming.rejected.rows() > 0 {
            let key = self.key_columns();
            let shape = |_, row: &[u8], out: &mut Vec<u8>| project(row, self.key.iter().copied(), out);
            scratch::fill(db, "bucketload_rejected", (&key, &key), &mut incoming.rejected, None, &shape).await?;
            let rejected = format!(
                "SELECT g.{SEQUENCE} FROM {OLD} AS g JOIN bucketload_rejected AS r ON {}",
                self.same_key("g", "r")
            );
            spared += discard(db, OLD, "spared", &rejected).await?;
        }
        Ok(spared)
    }

    /// Leaves out the rows that would take the table back in time.
    async fn discard_stale(&self, db: &mut Connection, newer: Newer) -> Result<u64> {
        let paired = format!("SELECT n.{SEQUENCE} FROM {NEW} AS n JOIN {} AS t ON {}", self.name, self.matching());
        let mut stale = 0;
        let mut is_tie = String::from("1 = 1");
        if let Some(latest) = self.latest_by.map(|place| self.dialect.quote(&self.columns[place].name)) {
            let is_earlier = format!("t.{latest} > n.{latest} OR (n.{latest} IS NULL AND t.{latest} IS NOT NULL)");
            stale += discard(db, NEW, "earlier", &format!("{paired} WHERE {is_earlier}")).await?;
            is_tie = format!("t.{latest} = n.{latest} OR n.{latest} IS NULL");
        }
        let theirs = match newer {
            Newer::Nothing => return Ok(stale),
            Newer::Unknown => String::new(),
            Newer::Keys(mut keys) => {
                let key = self.key_columns();
                scratch::fill(db, "bucketload_newer", (&key, &key), &mut keys, None, &as_it_is).await?;
                format!("JOIN bucketload_newer AS k ON {}", self.same_key("n", "k"))
            }
        };
        Ok(stale + discard(db, NEW, "overtaken", &format!("{paired} {theirs} WHERE {is_tie}")).await?)
    }

    /// Returns how many rows it updated.
    async fn update(&self, db: &mut Connection) -> Result<u64> {
        // An equal key may still be spelled otherwise, as `Smith` for `smith`.
        let may_differ =
            |(place, column): &(usize, &Column)| !self.key.contains(place) || column.equality != Equality::Bytes;
        let names: Vec<_> = self
            .columns
            .iter()
            .enumerate()
            .filter(may_differ)
            .map(|(_, column)| self.dialect.quote(&column.name))
            .collect();
        if names.is_empty() {
            return Ok(0);
        }
        db.begin_step().await?;
        match db.execute(&self.dialect.update_from(&self.name, NEW, &names, &self.matching())).await {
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
        if !super::referrers(db, &self.table.name).await?.is_empty() {
            return Err(conflict);
        }
        let (stored, locator) = (self.stored_columns(), self.renamed_locator());
        let value = |column: &Column| {
            let is_supplied = self.columns.iter().any(|supplied| supplied.name == column.name);
            format!("{}.{}", if is_supplied { "n" } else { "t" }, self.dialect.quote(&column.name))
        };
        let values = stored.iter().map(value).collect::<Vec<_>>().join(", ");
        let paired = format!("FROM {NEW} AS n JOIN {} AS t ON {}", self.name, self.matching());
        scratch::create(db, "bucketload_moved", &stored, &[]).await?;
        scratch::create(db, "bucketload_left", &locator, &locator).await?;
        let places = self.dialect.list("t.", self.locator());
        db.execute(&format!("INSERT INTO bucketload_moved SELECT 0, {values} {paired}; INSERT INTO bucketload_left SELECT 0, {places} {paired}")).await?;
        db.execute(&self.delete_located("bucketload_left")).await?;
        self.put_back(db, "bucketload_moved").await
    }
}
