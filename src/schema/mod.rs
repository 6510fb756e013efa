//! Decides which column each header means, which type a new column gets, and how a drop spells its values.
//!
//! A [`Target`] describes the table, and a [`ColumnMapping`] matches a file's columns with it. A [`Profile`] sums up
//! one column's values, and a [`Survey`] holds the profiles of a whole drop. [`Clues`] are the evidence for a decimal
//! mark and a date order, and [`Findings`] keep them from one run to the next.

mod findings;
mod locale;
mod mapping;
mod matching;
mod profile;
mod survey;
mod target;

pub use findings::{DropFindings, Findings};
pub use locale::{Clues, ColumnClues};
pub use mapping::ColumnMapping;
pub use matching::{find_column, stated_kind, unmet_rule};
pub use profile::Profile;
pub use survey::{HeaderGroup, Survey, mark_of};
pub use target::{Growth, Target};
