//! What it takes to read and run a job's `select`, which is written in the database's own SQL.

use super::Dialect;
use crate::db::Connection;
use crate::error::Result;

#[async_trait::async_trait]
pub trait JobSelect: Dialect {
    fn syntax(&self) -> SqlSyntax;

    /// A hidden column that orders a temporary table as it was filled, and its definition if it needs one.
    fn filling_order(&self) -> (&'static str, Option<&'static str>);

    /// A condition that an expression's type is text.
    fn is_text(&self, value: &str) -> String;

    /// Whether a column has no fixed type: text is then compared with a number as text, and long decimals are text.
    fn has_dynamic_types(&self) -> bool {
        false
    }

    /// Whether a query's result gives an instant as a time with no offset.
    fn drops_zones(&self) -> bool {
        false
    }

    /// Whether such times are in some zone other than UTC.
    async fn has_local_times(&self, _db: &mut Connection) -> Result<bool> {
        Ok(false)
    }

    /// An expression for the seconds from 1970 to an instant.
    fn unix_time(&self, value: &str) -> String {
        format!("EXTRACT(EPOCH FROM {value})")
    }
}

/// The ways in which a database's comments, strings and names depart from the simplest SQL.
#[derive(Clone, Copy, Default)]
pub struct SqlSyntax {
    /// `#` begins a comment.
    pub hash_comments: bool,
    /// `--` begins a comment only if white space follows it.
    pub dashes_need_space: bool,
    /// A `/* */` comment may hold another.
    pub nested_comments: bool,
    /// A backslash escapes the next character between single or double quotes.
    pub backslash_escapes: bool,
    /// `E'...'` is a string with such escapes.
    pub escape_strings: bool,
    /// `$tag$...$tag$` is a string.
    pub dollar_strings: bool,
    /// A name may stand between backticks.
    pub backtick_names: bool,
    /// A name may stand between square brackets.
    pub bracket_names: bool,
    /// A date is written as a plain string, without DATE or TIMESTAMP before it.
    pub plain_dates: bool,
}
