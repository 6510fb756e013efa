//! The user's table: its definition, how it differs from a drop, and the order in which that difference is written.
//!
//! | folder | job |
//! | --- | --- |
//! | [`ddl`] | creates the table and changes its columns |
//! | [`select`] | runs a job's `select` over a drop's rows |
//! | `diff` | hashes the drop's rows and the table's, and matches them in this process |
//! | `apply` | writes the rows that differ, and checks that they arrived |
//!
//! A [`Publication`] describes one publish to all of them. This module decides what to do, and [`db`](crate::db)
//! writes the SQL.

mod apply;
mod columns;
pub mod ddl;
mod diff;
mod name;
pub mod part_ids;
mod publication;
mod referrers;
mod scope;
pub mod select;
mod transfer;

pub use crate::db::ops::{LockWaits, has_values, object_id, refresh_statistics};
pub use apply::{KeyHistory, KeyWriter, advance_sequences};
pub use columns::named;
pub use ddl::{hold_shape, remake};
pub use diff::{Conformer, Difference, Incoming, Live, drifting_columns};
pub use name::parse_name;
pub use part_ids::{delete_tagged, has_part_id};
pub use publication::{ChangeLog, KeyLayout, Publication};
pub use scope::{Scope, has_more_than};
