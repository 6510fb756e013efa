//! Rows and hashes on the temporary disk, so that memory does not grow with a drop.

pub mod hashes;
pub mod spool;

pub use spool::{Disk, Extent, Spool};
