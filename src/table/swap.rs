//! Lets rows exchange unique values, which no database allows in one UPDATE.
//!
//! The values that are in the way are first parked: a first UPDATE replaces them with spare ones.

use super::keyed::NEW;
use super::referrers::Referrers;
use super::transfer::as_it_is;
use super::{Publication, scratch};
use crate::db::{Connection, Record};
use crate::error::{Error, Result};
use crate::model::calendar::{DAY, SECOND};
use crate::model::{Column, ColumnType, Value};
use crate::spill::Spool;

/// 1 January 3000, after which dates are taken to be spare.
const SPARE_DAYS: i32 = 376_200;

/// The ways to park, in the order in which they are tried.
#[derive(Clone, Copy, PartialEq)]
enum Parking {
    /// The values that another row is to get.
    Wanted,
    /// All values that change, since an index on an expression takes different values for the same.
    Changing,
    /// Those too, but as NULL, which passes checks and foreign keys.
    AsNull,
}

/// A unique index whose values the drop changes.
struct Index {
    /// Those of its columns that the drop supplies.
    columns: Vec<Column>,
    parked: Column,
}

impl Publication {
    /// Runs an `update` that has met a `conflict`. Returns how many rows it updated.
    pub(super) async fn swap(&self, db: &mut Connection, update: &str, conflict: Error) -> Result<u64> {
        let indexes = self.changing_indexes(db).await?;
        // A NULL would cascade to the rows that point at the value, and they would not follow it any further.
        let allows_null = Referrers::of(db, &self.table.name).await?.are_surely_none();
        let mut failure = conflict.remedy(
            "Nothing was changed. Correct the file or the table. If rows exchange this value, they cannot take a spare \
             one meanwhile, so change them in two drops.",
        );
        for parking in [Parking::Wanted, Parking::Changing].into_iter().chain(allows_null.then_some(Parking::AsNull)) {
            db.savepoint().await?;
            match self.park_and_update(db, &indexes, parking, update).await {
                Ok(Some(updated)) => return db.release_savepoint().await.map(|()| updated),
                Ok(None) => {}
                Err(error) if error.kind.is_refusal() => failure = error,
                Err(error) => return Err(error),
            }
            db.rollback_to_savepoint().await?;
        }
        self.reinsert(db, failure).await
    }

    async fn changing_indexes(&self, db: &mut Connection) -> Result<Vec<Index>> {
        let references = db.query(&self.dialect.references(&self.table.name)).await?;
        let names = |record: &Record, column: &Column| record[1].as_ref() == Some(&column.name);
        let (key, mut indexes) = (self.key_columns(), Vec::new());
        let records = db.query(&self.dialect.unique_columns(&self.table.name)).await?;
        for index in records.chunk_by(|one, other| one[0] == other[0]) {
            let supplied = |record| self.columns.iter().find(|column| names(record, column)).cloned();
            let columns: Vec<_> = index.iter().filter_map(supplied).collect();
            let mut changing = Vec::new();
            for column in columns.iter().filter(|column| !key.contains(column)) {
                changing.extend(self.changes(db, column).await?.then(|| column.clone()));
            }
            // A foreign key would refuse a spare value.
            let parked =
                changing.into_iter().max_by_key(|column| !references.iter().any(|record| names(record, column)));
            indexes.extend(parked.map(|parked| Index { columns, parked }));
        }
        Ok(indexes)
    }

    /// None where the values cannot be parked in this way.
    async fn park_and_update(
        &self,
        db: &mut Connection,
        indexes: &[Index],
        parking: Parking,
        update: &str,
    ) -> Result<Option<u64>> {
        if parking != Parking::AsNull && !indexes.iter().all(|index| has_spare_values(&index.parked.kind)) {
            return Ok(None);
        }
        let name = |place: usize| format!("bucketload_parked_{place}");
        let mut spent = 0;
        for (place, index) in indexes.iter().enumerate() {
            match self.park(db, &name(place), index, parking, &mut spent).await {
                Err(error) if error.kind.is_refusal() => return Ok(None),
                parked => parked?,
            }
        }
        let updated = db.execute(update).await?;
        // A trigger may have kept a spare value. A row may rightly end up with NULL or false.
        for (place, index) in indexes.iter().enumerate().filter(|(_, index)| index.parked.kind != ColumnType::Bool) {
            let differ = self.differ(std::slice::from_ref(&index.parked));
            let rows = format!("FROM {} AS n JOIN {} AS t ON {}", name(place), self.name, self.matching());
            if parking != Parking::AsNull && db.exists(&format!("SELECT 1 {rows} WHERE NOT ({differ}) LIMIT 1")).await?
            {
                return Ok(None);
            }
        }
        Ok(Some(updated))
    }

