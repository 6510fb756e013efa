//! What a table's ordinary rows look like, as its first rows show.

use super::class::{ValueClass, is_placeholder, rough_class};
use crate::config::Format;
use crate::format::Row;
use serde::{Deserialize, Serialize};

/// Columns beyond these are not looked at.
const MOST_SHAPED_COLUMNS: usize = 256;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TableShape {
    pub columns: Vec<ColumnShape>,
    /// The fewest fields that a row of a CSV file must have.
    pub least_width: usize,
    /// Blank lines are usual between the rows, so one of them sets nothing apart.
    pub has_gaps: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnShape {
    /// What most of its values are.
    pub class: ValueClass,
    /// At least half of the rows have a value in it.
    pub is_dense: bool,
    /// The number of the first row that has none.
    pub first_empty: Option<u64>,
    /// The median and the greatest length of its values, in bytes.
    pub lengths: (usize, usize),
    /// Most of its values are punctuated as notes are.
    pub has_remarks: bool,
}

impl TableShape {
    pub fn of(head: &[Row], width: usize, least_width: usize, format: &Format) -> Self {
        let mut filled: Vec<_> = head.iter().map(|row| row.filled().count()).collect();
        filled.sort();
        let usual = filled.iter().copied().filter(|count| *count > 1).collect::<Vec<_>>();
        let usual = usual.get(usual.len() * 3 / 4).copied().unwrap_or(1);
        let rows: Vec<_> = head.iter().copied().filter(|row| row.filled().count() * 2 > usual).collect();
        let gaps = rows.windows(2).filter(|pair| pair[1].number > pair[0].number + 1).count();
        TableShape {
            columns: (0..width.min(MOST_SHAPED_COLUMNS)).map(|column| ColumnShape::of(&rows, column, format)).collect(),
            least_width,
            has_gaps: gaps > 1 && gaps * 2 >= rows.len(),
        }
    }

    pub fn dense(&self) -> impl Iterator<Item = (usize, &ColumnShape)> {
        self.columns.iter().enumerate().filter(|(_, column)| column.is_dense)
    }
}

impl ColumnShape {
    fn of(rows: &[Row], column: usize, format: &Format) -> Self {
        let classes: Vec<_> = rows.iter().map(|row| rough_class(row.cell(column), format)).collect();
        let count = |class: ValueClass| classes.iter().filter(|other| **other == class).count();
        let values = rows.len() - count(ValueClass::Missing);
        let mut lengths: Vec<_> = rows
            .iter()
            .map(|row| row.cell(column))
            .filter(|cell| !is_placeholder(*cell))
            .map(|cell| cell.bytes.len())
            .collect();
        lengths.sort();
        let class =
            [ValueClass::Number, ValueClass::Moment].into_iter().find(|class| count(*class) * 2 >= values.max(1));
        ColumnShape {
            class: class.unwrap_or(if values == 0 { ValueClass::Missing } else { ValueClass::Word }),
            is_dense: values > 0 && values * 2 >= rows.len(),
            first_empty: classes.iter().position(|class| *class == ValueClass::Missing).map(|index| rows[index].number),
            lengths: lengths.last().map_or((0, 0), |longest| (lengths[(lengths.len() - 1) / 2], *longest)),
            has_remarks: rows.iter().filter(|row| is_remark(row.cell(column).text())).count() * 3 > values,
        }
    }

    pub fn is_typed(&self) -> bool {
        matches!(self.class, ValueClass::Number | ValueClass::Moment)
    }
}

/// Whether text is punctuated as notes are: `Source: ...`, `* estimate`, `(3 rows)`.
pub fn is_remark(text: &str) -> bool {
    let text = text.trim();
    text.starts_with(['*', '#', '(', '（', '※', '©', '†'])
        || text.ends_with([':', '。'])
        || text.contains('：')
        || text.as_bytes().windows(3).any(|three| matches!(three, [b':', b' ', _] | b"---" | b"==="))
}
