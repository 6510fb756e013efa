//! How long to wait before another attempt, and when to give up.

mod wait;

pub use wait::Wait;

use crate::config::Job;
use crate::error::{Error, Kind, Result};
use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use std::time::Duration;

/// Delays that grow by a constant factor, up to a ceiling.
#[derive(Clone, Copy)]
pub struct Backoff(ExponentialBuilder);

impl Backoff {
    pub const fn new(first: Duration, factor: f32, longest: Duration) -> Self {
        Backoff(
            ExponentialBuilder::new()
                .with_min_delay(first)
                .with_factor(factor)
                .with_max_delay(longest)
                .without_max_times(),
        )
    }

    /// The delay that follows `earlier` other delays.
    pub fn delay(self, earlier: u64) -> Duration {
        // Every backoff has reached its ceiling by the hundredth delay.
        self.0.build().nth(earlier.min(100) as usize).expect("the delays never end")
    }
}

/// A job's `timeout` for each request, and its number of attempts.
#[derive(Clone, Copy)]
pub struct RetryPolicy {
    attempts: u32,
    timeout: Duration,
}

/// The delays between one request's attempts. They end when the attempts are used up.
pub type Delays = backon::ExponentialBackoff;

impl RetryPolicy {
    const BACKOFF: Backoff = Backoff::new(Duration::from_millis(200), 2.0, Duration::from_secs(20));

    pub fn of(job: &Job) -> Self {
        RetryPolicy { attempts: job.retries, timeout: job.timeout }
    }

    pub fn delays(self) -> Delays {
        Self::BACKOFF.0.with_max_times(self.attempts as usize - 1).with_jitter().build()
    }

    /// Makes one attempt, which fails if it outlasts the timeout.
    pub async fn within<T>(self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let silence = |_| Err(Kind::Transient.error(format!("no answer in {:?}", self.timeout)));
        tokio::time::timeout(self.timeout, request).await.unwrap_or_else(silence)
    }

    /// Repeats a request for as long as its failures may be transient and attempts are left.
    pub async fn attempt<T, F: Future<Output = Result<T>>>(self, request: impl Fn() -> F) -> Result<T> {
        let attempts = (|| self.within(request())).retry(self.delays()).when(|error| error.kind == Kind::Transient);
        attempts.await.map_err(|error| self.exhausted(error))
    }

    /// Marks a transient error as one that has outlasted its attempts, so that no caller retries it again.
    pub fn exhausted(self, error: Error) -> Error {
        match error.kind {
            Kind::Transient => {
                error.at(format!("gave up after attempt {}", self.attempts)).with_kind(Kind::Unavailable)
            }
            _ => error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_up_to_the_ceiling() {
        let backoff = Backoff::new(Duration::from_secs(2), 2.0, Duration::from_secs(3600));
        assert_eq!([0, 1, 10, 11, u64::MAX].map(|earlier| backoff.delay(earlier).as_secs()), [2, 4, 2048, 3600, 3600]);
    }
}
