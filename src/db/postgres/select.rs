//! A job's `select` in PostgreSQL.

use super::Postgres;
use crate::db::backend::{JobSelect, SqlSyntax};

impl JobSelect for Postgres {
    fn syntax(&self) -> SqlSyntax {
        SqlSyntax { nested_comments: true, escape_strings: true, dollar_strings: true, ..SqlSyntax::default() }
    }

    fn filling_order(&self) -> (&'static str, Option<&'static str>) {
        ("ctid", None)
    }

    fn is_text(&self, value: &str) -> String {
        format!("pg_typeof({value}) IN ('text', 'varchar', 'bpchar')")
    }
}
