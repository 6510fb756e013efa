//! The last check before a `replace` commits: the rows in scope must number what the drop says.
//!
//! Usually one count settles it. If it does not, other writers may be the cause. A second connection sees their rows
//! and not ours, so the difference between its count and ours is what this transaction did.

use super::Publication;
use crate::db::Connection;
use crate::error::{Error, Kind, Result};
use crate::model::{
    ColumnType, Counts, Value, Values,
    text::{counted, grouped},
};

/// Two connections cannot count at the same instant, so on a busy table they may need several tries to agree.
const MOST_ROUNDS: usize = 8;

impl Publication {
    pub async fn count_rows(&self, db: &mut Connection) -> Result<u64> {
        db.number(&self.count_query()).await
    }

    fn count_query(&self) -> String {
        format!("SELECT count(*) FROM {} AS t WHERE {}", self.name, self.in_scope)
    }

    /// For a publish that no other writer can have come between.
    pub(super) async fn confirm_exactly(&self, db: &mut Connection, expected: u64) -> Result<()> {
        let found = self.count_rows(db).await?;
        if found == expected { Ok(()) } else { Err(miscount(Kind::Refused, found, expected)) }
    }

    /// `read` rows were in scope when the table was read, and `expected` should be now, but for what others write.
    pub(super) async fn confirm(&self, db: &mut Connection, read: u64, expected: u64, written: &Counts) -> Result<()> {
        if db.database().has_one_writer() {
            return self.confirm_exactly(db, expected).await;
        }
        let mut found = self.count_rows(db).await?;
        if found == expected {
            return Ok(());
        }
        // The two differ where others added or deleted a row that we were about to.
        let (planned, reported) = (expected as i64 - read as i64, written.added as i64 - written.removed as i64);
        let mut outside = db.database().connect().await?;
        outside.begin().await?;
        // An ALTER TABLE may be waiting for our transaction, and this one would queue behind it for ever.
        outside.execute_any(self.dialect.limit_lock_waits(std::time::Duration::from_secs(5))).await?;
        let mut before = db.while_alive(self.count_rows(&mut outside)).await??;
        if before > read {
            db.while_alive(self.check_reads_are_whole(&mut outside)).await??;
        }
        let mut is_busy = before != read;
        for _ in 0..MOST_ROUNDS {
            found = outside.while_alive(self.count_rows(db)).await??;
            let after = db.while_alive(self.count_rows(&mut outside)).await??;
            is_busy |= after != read;
            let least = before.min(after) as i64 + planned.min(reported);
            let most = before.max(after) as i64 + planned.max(reported);
            if found == expected || (is_busy && (least..=most).contains(&(found as i64))) {
                outside.execute_any(self.dialect.unlimit_lock_waits()).await?;
                return outside.commit().await;
            }
            before = after;
        }
        Err(miscount(if is_busy || planned != reported { Kind::Changed } else { Kind::Refused }, found, expected))
    }

    /// More rows than were read may mean that the read was cut short. One statement both counts the rows and sends them.
    async fn check_reads_are_whole(&self, db: &mut Connection) -> Result<()> {
        let query = format!("SELECT ({}) FROM {} AS t WHERE {}", self.count_query(), self.name, self.in_scope);
        let (mut sent, mut rows) = (0, 0);
        let mut take = |row: &[u8]| {
            if let Some(Value::Int(count)) = Values(row).next() {
                (sent, rows) = (sent + 1, count);
            }
            Ok(())
        };
        db.scan(&query, &[ColumnType::BIGINT], &mut take).await?;
        if sent == rows {
            return Ok(());
        }
        Err(Kind::Unavailable
            .error(format!("the server sends only {} of the table's {}", grouped(sent as u64), counted(rows, "row")))
            .remedy("Lift the limit that it or a proxy puts on a result."))
    }
}

fn miscount(kind: Kind, found: u64, expected: u64) -> Error {
    kind.error(format!("the table would have {} where the drop makes {expected}", counted(found, "row"))).remedy(
        "Nothing was changed. Look for a trigger, rule, policy or foreign key that skips, moves, adds or deletes its rows.",
    )
}
