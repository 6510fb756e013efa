//! The server runs a statement to its end even after its client has been killed. Named locks tell which those are:
//! each of our transactions holds one, and during a long statement an idle connection of its process holds another.

use crate::db::Orphans;

pub const MARK: &str = "DO GET_LOCK(CONCAT('bucketload session ', CONNECTION_ID()), 0)";
pub const UNMARK: &str = "DO RELEASE_LOCK(CONCAT('bucketload session ', CONNECTION_ID()))";

pub static ORPHANS: Orphans = Orphans {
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
