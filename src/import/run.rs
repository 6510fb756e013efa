//! The loop: passes over one drop, with the waits between them, until a pass comes to an ending.

use super::ending::Ending;
use super::importer::Importer;
use super::pass::RunState;
use super::plan::gate::QUIET_FOR_A_PERSON;
use super::request::Request;
use super::summary::Summary;
use crate::error::{Error, Kind, Result, Retry};
use crate::model::Outcome;
use crate::retry::{Backoff, RetryPolicy, Wait};
use std::time::{Duration, Instant};

/// How often `--wait` looks for a drop that is not ready.
const WAIT_BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), 1.5, Duration::from_secs(10));
/// A pass that starts over because of its own changes can do so at once. Only one that keeps doing so is slowed down.
const START_OVER_BACKOFF: Backoff = Backoff::new(Duration::from_millis(1), 4.0, Duration::from_millis(100));
/// How often files are listed while they have to stay unchanged, and how long that goes on if they never do.
const QUIET_POLL: Duration = Duration::from_secs(5);
const MOST_QUIET_WAIT: Duration = Duration::from_secs(600);

impl Importer {
    /// Imports one drop. It never fails: whatever went wrong is in the summary.
    pub async fn import(&self, request: Request) -> Summary {
        let deadline = request.wait.map(|wait| Instant::now() + wait);
        let (mut state, mut waits) = (RunState::new(self, request), 0);
        loop {
            let ended = self.stop.run_until_cancelled(Box::pin(passes(self, &mut state))).await;
            self.progress.begin(0, 0);
            let summary = state.summarize(ended.unwrap_or_else(|| Err(Error::stopped()))).await;
            let is_early =
                matches!(summary.outcome, Outcome::Loaded | Outcome::Absent | Outcome::Incomplete | Outcome::Paused);
            let left = deadline.map_or(Duration::ZERO, |deadline| deadline.saturating_duration_since(Instant::now()));
            if deadline.is_some() && summary.outcome == Outcome::Loaded && left.is_zero() {
                return Summary { outcome: Outcome::Incomplete, ..summary };
            }
            if !is_early || left.is_zero() {
                return summary;
            }
            state.log().info(format!("waiting: {}", summary.message));
            self.stop.run_until_cancelled(tokio::time::sleep(WAIT_BACKOFF.delay(waits).min(left))).await;
            waits += 1;
        }
    }
}

async fn passes(importer: &Importer, state: &mut RunState<'_>) -> Result<Ending> {
    let (policy, progress) = (RetryPolicy::of(&importer.job), &importer.progress);
    let (mut retry_delays, mut wait) = (policy.delays(), Wait::new(importer.job.timeout));
    let (started, mut most_finished, mut restarts) = (Instant::now(), 0, 0);
    loop {
        let rows_before = progress.all_rows.get();
        let passed = state.pass().await;
        // Progress is counted in finished parts, since a file that keeps being rewritten yields rows for ever.
        if state.finished_parts() > most_finished {
            (most_finished, restarts) = (state.finished_parts(), 0);
            wait.reset();
        }
        match passed {
            Ok(ending) => match quiet_time_left(&ending) {
                Some(left) if !state.is_unattended() && started.elapsed() <= MOST_QUIET_WAIT => {
                    state.log().info(format!("waiting: {}", ending.message));
                    tokio::time::sleep(left.min(QUIET_POLL)).await;
                    wait.reset();
                }
                _ => return Ok(ending),
            },
            Err(reason) if reason.kind == Kind::StartOver => {
                wait.sleep(START_OVER_BACKOFF.delay(restarts), &reason.message).await?;
                restarts += 1;
            }
            Err(error) if error.kind.retry() == Retry::Now => {
                if progress.all_rows.get() > rows_before {
                    retry_delays = policy.delays();
                }
                let delay = retry_delays.next().ok_or_else(|| error.clone())?;
                progress.all_retries.add(1);
                state.log().retrying(&error.message);
                tokio::time::sleep(delay).await;
            }
            Err(error) => return Err(error),
        }
    }
}

/// How much longer the drop's files must stay unchanged, if that is all it lacks and the time is short enough to wait.
fn quiet_time_left(ending: &Ending) -> Option<Duration> {
    ending.look_again_in.filter(|left| ending.outcome == Outcome::Incomplete && *left <= QUIET_FOR_A_PERSON)
}
