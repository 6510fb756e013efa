//! Counters that a progress bar and `/metrics` read, and the limiter that enforces `max_rate`.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::Instant;

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub(super) fn add(&self, count: u64) {
        self.0.fetch_add(count, Relaxed);
    }

    pub(super) fn set(&self, count: u64) {
        self.0.store(count, Relaxed);
    }
}

#[derive(Debug, Default)]
pub struct Progress {
    /// These five count the load that is running, and are 0 between loads.
    pub parts: Counter,
    pub parts_done: Counter,
    pub bytes: Counter,
    pub bytes_done: Counter,
    pub rows_done: Counter,
    /// These four count everything since the process started.
    pub all_rows: Counter,
    pub all_rejects: Counter,
    pub all_bytes: Counter,
    pub all_retries: Counter,
}

impl Progress {
    pub(super) fn begin(&self, parts: u64, bytes: u64) {
        self.parts.set(parts);
        self.bytes.set(bytes);
        [&self.parts_done, &self.bytes_done, &self.rows_done].into_iter().for_each(|counter| counter.set(0));
    }
}

pub struct RateLimiter {
    rows_a_second: u64,
    next_free: Mutex<Instant>,
}

impl RateLimiter {
    /// Time lost to a slow write is made up for, but no more than this.
    const CREDIT: Duration = Duration::from_millis(100);

    pub fn new(rows_a_second: u64) -> Self {
        RateLimiter { rows_a_second, next_free: Mutex::new(Instant::now()) }
    }

    /// How many rows to write at a time, so that they do not come in bursts.
    pub fn portion(&self) -> usize {
        (self.rows_a_second / 20).max(1) as usize
    }

    /// Takes the next turn for this many rows, and returns the time at which they may be written.
    pub fn reserve(&self, rows: usize) -> Instant {
        let mut next_free = self.next_free.lock().expect("nothing panics under this lock");
        *next_free = (*next_free).max(Instant::now() - Self::CREDIT)
            + Duration::from_secs_f64(rows as f64 / self.rows_a_second as f64);
        *next_free
    }
}
