//! Matches the drop's rows with the table's.

use super::{Incoming, Live};
use crate::error::Result;
use crate::spill::RowSet;

/// The rows of each side that have no identical row on the other. A changed row is in both sets.
pub struct Difference {
    /// The drop's rows that the table lacks.
    pub(in crate::table) new: RowSet,
    /// The table's rows that the drop lacks.
    pub(in crate::table) old: RowSet,
}

impl Difference {
    pub fn between(incoming: &mut Incoming, live: &mut Live) -> Result<Self> {
        if live.count() == 0 {
            return Ok(Difference { new: incoming.kept(), old: RowSet::default() });
        }
        let (new, old) = incoming.hashes.unpaired(&incoming.duplicates, &mut live.hashes)?;
        Ok(Difference { new, old })
    }

    /// Whether most rows are replaced by others, in a table large enough for that to matter.
    pub fn is_most_of(&self, incoming: &Incoming, live: &Live) -> bool {
        live.count() >= 20 && self.new.count() * 2 > incoming.count() && self.old.count() * 2 > live.count()
    }
}
