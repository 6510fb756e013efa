//! What decoding a file gives.

use super::Resume;
use crate::format::Reading;
use crate::model::{Batch, Column, Reject};
use crate::schema::Findings;
use std::sync::Arc;

/// Some consecutive rows of a file.
pub struct Piece {
    /// In the table's order.
    pub columns: Arc<[Column]>,
    pub rows: Batch,
    /// Each row's number in the file.
    pub numbers: Vec<u64>,
    pub rejects: Vec<Reject>,
    /// The rejected rows, with NULL for what did not fit, so that their keys are known.
    pub rejected_rows: Batch,
    pub resume: Option<Resume>,
    /// About how much text they were.
    pub text_bytes: usize,
}

#[derive(Debug, Clone, Default)]
pub struct DecodeSummary {
    /// None for a file with no header and no rows.
    pub columns: Option<Arc<[Column]>>,
    pub reading: Reading,
    pub findings: Findings,
}

pub enum Decoded {
    Whole(DecodeSummary),
    /// Something in the file can only be settled by a survey. What has been handed over so far is void.
    NeedsSurvey,
}
