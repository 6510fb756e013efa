//! The vocabulary that every other module shares.

mod batch;
pub mod calendar;
mod column;
mod counts;
mod date;
mod extract;
pub mod lineage;
mod reject;
mod state;
pub mod text;
mod value;

pub use batch::Batch;
pub use column::*;
pub use counts::Counts;
pub use date::{DropDate, Grain};
pub use extract::{Extract, member_glob};
pub use reject::Reject;
pub use state::{DropState, Hold, Mode, Outcome, PartState};
pub use value::{Value, Values};

/// The optional column that says which part an appended row came from.
pub const PART_ID: &str = "_part_id";

/// A hash of the words that is never negative. The ledger stores these as ids, so it must be the same on every machine
/// and in every release.
pub fn stable_id(words: &[&str]) -> i64 {
    (xxhash_rust::xxh3::xxh3_64(words.join("\0").as_bytes()) >> 1) as i64
}
