//! Tells a formula's result from the placeholder that a program which cannot calculate leaves in its place.
//!
//! A placeholder is 0 or the empty text, which may be true results too. They are believed if another formula has some
//! other result, since that shows that the formulas were calculated.

use std::collections::HashSet;

/// Which formulas vouch for a result that could be a placeholder.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Vouching {
    /// A spreadsheet saved the workbook, so every result is true.
    Needless,
    /// The program calculates all formulas or none.
    BySheet,
    /// The program stores a result only where its caller gives one.
    ByColumn,
}

pub struct FormulaResults {
    vouching: Vouching,
    calculated_columns: HashSet<u32>,
}

impl FormulaResults {
    pub fn new(vouching: Vouching) -> Self {
        FormulaResults { vouching, calculated_columns: HashSet::new() }
    }

    /// Records a result that cannot be a placeholder.
    pub fn add_calculated(&mut self, column: u32) {
        if !self.believes(column) {
            self.calculated_columns.insert(column);
        }
    }

    /// Whether a 0 or an empty text in this column is a true result, by those recorded so far.
    pub fn believes(&self, column: u32) -> bool {
        match self.vouching {
            Vouching::Needless => true,
            Vouching::BySheet => !self.calculated_columns.is_empty(),
            Vouching::ByColumn => self.calculated_columns.contains(&column),
        }
    }
}
