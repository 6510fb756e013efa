//! Of a drop's rows with one key, leaves the latest. Hashes find the suspects, and the database's equality decides.

use super::incoming::project;
use super::scratch::{self, SEQUENCE};
use super::{Incoming, Publication};
use crate::db::Connection;
use crate::decode::MOST_KEPT_REJECTS;
use crate::error::Result;
use crate::model::{Column, ColumnType, Equality, Reject, Value, Values, text::shorten};
use crate::spill::RowPosition;
use crate::spill::{RowSet, hash_row};
use std::collections::HashMap;

/// Rows whose keys differ from a later row's, but that the database takes for the same, as `abc` and `ABC`.
/// They may be different things, so they are rejected unless `latest_by` says which to keep.
#[derive(Default)]
pub struct Collisions {
    pub count: u64,
    /// The first of them. A row's number is its place among the drop's rows.
    pub rejects: Vec<Reject>,
}

impl Incoming {
    pub async fn remove_duplicates(&mut self, db: &mut Connection, publication: &Publication) -> Result<Collisions> {
        let suspects = self.take_suspects()?;
        if suspects.as_ref().is_some_and(|suspects| suspects.count() == 0) {
            return Ok(Collisions::default());
        }
        let places: Vec<_> = publication.key.iter().copied().chain(publication.latest_by).collect();
        let may_collide = |place: &usize| {
            let column = &publication.columns[*place];
            publication.latest_by.is_none() && column.kind.is_text() && column.equality != Equality::Bytes
        };
        let spelled: Vec<_> = publication.key.iter().copied().filter(may_collide).collect();
        let ranked: Vec<_> = places
            .iter()
            .zip(0..)
            .map(|(place, index)| publication.columns[*place].renamed(format!("c{index}")))
            .collect();
        let columns =
            [&["ordinal", "spelling"].map(|name| Column::new(name, ColumnType::BIGINT)), &ranked[..]].concat();
        let shape = |place: RowPosition, row: &[u8], out: &mut Vec<u8>| {
            let mut spelling = Vec::new();
            project(row, spelled.iter().copied(), &mut spelling);
            Value::Int(place.ordinal as i64).encode(out);
            Value::Int(if spelling.is_empty() { 0 } else { hash_row(&spelling) as i64 }).encode(out);
            project(row, places.iter().copied(), out);
        };
        scratch::fill(db, "bucketload_ranked", (&columns, &[]), &mut self.rows, suspects.as_ref(), &shape).await?;

        let (key, latest) = ranked.split_at(publication.key.len());
        let groups: Vec<_> = key.iter().map(|column| db.dialect().sort_key(column)).collect();
        let exactly =
            |column: &Column| publication.dialect.exact(&column.name, &column.kind).unwrap_or(column.name.clone());
        let latest: String = latest.iter().map(|column| format!("{0} IS NULL, {0} DESC,", exactly(column))).collect();
        let losers = format!(
            "SELECT ordinal, CASE WHEN spelling <> winning_spelling THEN winner END
             FROM (SELECT ordinal, spelling, FIRST_VALUE(ordinal) OVER w AS winner, FIRST_VALUE(spelling) OVER w AS winning_spelling
                 FROM bucketload_ranked WINDOW w AS (PARTITION BY {} ORDER BY {latest} {SEQUENCE} DESC)) AS r
             WHERE ordinal <> winner",
            groups.join(", ")
        );
        let (mut count, mut pairs) = (0, Vec::new());
        let mut lose = |row: &[u8]| {
            let mut values = Values(row);
            let Some(Value::Int(loser)) = values.next() else { return Ok(()) };
            self.duplicates.insert(loser as u64);
            if let Some(Value::Int(winner)) = values.next() {
                count += 1;
                pairs.extend((pairs.len() < MOST_KEPT_REJECTS).then_some((loser as u64, winner as u64)));
            }
            Ok(())
        };
        db.scan(&losers, &[ColumnType::BIGINT, ColumnType::BIGINT], &mut lose).await?;
        Ok(Collisions { count, rejects: self.describe_collisions(publication, &pairs)? })
    }

    /// `pairs` are the ordinals of a rejected row and of the row that it collides with.
    fn describe_collisions(&mut self, publication: &Publication, pairs: &[(u64, u64)]) -> Result<Vec<Reject>> {
        let (mut wanted, mut keys) = (RowSet::default(), HashMap::new());
        pairs.iter().flat_map(|(loser, winner)| [loser, winner]).for_each(|ordinal| wanted.insert(*ordinal));
        self.rows.each(Some(&wanted), |place, row| {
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
}
