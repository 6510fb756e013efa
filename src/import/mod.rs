//! Imports one drop. Every commit of a user's rows is made here.
//!
//! An import makes passes over the drop until one of them comes to an [`ending`]. A pass has these steps, which
//! `pass.rs` calls in turn and `docs/architecture.md` describes:
//!
//! 1. **list** the drop's parts, and take a [`snapshot`] of what the ledger knows of them;
//! 2. **[`plan`]** what is left to do;
//! 3. **[`reconcile`]** the ledger with the table and the files;
//! 4. **[`record`]** the plan in the ledger;
//! 5. **[`load`]** the parts into a sink. If they do not fit the table, [`survey`] them and [`evolve`] the table first;
//! 6. **[`finish`]** under the table's lock, which for staged rows means to [`publish`] them.
//!
//! Any step may return `Kind::StartOver` with a reason, and `run.rs` then begins a new pass. All progress is kept in
//! the ledger, so a single run, a watcher and several machines all use this same code.

mod context;
mod ending;
mod evolve;
mod finish;
mod importer;
mod input;
pub mod inspect;
mod load;
mod log;
mod mode;
mod pass;
mod plan;
mod progress;
mod prune;
mod publish;
mod reconcile;
mod record;
mod request;
mod run;
mod snapshot;
mod summary;
mod survey;

pub use importer::Importer;
pub use progress::Progress;
pub use request::Request;
pub use summary::{Failure, PartCounts, Summary};
