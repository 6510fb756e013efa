//! Turns a file's bytes into typed rows and rejects.
//!
//! `container` unpacks the file, `csv` or `workbook` cuts it into blocks of cells, and `body` finds the header and
//! footer. The rows between go to `infer`, which surveys them, or to `rows`, which casts them.
//! Both gather the clues from which `locale` decides how the whole drop spells its numbers and dates.

mod block;
mod body;
mod cast;
mod container;
mod csv;
mod file;
mod findings;
mod header;
mod infer;
mod locale;
mod moment;
mod names;
mod number;
mod rows;
mod sources;
mod survey;
mod target;
mod workbook;

pub use block::{Cell, CellKind};
pub use body::{Reading, Resume};
pub use cast::{CastError, Caster};
pub use file::FileInfo;
pub use findings::{DropFindings, Findings};
pub use infer::Profile;
pub use locale::{Clues, ColumnClues};
pub use names::{find_column, stated_kind, unmet_rule};
pub use rows::{Decoded, Piece, Tally, decode};
pub use survey::{ColumnLocales, HeaderGroup, Survey, mark_of, survey};
pub use target::{Growth, Target};

/// The most bytes in one row.
pub const MOST_ROW_BYTES: usize = 16 << 20;
/// The most columns in a file, which is a worksheet's own limit.
pub const MOST_COLUMNS: usize = 16_384;
/// The most rejects that are kept for one part. The rest are only counted.
pub const MOST_KEPT_REJECTS: usize = 1000;
