//! Creates the table, and adds or widens its columns, before any row that needs that is written.
//!
//! Each change is committed on its own, because MySQL cannot make one inside a transaction.

mod create;
mod grow;
pub mod select_target;
mod target;
pub mod untyped;
pub mod unused;

pub use create::{create_for_survey, create_table, design};
pub use grow::{WidenColumn, first_types, fit_table, give_types, grow_table, needed_growth, prepare_change_log};
pub use target::{new_columns_policy, target_for};
