//! Where a query's result is in no known order, the last row with a key cannot be told from the others.

use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::model::{Column, ColumnType, Equality, Value};
use crate::spill::RowPosition;
use crate::spill::Spool;
use crate::spill::{Hashes, hash_row};
use crate::table::incoming::project;
use crate::table::{Publication, scratch};

/// Fails if rows that differ have the same key, and `latest_by` does not decide between them.
pub async fn refuse_ties(db: &mut Connection, rows: &mut Spool, publication: &Publication) -> Result<()> {
    let (dialect, key) = (db.dialect(), &publication.key);
    let mut suspects = None;
    if key.iter().all(|place| publication.columns[*place].equality == Equality::Bytes) {
        let (mut keys, mut projected) = (<Hashes>::default(), Vec::new());
        rows.each(None, |_, row| {
            projected.clear();
            project(row, key.iter().copied(), &mut projected);
            keys.push(hash_row(&projected))
        })?;
        if suspects.insert(keys.repeated()?).count() == 0 {
            return Ok(());
        }
    }

    let places: Vec<_> = key.iter().copied().chain(publication.latest_by).collect();
    let ranked = places.iter().zip(0..).map(|(place, index)| publication.columns[*place].renamed(format!("c{index}")));
    let columns: Vec<_> = [Column::new("digest", ColumnType::BIGINT)].into_iter().chain(ranked).collect();
    let shape = |_: RowPosition, row: &[u8], out: &mut Vec<u8>| {
        Value::Int(hash_row(row) as i64).encode(out);
        project(row, places.iter().copied(), out);
    };
    scratch::fill(db, "bucketload_tied", (&columns, &[]), rows, suspects.as_ref(), &shape).await?;
    let names = dialect.list("", &columns[1..=key.len()]);
    let groups = columns[1..=key.len()].iter().map(|column| dialect.sort_key(column)).collect::<Vec<_>>().join(", ");
    // Without latest_by all the rows of a key are tied, but MariaDB ranks only by some order.
    let latest =
        publication.latest_by.map_or("digest IS NULL".into(), |_| format!("c{0} IS NULL, c{0} DESC", key.len()));
    let tied = format!(
        "SELECT {names} FROM (SELECT {names}, digest, RANK() OVER w AS place, FIRST_VALUE(digest) OVER w AS first_digest
             FROM bucketload_tied WINDOW w AS (PARTITION BY {groups} ORDER BY {latest})) AS r
         WHERE place = 1 AND digest <> first_digest LIMIT 1"
    );
    let Some(values) = db.query(&tied).await?.pop() else { return Ok(()) };
    let pair = |(place, value): (&usize, Option<String>)| {
        format!("{}={}", publication.columns[*place].name, value.unwrap_or_default())
    };
    let key = key.iter().zip(values).map(pair).collect::<Vec<_>>().join(", ");
    Err(Kind::Data
        .error(format!("select gives different rows with the key {key}, and does not keep the files' order, so none is the last"))
        .remedy("Name a column that decides between them with latest_by (--latest-by), or make select give one row for each key."))
}
