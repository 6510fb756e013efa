//! Stops SQLite's statements from another thread. A statement blocks its task, so dropping the task cannot stop it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

pub struct Interrupt {
    handle: rusqlite::InterruptHandle,
    is_requested: AtomicBool,
}

fn registered() -> MutexGuard<'static, Vec<Weak<Interrupt>>> {
    static REGISTERED: Mutex<Vec<Weak<Interrupt>>> = Mutex::new(Vec::new());
    REGISTERED.lock().expect("nothing panics under this lock")
}

/// Stops the statements and transactions that this process has open in SQLite.
pub fn interrupt_statements() {
    for interrupt in registered().iter().filter_map(Weak::upgrade) {
        interrupt.is_requested.store(true, SeqCst);
        interrupt.handle.interrupt();
    }
}

impl Interrupt {
    pub fn register(connection: &rusqlite::Connection) -> Arc<Self> {
        let interrupt = Arc::new(Interrupt { handle: connection.get_interrupt_handle(), is_requested: false.into() });
        let mut all = registered();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&interrupt));
        interrupt
    }

    pub fn is_requested(&self) -> bool {
        self.is_requested.load(SeqCst)
    }

    pub fn clear(&self) {
        self.is_requested.store(false, SeqCst);
    }
}
