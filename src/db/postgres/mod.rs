//! PostgreSQL, through tokio-postgres. Unlike sqlx, it leaves a session the time zone of its server, database or role.

mod catalog;
mod config;
mod connect;
mod ddl;
mod describe;
mod dialect;
mod dml;
mod error;
mod locks;
mod read;
mod relay;
mod retype;
mod select;
mod session;
mod shares;
mod tls;
mod types;
mod wire;
mod write;

pub use connect::connect;
pub use dialect::Postgres;
