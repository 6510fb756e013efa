//! The values of the settings that say when a drop may be published, and who loads it.

use super::parse::parse_duration;
use crate::config::Template;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr, time::Duration};
use strum::{Display, EnumString, VariantNames};

/// The gate: how a drop is known to be complete.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Ready {
    #[default]
    Auto,
    Marker(Template),
    Manifest(Template),
    Parts(usize),
    Quiet(Duration),
}

impl FromStr for Ready {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':').filter(|(_, value)| !value.is_empty()) {
            None if text == "auto" => Ok(Ready::Auto),
            Some(("marker", name)) => name.parse().map(Ready::Marker),
            Some(("manifest", name)) => name.parse().map(Ready::Manifest),
            Some(("parts", count)) => count.parse().map(Ready::Parts).map_err(|_| "expected parts:N".into()),
            Some(("quiet", time)) => parse_duration(time).map(Ready::Quiet),
            _ => Err("expected auto, marker:NAME, manifest:NAME, parts:N or quiet:10m".into()),
        }
    }
}

/// What happens under `append` when a file that has been appended is rewritten.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OnChange {
    Replace,
    Add,
    Hold,
}

/// A number of rows, or a share of them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Limit {
    Rows(u64),
    Percent(f64),
}

impl Limit {
    /// Whether `rows` out of `total` are within the limit.
    pub fn admits(self, rows: u64, total: u64) -> bool {
        match self {
            Limit::Rows(most) => rows <= most,
            Limit::Percent(most) => rows as f64 * 100.0 <= most * total as f64,
        }
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Limit::Percent),
            None => text.parse().ok().map(Limit::Rows),
        }
        .ok_or_else(|| "expected a number of rows, or a percentage such as 5%".into())
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Limit::Rows(rows) => rows.fmt(out),
            Limit::Percent(share) => write!(out, "{share}%"),
        }
    }
}

/// `--shard I/N`: this process loads only the parts whose ordinal leaves `index` when divided by `count`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Shard { index, count }),
            _ => Err("expected I/N, with I from 0 to N - 1".into()),
        }
    }
}
