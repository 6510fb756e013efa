//! Finds how a drop differs from the table.
//!
//! The drop's rows (`incoming`) and the table's (`live`) are hashed and matched in this process. So the database reads
//! the table once, and writes only what changed.

mod conform;
mod difference;
mod drift;
mod duplicates;
mod incoming;
mod keys;
mod live;

pub use conform::Conformer;
pub use difference::Difference;
pub use drift::drifting_columns;
pub use duplicates::rank;
pub use incoming::Incoming;
pub use keys::KeyHasher;
pub use live::Live;
