//! A wait for another process, which is logged and is given up in the end.

use crate::error::{Kind, Result};
use std::time::{Duration, Instant};

/// A wait that is shorter than this is not worth a line in the log.
const QUIET: Duration = Duration::from_secs(1);
/// A frozen process loses its locks after one `timeout`, so this many leave room for one that is only slow.
const MOST_TIMEOUTS: u32 = 10;

pub struct Wait {
    limit: Duration,
    since: Option<Instant>,
    logged: String,
}

impl Wait {
    pub fn new(timeout: Duration) -> Self {
        Wait { limit: timeout * MOST_TIMEOUTS, since: None, logged: String::new() }
    }

    /// Starts the clock again, after some progress.
    pub fn reset(&mut self) {
        self.since = None;
    }

    /// Sleeps for `pause`, or fails if the wait has lasted too long.
    pub async fn sleep(&mut self, pause: Duration, reason: &str) -> Result<()> {
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        if waited > self.limit {
            return Err(Kind::Unavailable
                .error(format!("gave up after {} s without progress: {reason}", waited.as_secs()))
                .remedy("Run the import again, or raise --timeout to wait longer."));
        }
        if waited + pause > QUIET && self.logged != reason {
            tracing::info!("waiting: {reason}");
            self.logged = reason.into();
        }
        tokio::time::sleep(pause).await;
        Ok(())
    }
}
