//! Limits how long a transaction waits for a lock, and names the session that was in its way.
//!
//! While a publish waits for one row, it keeps other writers waiting for all the rows that it has already changed.

use crate::db::{Connection, Database};
use crate::error::{Kind, Result};
use std::time::Duration;

const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_secs(5);

pub struct LockWaits {
    database: Database,
    /// Queries for the holder of the lock that the connection waits for. Empty if nobody else can hold one.
    blocker_queries: Vec<String>,
    limit: Duration,
}

impl LockWaits {
    /// Makes the connection's statements give up on a lock well within its timeout, until `lift`.
    pub async fn limit(db: &mut Connection) -> Result<Self> {
        let limit = db.database().timeout() / 2;
        LockWaits::limit_to(db, limit).await
    }

    /// Makes the connection's statements give up on a lock after `limit`, until `lift`.
    pub async fn limit_to(db: &mut Connection, limit: Duration) -> Result<Self> {
        let mut blocker_queries = Vec::new();
        if let Some(statement) = db.backend().limit_lock_waits(limit) {
            let session = db.number(&statement).await?;
            blocker_queries = db.backend().blockers(session);
        }
        Ok(LockWaits { database: db.database().clone(), blocker_queries, limit })
    }

    pub async fn lift(self, db: &mut Connection) -> Result<()> {
        db.execute_any(db.backend().unlimit_lock_waits()).await
    }

    /// Runs `work`, which uses the limited connection, and adds the lock's holder to a timeout's error. The server
    /// names the holder only during the wait, so a second connection asks for it meanwhile.
    pub async fn watch<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut blocker = None;
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            never = self.look_out(&mut blocker) => match never {},
        };
        outcome.map_err(|mut error| {
            if error.kind == Kind::Transient && (blocker.is_some() || error.message.contains("Lock wait timeout")) {
                let blocker = blocker.as_deref().unwrap_or("another transaction, which this user may not see");
                error.message = format!("{}: the lock is held by {blocker}", error.message);
                return error.remedy("End that transaction, then run the import again.");
            }
            error
        })
    }

    async fn look_out(&self, blocker: &mut Option<String>) -> std::convert::Infallible {
        loop {
            tokio::time::sleep((self.limit / 4).min(LONGEST_BETWEEN_LOOKS)).await;
            let found = self.find_blocker().await;
            if let Some(found) = found.as_ref().filter(|_| blocker.is_none()) {
                tracing::info!("waiting for a lock that is held by {found}");
            }
            *blocker = found;
        }
    }

    /// None if nobody is in the way, if there is no connection to spare, or if the user may not look.
    async fn find_blocker(&self) -> Option<String> {
        for query in &self.blocker_queries {
            if let Ok(records) = self.database.connect_if_spare().await.ok()?.query(query).await {
                return records.into_iter().flatten().flatten().next();
            }
        }
        None
    }
}
