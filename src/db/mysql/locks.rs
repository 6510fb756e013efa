//! Lock timeouts and other sessions in MySQL.
//!
//! The server runs a statement to its end even after its client has been killed. Named locks reveal such orphans: each
//! of our transactions holds one, and during a long statement an idle connection of the same process holds another.

use super::MySql;
use crate::db::backend::{Locks, Orphans};
use std::time::Duration;

impl Locks for MySql {
    fn limit_lock_waits(&self, limit: Duration) -> Option<String> {
        let seconds = limit.as_secs().max(1);
        Some(format!(
            "SET innodb_lock_wait_timeout = CAST(LEAST(@@innodb_lock_wait_timeout, {seconds}) AS UNSIGNED),
                 lock_wait_timeout = CAST(LEAST(@@lock_wait_timeout, {seconds}) AS UNSIGNED);
             SELECT CONNECTION_ID()"
        ))
    }

    fn unlimit_lock_waits(&self) -> Option<&'static str> {
        Some("SET innodb_lock_wait_timeout = DEFAULT, lock_wait_timeout = DEFAULT")
    }

    /// The first query is for MariaDB and the second for MySQL. Both need the PROCESS privilege.
    fn blockers(&self, session: u64) -> Vec<String> {
        let query = |(waits, id)| {
            format!(
                "SELECT CONCAT('connection ', b.trx_mysql_thread_id, ' (in a transaction since ', b.trx_started, ')') FROM {waits} AS w
                 JOIN information_schema.innodb_trx AS r ON r.trx_id = w.requesting_{id}
                 JOIN information_schema.innodb_trx AS b ON b.trx_id = w.blocking_{id} WHERE r.trx_mysql_thread_id = {session}"
            )
        };
        [
            ("information_schema.innodb_lock_waits", "trx_id"),
            ("performance_schema.data_lock_waits", "engine_transaction_id"),
        ]
        .map(query)
        .into()
    }

    fn count_working(&self, session: &str) -> String {
        format!("SELECT count(*) FROM information_schema.processlist WHERE id = {session} AND command <> 'Sleep'")
    }

    fn orphans(&self) -> Option<&'static Orphans> {
        Some(&ORPHANS)
    }
}

/// Takes the lock that marks a session as being in one of our transactions.
pub const MARK: &str = "DO GET_LOCK(CONCAT('bucketload session ', CONNECTION_ID()), 0)";
pub const UNMARK: &str = "DO RELEASE_LOCK(CONCAT('bucketload session ', CONNECTION_ID()))";

static ORPHANS: Orphans = Orphans {
    vouch_for: |session| format!("DO IF(IS_FREE_LOCK('bucketload owner of {session}'), GET_LOCK('bucketload owner of {session}', 0), 0)"),
    list: "SELECT id FROM information_schema.processlist WHERE command = 'Query' AND time >= 10 AND db = DATABASE()
           AND IS_USED_LOCK(CONCAT('bucketload session ', id)) = id AND IS_FREE_LOCK(CONCAT('bucketload owner of ', id))",
    end: kill,
};

pub fn kill(session: &str) -> String {
    format!("KILL {session}")
}

/// Gives a row if the session is still in one of our transactions. After a restart its id may be someone else's.
pub fn is_marked(session: &str) -> String {
    format!("SELECT 1 FROM DUAL WHERE IS_USED_LOCK('bucketload session {session}') = {session}")
}
