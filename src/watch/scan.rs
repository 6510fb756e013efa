//! Which dates a scheduled scan of a job looks at.

use crate::model::DropDate;
use std::collections::BTreeMap;

/// Of `candidates`, chooses the unfinished drops, the last `lookback` finished ones, and the dates with no drop that
/// are no older than those. `with_old_gaps` adds the older dates with no drop too.
///
/// `known` has the date of each drop in the ledger, and whether that drop is finished.
pub fn dates(
    candidates: impl Iterator<Item = DropDate>,
    known: &BTreeMap<String, bool>,
    lookback: usize,
    with_old_gaps: bool,
) -> Vec<DropDate> {
    let finished = known.iter().filter(|(_, is_finished)| **is_finished).map(|(date, _)| date);
    let oldest_recent = finished.rev().take(lookback.max(1)).last();
    let is_chosen = |date: &DropDate| {
        let date = date.to_string();
        let is_recent = oldest_recent.is_none_or(|oldest| date >= *oldest);
        match known.get(&date) {
            Some(true) => is_recent && lookback > 0,
            Some(false) => true,
            None => is_recent || with_old_gaps,
        }
    };
    candidates.filter(is_chosen).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_takes_unfinished_drops_recent_ones_and_gaps() {
        let month: DropDate = "2027-01".parse().unwrap();
        let known = [(1, true), (2, false), (4, true), (6, true)];
        let known = known.map(|(day, is_finished)| (format!("2027-01-0{day}"), is_finished)).into();
        for (lookback, with_old_gaps, expected) in [
            (0, false, &[2, 7][..]),
            (1, false, &[2, 6, 7]),
            (2, false, &[2, 4, 5, 6, 7]),
            (1, true, &[2, 3, 5, 6, 7]),
            (9, false, &[1, 2, 3, 4, 5, 6, 7]),
        ] {
            let week = month.through(month, crate::model::Grain::Day).take(7);
            let days: Vec<_> =
                dates(week, &known, lookback, with_old_gaps).iter().map(|date| date.start.day()).collect();
            assert_eq!(days, expected, "lookback {lookback}");
        }
    }
}
