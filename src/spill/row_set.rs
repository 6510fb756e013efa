//! A choice among the rows of a spool, at one bit a row.

use fixedbitset::FixedBitSet;

/// A set of rows, each known by its ordinal: its number in the order in which the rows arrived.
#[derive(Debug, Clone, Default)]
pub struct RowSet {
    bits: FixedBitSet,
    count: u64,
}

impl RowSet {
    #[inline]
    pub fn insert(&mut self, ordinal: u64) {
        self.bits.grow(ordinal as usize + 1);
        self.count += u64::from(!self.bits.put(ordinal as usize));
    }

    #[inline]
    pub fn contains(&self, ordinal: u64) -> bool {
        self.bits.contains(ordinal as usize)
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// The rows that are not in this set, out of `total` rows that include all of the set's.
    pub fn complement(&self, total: u64) -> RowSet {
        let mut bits = self.bits.clone();
        bits.grow(total as usize);
        bits.toggle_range(..);
        RowSet { count: bits.count_ones(..) as u64, bits }
    }
}
