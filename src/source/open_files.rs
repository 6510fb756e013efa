//! Keeps the downloads that run side by side within the process's limit on open files.

use std::sync::LazyLock;
use tokio::sync::{Semaphore, SemaphorePermit};

/// This many descriptors are left for the runtime, the database's connections and temporary files.
const RESERVED: usize = 32;
/// The limit that is asked for. It is more than any run needs, and the most that macOS grants.
const WANTED: usize = 10_240;

/// An HTTP client may open a spare connection while it waits for one, so a download counts twice.
static DOWNLOADS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new((raised_limit().saturating_sub(RESERVED) / 2).max(2)));

/// Waits until another download may open. The permit is only for one that runs to its end by itself. A download that
/// may wait for the database must not hold one, since the transaction that it waits for may need the permit.
pub async fn room_for_download() -> SemaphorePermit<'static> {
    DOWNLOADS.acquire().await.expect("the semaphore is never closed")
}

/// Raises the soft limit as far as is wanted and allowed, and returns it.
#[cfg(unix)]
fn raised_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a value of the type that the call fills in.
    if unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) } != 0 {
        return WANTED;
    }
    let raised = libc::rlimit { rlim_cur: limit.rlim_max.min(WANTED as libc::rlim_t).max(limit.rlim_cur), ..limit };
    // SAFETY: the call only reads the value.
    let is_raised = unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) } == 0;
    (if is_raised { raised } else { limit }).rlim_cur.min(WANTED as libc::rlim_t) as usize
}

#[cfg(not(unix))]
fn raised_limit() -> usize {
    WANTED
}
