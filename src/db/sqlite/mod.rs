//! SQLite, through rusqlite, which binds values without handing each statement to another thread.

mod catalog;
mod connect;
mod ddl;
mod describe;
mod dialect;
mod dml;
mod error;
mod interrupt;
mod locks;
mod read;
mod retype;
mod select;
mod session;
mod write;

pub use connect::connect;
pub use dialect::Sqlite;
pub use interrupt::interrupt_statements;
pub use session::WriteTurn;
