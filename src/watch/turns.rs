//! Shares `[watch] parallel` among the jobs, which bounds the process's connections and memory.

use crate::config::Job;
use tokio::sync::{Semaphore, SemaphorePermit};

const LEAST_BY_DEFAULT: usize = 8;
/// No job may take so much of the limit that fewer jobs than this can run at once.
const JOBS_AT_ONCE: usize = 4;

/// Turns are given in the order in which they were asked for, so no job waits for ever.
pub struct Turns(Semaphore);

impl Turns {
    /// Lowers each job's `parallel` to its share of the limit, so that a slow job leaves room for the others.
    pub fn among(jobs: &mut [Job], limit: Option<usize>) -> Self {
        let widest = jobs.iter().map(|job| job.parallel).max().unwrap_or(0);
        let limit = limit.unwrap_or((2 * widest).max(LEAST_BY_DEFAULT));
        let share = (limit / jobs.len().clamp(1, JOBS_AT_ONCE)).max(1);
        for job in jobs {
            job.parallel = job.parallel.min(share);
        }
        Turns(Semaphore::new(limit))
    }

    /// Waits until there is room for this many connections or loading parts. The turn ends when it is dropped.
    pub async fn wait(&self, width: usize) -> SemaphorePermit<'_> {
        self.0.acquire_many(width as u32).await.expect("the semaphore is never closed")
    }
}
