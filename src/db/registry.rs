//! Chooses a back end for a URL. It is the only file outside their folders that names them.

use super::pool::{Connector, Database};
use super::{Backend, Session, mysql, postgres, sqlite};
use crate::config::DatabaseUrl;
use crate::error::Result;
use std::sync::Arc;
use std::time::Duration;

pub const BACKENDS: [&dyn Backend; 3] = [&postgres::Postgres, &mysql::MySql, &sqlite::Sqlite];

pub fn backend_of(url: &DatabaseUrl) -> &'static dyn Backend {
    match url {
        DatabaseUrl::Postgres(_) => &postgres::Postgres,
        DatabaseUrl::MySql(_) => &mysql::MySql,
        DatabaseUrl::Sqlite(_) => &sqlite::Sqlite,
    }
}

impl Database {
    /// Opens no connection yet.
    pub fn new(url: DatabaseUrl, timeout: Duration) -> Self {
        Database::with_backend(backend_of(&url), Box::new(Drivers::default()), url, timeout)
    }
}

/// What the connections of one pool have in common.
#[derive(Default)]
struct Drivers {
    /// SQLite has one writer at a time, and this process's tasks take turns at being it.
    sqlite_turn: Arc<sqlite::WriteTurn>,
}

#[async_trait::async_trait]
impl Connector for Drivers {
    async fn connect(&self, url: &DatabaseUrl) -> Result<Box<dyn Session>> {
        Ok(match url {
            DatabaseUrl::Postgres(url) => Box::new(postgres::connect(url).await?),
            DatabaseUrl::MySql(url) => Box::new(mysql::connect(url).await?),
            DatabaseUrl::Sqlite(path) => Box::new(sqlite::connect(path, self.sqlite_turn.clone())?),
        })
    }
}
