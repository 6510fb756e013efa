//! Schema changes. The caller runs them in a transaction of their own, before any rows are written.

mod alter;
mod changes;
mod remake;

pub use crate::db::ops::{add_column, create_table as create};
pub use alter::{hold_shape, whole_digits, widen};
pub use changes::{align_changes, changes_lacks, changes_name, stamp_columns_of};
pub use remake::remake;
