//! Limits that hold for every format, so that no file can exhaust the memory.

/// The most bytes in one row.
pub const MOST_ROW_BYTES: usize = 16 << 20;
/// The most columns in a file, which is a worksheet's own limit.
pub const MOST_COLUMNS: usize = 16_384;
