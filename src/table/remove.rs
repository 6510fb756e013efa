//! Deletes the table's rows that a drop lacks.

use super::scratch::{self, SEQUENCE};
use super::{Live, Publication, hashes::Marks};
use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::model::{Column, ColumnType, Value, Values};

/// Holds the keys and locators of rows that may have to go.
pub(super) const OLD: &str = "bucketload_old";
/// The same for rows of `OLD` that are equal, where rows are found by their values.
const TWINS: &str = "_bucketload_twins";

impl Publication {
    pub(super) fn renamed_locator(&self) -> Vec<Column> {
        self.locator().iter().zip(0..).map(|(column, index)| column.renamed(format!("l{index}"))).collect()
    }

    pub(super) async fn gather_old(&self, db: &mut Connection, live: &mut Live, old: &Marks) -> Result<()> {
        let key: Vec<_> =
            self.key_columns().iter().zip(0..).map(|(column, index)| column.renamed(format!("k{index}"))).collect();
        let (locator, by_value) = (self.renamed_locator(), self.locates_by_value());
        let mut columns = [&key[..], &locator].concat();
        columns.extend(
            by_value.then(|| Column { declared: "binary(16)".into(), ..Column::new(TWINS, ColumnType::Bytes) }),
        );
        let shape = |_, row: &[u8], out: &mut Vec<u8>| {
            out.extend_from_slice(row);
            if by_value {
                Value::Bytes(&xxhash_rust::xxh3::xxh3_128(Values::split(row, key.len()).1).to_le_bytes()).encode(out);
            }
        };
        let indexed = if by_value { &locator } else { &key };
        scratch::fill(db, OLD, (&columns, indexed), &mut live.places, Some(old), &shape).await.map(drop)
    }

    pub(super) async fn remove_all(&self, db: &mut Connection) -> Result<()> {
        let rows = format!("FROM {} AS t WHERE {}", self.name, self.in_scope);
        self.log(db, "removed", &format!("{} {rows}", self.dialect.list("t.", &self.columns))).await?;
        db.execute(&self.dialect.delete(&rows)).await.map(drop)
    }

    pub(super) fn delete_located(&self, located: &str) -> String {
        self.dialect.delete(&self.dialect.located(&self.name, self.locator(), self.locates_by_value(), located))
    }

    /// Deletes the `count` rows that `OLD` locates.
    pub(super) async fn remove_old(&self, db: &mut Connection, count: u64) -> Result<()> {
        let by_value = self.locates_by_value();
        let rows = match by_value {
            true => format!("{} FROM {OLD}", self.dialect.list("", &self.renamed_locator())),
            false => format!(
                "{} {}",
                self.dialect.list("t.", &self.columns),
                self.dialect.located(&self.name, self.locator(), false, OLD)
            ),
        };
        self.log(db, "removed", &rows).await?;
        if by_value {
            db.begin_step().await?;
        }
        let mut removed = db.execute(&self.delete_located(OLD)).await?;
        if by_value && removed > count {
            db.undo_step().await?;
            removed = self.remove_some_twins(db).await?;
        }
        if removed != count {
            return Err(Kind::Changed
                .error(format!("{removed} rows of {} were deleted where {count} should have been", self.name))
                .remedy("Something else is writing to the table, or a trigger or policy keeps its rows."));
        }
        Ok(())
    }

    /// A delete by value takes all equal rows. Where some are to stay, they are set aside whole and put back.
    async fn remove_some_twins(&self, db: &mut Connection) -> Result<u64> {
        let (dialect, locator) = (self.dialect, self.renamed_locator());
        let (names, stored) = (dialect.list("", &locator), self.stored_columns());
        let counted = [&locator[..], &[Column::new("surplus", ColumnType::BIGINT)]].concat();
        scratch::create(db, "bucketload_twins", &counted, &locator).await?;
        scratch::create(db, "bucketload_kept", &stored, &[]).await?;
        let located = dialect.located(&self.name, self.locator(), true, "bucketload_twins");
        let (all, of_table) = (dialect.list("", &stored), dialect.list("t.", &stored));
        db.execute(&format!(
            "INSERT INTO bucketload_twins SELECT {SEQUENCE}, {names}, surplus FROM (SELECT {SEQUENCE}, {names},
                 count(*) OVER (PARTITION BY {TWINS}) AS surplus, ROW_NUMBER() OVER (PARTITION BY {TWINS}) AS place FROM {OLD}) AS o WHERE place = 1;
             INSERT INTO bucketload_kept SELECT 0, {all} FROM (SELECT {of_table}, g.surplus AS _bucketload_surplus,
                 ROW_NUMBER() OVER (PARTITION BY g.{SEQUENCE}) AS _bucketload_place {located}) AS k WHERE _bucketload_place > _bucketload_surplus"
        ))
        .await?;
        let removed = db.execute(&self.delete_located("bucketload_twins")).await?;
        Ok(removed - self.put_back(db, "bucketload_kept").await?)
    }

    /// Every column that can be written, whether the drop supplies it or not.
    pub(super) fn stored_columns(&self) -> Vec<Column> {
        self.table.columns.iter().filter(|column| !column.generated).cloned().collect()
    }

    /// Inserts whole rows from a temporary table.
    pub(super) async fn put_back(&self, db: &mut Connection, source: &str) -> Result<u64> {
        let columns = self.dialect.list("", &self.stored_columns());
        db.execute(&format!("{} SELECT {columns} FROM {source}", self.dialect.insert_into(&self.name, &columns))).await
    }
}
