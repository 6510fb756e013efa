//! Keeps a SQL table equal to the CSV and XLSX files that another system drops in a bucket.
//!
//! ```text
//! schedule, event, command ─► plan ─► ledger ─► load ─► publish ─► report
//! ```
//!
//! The modules, in reading order. Each imports only from those above it.
//!
//! | module | job | never |
//! | --- | --- | --- |
//! | [`error`], [`model`] | vocabulary, column types, rows as bytes; what each kind of fault calls for | does I/O |
//! | [`config`] | file, flags and environment to a checked job | connects |
//! | [`retry`] | backoff, timeouts, and waits that have an end | knows what it waits for |
//! | [`spill`] | rows and hashes on the temporary disk | knows SQL |
//! | [`source`] | list a drop; read one version of a file, resuming | knows formats or tables |
//! | [`cast`] | one cell to one value of a column's type | knows file formats |
//! | [`format`](mod@format) | a file's bytes to blocks of cells; a reader for each format | casts a cell |
//! | [`schema`] | headers to columns; types for new columns; decimal marks and date orders | reads a file |
//! | [`decode`] | bytes to typed rows and rejects | knows buckets or SQL |
//! | [`db`] | connections, catalog, bulk read and write, dialect | knows files or retries |
//! | [`ledger`] | every ledger statement; migrations | touches a user's table |
//! | [`table`] | DDL, the difference, and the statements that apply it | commits rows |
//! | [`import`] | the job, and every commit of rows | prints |
//! | [`report`] | one status model | writes |
//! | [`watch`], [`web`] | triggers; API and page | holds import logic |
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
