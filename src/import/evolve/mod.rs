//! Creates the table, and adds or widens its columns, before any row that needs that is written.
//!
//! Each change is committed on its own, because MySQL cannot make one inside a transaction.

mod create;
mod grow;
pub mod select_target;
mod target;
pub mod untyped;
pub mod unused;

pub use create::{create_for_survey, create_table};
pub use grow::{WidenColumn, fit_table, give_types, grow_table, prepare_change_log};
pub use target::{new_columns_policy, target_for};
