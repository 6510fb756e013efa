//! Reads manifests, which list a drop's files. It knows Redshift's, those of AWS cost reports, and plain lists.

mod entries;
mod inventory;
mod reading;
mod reports;

pub(super) use reading::ManifestCache;
pub(super) use reports::refuse_several_versions;

use super::selection::{FileSet, file_name_of};
use super::{FileStore, StoredFile};
use crate::config::Template;
use crate::error::{Kind, Result};
use crate::model::DropDate;
use crate::source::ExpectedRows;
use inventory::Inventory;
use serde_json::Value;
use std::sync::Arc;

pub const MOST_BYTES: u64 = 64 << 20;

#[derive(Debug, PartialEq)]
pub struct Manifest {
    pub entries: Vec<ManifestEntry>,
    /// The names of the files' columns, in order.
    pub columns: Option<Arc<[String]>>,
    /// It belongs to a cost report or a bucket inventory, where each version restates the one before.
    pub is_report: bool,
}

#[derive(Debug, PartialEq)]
pub struct ManifestEntry {
    /// A URL, a key, or a path from the manifest's folder.
    pub path: String,
    pub size: Option<u64>,
    pub rows: Option<ExpectedRows>,
    pub mandatory: bool,
}

/// The path of a dated source, and the date of the drop that is being listed.
type Dated<'a> = Option<(&'a Template, DropDate)>;

impl FileStore {
    /// Reads the manifests and joins them. Returns None if none of them is about this drop.
    pub(super) async fn follow_manifests(
        &self,
        files: Vec<StoredFile>,
        file_set: &FileSet,
        dated: Dated<'_>,
    ) -> Result<Option<Inventory>> {
        let manifests = self.read_manifests(files, dated).await?;
        let resolved = self.resolve_entries(manifests, file_set, dated).await?;
        (!resolved.is_empty()).then(|| Inventory::of(resolved)).transpose()
    }
}

pub fn is_named_like_one(name: &str) -> bool {
    let name = file_name_of(name).to_lowercase();
    // A name such as `cargo_manifest.csv` is data. Athena's manifest ends the same way, but begins with a query's id.
    let athena = name.strip_suffix("-manifest.csv").is_some_and(|id| uuid::Uuid::try_parse(id).is_ok());
    athena || name == "manifest.txt" || name.ends_with("manifest") || name.ends_with("manifest.json")
}

pub fn parse(bytes: &[u8]) -> Result<Manifest> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let wrong = |problem: &dyn std::fmt::Display| {
        Kind::Data.error(problem).remedy("If this file is not the drop's manifest, name the gate with --ready.")
    };
    if malformed {
        return Err(wrong(&"the manifest is not UTF-8 text"));
    }
    if !text.trim_start().starts_with(['{', '[']) {
        let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let entries =
            lines.map(|line| ManifestEntry { path: line.into(), size: None, rows: None, mandatory: true }).collect();
        return Ok(Manifest { entries, columns: None, is_report: false });
    }
    let document: Value =
        serde_json::from_str(&text).map_err(|error| wrong(&format!("the manifest is not JSON: {error}")))?;
    let list = ["entries", "dataFiles", "reportKeys", "files"].iter().find_map(|key| document[key].as_array());
    let list = list
        .or(document.as_array())
        .ok_or_else(|| wrong(&"the manifest has no entries, dataFiles, reportKeys or files"))?;
    let may_count_header = document["author"]["name"] == "Amazon Redshift";
    let columns: Option<Arc<[String]>> = document["schema"]["elements"]
        .as_array()
        .and_then(|elements| elements.iter().map(|element| element["name"].as_str().map(String::from)).collect());
    let entry = |item: &Value| {
        let path = [item, &item["url"], &item["key"]].into_iter().find_map(Value::as_str);
        Ok(ManifestEntry {
            path: path.ok_or_else(|| wrong(&"an entry of the manifest has no url or key"))?.into(),
            size: item["meta"]["content_length"].as_u64().or(item["size"].as_u64()),
            rows: item["meta"]["record_count"].as_u64().map(|rows| ExpectedRows { rows, may_count_header }),
            mandatory: item["mandatory"] != false,
        })
    };
    let is_report = ["dataFiles", "reportKeys", "fileSchema"].iter().any(|key| !document[key].is_null());
    Ok(Manifest { entries: list.iter().map(entry).collect::<Result<_>>()?, columns, is_report })
}
