//! Notices when the server stops working on a statement, and cancels a statement that nobody waits for any more.

use super::{Database, Session, backend::Orphans, field};
use crate::error::{Error, Kind, Result};
use std::{sync::LazyLock, time::Duration};
use tokio::time::{sleep, timeout};
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);
const VOUCH_INTERVAL: Duration = Duration::from_secs(1);

static RUNNING: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Counts a statement as running, so that the process can wait for its cancellation before it exits.
pub struct RunningStatement(#[expect(dead_code, reason = "it is held to be counted")] TaskTrackerToken);

impl RunningStatement {
    pub fn start() -> Self {
        RunningStatement(RUNNING.token())
    }

    /// Cancels the statement in the background, and then closes its session.
    pub fn cancel(self, mut session: Box<dyn Session>) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        runtime.spawn(async move {
            if let Ok(Err(error)) = timeout(CANCEL_TIMEOUT, session.cancel()).await {
                tracing::debug!("cannot cancel a statement: {}", error.message);
            }
            drop((session, self));
        });
    }
}

/// Gives the statements that are being cancelled a moment, before the process exits.
pub async fn wait_for_cancellations() {
    RUNNING.close();
    timeout(CANCEL_TIMEOUT, RUNNING.wait()).await.ok();
}

/// Runs beside a statement, and returns only if its server has gone silent.
pub async fn supervise(database: &Database, session: Option<&str>) -> Error {
    // SQLite's only waits are for its write lock, and they end by themselves.
    if database.has_one_writer() {
        return std::future::pending().await;
    }
    let silence = async {
        let mut doubts = 0;
        // The statement may have ended just as we asked, so once is not enough.
        while doubts < 2 {
            sleep(database.timeout()).await;
            doubts = if is_working_for(database, session).await { 0 } else { doubts + 1 };
        }
        database.silence()
    };
    let Some((orphans, session)) = database.backend().orphans().zip(session) else { return silence.await };
    tokio::select! {
        silence = silence => silence,
        never = keep_vouching(database, orphans, session) => never,
    }
}

/// Asks the server whether it is working for the session. It takes a second connection, because from the first a
/// stalled connection looks just like a long statement.
async fn is_working_for(database: &Database, session: Option<&str>) -> bool {
    let Some(session) = session else { return false };
    let asking = async { database.open().await?.records(&database.backend().count_working(session)).await };
    match timeout(database.timeout(), asking).await {
        Ok(Ok(records)) => records.iter().any(|record| field(record, 0) != "0"),
        // A server with no connection to spare is at least alive.
        Ok(Err(error)) => error.kind == Kind::Busy,
        Err(_) => false,
    }
}

/// A second connection that shows this process to be alive while a statement runs long. MySQL notices at once when the
/// process of an idle connection dies, but not when that of a busy one does.
#[derive(Default)]
pub struct Witness(tokio::sync::Mutex<Option<Box<dyn Session>>>);

/// Has the witness vouch for a session, again and again, and never returns. It also ends the orphans of other
/// processes, since the session may be waiting for one of them.
async fn keep_vouching(database: &Database, orphans: &'static Orphans, session: &str) -> Error {
    sleep(VOUCH_INTERVAL).await;
    let witness = database.witness();
    loop {
        let (database, witness, vouch) = (database.clone(), witness.clone(), (orphans.vouch_for)(session));
        // This runs in its own task, so that dropping this future cannot leave the shared witness in mid-call.
        let vouching = tokio::spawn(async move {
            let mut slot = witness.0.lock().await;
            let vouching = async {
                let mut session = match slot.take() {
                    Some(session) => session,
                    None => database.open().await?,
                };
                session.execute(&vouch).await?;
                end_orphans(&mut *session, orphans).await.map(|()| session)
            };
            let vouched = timeout(database.timeout(), vouching).await;
            *slot = vouched.ok().and_then(Result::ok);
        });
        vouching.await.ok();
        sleep(VOUCH_INTERVAL).await;
    }
}

pub async fn end_orphans(session: &mut dyn Session, orphans: &Orphans) -> Result<()> {
    for orphan in session.records(orphans.list).await? {
        // It may have ended by itself since, or belong to another user.
        if session.execute(&(orphans.end)(field(&orphan, 0))).await.is_ok() {
            tracing::warn!("cancelled a statement that a killed run had left, in session {}", field(&orphan, 0));
        }
    }
    Ok(())
}
