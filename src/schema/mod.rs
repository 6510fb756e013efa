//! Decides which column each header means, which type a new column gets, and how a drop spells its values.
//!
//! A [`Target`] describes the table, and a [`ColumnMapping`] matches a file's columns with it, as the
//! [`Spellings`] of earlier files allow. A [`Profile`] sums up
//! one column's values, and a [`Survey`] holds the profiles of a whole drop. [`Clues`] are the evidence for a decimal
//! mark and a date order, and [`Findings`] keep them from one run to the next.

mod findings;
mod folders;
mod locale;
mod mapping;
mod matching;
mod profile;
mod resolve;
mod spellings;
mod survey;
mod target;

pub use findings::{DropFindings, Findings};
pub use folders::folder_values;
pub use locale::{Clues, ColumnClues};
pub use mapping::{ColumnMapping, FolderColumn};
pub use matching::{Treatment, find_column, mapped, replacement_cell, stated_kind, unmet_rule};
pub use profile::Profile;
pub use spellings::{HeaderColumn, Spellings, settle};
pub use survey::{HeaderGroup, Survey, mark_of};
pub use target::{Growth, Target};
