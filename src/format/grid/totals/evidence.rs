//! Weighs what sets a row apart from the data: its shape, and values that are sums of other rows.
//!
//! Each piece of evidence is worth some points. No one of them is enough, since data may have an empty cell, or a value
//! that is the sum of two others, or a company named Total.

use super::sums::SumMatch;
use crate::config::Format;
use crate::format::Row;
use crate::format::grid::class::{ValueClass, rough_class};
use crate::format::grid::shape::{TableShape, is_remark};
use serde::{Deserialize, Serialize};

/// The points that make a total of a table's first or last row. A row among the others may need more.
pub const ENOUGH: i32 = 3;

/// How a row differs from the table's ordinary rows.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct RowShape {
    pub words: usize,
    /// How many of the words begin with a digit, as `64 GB` does.
    pub quantities: usize,
    pub numbers: usize,
    /// How many cells have a value.
    pub values: usize,
    /// How many of the dense columns it leaves empty.
    pub empties: usize,
    /// It leaves a column empty that no row of data has so far.
    pub has_new_empty: bool,
    /// How many words it has in columns of numbers or dates.
    pub misfits: usize,
    /// The table's first column, if that has numbers or dates and so has this row. A total has no id or date.
    pub id_column: Option<usize>,
    pub lacks_first: bool,
    /// It has a number in a column of words.
    pub has_stray_number: bool,
    pub is_sparse: bool,
    /// It has too few fields for a row of its CSV file.
    pub is_short: bool,
    pub follows_gap: bool,
    /// It has a word for "total".
    pub has_label: bool,
    /// It has text that is punctuated as a note is, or is much longer than is usual in its column.
    pub has_odd_text: bool,
    /// It has text that is punctuated as a note is, or is much longer than any other in its column.
    pub has_remark: bool,
}

impl RowShape {
    /// `first_total` is the number of the first row that may be a total. An empty cell is usual only in a column that had
    /// one before that row.
    pub fn of(row: Row, table: &TableShape, follows_gap: bool, first_total: u64, format: &Format) -> Self {
        let mut shape = RowShape { follows_gap, is_short: row.width() < table.least_width, ..RowShape::default() };
        let mut dense = 0;
        for (index, column) in table.columns.iter().enumerate() {
            let (cell, is_first) = (row.cell(index), column.is_dense && dense == 0);
            let class = rough_class(cell, format);
            dense += usize::from(column.is_dense);
            shape.values += usize::from(class != ValueClass::Missing);
            shape.numbers += usize::from(class == ValueClass::Number);
            match class {
                ValueClass::Missing if column.is_dense => {
                    shape.empties += 1;
                    shape.has_new_empty |= column.first_empty.is_none_or(|first| first >= row.number.min(first_total));
                    shape.lacks_first |= is_first;
                }
                ValueClass::Word => {
                    let (text, (usual, longest)) = (cell.text().trim(), column.lengths);
                    let is_remark = is_remark(text) && !column.has_remarks;
                    shape.words += 1;
                    shape.quantities += usize::from(text.starts_with(|c: char| c.is_ascii_digit()));
                    shape.misfits += usize::from(column.is_typed() && column.is_dense);
                    shape.has_label |= is_label(text);
                    shape.has_odd_text |= is_remark || text.len() >= 2 * usual + 4;
                    shape.has_remark |= is_remark || (text.len() > 2 * longest && text.len() >= 12);
                }
                _ if is_first && class == column.class => shape.id_column = Some(index),
                _ => shape.has_stray_number |= column.is_dense && column.class == ValueClass::Word,
            }
        }
        shape.is_sparse = shape.empties > 0 && (shape.empties * 2 >= dense || shape.numbers == 0);
        shape
    }

    /// Whether it breaks the pattern of the data in a way that a total does.
    pub fn is_set_apart(&self) -> bool {
        self.has_new_empty || self.misfits > 0 || self.has_label || self.follows_gap
    }

    /// Whether it is a total by its shape alone, anywhere in the table.
    pub fn is_labelled_total(&self) -> bool {
        self.has_label && self.words == 1 && self.numbers > 0 && self.has_new_empty && self.id_column.is_none()
    }

