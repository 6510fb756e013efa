//! Statements about other sessions: who holds a lock, and who is still alive.

use std::time::Duration;

pub trait Locks {
    /// Whether a transaction locks the whole database against other writers.
    fn has_one_writer(&self) -> bool {
        false
    }

    /// Statements that limit how long this session waits for a lock, and then give the server's id for the session.
    fn limit_lock_waits(&self, _limit: Duration) -> Option<String> {
        None
    }

    /// A statement that restores the usual limit.
    fn unlimit_lock_waits(&self) -> Option<&'static str> {
        None
    }

    /// Queries that describe who holds the lock that a session waits for. The first that the server accepts is used.
    fn blockers(&self, _session: u64) -> Vec<String> {
        Vec::new()
    }

    /// A query that gives 1 if the server is at work on a statement of this session, and otherwise 0.
    fn count_working(&self, session: &str) -> String;

    /// A statement that ends the sessions of frozen workers, if the server's own timeouts miss them.
    fn evict_frozen(&self, _timeout: Duration) -> Option<String> {
        None
    }

    /// Needed for a server that goes on with a statement after its client has gone.
    fn orphans(&self) -> Option<&'static Orphans> {
        None
    }
}

/// How to find and end orphans: statements whose process has been killed.
pub struct Orphans {
    /// A statement which shows that another session's process is alive, for as long as its own connection lasts.
    pub vouch_for: fn(&str) -> String,
    /// A query for the sessions that run a long statement, and for which nobody vouches.
    pub list: &'static str,
    /// A statement that ends a session.
    pub end: fn(&str) -> String,
}
