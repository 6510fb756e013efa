//! Ranks the rows that share a key, with the database's own equality and order.

use super::Scratch;
use super::scratch::numbered;
use crate::db::{Connection, Dialect, Record};
use crate::error::Result;
use crate::model::{Column, ColumnType, Value, Values};

/// Rows in a scratch table. Among those with one key, the greatest `latest_by` wins, and NULL is the least.
pub struct Ranking {
    rows: Scratch,
    key: Vec<Column>,
    latest_by: Option<Column>,
}

impl Ranking {
    /// Creates the empty table. Each row that is written to it has two integers, then its key, then its `latest_by`.
    /// The integers are the caller's ordinal for the row, and a digest of whatever the caller wants to tell rows apart
    /// by.
    pub async fn create(db: &mut Connection, label: &str, key: &[Column], latest_by: Option<&Column>) -> Result<Self> {
        let (key, latest_by) = (numbered("c", key), latest_by.map(|column| column.renamed("latest")));
        let integers = ["ordinal", "digest"].map(|name| Column::new(name, ColumnType::BIGINT));
        let rows = Scratch::create(db, label, &[&integers[..], &key, latest_by.as_slice()].concat(), &[]).await?;
        Ok(Ranking { rows, key, latest_by })
    }

    pub fn scratch(&self) -> &Scratch {
        &self.rows
    }

    fn groups(&self, dialect: &dyn Dialect) -> String {
        self.key.iter().map(|column| dialect.group_key(column)).collect::<Vec<_>>().join(", ")
    }

    /// Calls `each` with the ordinal of every row that does not win. If its digest is not the winner's, the winner's
    /// ordinal is passed too. Where `latest_by` does not decide, the row with the highest number wins.
    pub async fn each_loser(&self, db: &mut Connection, mut each: impl FnMut(u64, Option<u64>) + Send) -> Result<()> {
        let dialect = db.dialect();
        let exactly = |column: &Column| dialect.exact(&column.name, &column.kind).unwrap_or(column.name.clone());
        let latest: String =
            self.latest_by.iter().map(|column| format!("{0} IS NULL, {0} DESC,", exactly(column))).collect();
        let losers = format!(
            "SELECT ordinal, CASE WHEN digest <> winning_digest THEN winner END
             FROM (SELECT ordinal, digest, FIRST_VALUE(ordinal) OVER w AS winner, FIRST_VALUE(digest) OVER w AS winning_digest
                 FROM {} AS s WINDOW w AS (PARTITION BY {} ORDER BY {latest} {} DESC)) AS r
             WHERE ordinal <> winner",
            self.rows.name(),
            self.groups(dialect),
            self.rows.number("s")
        );
        let mut take = |row: &[u8]| {
            let mut ordinals =
                Values(row).map(|value| if let Value::Int(ordinal) = value { Some(ordinal as u64) } else { None });
            if let Some(Some(loser)) = ordinals.next() {
                each(loser, ordinals.next().flatten());
            }
            Ok(())
        };
        db.scan(&losers, &[ColumnType::BIGINT, ColumnType::BIGINT], &mut take).await
    }

    /// The values of some key for which rows with different digests share the first place.
    pub async fn tied_key(&self, db: &mut Connection) -> Result<Option<Record>> {
        let (key, groups) = (db.dialect().list(&self.key), self.groups(db.dialect()));
        // Without latest_by all the rows of a key are tied, but MariaDB ranks only by some order.
        let order = if self.latest_by.is_some() { "latest IS NULL, latest DESC" } else { "digest IS NULL" };
        let tied = format!(
            "SELECT {key} FROM (SELECT {key}, digest, RANK() OVER w AS place, FIRST_VALUE(digest) OVER w AS first_digest
                 FROM {} WINDOW w AS (PARTITION BY {groups} ORDER BY {order})) AS r
             WHERE place = 1 AND digest <> first_digest LIMIT 1",
            self.rows.name()
        );
        Ok(db.query(&tied).await?.pop())
    }
}
