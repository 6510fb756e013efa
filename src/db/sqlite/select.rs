//! A job's `select` in SQLite.

use super::Sqlite;
use crate::db::backend::{JobSelect, SqlSyntax};

impl JobSelect for Sqlite {
    fn syntax(&self) -> SqlSyntax {
        SqlSyntax { backtick_names: true, bracket_names: true, plain_dates: true, ..SqlSyntax::default() }
    }

    fn filling_order(&self) -> (&'static str, Option<&'static str>) {
        ("_rowid_", None)
    }

    /// SQLite's dates and times are text too, so whatever looks like one is left out.
    fn is_text(&self, value: &str) -> String {
        format!("typeof({value}) = 'text' AND {value} NOT GLOB '*[0-9][0-9][-:][0-9][0-9][-:][0-9][0-9]*'")
    }

    fn has_dynamic_types(&self) -> bool {
        true
    }
}
