//! Refuses a result in which the last row with a key cannot be told, because the query keeps no order.

use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::model::Equality;
use crate::spill::{Hashes, Spool, hash_row};
use crate::table::Publication;
use crate::table::columns::project;
use crate::table::diff::rank;

/// Fails if rows that differ have the same key, and `latest_by` does not decide between them.
pub async fn refuse_ties(db: &mut Connection, rows: &mut Spool, publication: &Publication) -> Result<()> {
    let key = &publication.key;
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

    let compared = publication.compared_values();
    let ranking = rank(db, "tied", publication, rows, suspects.as_ref(), |row| hash_row(compared.of(row))).await?;
    let Some(values) = ranking.tied_key(db).await? else { return Ok(()) };
    let pair = |(place, value): (&usize, Option<String>)| {
        format!("{}={}", publication.columns[*place].name, value.unwrap_or_default())
    };
    let key = key.iter().zip(values).map(pair).collect::<Vec<_>>().join(", ");
    Err(Kind::Data
        .error(format!("select gives different rows with the key {key}, and does not keep the files' order, so none is the last"))
        .remedy("Name a column that decides between them with latest_by (--latest-by), or make select give one row for each key."))
}
