//! SQLite has one writer at a time and no server, so there are no other sessions to look at.

use super::Sqlite;
use crate::db::backend::Locks;

impl Locks for Sqlite {
    fn has_one_writer(&self) -> bool {
        true
    }

    fn count_working(&self, _session: &str) -> String {
        "SELECT 1".into()
    }
}
