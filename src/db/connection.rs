//! Connections, their pool, and the watch over a server that has gone silent.

use super::{
    Dialect, Fault, Record, RowSink, RowSource, Session, Share, Table, TableName, field, mysql, postgres, sqlite,
};
use crate::config::DatabaseUrl;
use crate::error::{Error, Kind, Result};
use crate::model::{Column, ColumnType};
use futures::future::BoxFuture;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const MOST_IDLE_CONNECTIONS: usize = 8;

#[derive(Clone)]
pub struct Database {
    pool: Arc<Pool>,
    timeout: Duration,
}

struct Pool {
    url: DatabaseUrl,
    idle: Mutex<Vec<(Box<dyn Session>, Instant)>>,
    /// SQLite has one writer, and this process's tasks take turns at it.
    turn: Arc<sqlite::Turn>,
}

impl Database {
    /// Connects to nothing yet.
    pub fn new(url: DatabaseUrl, timeout: Duration) -> Self {
        Database { pool: Arc::new(Pool { url, idle: Mutex::default(), turn: Arc::default() }), timeout }
    }

    /// The same pool, for a job with its own patience.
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
        matches!(self.pool.url, DatabaseUrl::Sqlite(_))
    }

    /// False for a SQLite file that connecting would create.
    pub fn exists(&self) -> bool {
        !matches!(&self.pool.url, DatabaseUrl::Sqlite(path) if !path.exists())
    }

    pub fn dialect(&self) -> &'static dyn Dialect {
        match self.pool.url {
            DatabaseUrl::Postgres(_) => &postgres::Postgres,
            DatabaseUrl::MySql(_) => &mysql::MySql,
            DatabaseUrl::Sqlite(_) => &sqlite::Sqlite,
        }
    }

    pub async fn connect(&self) -> Result<Connection> {
        let connection = |session| Connection {
            database: self.clone(),
            session: Some(session),
            server_id: None,
            state: State::Idle,
            is_spoiled: false,
        };
        loop {
            let Some((mut session, since)) = self.pool.idle.lock().expect("nothing panics under this lock").pop()
            else {
                break;
            };
            let is_fresh = since.elapsed() < Duration::from_secs(1);
            if is_fresh
                || matches!(tokio::time::timeout(self.timeout / 10, session.records("SELECT 1")).await, Ok(Ok(_)))
            {
                return Ok(connection(session));
            }
        }
        self.open().await.map(connection)
    }

    async fn open(&self) -> Result<Box<dyn Session>> {
        let opening = async {
            Ok::<Box<dyn Session>, Error>(match &self.pool.url {
                DatabaseUrl::Postgres(url) => Box::new(postgres::connect(url).await?),
                DatabaseUrl::MySql(url) => Box::new(mysql::connect(url).await?),
                DatabaseUrl::Sqlite(path) => Box::new(sqlite::connect(path, self.pool.turn.clone())?),
            })
        };
        let opened = tokio::time::timeout(self.timeout, opening).await.unwrap_or_else(|_| Err(self.silence()));
        opened.map_err(|error| error.at(format!("connecting to {}", self.pool.url)))
    }

    fn silence(&self) -> Error {
        Fault::Passing.error(format!("no answer in {:?}", self.timeout))
    }

    /// Asks over a second connection, because a stalled one looks just like a long statement.
    async fn is_working_for(&self, server_id: Option<&str>) -> bool {
        let Some(server_id) = server_id else { return false };
        let asking = async { self.open().await?.records(&self.dialect().count_working(server_id)).await };
        let answer = tokio::time::timeout(self.timeout, asking).await;
        answer.is_ok_and(|answer| answer.is_ok_and(|records| records.iter().any(|record| field(record, 0) != "0")))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Idle,
    InTransaction,
    /// A call was cut off, so nothing is known of the connection.
    Broken,
}

