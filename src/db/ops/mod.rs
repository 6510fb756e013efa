//! Whole operations on a user's table, and on the temporary tables that a publish joins with it.
//!
//! `table` decides which to run and in what order. Their SQL is written here once for all databases, and asks the
//! [`Backend`](super::Backend) for the statements that differ.

mod change_writer;
mod ddl;
mod keyed;
mod located;
mod lock_waits;
mod parking;
mod probe;
mod ranking;
mod reinsert;
mod scoped;
mod scratch;
mod select;
pub mod tags;
mod versions;

pub use change_writer::ChangeWriter;
pub use ddl::{add_column, create_table, lock_definition, recreate_indexes, refresh_statistics};
pub use keyed::{KeyedRows, UpdateStatement};
pub use located::{LocatedRows, Locator, ValueMatch};
pub use lock_waits::LockWaits;
pub use parking::{number_range, scan_changing_keys};
pub use probe::{has_values, largest_magnitude, object_id};
pub use ranking::Ranking;
pub use reinsert::reinsert;
pub use scoped::{ScopedTable, Subset};
pub use scratch::{Picked, Scratch};
pub use select::{ROWS_TABLE, ResultProbe, SelectInput};
pub use versions::{Overtaken, RivalKeys, Versions};
