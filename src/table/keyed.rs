//! Applies a difference by key. Only changed rows get here, and the database's own equality pairs them.

use super::circular::Circle;
use super::incoming::project;
use super::referrers::Referrers;
use super::remove::OLD;
use super::scratch::{self, SEQUENCE, discard, same_key};
use super::transfer::as_it_is;
use super::visibility::{Visibility, visibility};
use super::{Difference, Incoming, KeyHistory, Live, Publication};
use crate::db::Connection;
use crate::error::{Kind, Result, failpoint};
use crate::model::{Counts, Mode, text::counted};

/// Holds the drop's rows that the table lacks.
pub(super) const NEW: &str = "bucketload_new";

/// How many rows the database says that it wrote.
#[derive(Default)]
pub(super) struct Written {
    pub updated: u64,
    pub added: u64,
    pub removed: u64,
}

impl Publication {
    /// Holds where a row of `OLD`, as `g`, has the key of one of a temporary table.
    fn has_old_key(&self, alias: &str) -> String {
        same_key(self.dialect, ("g.", &self.renamed_key()), (alias, &self.key_columns()))
    }

    /// Holds where a row of the table, as `t`, is the one that a row of `NEW`, as `n`, is meant for.
    pub(super) fn matching(&self) -> String {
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
        history: Option<&KeyHistory>,
    ) -> Result<(Counts, u64)> {
        let (mut counts, mut spared, mut leaving) = (Counts::default(), 0, 0);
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
            leaving = difference.old.count() - updated - spared;
        } else if let Some(history) = history {
            counts.duplicate = self.discard_stale(db, incoming, history).await?;
            changed -= counts.duplicate;
        }
        let written = match Circle::of(db, &self.table.name).await? {
            Some(circle) => self.write_in_circle(db, &circle, leaving).await?,
            None => self.write_in_order(db, changed, leaving).await?,
        };
        self.check_written(db, changed, &written).await?;
        let Written { added, removed, .. } = written;
        Ok((Counts { added, removed, updated: changed - added, ..counts }, spared))
    }

    /// Deletes come first, because they free unique values.
    async fn write_in_order(&self, db: &mut Connection, changed: u64, leaving: u64) -> Result<Written> {
        let removed = if leaving > 0 { self.remove_old(db, leaving, None).await? } else { 0 };
        failpoint("mid-publish")?;
        self.log_new(db).await?;
        let updated = self.update(db, "1 = 1").await?;
        let added = if updated != changed || !self.is_key_unique() { self.add(db).await? } else { 0 };
        Ok(Written { updated, added, removed })
    }

    /// Logs the rows of `NEW`, before any of them is written.
    pub(super) async fn log_new(&self, db: &mut Connection) -> Result<()> {
        if self.log.is_none() {
            return Ok(());
        }
        self.log(db, "updated", &format!("{} {}", self.dialect.list("n.", &self.columns), self.paired())).await?;
        let additions = self.additions(db, "logged").await?;
        self.log(db, "added", &additions).await
    }

    /// Inserts the rows of `NEW` whose keys the table lacks.
    pub(super) async fn add(&self, db: &mut Connection) -> Result<u64> {
        let insert = self.dialect.insert_into(&self.name, &self.dialect.list("", &self.columns));
        let additions = self.additions(db, "matched").await?;
        db.execute(&format!("{insert} SELECT {additions}")).await
    }

    /// The select list for those rows, and all that follows it.
    async fn additions(&self, db: &mut Connection, step: &str) -> Result<String> {
        let unmatched = self.unmatched(db, step).await?;
        Ok(format!("{} {unmatched} ORDER BY n.{SEQUENCE}", self.dialect.list("n.", &self.columns)))
    }

    /// Looks at the `changed` rows of `NEW` again, where the database's counts leave a doubt about them.
    async fn check_written(&self, db: &mut Connection, changed: u64, written: &Written) -> Result<()> {
        let mut falls_short = written.updated + written.added < changed;
        // An upsert updates every row that has a key, which could make up for one that was skipped.
        if !falls_short
            && self.mode == Mode::Upsert
            && !self.is_key_unique()
            && super::has_hooks(db, &self.table.name).await? == Some(true)
        {
            falls_short =
                written.updated + written.added < db.number(&format!("SELECT count(*) {}", self.paired())).await?;
        }
        // If a trigger changes keys, a row that was deleted and one that was added may be the same.
        let may_have_cascaded =
            written.removed > 0 && written.added > 0 && Referrers::of(db, &self.table.name).await?.may_cascade();
        let may_be_hidden = written.added > 0 && visibility(db, &self.table.name).await? != Visibility::All;
        if (falls_short || may_be_hidden || may_have_cascaded)
            && let unmatched = self.unmatched(db, "arrived").await?
            && let missing @ 1.. = db.number(&format!("SELECT count(*) {unmatched}")).await?
        {
            let missing = counted(missing, "row");
            return Err(match falls_short || may_be_hidden {
                true => Kind::Refused.error(format!("{missing} of the drop did not arrive in the table")).remedy(
                    "Nothing was changed. Look for a trigger, rule or policy that skips, moves or hides its rows.",
                ),
                false => Kind::Refused
                    .error(format!(
                        "a trigger changes the key of {missing} of the drop, so a row that stays could be deleted and \
                         added again, which would cascade to the rows that point at it"
                    ))
                    .remedy("Nothing was changed. Spell the keys as the table does, in the files or with select."),
            });
        }
        if falls_short { self.check_updated(db).await } else { Ok(()) }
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
}