/// Dropping it in a transaction closes it, which rolls the transaction back.
pub struct Connection {
    database: Database,
    session: Option<Box<dyn Session>>,
    server_id: Option<String>,
    state: State,
    /// It has temporary tables or settings that its next user must not find.
    is_spoiled: bool,
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let (State::Idle, false, Ok(mut idle)) = (self.state, self.is_spoiled, self.database.pool.idle.lock())
            && idle.len() < MOST_IDLE_CONNECTIONS
        {
            idle.extend(self.session.take().map(|session| (session, Instant::now())));
        }
    }
}

impl Connection {
    pub fn dialect(&self) -> &'static dyn Dialect {
        self.database.dialect()
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    async fn call<'a, T>(
        &'a mut self,
        call: impl FnOnce(&'a mut dyn Session) -> BoxFuture<'a, Result<T>>,
    ) -> Result<T> {
        let before = std::mem::replace(&mut self.state, State::Broken);
        let session = self.session.as_deref_mut().filter(|_| before != State::Broken);
        let mut answer = call(session.ok_or_else(|| Fault::Passing.error("the connection was lost"))?);
        let mut doubts = 0;
        let answer = loop {
            match tokio::time::timeout(self.database.timeout, &mut answer).await {
                Ok(answer) => break answer,
                // SQLite's only waits are for its write lock, and they end by themselves.
                Err(_)
                    if self.database.has_one_writer()
                        || self.database.is_working_for(self.server_id.as_deref()).await =>
                {
                    doubts = 0
                }
                // The statement may have ended just as we asked, so once is not enough.
                Err(_) if doubts == 0 => doubts += 1,
                Err(_) => break Err(self.database.silence()),
            }
        };
        if !answer.as_ref().is_err_and(|error| error.kind == Kind::Passing) {
            self.state = before;
        }
        answer
    }

    pub async fn execute(&mut self, sql: &str) -> Result<u64> {
        self.call(|session| session.execute(sql)).await
    }

    pub async fn execute_any(&mut self, sql: Option<impl AsRef<str>>) -> Result<()> {
        match sql {
            Some(sql) => self.execute(sql.as_ref()).await.map(drop),
            None => Ok(()),
        }
    }

    pub async fn query(&mut self, sql: &str) -> Result<Vec<Record>> {
        self.call(|session| session.records(sql)).await
    }

    /// The first value of a result, or 0.
    pub async fn number(&mut self, sql: &str) -> Result<u64> {
        Ok(self.query(sql).await?.first().and_then(|record| field(record, 0).parse().ok()).unwrap_or(0))
    }

    /// The names of a query's columns. The query does not run.
    pub async fn column_names(&mut self, query: &str) -> Result<Vec<String>> {
        let one_row = format!(
            "SELECT q.* FROM (SELECT 1 AS one) AS o LEFT JOIN (SELECT * FROM ({query}\n) AS p LIMIT 0) AS q ON 1 = 1"
        );
        Ok(self.call(|session| session.query(&one_row)).await?.0)
    }

    pub async fn scan(&mut self, sql: &str, kinds: &[ColumnType], each: RowSink<'_>) -> Result<()> {
        let scanned = self.call(|session| session.scan(sql, kinds, each)).await;
        // The rest of the result may still be on its way.
        scanned.inspect_err(|_| self.state = State::Broken)
    }

    /// Writes in few and long statements, which PostgreSQL needs to keep a bulk load from flushing its cache.
    /// Each still ends in time, so that a bad row is reported soon and a frozen writer can be told from a slow one.
    pub async fn write(&mut self, table: &str, columns: &[Column], rows: RowSource<'_>) -> Result<()> {
        let longest = (self.database.timeout / 4).min(Duration::from_secs(5));
        while let Some(first) = rows()? {
            let (mut first, started, mut is_drained) = (Some(first), Instant::now(), false);
            let mut statement = || match first.take() {
                None if started.elapsed() < longest => rows().inspect(|next| is_drained = next.is_none()),
                first => Ok(first),
            };
            let written = self.call(|session| session.write(table, columns, &mut statement)).await;
            // An error of our own leaves the statement unfinished.
            written
                .inspect_err(|error| self.state = if error.kind.is_refusal() { self.state } else { State::Broken })?;
            if is_drained {
                break;
            }
        }
        Ok(())
    }

