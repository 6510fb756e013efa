//! Matches two multisets of rows by their hashes, in bounded memory.
//!
//! Hashes go to disk in partitions by their first byte. Each partition is then matched alone, in a table small
//! enough for the processor's cache. 104 bits are compared, so among a billion rows two different ones are taken for
//! equal once in 10^13 runs.

use super::file::SpillFile;
use super::row_set::RowSet;
use crate::error::{Kind, Result};
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState};
use std::sync::LazyLock;

const PARTITIONS: usize = 256;
const PAGE: usize = 16 << 10;
/// A partition with more rows than this is matched in several passes.
const MOST_IN_MEMORY: usize = 1 << 20;

/// The seed is random in each process, so that whoever writes the files cannot craft two rows with one hash.
static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

#[inline]
pub fn hash_row(row: &[u8]) -> u128 {
    xxhash_rust::xxh3::xxh3_128_with_seed(row, *SEED)
}

/// The hashes of a sequence of rows. Each takes `ENTRY` bytes: four for the row's ordinal, and the rest for the low
/// bytes of its hash. The hash's top byte chooses the partition, so it need not be stored.
pub struct Hashes<const ENTRY: usize = 16> {
    disk: SpillFile,
    /// For each partition, the offsets of its full pages in the file, and the page that is being filled.
    partitions: Vec<(Vec<u64>, Vec<u8>)>,
    count: u64,
}

/// Short hashes, of 40 bits, which are enough to pick out the few rows that may be equal.
pub type ShortHashes = Hashes<8>;

impl<const ENTRY: usize> Default for Hashes<ENTRY> {
    fn default() -> Self {
        Hashes { disk: SpillFile::default(), partitions: vec![Default::default(); PARTITIONS], count: 0 }
    }
}

/// Lets a `HashMap` use keys that are hashes without hashing them again.
#[derive(Default)]
struct AlreadyHashed(u64);

impl Hasher for AlreadyHashed {
    fn write(&mut self, _: &[u8]) {
        unreachable!("the keys are u128");
    }

    fn write_u128(&mut self, hash: u128) {
        // `HashMap` also looks at the top bits, which a short hash lacks.
        self.0 = hash as u64 ^ (hash as u64) << 32;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

type ByHash<T> = HashMap<u128, T, BuildHasherDefault<AlreadyHashed>>;

/// One pass over one partition. A partition that is too large for memory takes several, each for some of its hashes.
#[derive(Clone, Copy)]
struct PartitionPass {
    partition: usize,
    number: u32,
    passes: u32,
}

impl<const ENTRY: usize> Hashes<ENTRY> {
    pub fn count(&self) -> u64 {
        self.count
    }

    #[inline]
    pub fn push(&mut self, hash: u128) -> Result<()> {
        let (pages, open) = &mut self.partitions[(hash >> 120) as usize];
        let ordinal = u32::try_from(self.count).map_err(|_| {
            Kind::Data.error("there are more than 4 billion rows to compare").remedy("Split them with --scope.")
        })?;
        open.extend_from_slice(&(hash << 32 | u128::from(ordinal)).to_le_bytes()[..ENTRY]);
        self.count += 1;
        if open.len() == PAGE {
            pages.push(self.disk.append(open)?.offset);
            open.clear();
        }
        Ok(())
    }

    fn passes(&self) -> Vec<PartitionPass> {
        let passes = (self.count as usize / PARTITIONS / MOST_IN_MEMORY + 1) as u32;
        (0..PARTITIONS)
            .flat_map(|partition| (0..passes).map(move |number| PartitionPass { partition, number, passes }))
            .collect()
    }

    #[inline]
    fn each(&mut self, pass: PartitionPass, mut take: impl FnMut(u128, u64)) -> Result<()> {
        let (pages, open) = &self.partitions[pass.partition];
        let mut page = [0; PAGE];
        for offset in pages.iter().map(Some).chain([None]) {
            let bytes = match offset {
                Some(offset) => self.disk.read(*offset, &mut page).map(|()| &page[..])?,
                None => open,
            };
            for entry in bytes.as_chunks::<ENTRY>().0 {
                let mut whole = [0; 16];
                whole[..ENTRY].copy_from_slice(entry);
                let entry = u128::from_le_bytes(whole);
                if pass.passes == 1 || u32::from((entry >> 56) as u8) % pass.passes == pass.number {
                    take(entry >> 32, u64::from(entry as u32));
                }
            }
        }
        Ok(())
    }

    /// The rows that share their hash with another.
    pub fn repeated(&mut self) -> Result<RowSet> {
        let (mut repeated, mut firsts) = (RowSet::default(), ByHash::default());
        for pass in self.passes() {
            firsts.clear();
            self.each(pass, |hash, ordinal| {
                if let Some(earlier) = firsts.insert(hash, ordinal) {
                    repeated.insert(earlier);
                    repeated.insert(ordinal);
                }
            })?;
        }
        Ok(repeated)
    }

    /// Pairs each row of `self` with an equal row of `other`, and returns the rows of each that are left over.
    /// The rows of `self` that are in `skipped` are ignored.
    pub fn unpaired(&mut self, skipped: &RowSet, other: &mut Self) -> Result<(RowSet, RowSet)> {
        let (mut ours, mut theirs, mut waiting) =
            (RowSet::default(), RowSet::default(), ByHash::<(u32, u32)>::default());
        for pass in self.passes() {
            waiting.clear();
            let mut has_repeats = false;
            self.each(pass, |hash, ordinal| {
                if !skipped.contains(ordinal) {
                    let (count, _) = waiting.entry(hash).or_insert((0, ordinal as u32));
                    *count += 1;
                    has_repeats |= *count > 1;
                }
            })?;
            let mut pair =
                |hash| waiting.get_mut(&hash).filter(|(count, _)| *count > 0).map(|(count, _)| *count -= 1).is_some();
            other.each(pass, |hash, ordinal| {
                if !pair(hash) {
                    theirs.insert(ordinal);
                }
            })?;
            // `waiting` has the ordinal of only one of several equal rows, so finding the others takes another pass.
            if has_repeats {
                self.each(pass, |hash, ordinal| {
                    if !skipped.contains(ordinal) && pair(hash) {
                        ours.insert(ordinal);
                    }
                })?;
            } else {
                waiting
                    .values()
                    .filter(|(count, _)| *count > 0)
                    .for_each(|(_, ordinal)| ours.insert((*ordinal).into()));
            }
        }
        Ok((ours, theirs))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_rows_pair_one_to_one_across_pages_on_disk() {
        let hashes = |rows: &mut dyn Iterator<Item = u32>| {
            let mut hashes = <Hashes>::default();
            rows.for_each(|row| hashes.push(hash_row(&row.to_le_bytes())).unwrap());
            hashes
        };
        let mut ours = hashes(&mut (0..300_000).chain([7, 7]));
        let mut theirs = hashes(&mut (1..300_001).chain([7]));
        let (added, removed) = ours.unpaired(&RowSet::default(), &mut theirs).unwrap();
        assert_eq!((added.count(), removed.count()), (2, 1));
        assert!(added.contains(0) && removed.contains(299_999));
        assert_eq!(ours.repeated().unwrap().count(), 3);
    }

    #[test]
    fn short_hashes_find_every_repeat_and_few_others() {
        let mut hashes = ShortHashes::default();
        (0..600_000u32).chain([7]).for_each(|row| hashes.push(hash_row(&row.to_le_bytes())).unwrap());
        let repeated = hashes.repeated().unwrap();
        assert!(repeated.contains(7) && repeated.contains(600_000) && repeated.count() < 30);
    }
}
