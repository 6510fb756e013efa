//! Calls the `parquet` and `arrow` crates, which answer some damaged files with a panic.

use crate::error::{Error, Kind, Result};
use crate::model::text::shorten;
use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// A panic on this thread will become an error, and so is not printed.
    static IS_CAUGHT: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and reports its error or its panic as a fault of the file.
pub fn call<T, E: Display>(work: impl FnOnce() -> Result<T, E>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_CAUGHT.get() {
                print(panic);
            }
        }));
    });
    IS_CAUGHT.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CAUGHT.set(false);
    match result {
        Ok(result) => result.map_err(damaged),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(damaged(message.unwrap_or("it cannot be decoded")))
        }
    }
}

pub fn damaged(cause: impl Display) -> Error {
    let cause = cause.to_string().replace("Parquet argument error: ", "").replace("Parquet error: ", "");
    Kind::Data
        .error(format!("the Parquet file is damaged, or uses a feature that is not read: {}", shorten(&cause, 300)))
}
