//! Rows and hashes on the temporary disk, so that memory does not grow with a drop. Nothing here knows SQL.

mod file;
mod hashes;
mod row_set;
mod spool;

pub use file::{Extent, SpillFile};
pub use hashes::{Hashes, ShortHashes, hash_row};
pub use row_set::RowSet;
pub use spool::{RowPosition, Spool, SpooledBatch};
