//! The columns of one table in a file.

use super::names;
use crate::model::ColumnType;
use serde::{Deserialize, Serialize};

/// What a reader says about a table's columns before it gives the rows.
#[derive(Debug, Clone, Default)]
pub struct FileSchema {
    /// Each column's name as the file spells it. It is empty for a column that has none.
    pub headers: Vec<String>,
    /// Each header as a SQL name. A column with `None` here exists only if it has values.
    pub names: Vec<Option<String>>,
    /// The type that the file declares for each column. It may be empty. A column without one is typed by its values.
    pub types: Vec<Option<ColumnType>>,
    pub header: HeaderBasis,
    /// Nothing names the columns, so they may be matched with a table's by their order.
    pub is_nameless: bool,
    /// How many empty columns lie to the left of the table.
    pub first_column: usize,
    /// The least and the most cells that a row may have. A row outside these bounds is ragged, and is rejected.
    pub widths: Option<(usize, usize)>,
    /// The columns whose values are padded with spaces, which the cast removes.
    pub padded: Vec<usize>,
    /// The fields are separated by semicolons, which is usual where the decimal mark is a comma.
    pub has_semicolons: bool,
    /// The fields are separated by commas, which is usual where the decimal mark is a point.
    pub has_commas: bool,
}

impl FileSchema {
    /// The schema of a format that names its columns, and perhaps their types, apart from its rows.
    pub fn declared(columns: impl IntoIterator<Item = (String, Option<ColumnType>)>) -> Self {
        let (headers, types): (Vec<_>, _) = columns.into_iter().unzip();
        FileSchema { names: names::of_headers(&headers), headers, types, ..FileSchema::default() }
    }

    /// The name for a column that has no header. The table's first column is `column_1`.
    pub fn unnamed(&self, column: usize) -> String {
        unnamed(column, self.first_column)
    }
}

pub(super) fn unnamed(column: usize, first_column: usize) -> String {
    match column.checked_sub(first_column) {
        Some(offset) => format!("column_{}", offset + 1),
        None => format!("column_0_{}", column + 1),
    }
}

/// How sure it is that a table's first row was not data, from the least doubt to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeaderBasis {
    /// The format declares the columns, or the job names the header row, or that row has the expected names, or it
    /// has words above numbers or dates.
    #[default]
    Sure,
    /// No row was taken as a header.
    Absent,
    /// The row looks like those below it, and was taken as the header only because most files have one.
    Guessed,
}
