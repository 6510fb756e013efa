//! The columns that rows are cast for, and how far they may change to fit the files.

use super::{DropFindings, Spellings};
use crate::cast::ColumnLocales;
use crate::config::{Format, NewColumns};
use crate::model::Column;
use std::{collections::BTreeSet, sync::Arc};

/// The table that files are read for, and how to read them.
#[derive(Debug, Clone)]
pub struct Target {
    pub format: Arc<Format>,
    /// The table's columns, or none if it does not exist yet.
    pub columns: Vec<Column>,
    /// Columns that hold one value in every row, with that value encoded.
    pub constants: Vec<(String, Vec<u8>)>,
    pub key: Vec<String>,
    pub new_columns: NewColumns,
    pub growth: Growth,
    /// Columns that are text only because they have had no values yet.
    pub untyped: BTreeSet<String>,
    /// The columns that the job's headers have filled before.
    pub spellings: Spellings,
    /// This is `None` until the drop has been surveyed.
    pub locales: Option<ColumnLocales>,
    /// What the drop's loaded parts have shown.
    pub earlier: Arc<DropFindings>,
}

impl Target {
    /// A target with no table, for files that will make a new one or that go through `select`.
    pub fn unbound(format: Arc<Format>) -> Self {
        Target {
            format,
            columns: Vec::new(),
            constants: Vec::new(),
            key: Vec::new(),
            new_columns: NewColumns::Add,
            growth: Growth::None,
            untyped: BTreeSet::new(),
            spellings: Spellings::default(),
            locales: None,
            earlier: Arc::default(),
        }
    }
}

/// How far the table's types may change to fit the files.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Growth {
    None,
    /// bucketload made the table, so its columns may widen.
    Wider,
    /// bucketload made the table and it has never had rows, so its columns may take any type.
    Any,
}
