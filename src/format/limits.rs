//! Limits that hold for every format, so that no file can exhaust the memory.

use crate::error::{Error, Kind};

/// The most bytes in one row.
pub const MOST_ROW_BYTES: usize = 16 << 20;
/// The most columns in a file, which is a worksheet's own limit.
pub const MOST_COLUMNS: usize = 16_384;
/// The most levels of lists and objects in one value.
pub const MOST_NESTING: usize = 64;

pub(super) fn row_too_long() -> Error {
    Kind::Data.error(format!("the record is longer than the limit of {} MiB", MOST_ROW_BYTES >> 20))
}

pub(super) fn too_many_columns() -> Error {
    Kind::Data.error(format!("there are more than {MOST_COLUMNS} columns"))
}

pub(super) fn nested_too_deeply() -> Error {
    Kind::Data.error(format!("a value is nested more deeply than the limit of {MOST_NESTING} levels"))
}
