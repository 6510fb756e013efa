//! Turns a file's bytes into typed rows and rejects, by joining `format`, `schema` and `cast`.
//!
//! There are two passes. [`decode`] casts a file's rows for a table. If the file has something that one row cannot
//! settle, such as the type of a new column, [`survey`] first profiles every file of the drop.

mod origin;
mod piece;
mod resume;
mod rows;
mod survey;
#[cfg(test)]
mod tests;

pub use piece::{DecodeSummary, Decoded, Piece};
pub use resume::Resume;
pub use rows::decode;
pub use survey::survey;

/// The most rejects that are kept for one part. The rest are only counted.
pub const MOST_KEPT_REJECTS: usize = 1000;