    /// Keeps the parked rows' keys and values in the temporary table `name`. `spent` counts the spare values so far.
    async fn park(
        &self,
        db: &mut Connection,
        name: &str,
        index: &Index,
        parking: Parking,
        spent: &mut i64,
    ) -> Result<()> {
        let (dialect, key) = (self.dialect, self.key_columns());
        let mut rows = format!("{} WHERE {}", self.paired(), self.differ(&index.columns));
        if parking == Parking::Wanted {
            let (wanted, names) = (format!("{name}_wanted"), dialect.list("", &index.columns));
            scratch::create(db, &wanted, &index.columns, &[]).await?;
            db.execute(&format!("INSERT INTO {wanted} SELECT 0, {names} FROM {NEW}")).await?;
            rows += &format!(" AND ({}) IN (SELECT {names} FROM {wanted})", dialect.list("t.", &index.columns));
        }
        let (bounds, mut parked, mut row) = (self.bounds(db, &index.parked).await?, Spool::default(), Vec::new());
        let mut take = |key: &[u8]| {
            *spent += 1;
            row.clear();
            row.extend_from_slice(key);
            match parking {
                Parking::AsNull => Value::Null.encode(&mut row),
                _ => encode_spare(&index.parked.kind, bounds, *spent, &mut row),
            }
            parked.push_row(&row)
        };
        let kinds: Vec<_> = key.iter().map(|column| column.kind.clone()).collect();
        let keys = format!("SELECT {} FROM (SELECT {} {rows}) AS p", self.read(&key), dialect.list("n.", &key));
        db.scan(&keys, &kinds, &mut take).await?;
        let columns = [&key[..], std::slice::from_ref(&index.parked)].concat();
        scratch::fill(db, name, (&columns, &key), &mut parked, None, &as_it_is).await?;
        let update = dialect.update_from(&self.name, name, &[dialect.quote(&index.parked.name)], &self.matching());
        db.execute(&update).await.map(drop)
    }

    /// Whole numbers that enclose zero and a column's numbers, in the table and in the drop.
    async fn bounds(&self, db: &mut Connection, column: &Column) -> Result<(i128, i128)> {
        let (name, mut bounds) = (self.dialect.quote(&column.name), (0, 0));
        if column.kind.is_number() {
            let query = [&self.name, NEW].map(|table| format!("SELECT min({name}), max({name}) FROM {table}"));
            for text in db.query(&query.join(" UNION ALL ")).await?.iter().flatten().flatten() {
                let number = text.parse().unwrap_or_else(|_| text.parse::<f64>().unwrap_or(0.0) as i64 as i128);
                bounds = (number.min(bounds.0), number.max(bounds.1));
            }
        }
        Ok(bounds)
    }

    /// Takes the changed rows out whole and puts them back, if nothing can tell that from an update.
    pub(super) async fn reinsert(&self, db: &mut Connection, failure: Error) -> Result<u64> {
        if super::has_hooks(db, &self.table.name).await? != Some(false)
            || !Referrers::of(db, &self.table.name).await?.are_surely_none()
        {
            return Err(failure);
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
        db.execute(&self.dialect.delete(&rows)).await?;
        self.put_back(db, "bucketload_moved").await
    }
}

fn has_spare_values(kind: &ColumnType) -> bool {
    !matches!(kind, ColumnType::Json { .. } | ColumnType::Enum(_) | ColumnType::Other)
}

/// The `nth` value, from 1, that a column is unlikely to hold. The database refuses one that is taken or does not fit.
fn encode_spare(kind: &ColumnType, (least, greatest): (i128, i128), nth: i64, out: &mut Vec<u8>) {
    let (above, below) = (greatest.saturating_add(nth.into()), least.saturating_sub(nth.into()));
    match *kind {
        // A partial index usually covers the rows where a flag is true.
        ColumnType::Bool => Value::Bool(false).encode(out),
        ColumnType::Int { max, .. } if above <= max.into() => Value::Int(above as i64).encode(out),
        ColumnType::Int { min, max } => {
            Value::Int(if below >= min.into() { below as i64 } else { max - nth }).encode(out)
        }
        ColumnType::Decimal { .. } => Value::Decimal(above.to_string().as_bytes()).encode(out),
        ColumnType::Float { .. } => Value::Float(above as f64).encode(out),
        ColumnType::Date => Value::Date(SPARE_DAYS + nth as i32).encode(out),
        ColumnType::Time { .. } => Value::Time(nth * SECOND % DAY).encode(out),
        ColumnType::Timestamp { .. } | ColumnType::Instant { .. } => Value::Timestamp(DAY + nth * SECOND).encode(out),
        ColumnType::Uuid => Value::text(&uuid::Uuid::new_v4().to_string()).encode(out),
        ColumnType::Bytes => Value::Bytes(format!("~{nth:x}").as_bytes()).encode(out),
        _ => Value::text(&format!("~{nth:x}")).encode(out),
    }
}
