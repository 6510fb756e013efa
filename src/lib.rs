//! Keeps a SQL table equal to the files that another system drops in a bucket.
//!
//! [`import`] lists the steps by which a drop reaches the table, and `docs/architecture.md` describes them.
//!
//! The modules, in reading order. Each imports only from those above it.
//!
//! | module | job | never |
//! | --- | --- | --- |
//! | [`error`], [`model`] | the kinds of error; states, column types, and rows as bytes | does I/O |
//! | [`config`] | turns the file, the flags and the environment into a checked job | connects |
//! | [`retry`] | backoff, timeouts, and waits that have an end | knows what it waits for |
//! | [`spill`] | rows and hashes on the temporary disk | knows SQL |
//! | [`source`] | lists a drop's parts, and reads one | knows formats or tables |
//! | [`cast`] | turns one cell into a value of a column's type | knows file formats |
//! | [`format`](mod@format) | turns a file's bytes into blocks of cells, with a reader for each format | casts a cell |
//! | [`schema`] | matches headers to columns, and infers types, decimal marks and date orders | reads a file |
//! | [`decode`] | joins those three to turn a file into typed rows and rejects | knows sources or SQL |
//! | [`db`] | connections, and every statement on a user's table | knows files or retries |
//! | [`ledger`] | every statement on the ledger, and its migrations | touches a user's table |
//! | [`table`] | finds the difference between a drop and a table, and decides how to write it | commits rows |
//! | [`import`] | imports one drop, and makes every commit of rows | prints |
//! | [`report`] | the status of jobs and drops, for the terminal, the API and the page | writes |
//! | [`watch`], [`web`] | runs jobs on schedules and events; serves the API and the page | holds import logic |
//! | [`cli`] | a file per command: arguments, wiring, output | holds import logic |
//!
//! The library serves the binary and its tests. Its interface may change in any release.

pub mod cast;
pub mod cli;
pub mod config;
pub mod db;
pub mod decode;
pub mod error;
pub mod format;
pub mod import;
pub mod ledger;
pub mod model;
pub mod report;
pub mod retry;
pub mod schema;
pub mod source;
pub mod spill;
pub mod table;
pub mod watch;
pub mod web;
