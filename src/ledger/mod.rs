//! Our `bucketload_*` tables in the target database. Every statement on them is here, once for all databases.
//!
//! Two kinds of row lock order everything. A part's row is locked by whoever loads it, in the transaction that
//! holds its rows. A table's row is locked to change its drops, to add or reset its parts, and to publish.
//! Nobody waits for a lock while holding one, so they cannot deadlock.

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
pub use migrate::{exists, open};
pub use parts::{Attempt, Part};
pub use tables::TableRecord;