    pub async fn resolve(&mut self, name: &TableName) -> Result<TableName> {
        self.call(|session| session.resolve(name)).await
    }

    pub async fn describe(&mut self, name: &TableName) -> Result<Option<Table>> {
        self.call(|session| session.describe(name)).await
    }

    pub async fn begin(&mut self) -> Result<()> {
        let timeout = self.database.timeout;
        self.server_id = self.call(|session| session.begin(timeout)).await?;
        self.state = State::InTransaction;
        Ok(())
    }

    /// The shares can be read until this transaction ends. There are none where the table is best read whole.
    pub async fn divide(&mut self, table: &TableName, most: usize) -> Result<Vec<Share>> {
        self.call(|session| session.divide(table, most)).await
    }

    pub async fn begin_share(&mut self, share: &Share) -> Result<()> {
        let timeout = self.database.timeout;
        // If it fails halfway, the connection must not go back to the pool.
        self.state = State::InTransaction;
        self.server_id = self.call(|session| session.begin_share(share, timeout)).await?;
        Ok(())
    }

    /// Starts a transaction only so that a long read can be watched over. SQLite's would wait for the writer.
    pub async fn begin_reading(&mut self) -> Result<()> {
        if self.database.has_one_writer() { Ok(()) } else { self.begin().await }
    }

    /// Starts a transaction for schema changes, which processes make one at a time.
    pub async fn begin_ddl(&mut self) -> Result<()> {
        self.begin().await?;
        self.is_spoiled = true;
        self.execute(self.dialect().begin_ddl()).await.map(drop)
    }

    pub async fn create_temporary(&mut self, name: &str, definitions: &str, indexed: &[Column]) -> Result<()> {
        self.is_spoiled = true;
        self.execute(&self.dialect().create_temporary(name, definitions, indexed)).await.map(drop)
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.call(|session| session.end("COMMIT")).await?;
        (self.state, self.server_id) = (State::Idle, None);
        Ok(())
    }

    /// Never fails: a connection that cannot roll back is closed, which comes to the same.
    pub async fn rollback(&mut self) {
        if self.state == State::InTransaction && self.call(|session| session.end("ROLLBACK")).await.is_ok() {
            (self.state, self.server_id) = (State::Idle, None);
        } else if self.state != State::Idle {
            (self.state, self.session) = (State::Broken, None);
        }
    }

    /// Marks the place to which `undo_step` returns, until `keep_step`.
    pub async fn begin_step(&mut self) -> Result<()> {
        self.execute("SAVEPOINT step").await.map(drop)
    }

    pub async fn keep_step(&mut self) -> Result<()> {
        self.execute("RELEASE SAVEPOINT step").await.map(drop)
    }

    pub async fn undo_step(&mut self) -> Result<()> {
        self.execute("ROLLBACK TO SAVEPOINT step; RELEASE SAVEPOINT step").await.map(drop)
    }

    /// Waits for something else, and meanwhile shows the server that this transaction's owner is alive.
    pub async fn while_alive<T>(&mut self, other: impl Future<Output = T>) -> Result<T> {
        let mut other = std::pin::pin!(other);
        loop {
            match tokio::time::timeout(self.database.timeout / 4, &mut other).await {
                Ok(done) => return Ok(done),
                Err(_) => self.query("SELECT 1").await?,
            };
        }
    }

    /// Frees the locks of workers that have frozen. It needs rights that may be missing, and then does nothing.
    pub async fn evict_frozen(&mut self) {
        if let Err(error) = self.execute_any(self.dialect().evict_frozen(self.database.timeout)).await {
            tracing::debug!("cannot end frozen sessions: {}", error.message);
        }
    }
}
