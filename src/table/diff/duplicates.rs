//! Finds a drop's rows that share a key. Hashes find the suspects, and the database's equality decides.

use crate::db::Connection;
use crate::db::ops::Ranking;
use crate::decode::MOST_KEPT_REJECTS;
use crate::error::Result;
use crate::model::{Equality, Reject, Value, Values, text::shorten};
use crate::spill::{RowPosition, RowSet, Spool, hash_row};
use crate::table::Publication;
use crate::table::columns::project;
use crate::table::transfer::fill;
use std::collections::HashMap;

/// Rows whose key differs from a later row's, although the database takes the two for the same, as `abc` and `ABC`.
/// They may be different things, so they are rejected unless `latest_by` says which to keep.
#[derive(Default)]
pub struct Collisions {
    pub count: u64,
    /// The first few of them. A row's number is its place among all the drop's rows.
    pub rejects: Vec<Reject>,
}

/// Returns the rows that lose to another row with their key, and those of them that are collisions.
/// Only the `suspects` are looked at, or all rows if that is None.
pub async fn find(
    db: &mut Connection,
    publication: &Publication,
    rows: &mut Spool,
    suspects: Option<&RowSet>,
) -> Result<(RowSet, Collisions)> {
    let may_collide = |place: &usize| {
        let column = &publication.columns[*place];
        publication.latest_by.is_none() && column.kind.is_text() && column.equality != Equality::Bytes
    };
    let spelled: Vec<_> = publication.key.iter().copied().filter(may_collide).collect();
    let spelling = |row: &[u8]| {
        let mut spelling = Vec::new();
        project(row, spelled.iter().copied(), &mut spelling);
        if spelling.is_empty() { 0 } else { hash_row(&spelling) }
    };
    let ranking = rank(db, "ranked", publication, rows, suspects, spelling).await?;

    let (mut losers, mut count, mut pairs) = (RowSet::default(), 0, Vec::new());
    let lose = |loser, winner_spelled_otherwise| {
        losers.insert(loser);
        if let Some(winner) = winner_spelled_otherwise {
            count += 1;
            pairs.extend((pairs.len() < MOST_KEPT_REJECTS).then_some((loser, winner)));
        }
    };
    ranking.each_loser(db, lose).await?;
    Ok((losers, Collisions { count, rejects: describe_collisions(publication, rows, &pairs)? }))
}

/// Sends the keys of the `suspects`, or of all rows, to the database to be ranked, each with a digest of its row.
pub async fn rank(
    db: &mut Connection,
    label: &str,
    publication: &Publication,
    rows: &mut Spool,
    suspects: Option<&RowSet>,
    digest: impl Fn(&[u8]) -> u128 + Send + Sync,
) -> Result<Ranking> {
    let ranking = Ranking::create(db, label, &publication.key_columns(), publication.latest_by_column()).await?;
    let places = publication.key_and_version();
    let encode_row = |position: RowPosition, row: &[u8], out: &mut Vec<u8>| {
        Value::Int(position.ordinal as i64).encode(out);
        Value::Int(digest(row) as i64).encode(out);
        project(row, places.iter().copied(), out);
    };
    fill(db, ranking.scratch(), rows, suspects, &encode_row).await?;
    Ok(ranking)
}

/// Each of the `pairs` has the ordinals of a rejected row and of the row that it collides with.
fn describe_collisions(publication: &Publication, rows: &mut Spool, pairs: &[(u64, u64)]) -> Result<Vec<Reject>> {
    let (mut wanted, mut keys) = (RowSet::default(), HashMap::new());
    pairs.iter().flat_map(|(loser, winner)| [loser, winner]).for_each(|ordinal| wanted.insert(*ordinal));
    rows.each(Some(&wanted), |place, row| {
        let values: Vec<_> = Values(row).collect();
        let spell = |place: &usize| values[*place].spelled(&publication.columns[*place].kind);
        let key = publication.key.iter().map(spell).collect::<Vec<_>>().join(", ");
        keys.insert(place.ordinal, (place.sequence + 1, shorten(&key, 1000)));
        Ok(())
    })?;
    let names = publication.key_columns().into_iter().map(|column| column.name).collect::<Vec<_>>().join(", ");
    let reject = |(loser, winner): &(u64, u64)| {
        let ((row, key), (other_row, other)) = (&keys[loser], &keys[winner]);
        let reason = format!(
            "the table takes it for the same key as {:?} in row {other_row} of the drop; give the column a collation \
             that tells them apart, or choose between them with --latest-by",
            shorten(other, 80)
        );
        Reject::new(*row, &names, key, reason)
    };
    let mut rejects: Vec<_> = pairs.iter().map(reject).collect();
    rejects.sort_by_key(|reject| reject.row);
    Ok(rejects)
}
