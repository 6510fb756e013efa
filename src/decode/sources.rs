//! Which of a file's columns is which of the table's.

use super::Target;
use super::block::Row;
use super::{header::Layout, names};
use crate::config::Format;
use crate::error::{Kind, Result};
use crate::model::text::counted;
use crate::model::{Column, PART_ID};
use std::collections::BTreeSet;

/// A file's columns, under the table's names.
pub struct Sources {
    pub layout: Layout,
    pub names: Vec<Option<String>>,
}

impl Sources {
    pub fn new(layout: &Layout, target: &Target) -> Result<Self> {
        let mut layout = layout.clone();
        // A column with no header has a name once the table has one for it.
        let is_in_table = |name: &String| target.columns.iter().any(|column| column.name == *name);
        let numbered =
            target.columns.iter().filter_map(|column| column.name.strip_prefix("column_")?.parse::<usize>().ok());
        let width = numbered
            .filter(|number| layout.widths.is_none() && *number <= super::MOST_COLUMNS)
            .map(|number| number + layout.first_column)
            .max();
        let width = width.unwrap_or(0).max(layout.names.len());
        layout.headers.resize(width, String::new());
        layout.names.resize(width, None);
        for index in 0..width {
            let origin = Some((index, ""));
            let is_meant = |name: &String| {
                is_in_table(name) || target.format.columns.iter().any(|rule| names::means(&rule.header, name, origin))
            };
            layout.names[index] = layout.names[index].take().or(Some(layout.unnamed(index)).filter(is_meant));
        }
        let mut names = names::resolve(&layout.headers, &layout.names, &target.columns, &target.format);
        let is_nameless = layout.header_row == 0 && layout.headers.iter().all(String::is_empty);
        if is_nameless && !target.columns.is_empty() && !names.iter().flatten().any(is_in_table) {
            names = by_position(&names, target)?;
        }
        Ok(Sources { layout, names })
    }

    /// The headers named by the job's `columns` that the file has.
    pub fn ruled_headers(&self, format: &Format) -> BTreeSet<String> {
        names::ruled_headers(&self.layout.headers, &self.layout.names, &self.names, format)
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn is_named(&self, index: usize) -> bool {
        self.names.get(index).is_some_and(Option::is_some)
    }

    pub fn name(&self, index: usize) -> String {
        self.names.get(index).cloned().flatten().unwrap_or_else(|| self.layout.unnamed(index))
    }

    #[inline]
    pub fn raggedness(&self, row: Row) -> Option<String> {
        let (least, most) = self.layout.widths?;
        let fits =
            (least..=most).contains(&row.width()) && (self.len()..row.width()).all(|index| row.cell(index).is_blank());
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
