//! One model of what the ledger says, for the terminal, JSON, the page, metrics and notices. The fields of the status
//! types are the JSON output, so their names must not change.

mod drop_status;
mod job_status;
mod lateness;
pub mod metrics;
pub mod rejects;

pub use drop_status::{AttemptStatus, DropStatus, PartStatus};
pub use job_status::{DropSelection, HEARTBEAT, JobStatus, find_drops, job_status};
