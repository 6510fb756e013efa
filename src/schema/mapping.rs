//! Matches a file's columns with a table's.

use super::{Target, matching};
use crate::config::Format;
use crate::error::{Kind, Result};
use crate::format::{FileSchema, MOST_COLUMNS, Row};
use crate::model::text::counted;
use crate::model::{Column, PART_ID};
use std::collections::BTreeSet;

/// A file's columns, each with the table's column that it fills.
pub struct ColumnMapping {
    pub schema: FileSchema,
    /// For each of the file's columns, its name in the table, or the name that a new column would get.
    pub names: Vec<Option<String>>,
}

impl ColumnMapping {
    pub fn new(mut schema: FileSchema, target: &Target) -> Result<Self> {
        // A column with no header is named, as in `column_7`, only if the table or a rule uses that name.
        let is_in_table = |name: &String| target.columns.iter().any(|column| column.name == *name);
        let numbered =
            target.columns.iter().filter_map(|column| column.name.strip_prefix("column_")?.parse::<usize>().ok());
        let width = numbered
            .filter(|number| schema.widths.is_none() && *number <= MOST_COLUMNS)
            .map(|number| number + schema.first_column)
            .max();
        let width = width.unwrap_or(0).max(schema.names.len());
        schema.headers.resize(width, String::new());
        schema.names.resize(width, None);
        for index in 0..width {
            let file_column = Some((index, ""));
            let is_meant = |name: &String| {
                is_in_table(name)
                    || target.format.columns.iter().any(|rule| matching::means(&rule.header, name, file_column))
            };
            schema.names[index] = schema.names[index].take().or(Some(schema.unnamed(index)).filter(is_meant));
        }
        let mut names = matching::resolve(&schema.headers, &schema.names, &target.columns, &target.format);
        if schema.is_nameless && !target.columns.is_empty() && !names.iter().flatten().any(is_in_table) {
            names = by_position(&names, target)?;
        }
        Ok(ColumnMapping { schema, names })
    }

    /// Those of the headers in the job's `columns` that the file has.
    pub fn ruled_headers(&self, format: &Format) -> BTreeSet<String> {
        matching::ruled_headers(&self.schema.headers, &self.schema.names, &self.names, format)
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    pub fn is_named(&self, index: usize) -> bool {
        self.names.get(index).is_some_and(Option::is_some)
    }

    pub fn name(&self, index: usize) -> String {
        self.names.get(index).cloned().flatten().unwrap_or_else(|| self.schema.unnamed(index))
    }

    /// The reason to reject a row that has too few or too many fields.
    #[inline]
    pub fn raggedness(&self, row: Row) -> Option<String> {
        let (least, most) = self.schema.widths?;
        let fits = (least..=most).contains(&row.width())
            && (self.width()..row.width()).all(|index| row.cell(index).is_blank());
        (!fits).then(|| {
            format!(
                "the row has {} where {least} are expected. Check its quotes, --delimiter, --escape and --footer",
                counted(row.width(), "field")
            )
        })
    }
}

/// A file with no header supplies the table's columns in order: all of them, or all that have no default.
fn by_position(names: &[Option<String>], target: &Target) -> Result<Vec<Option<String>>> {
    let is_filled_in = |column: &Column| {
        column.generated || column.name == PART_ID || target.constants.iter().any(|(name, _)| *name == column.name)
    };
    let writable: Vec<_> = target.columns.iter().filter(|column| !is_filled_in(column)).collect();
    let needed: Vec<_> = writable.iter().copied().filter(|column| !column.has_default).collect();
    let width = names.iter().flatten().count();
    let Some(columns) = [&writable, &needed].into_iter().find(|columns| columns.len() == width) else {
        return Err(Kind::Data
            .error(format!(
                "the file has {} and no header, and the table has {}",
                counted(width, "column"),
                writable.len()
            ))
            .remedy("Say which is which, as in --columns 1=id --columns 2=name."));
    };
    let mut columns = columns.iter();
    Ok(names.iter().map(|name| name.as_ref().and_then(|_| Some(columns.next()?.name.clone()))).collect())
}
