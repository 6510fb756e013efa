//! Where the values of one of the table's columns come from.

use crate::cast::{Cell, CellKind};
use crate::format::{FileInfo, Row};
use crate::model::{Value, lineage};
use crate::schema::{ColumnMapping, Target, Treatment};

pub enum Origin {
    /// The file's column with this index.
    Field(usize),
    /// The value of a `key=value` folder.
    Folder(String),
    /// The file's URL, with its sheet or member.
    File(String),
    RowNumber,
}

impl Origin {
    /// Returns `None` for a column that the file has no values for. `place` is the sheet or member that is being read.
    pub fn of(
        column: &str,
        mapping: &ColumnMapping,
        target: &Target,
        file: FileInfo,
        place: Option<&str>,
    ) -> Option<(Origin, Treatment)> {
        if let Some(index) = mapping.names.iter().position(|name| name.as_deref() == Some(column)) {
            return Some((Origin::Field(index), mapping.treatments[index].clone()));
        }
        if let Some(folder) = mapping.folders.iter().find(|folder| folder.name == column) {
            return Some((Origin::Folder(folder.value.clone()), folder.treatment.clone()));
        }
        let (name, kind) = lineage::COLUMNS.iter().find(|(name, _)| target.format.lineage && *name == column)?;
        let url = if file.url.is_empty() { file.name } else { file.url };
        let origin = match place {
            _ if *name == lineage::ROW => Origin::RowNumber,
            Some(place) => Origin::File(format!("{url}#{place}")),
            None => Origin::File(url.into()),
        };
        Some((origin, Treatment { kind: Some(kind.clone()), ..Treatment::default() }))
    }

    pub fn field(&self) -> Option<usize> {
        if let Origin::Field(index) = self { Some(*index) } else { None }
    }

    /// `digits` is a buffer for the row's number.
    #[inline]
    pub fn cell<'a>(&'a self, row: Row<'a>, digits: &'a mut Vec<u8>) -> Cell<'a> {
        match self {
            Origin::Field(index) => row.cell(*index),
            Origin::Folder(value) => Cell::from_folder(value),
            Origin::File(url) => Cell::from_text(url),
            Origin::RowNumber => {
                digits.clear();
                Value::Int(row.number as i64).write_text(digits);
                Cell { bytes: digits, kind: CellKind::Plain }
            }
        }
    }
}
