//! Hashes of keys that follow the database's equality, as far as that can be known here.

use crate::model::{Column, Equality, Value, Values};
use crate::spill::hash_row;

/// Hashes keys so that those which the database takes for equal have one hash.
#[derive(Default)]
pub struct KeyHasher {
    equalities: Vec<Equality>,
    folded: Vec<u8>,
}

impl KeyHasher {
    pub fn new(key: &[Column]) -> Self {
        KeyHasher { equalities: key.iter().map(|column| column.equality).collect(), folded: Vec::new() }
    }

    /// Hashes the key with which a row begins. None if only the database can tell which keys equal it.
    #[inline]
    pub fn hash(&mut self, row: &[u8]) -> Option<u128> {
        let folded = &mut self.folded;
        folded.clear();
        for (equality, value) in self.equalities.iter().zip(Values(row)) {
            match (value, equality) {
                (Value::Text(text), Equality::CaseInsensitive)
                    if text.iter().all(|byte| (b' '..=b'~').contains(byte)) =>
                {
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
