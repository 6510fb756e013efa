//! Each case is written once, and runs on PostgreSQL, MySQL, MariaDB and SQLite.

mod append;
mod columns;
mod connections;
mod corrections;
mod downloads;
mod fleet;
mod gate;
mod holds;
mod identity;
mod lineage;
mod manifests;
mod model;
mod once;
mod open_ended;
mod publishing;
mod rejects;
mod replace;
mod round_trip;
mod select;
mod shares;
mod tables;
mod types;
mod upsert;
mod whole_drop;
