//! The ledger: the `bucketload_*` tables in the target database, which record what has been loaded and published. Every
//! statement on them is here.
//!
//! Each public module has the records and statements of one subject. `record` maps records to rows, and `migrate`
//! creates the tables.
//!
//! Processes coordinate through two kinds of row lock. Whoever loads a part locks the part's row, in the transaction
//! that writes its rows. A table's row is locked to change its drops, to add or reset its parts, and to publish. Nobody
//! waits for one lock while holding another, so there can be no deadlock.

pub mod details;
pub mod drops;
mod field;
pub mod jobs;
mod migrate;
pub mod notices;
pub mod others;
pub mod parts;
mod record;
mod schema;
pub mod staging;
pub mod tables;

pub use drops::DropRecord;
pub use field::Json;
pub use jobs::JobRecord;
pub use migrate::{exists, is_current, open};
pub use parts::{Attempt, Part};
pub use tables::TableRecord;
