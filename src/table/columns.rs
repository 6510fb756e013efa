//! Finds columns in a list, and their values in a row.

use crate::error::{Kind, Result};
use crate::model::{Column, Values, text::listed};
use crate::schema::find_column;

/// The column that `name` refers to. The error for a missing one says which `setting` had the name.
pub fn named<'a>(columns: &'a [Column], name: &str, setting: &str) -> Result<&'a Column> {
    let missing = || {
        Kind::Usage.error(format!(
            "{setting} names {name}, which is not among the columns: {}",
            listed(columns.iter().map(|column| &column.name))
        ))
    };
    find_column(columns, name).ok_or_else(missing)
}

/// The index in `columns` of each `wanted` column. Those that are not there are left out.
pub fn positions(columns: &[Column], wanted: &[Column]) -> Vec<usize> {
    wanted.iter().filter_map(|wanted| columns.iter().position(|column| column.name == wanted.name)).collect()
}

/// `columns`, and then those of `more` that are not among them.
pub fn union(columns: &[Column], more: &[Column]) -> Vec<Column> {
    let is_new = |more: &&Column| columns.iter().all(|column| column.name != more.name);
    columns.iter().chain(more.iter().filter(is_new)).cloned().collect()
}

/// Appends to `out` the row's values at these indexes, in the order of the indexes.
#[inline]
pub fn project(row: &[u8], places: impl Iterator<Item = usize>, out: &mut Vec<u8>) {
    places.for_each(|place| out.extend_from_slice(Values::split(Values::split(row, place).1, 1).0));
}
