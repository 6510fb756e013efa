//! The rules in which `append`, `replace` and `upsert` differ, for the steps that all three share.
//!
//! Where a step is wholly different, it has a file for each kind: see `plan`, `reconcile`, `load::sink` and `publish`.

use crate::config::Job;
use crate::model::Mode;

#[derive(Clone, Copy)]
pub struct ModeRules {
    /// Loading the same files twice gives the same table, because rows are matched with the table's own. Without this,
    /// only the ledger keeps rows from being doubled, and a table that bucketload creates gets a `_part_id` column.
    pub is_idempotent: bool,
    /// A drop stands for all the rows in its scope, and so takes the place of the drop before it.
    pub replaces_scope: bool,
    /// Rows can only be matched by a key.
    pub needs_key: bool,
}

impl ModeRules {
    pub fn of(job: &Job) -> Self {
        match job.mode {
            Mode::Append => ModeRules { is_idempotent: false, replaces_scope: false, needs_key: false },
            Mode::Replace => ModeRules { is_idempotent: true, replaces_scope: true, needs_key: false },
            Mode::Upsert => ModeRules { is_idempotent: true, replaces_scope: false, needs_key: true },
        }
    }
}