    /// Whether it is a total by its shape alone if it ends the table. It may hold averages or counts.
    pub fn is_closing_total(&self, table: &TableShape) -> bool {
        match self.words {
            _ if self.has_label => self.words == 1 + self.quantities && table.columns.len() > 1,
            _ if self.numbers == 0 || self.id_column.is_some() || !self.has_new_empty => false,
            0 => self.lacks_first && self.empties > 1,
            1 => self.misfits > 0 || self.has_stray_number || self.follows_gap || self.has_remark,
            _ => false,
        }
    }

    /// The points for a row of this shape whose values are these sums. `misses` of its numbers are no sum.
    pub fn points(&self, matches: &[SumMatch], misses: usize) -> i32 {
        let Some(best) = matches.iter().max_by_key(|found| sum_points(found)) else { return 0 };
        let is_other = |found: &&SumMatch| found.value != best.value && !found.is_progression && found.terms > 1;
        let arithmetic = sum_points(best) + matches.iter().filter(is_other).count() as i32;
        let has_id = self.has_id(matches);
        // Among many files, some ordinary row has one value that is a sum by chance, and an empty cell too.
        let is_filled_in = self.words > 1 && (has_id || (self.words > 2 && self.empties <= 1));
        if is_filled_in && misses > matches.len() && !self.has_label && self.misfits == 0 {
            return 0;
        }
        let evidence = [
            (self.words == 1 || (self.words == 0 && self.empties > 0), 1),
            (self.has_new_empty, 1),
            (self.misfits > 0, 2),
            (self.has_label && (self.words == 1 || best.value.abs() >= 10.0), 2),
            (self.has_odd_text && self.words == 1 && !self.has_label, 1),
            (self.follows_gap, 1),
            (best.confirms_suspects && (!best.has_both_signs || self.is_set_apart()), 2),
            (has_id, -2),
            (misses > matches.len() && !self.is_set_apart(), -1),
        ];
        arithmetic + evidence.iter().filter(|(holds, _)| *holds).map(|(_, points)| points).sum::<i32>()
    }

    /// The points that a row needs to be a total though data follows it.
    pub fn points_needed_among_rows(&self, matches: &[SumMatch]) -> i32 {
        let is_weak = |found: &SumMatch| found.is_progression || found.terms == 1 || found.has_both_signs;
        match (self.is_set_apart(), matches.iter().all(is_weak)) {
            (true, false) => ENOUGH,
            (true, true) => ENOUGH + 1,
            (false, false) => ENOUGH + 2,
            (false, true) => i32::MAX,
        }
    }

    pub fn has_id(&self, matches: &[SumMatch]) -> bool {
        self.id_column
            .is_some_and(|column| !matches.iter().any(|found| found.column == column && !found.is_progression))
    }
}

/// How unlikely it is that data has such a sum by chance. That grows with the number of terms and of digits.
fn sum_points(found: &SumMatch) -> i32 {
    let digits = format!("{:.4}", found.value.abs()).replace('.', "").trim_matches('0').len();
    let is_exacting = digits > 2 || (found.terms > 2 && (digits > 1 || found.value.abs() >= 10.0));
    match found.terms {
        _ if found.is_progression => 1,
        terms => (terms - 1).min(if found.has_both_signs { 1 } else { 3 }) as i32 + i32::from(is_exacting),
    }
}

/// Whether text is a word for "total". Totals in other words are found by their sums, but one that is not a sum of the
/// rows, as in a filtered report, has little else to show.
fn is_label(text: &str) -> bool {
    const LABELS: [&str; 21] = [
        "average",
        "平均",
        "total",
        "totals",
        "grand total",
        "subtotal",
        "sub total",
        "sub-total",
        "sum",
        "summe",
        "gesamt",
        "gesamtergebnis",
        "totale",
        "合计",
        "总计",
        "小计",
        "汇总",
        "合計",
        "總計",
        "小計",
        "итого",
    ];
    let text = text[..text.floor_char_boundary(40)].to_lowercase();
    let is_end = |rest: &str| rest.is_empty() || rest.starts_with([':', '：']) || rest.starts_with(" (");
    LABELS.iter().any(|label| text.strip_prefix(label).is_some_and(is_end))
}
