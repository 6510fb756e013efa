//! The keys of a drop's rows: how they are compared here, and how an upsert's are kept for later publishes.

use crate::model::{Column, Equality, Value, Values, stable_id};
use crate::spill::hash_row;
use serde::{Deserialize, Serialize};

/// What is kept of each upserted row: its key, and then its `latest_by`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyLayout {
    pub key: Vec<Column>,
    pub latest_by: Option<Column>,
}

impl KeyLayout {
    pub fn columns(&self) -> Vec<Column> {
        self.key.iter().chain(&self.latest_by).cloned().collect()
    }

    /// Stands for the columns and their types. It is part of the ledger's format.
    pub fn mark(&self) -> i64 {
        let key = serde_json::json!(self.key).to_string();
        match &self.latest_by {
            None => stable_id(&[&key]),
            Some(latest_by) => stable_id(&[&key, &serde_json::json!(latest_by).to_string()]),
        }
    }
}

/// Hashes keys so that those which the database takes for equal have one hash.
#[derive(Default)]
pub(super) struct KeyHasher {
    equalities: Vec<Equality>,
    folded: Vec<u8>,
}

impl KeyHasher {
    pub fn new(key: &[Column]) -> Self {
        KeyHasher { equalities: key.iter().map(|column| column.equality).collect(), folded: Vec::new() }
    }

    /// For a row that starts with its key. None where only the database can tell what it equals.
    #[inline]
    pub fn hash(&mut self, row: &[u8]) -> Option<u128> {
        let folded = &mut self.folded;
        folded.clear();
        for (equality, value) in self.equalities.iter().zip(Values(row)) {
            match (value, equality) {
                (Value::Text(text), Equality::CaseBlind) if text.iter().all(|byte| (b' '..=b'~').contains(byte)) => {
                    let start = folded.len();
                    folded.extend_from_slice(text.trim_ascii_end());
                    folded[start..].make_ascii_lowercase();
                    folded.push(0);
                }
                (_, Equality::Bytes) => value.encode(folded),
                _ => return None,
            }
        }
        Some(hash_row(folded))
    }
}
