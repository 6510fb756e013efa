//! Opens a SQLite file, or creates it.

use super::error::explain;
use super::interrupt::Interrupt;
use super::session::{SqliteSession, WriteTurn};
use crate::error::Result;
use std::{path::Path, sync::Arc, time::Duration};
use tokio::task::block_in_place;

pub fn connect(path: &Path, turn: Arc<WriteTurn>) -> Result<SqliteSession> {
    let connection = rusqlite::Connection::open(path).map_err(explain)?;
    connection.busy_timeout(Duration::from_secs(30)).map_err(explain)?;
    let settings =
        "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -12000; PRAGMA analysis_limit = 1000";
    block_in_place(|| connection.execute_batch(settings)).map_err(explain)?;
    let interrupt = Interrupt::register(&connection);
    Ok(SqliteSession { connection, turn, held: None, is_changing_schema: false, interrupt })
}
