//! One read of the table's rows, which keeps only their hashes and where they are.

use super::{Incoming, Publication, Spool, hashes::Hashes, scratch};
use crate::db::Connection;
use crate::error::Result;
use crate::model::{Batch, Column, Mode, Values};

/// Enough rows to tell which columns always differ.
const SAMPLE_ROWS: usize = 500;

#[derive(Default)]
pub struct Live {
    pub(super) hashes: Hashes,
    /// Under `replace`: each row's key, then its locator.
    pub(super) places: Spool,
    pub(super) sample: Batch,
}

impl Live {
    pub fn count(&self) -> u64 {
        self.hashes.count()
    }

    /// Reads every row in scope.
    pub async fn read(db: &mut Connection, publication: &Publication) -> Result<Live> {
        let from = format!("FROM {} AS t WHERE {}", publication.name, publication.in_scope);
        Self::scan(db, publication, &from).await
    }

    /// Reads only the rows that have one of the drop's keys, which is all that a small upsert needs of a large table.
    pub async fn read_matching(
        db: &mut Connection,
        publication: &Publication,
        incoming: &mut Incoming,
    ) -> Result<Live> {
        let key = publication.key_columns();
        scratch::fill(db, "bucketload_wanted", (&key, &key), &mut incoming.keys, None, &scratch::as_it_is).await?;
        let names = db.dialect().list("", &key);
        let from = format!("FROM {} AS t WHERE ({names}) IN (SELECT {names} FROM bucketload_wanted)", publication.name);
        Self::scan(db, publication, &from).await
    }

    async fn scan(db: &mut Connection, publication: &Publication, from: &str) -> Result<Live> {
        let removes = publication.mode == Mode::Replace;
        let mut leading: Vec<Column> = Vec::new();
        if removes {
            db.execute_any(db.dialect().pin_locators()).await?;
            leading = [publication.key_columns(), publication.table.locator.clone()].concat();
        }
        let columns = [&leading[..], &publication.columns].concat();
        let kinds: Vec<_> = columns.iter().map(|column| column.kind.clone()).collect();
        let (mut live, by_value) = (Live::default(), publication.locates_by_value());
        let mut take = |row: &[u8]| {
            let (place, values) = Values::split(row, leading.len());
            if live.sample.len() < SAMPLE_ROWS && !live.sample.is_full() {
                live.sample.push(values);
            }
            if removes {
                live.places.push_row(if by_value { row } else { place })?;
            }
            live.hashes.push(values)
        };
        db.scan(&format!("SELECT {} {from}", publication.read(&columns)), &kinds, &mut take).await?;
        Ok(live)
    }
}
