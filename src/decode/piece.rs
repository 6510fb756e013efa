//! What decoding a file gives.

use super::Resume;
use crate::format::Reading;
use crate::model::{Batch, Column, Reject};
use crate::schema::Findings;
use std::sync::Arc;

/// Consecutive rows of a file, cast to the table's types.
pub struct Piece {
    /// The table's columns that the file fills, in the table's order.
    pub columns: Arc<[Column]>,
    pub rows: Batch,
    /// Each row's number in the file.
    pub numbers: Vec<u64>,
    pub rejects: Vec<Reject>,
    /// The rejected rows, with NULL for what did not fit, so that their keys are known.
    pub rejected_rows: Batch,
    /// How to go on after these rows in a later run, if the format allows it.
    pub resume: Option<Resume>,
    /// Roughly how many bytes of the file these rows took.
    pub text_bytes: usize,
}

/// What is known once a whole file has been decoded.
#[derive(Debug, Clone, Default)]
pub struct DecodeSummary {
    /// This is `None` for a file with no header and no rows.
    pub columns: Option<Arc<[Column]>>,
    pub reading: Reading,
    pub findings: Findings,
}

pub enum Decoded {
    Whole(DecodeSummary),
    /// Something in the file can be settled only by a survey. The pieces handed over so far must be discarded.
    NeedsSurvey,
}
