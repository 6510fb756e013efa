//! Shares `[watch] parallel` among the jobs, which bounds the process's connections and memory.

use crate::config::Job;
use tokio::sync::{Semaphore, SemaphorePermit};

const MIN_DEFAULT_LIMIT: usize = 8;
/// No job may take so much of the limit that fewer jobs than this can run at once.
const JOBS_AT_ONCE: usize = 4;

/// One slot allows one connection or one loading part. Slots are given out in the order in which they were asked for,
/// so no job waits for ever.
pub struct Slots(Semaphore);

impl Slots {
    /// Lowers each job's `parallel` to its share of the limit, so that a slow job leaves room for the others.
    pub fn share_among(jobs: &mut [Job], limit: Option<usize>) -> Self {
        let widest = jobs.iter().map(|job| job.parallel).max().unwrap_or(0);
        let limit = limit.unwrap_or((2 * widest).max(MIN_DEFAULT_LIMIT));
        let share = (limit / jobs.len().clamp(1, JOBS_AT_ONCE)).max(1);
        for job in jobs {
            job.parallel = job.parallel.min(share);
        }
        Slots(Semaphore::new(limit))
    }

    /// Waits for `count` slots. They are given back when the permit is dropped.
    pub async fn acquire(&self, count: usize) -> SemaphorePermit<'_> {
        self.0.acquire_many(count as u32).await.expect("the semaphore is never closed")
    }
}
