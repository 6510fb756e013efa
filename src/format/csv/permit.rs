//! Lets one reader at a time work on a file with very long records, so that memory does not grow with their number.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

/// A reader needs the permit once it has this much of one record.
pub const LONG_RECORD_BYTES: usize = 2 << 20;
/// After this long a reader goes on without waiting. The holder's transaction may be blocked by a row that the waiter's
/// has locked, which is a deadlock that no database could detect.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

static HOLDERS: Mutex<usize> = Mutex::new(0);
static RELEASED: Condvar = Condvar::new();

pub struct LongRecordPermit(());

impl LongRecordPermit {
    pub fn wait() -> LongRecordPermit {
        let holders = HOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = RELEASED.wait_timeout_while(holders, LONGEST_WAIT, |holders| *holders > 0);
        *waited.unwrap_or_else(PoisonError::into_inner).0 += 1;
        LongRecordPermit(())
    }
}

impl Drop for LongRecordPermit {
    fn drop(&mut self) {
        *HOLDERS.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        RELEASED.notify_one();
    }
}
