//! MySQL and MariaDB, through sqlx.

mod by_value;
mod catalog;
mod checksum;
mod connect;
mod ddl;
mod describe;
mod dialect;
mod dml;
mod error;
mod instants;
mod locks;
mod read;
mod retype;
mod select;
mod session;
mod write;

pub use connect::connect;
pub use dialect::MySql;
