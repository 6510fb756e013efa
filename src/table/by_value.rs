//! Deletes rows that only their values can find, as in a MySQL table with no unique index.
//!
//! The table is scanned, and each row is looked up by a checksum among the distinct rows that are to go. That takes
//! linear time however many rows are equal, or begin alike.

use super::Publication;
use super::referrers::Referrers;
use super::remove::{DIGEST, OLD};
use super::scratch::{self, CHECKSUM, SEQUENCE};
use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::model::{Column, ColumnType, text::listed};
use std::ops::Range;

/// Holds each distinct row of `OLD`, with how many of it are to go.
const DISTINCT: &str = "bucketload_distinct";
/// How many columns are tried alone, and how many rows may share another's checksum of such a column.
const MOST_TRIED_COLUMNS: usize = 3;
const MOST_SHARED_CHECKSUMS: u64 = 8;

impl Publication {
    /// Deletes the `count` rows of `OLD`, or as many as are still there.
    pub(super) async fn remove_by_value(&self, db: &mut Connection, count: u64) -> Result<u64> {
        let rows = self.gather_distinct(db).await?;
        db.savepoint().await?;
        let removed = db.execute(&self.dialect.delete(&rows)).await?;
        if removed <= count {
            return db.release_savepoint().await.map(|()| removed);
        }
        db.rollback_to_savepoint().await?;
        self.remove_surplus(db, &rows).await
    }

    /// Fills `DISTINCT`. Returns the FROM and WHERE that pair the table, as `t`, with it, as `g`.
    async fn gather_distinct(&self, db: &mut Connection) -> Result<String> {
        let (dialect, values) = (self.dialect, self.renamed_locator());
        let [sequence, surplus, checksum] =
            [SEQUENCE, "surplus", CHECKSUM].map(|name| [Column::new(name, ColumnType::BIGINT)]);
        scratch::create(db, "bucketload_counts", &surplus, &sequence).await?;
        let counts =
            format!("INSERT INTO bucketload_counts SELECT min({SEQUENCE}), count(*) FROM {OLD} GROUP BY {DIGEST}");
        let distinct = db.execute(&counts).await?;
        let summed = self.telling_columns(db, distinct).await?;
        scratch::create(db, DISTINCT, &[&values[..], &surplus, &checksum].concat(), &checksum).await?;
        db.execute(&format!(
            "INSERT INTO {DISTINCT} SELECT o.{SEQUENCE}, {}, c.surplus, {} FROM {OLD} AS o JOIN bucketload_counts AS c ON c.{SEQUENCE} = o.{SEQUENCE}",
            dialect.list("o.", &values),
            dialect.row_checksum("o.", &values[summed.clone()])
        ))
        .await?;
        Ok(format!(
            "{} AND g.{CHECKSUM} = {} AND {}",
            dialect.located_by_value(&self.name, &self.columns, DISTINCT),
            dialect.row_checksum("t.", &self.columns[summed]),
            self.in_scope
        ))
    }

    /// The checksum is computed for every row of the table, so it covers one column where that tells the rows apart.
    async fn telling_columns(&self, db: &mut Connection, distinct: u64) -> Result<Range<usize>> {
        let values = self.renamed_locator();
        for place in 0..values.len().min(MOST_TRIED_COLUMNS) {
            let checksum = self.dialect.row_checksum("", &values[place..=place]);
            let checksums = db.number(&format!("SELECT count(DISTINCT {checksum}) FROM {OLD}")).await?;
            if checksums + MOST_SHARED_CHECKSUMS >= distinct {
                return Ok(place..place + 1);
            }
        }
        Ok(0..values.len())
    }

    /// A delete by value takes all equal rows. Where some are to stay, they are set aside whole and put back.
    async fn remove_surplus(&self, db: &mut Connection, rows: &str) -> Result<u64> {
        let referrers = Referrers::of(db, &self.table.name).await?;
        if !referrers.cascading.is_empty() {
            return Err(Kind::Refused
                .error(format!(
                    "to delete one of several identical rows would cascade to {}",
                    listed(referrers.cascading)
                ))
                .remedy("Delete the copies yourself, or give the table a primary key."));
        }
        referrers.check_all_seen(db, &self.table.name).await?;
        let stored = self.stored_columns();
        scratch::create(db, "bucketload_kept", &stored, &[]).await?;
        db.execute(&format!(
            "INSERT INTO bucketload_kept SELECT 0, {} FROM (SELECT {}, g.surplus AS _bucketload_surplus,
                 ROW_NUMBER() OVER (PARTITION BY g.{SEQUENCE}) AS _bucketload_place {rows}) AS k WHERE _bucketload_place > _bucketload_surplus",
            self.dialect.list("", &stored),
            self.dialect.list("t.", &stored)
        ))
        .await?;
        let removed = db.execute(&self.dialect.delete(rows)).await?;
        Ok(removed.saturating_sub(self.put_back(db, "bucketload_kept").await?))
    }
}
