//! Where a job's files are.

use super::Template;
use crate::error::{Kind, Result};
use crate::model::DropDate;
use std::{fmt, path::Path};

/// What holds the files. `oss` is set for Alibaba Cloud's `oss://` scheme.
#[derive(Debug, Clone, PartialEq)]
pub enum Store {
    Local,
    Bucket { name: String, oss: bool },
}

/// The `source` setting, whose path may hold a date placeholder.
#[derive(Debug, Clone)]
pub struct SourceUrl {
    pub store: Store,
    /// A key prefix, or an absolute path.
    pub path: Template,
}

/// Where one drop is: the source with that drop's date filled in.
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    pub store: Store,
    pub path: String,
}

impl SourceUrl {
    /// Parses the `source` setting. A relative path starts at `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let wrong = |problem: &dyn fmt::Display| Kind::Usage.error(format!("source: {problem}"));
        let (scheme, rest) = text.split_once("://").unwrap_or(("file", text));
        let (store, path) = match scheme.to_lowercase().as_str() {
            "file" => {
                let path = std::path::absolute(folder.join(rest)).map_err(|error| wrong(&error))?;
                (Store::Local, path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
            }
            scheme @ ("s3" | "s3a" | "oss") => {
                let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
                if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
                    return Err(wrong(&"expected a bucket's name after ://. Keys go in the AWS_* variables"));
                }
                (Store::Bucket { name: name.into(), oss: scheme == "oss" }, key.to_string())
            }
            "http" | "https" => return Err(wrong(&"put file links in a file, one a line, and pass it with --links")),
            _ => return Err(wrong(&"expected s3://bucket/prefix, oss://bucket/prefix, a folder or a file")),
        };
        Ok(SourceUrl { store, path: path.parse().map_err(|problem| wrong(&problem))? })
    }

    /// The location of the drop of this date.
    pub fn on(&self, date: Option<DropDate>) -> Location {
        Location { store: self.store.clone(), path: self.path.fill(date) }
    }
}

impl Location {
    /// Another path in the same store.
    pub fn at(&self, path: impl Into<String>) -> Location {
        Location { store: self.store.clone(), path: path.into() }
    }
}

impl fmt::Display for SourceUrl {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.on(None).fmt(out)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.store {
            Store::Local => out.write_str(&self.path),
            Store::Bucket { name, oss } => write!(out, "{}://{name}/{}", if *oss { "oss" } else { "s3" }, self.path),
        }
    }
}
