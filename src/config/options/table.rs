//! The values of the settings that say how a table is written.

use crate::config::Template;
use serde::{Deserialize, Serialize};
use std::str::FromStr;
use strum::{Display, EnumString, VariantNames};

/// How `replace` changes the table: by applying only the difference, or by rewriting it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Publish {
    Diff,
    Rebuild,
}

/// What happens to a column that the files have and the table lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NewColumns {
    Add,
    Fail,
    Ignore,
}

/// One entry of `scope`, written `COLUMN=VALUE`.
#[derive(Debug, Clone, PartialEq)]
pub struct ScopeRule {
    pub column: String,
    pub value: Template,
}

impl FromStr for ScopeRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some((column, value)) if !column.is_empty() && !value.is_empty() => {
                Ok(ScopeRule { column: column.into(), value: value.parse()? })
            }
            _ => Err("expected COLUMN=VALUE".into()),
        }
    }
}
