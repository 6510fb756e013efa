//! PostgreSQL, MySQL and SQLite behind one interface.
//!
//! | part | job |
//! | --- | --- |
//! | [`Database`], [`Connection`] | the pool, transactions, timeouts and cancellation |
//! | `backend/` | the traits that each database implements, one to a file |
//! | `postgres/`, `mysql/`, `sqlite/` | their implementations, in files of the same names |
//! | `registry.rs` | which of those a URL gets |
//! | [`ops`] | operations on a user's table whose SQL is the same in all three |
//!
//! Each statement is written in one file, which chooses its aliases. A function that supplies a part of a statement
//! is told the alias to use, and never assumes one.

mod backend;
mod connection;
mod fault;
mod mysql;
pub mod ops;
mod pool;
mod postgres;
mod registry;
mod rows;
mod schema;
mod server;
mod sqlite;
mod supervision;
mod text;

pub use backend::{Backend, Dialect, KeptColumn, OtherSchema, Referrer, Remake, Share, SqlSyntax, Visibility};
pub use connection::{Connection, Savepoint};
pub use pool::Database;
pub use registry::{BACKENDS, backend_of};
pub use rows::{Encoded, Record, RowSink, RowSource};
pub use schema::{ForeignKey, MADE_BY_US, Table, TableName};
pub use sqlite::interrupt_statements;
pub use supervision::wait_for_cancellations;

use backend::Session;
use fault::DbFault;
use rows::{field, kinds_of, values_of};
use schema::{is_our_own, not_a_table};
