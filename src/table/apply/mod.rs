//! Writes the difference between a drop and the table, in the caller's transaction.
//!
//! Rows are written `keyed` if they have a key and the table has rows to pair them with, and `keyless` otherwise.
//! A `replace` ends with a `recount`. A `rebuild` takes the place of all that.

mod change_log;
mod circular;
mod history;
mod keyed;
mod keyless;
mod rebuild;
mod recount;
mod reinsert;
mod remove;
mod sequences;
mod stale;
mod swap;
mod update;
mod write;

pub use history::{KeyHistory, KeyWriter};
pub use sequences::advance_sequences;

use super::{Difference, Incoming, Live, Publication};
use crate::db::Connection;
use crate::error::Result;
use crate::model::Counts;

impl Publication {
    /// Writes the difference, and returns how many rows were added, updated, removed, unchanged, or lost to a newer
    /// row. An upsert needs the `history` of the table's keys, so that it overwrites no later version of a row.
    pub async fn apply(
        &self,
        db: &mut Connection,
        incoming: &mut Incoming,
        live: &mut Live,
        difference: &Difference,
        history: Option<&KeyHistory>,
    ) -> Result<Counts> {
        let (counts, spared) = if self.key.is_empty() || live.count() == 0 {
            (keyless::apply(db, self, incoming, live, difference).await?, 0)
        } else if self.replaces() {
            keyed::replace(db, self, incoming, live, difference).await?
        } else {
            (keyed::upsert(db, self, incoming, difference, history).await?, 0)
        };
        if self.replaces() {
            recount::confirm(db, &self.rows, live.count(), incoming.count() + spared, &counts).await?;
        }
        Ok(Counts { unchanged: incoming.count() - difference.new.count(), ..counts })
    }

    /// Empties the table, which has `removed` rows, and writes all the drop's rows.
    pub async fn rebuild(&self, db: &mut Connection, incoming: &mut Incoming, removed: u64) -> Result<Counts> {
        let added = rebuild::rebuild(db, self, incoming).await?;
        Ok(Counts { added, removed, ..Counts::default() })
    }
}
