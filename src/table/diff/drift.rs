//! When nearly every row has changed, finds the columns to blame, such as the time of the export.

use super::{Incoming, Live};
use crate::error::Result;
use crate::model::{Column, Values};
use std::collections::{HashMap, HashSet};

/// Rows are paired by equal values in this many of the most distinctive columns. One would not do, since it may be the
/// very column that always changes.
const ANCHORS: usize = 3;
/// After this many of the drop's rows, the search stops as soon as half the sample is paired.
const ENOUGH_ROWS: u64 = 100_000;

fn fields(mut row: &[u8]) -> Vec<&[u8]> {
    std::iter::from_fn(|| {
        let (field, rest) = Values::split(row, 1);
        row = rest;
        (!field.is_empty()).then_some(field)
    })
    .collect()
}

/// Pairs a sample of the table's rows with the drop's most similar ones, and names the columns in which they differ.
pub fn drifting_columns(columns: &[Column], incoming: &mut Incoming, live: &Live) -> Result<Vec<String>> {
    let sample: Vec<_> = live.sample.rows().map(fields).collect();
    let mut anchors: Vec<_> = (0..columns.len()).collect();
    anchors.sort_by_cached_key(|place| {
        std::cmp::Reverse(sample.iter().map(|row| row[*place]).collect::<HashSet<_>>().len())
    });
    anchors.truncate(ANCHORS);
    let by_anchor: HashMap<_, _> = sample
        .iter()
        .enumerate()
        .flat_map(|(index, row)| anchors.iter().map(move |place| ((*place, row[*place]), index)))
        .collect();

    let mut pairs: HashMap<usize, Vec<usize>> = HashMap::new();
    let mut seen = 0;
    for entry in incoming.rows.entries()? {
        if seen > ENOUGH_ROWS && pairs.len() * 2 > sample.len() {
            break;
        }
        seen += entry.rows;
        for row in incoming.rows.read(entry.extent)?.rows().map(fields) {
            for index in anchors.iter().filter_map(|place| by_anchor.get(&(*place, row[*place]))) {
                let differing: Vec<_> =
                    (0..columns.len()).filter(|place| row[*place] != sample[*index][*place]).collect();
                if differing.len() * 2 <= columns.len()
                    && pairs.get(index).is_none_or(|best| differing.len() < best.len())
                {
                    pairs.insert(*index, differing);
                }
            }
        }
    }
    let always_differs =
        |place: &usize| pairs.values().filter(|differing| differing.contains(place)).count() * 10 >= pairs.len() * 9;
    let blamed = (0..columns.len()).filter(|_| pairs.len() * 2 > sample.len()).filter(always_differs);
    Ok(blamed.map(|place| columns[place].name.clone()).collect())
}
