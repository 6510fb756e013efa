//! A database and its pool of connections.

use super::supervision::Witness;
use super::{Backend, Connection, DbFault, Dialect, Session};
use crate::config::DatabaseUrl;
use crate::error::{Error, Kind, Result};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};
use tokio::sync::Notify;

/// How often a connection is asked for again while the server has none to spare.
const LIMIT_POLL: Duration = Duration::from_millis(500);
const MOST_IDLE_CONNECTIONS: usize = 8;

/// A pool of connections. Clones share it.
#[derive(Clone)]
pub struct Database {
    pool: Arc<Pool>,
    timeout: Duration,
}

/// Opens a session with a database's driver.
#[async_trait::async_trait]
pub(super) trait Connector: Send + Sync {
    async fn connect(&self, url: &DatabaseUrl) -> Result<Box<dyn Session>>;
}

struct Pool {
    url: DatabaseUrl,
    state: Mutex<PoolState>,
    returned: Notify,
    backend: &'static dyn Backend,
    connector: Box<dyn Connector>,
}

struct PoolState {
    idle: Vec<(Box<dyn Session>, Instant)>,
    in_use: usize,
    /// When a connection last wrote rows or committed.
    progressed: Instant,
    witness: Weak<Witness>,
}

impl Database {
    pub(super) fn with_backend(
        backend: &'static dyn Backend,
        connector: Box<dyn Connector>,
        url: DatabaseUrl,
        timeout: Duration,
    ) -> Self {
        let state = PoolState { idle: Vec::new(), in_use: 0, progressed: Instant::now(), witness: Weak::new() };
        Database {
            pool: Arc::new(Pool { url, state: state.into(), returned: Notify::new(), backend, connector }),
            timeout,
        }
    }

    /// A handle to the same pool with another timeout.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Database { pool: self.pool.clone(), timeout }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn url(&self) -> &DatabaseUrl {
        &self.pool.url
    }

    pub fn has_one_writer(&self) -> bool {
        self.backend().has_one_writer()
    }

    /// False only for a SQLite file that does not exist yet. Connecting would create it.
    pub fn exists(&self) -> bool {
        !matches!(&self.pool.url, DatabaseUrl::Sqlite(path) if !path.exists())
    }

    pub fn dialect(&self) -> &'static dyn Dialect {
        self.backend()
    }

    pub fn backend(&self) -> &'static dyn Backend {
        self.pool.backend
    }

    fn state(&self) -> MutexGuard<'_, PoolState> {
        self.pool.state.lock().expect("nothing panics under this lock")
    }

    /// Takes an idle connection or opens one. If the server is at its limit, it waits for as long as this pool's other
    /// connections are making progress.
    pub async fn connect(&self) -> Result<Connection> {
        let started = Instant::now();
        loop {
            let refusal = match self.reuse_or_open().await {
                Err(refusal) if refusal.kind == Kind::Busy => refusal,
                connected => return connected,
            };
            let (in_use, progressed) = {
                let state = self.state();
                (state.in_use, state.progressed.max(started))
            };
            if progressed.elapsed() > if in_use > 0 { self.timeout } else { LIMIT_POLL * 2 } {
                return Err(refusal.with_kind(Kind::Transient));
            }
            tracing::debug!("waiting for a connection, after: {}", refusal.message);
            tokio::time::timeout(LIMIT_POLL, self.pool.returned.notified()).await.ok();
        }
    }

    /// Like `connect`, but fails at once if the server is at its limit. It is for work that can do without.
    pub async fn connect_if_spare(&self) -> Result<Connection> {
        self.reuse_or_open()
            .await
            .map_err(|error| if error.kind == Kind::Busy { error.with_kind(Kind::Transient) } else { error })
    }

    async fn reuse_or_open(&self) -> Result<Connection> {
        let session = loop {
            let Some((mut session, since)) = self.state().idle.pop() else { break self.open().await? };
            let is_fresh = since.elapsed() < Duration::from_secs(1);
            if is_fresh
                || matches!(tokio::time::timeout(self.timeout / 10, session.records("SELECT 1")).await, Ok(Ok(_)))
            {
                break session;
            }
        };
        self.state().in_use += 1;
        Ok(Connection::new(self.clone(), session))
    }

    /// Takes back a connection, with its session if that can be used again.
    pub(super) fn take_back(&self, session: Option<Box<dyn Session>>) {
        let mut state = self.state();
        state.in_use -= 1;
        if state.idle.len() < MOST_IDLE_CONNECTIONS {
            state.idle.extend(session.map(|session| (session, Instant::now())));
        }
        self.pool.returned.notify_one();
    }

    pub(super) fn note_progress(&self) {
        self.state().progressed = Instant::now();
    }

    /// The pool's one `Witness`, which is shared by all who hold it and closed when the last lets go.
    pub(super) fn witness(&self) -> Arc<Witness> {
        let mut state = self.state();
        let witness = state.witness.upgrade().unwrap_or_default();
        state.witness = Arc::downgrade(&witness);
        witness
    }

    /// Opens a session outside the pool's count. It fails with `Kind::Busy` if the server is at its limit.
    pub(super) async fn open(&self) -> Result<Box<dyn Session>> {
        let opening = self.pool.connector.connect(&self.pool.url);
        let opened = tokio::time::timeout(self.timeout, opening).await.unwrap_or_else(|_| Err(self.silence()));
        opened.map_err(|error| error.at(format!("connecting to {}", self.pool.url)))
    }

    pub(super) fn silence(&self) -> Error {
        DbFault::Passing.error(format!("no answer in {:?}", self.timeout))
    }
}
