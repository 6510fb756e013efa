//! Each case is written once, and runs on PostgreSQL, MySQL, MariaDB and SQLite.

mod append;
mod downloads;
mod fleet;
mod gate;
mod holds;
mod model;
mod once;
mod rejects;
mod replace;
mod round_trip;
mod select;
mod shares;
mod tables;
mod types;
mod upsert;
