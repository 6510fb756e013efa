//! AWS cost reports and bucket inventories. Each version restates the one before, so only the current one may load.

use super::reading::ManifestFile;
use crate::config::Location;
use crate::error::{Kind, Result};
use crate::source::store::StoredFile;
use crate::source::store::selection::{file_name_of, folder_of, parent_of};
use std::collections::{HashMap, HashSet};

const BILLING_PERIOD: &str = "BILLING_PERIOD=";

/// Whether the file is one of the extra manifests in which a cost report lists its files for Redshift or QuickSight.
pub fn is_for_another_tool(file: &StoredFile) -> bool {
    file.name.ends_with("-RedshiftManifest.json") || file.name.ends_with("-QuickSightManifest.json")
}

/// Whether `other` is the manifest of one version of the report. A report keeps those in folders below the current one.
pub fn has_version(current: &ManifestFile, other: &StoredFile) -> bool {
    current.manifest.is_report
        && parent_of(folder_of(other.path())) == folder_of(current.object.path())
        && file_name_of(&other.name) == file_name_of(&current.object.name)
}

/// Where a report has only the manifests in its versions' folders, the newest is the current one.
pub fn without_older_versions(mut files: Vec<ManifestFile>) -> Vec<ManifestFile> {
    files.sort_by(|a, b| (b.object.modified, &b.object.name).cmp(&(a.object.modified, &a.object.name)));
    let mut reports = HashSet::new();
    files.retain(|ManifestFile { object, manifest }| {
        let period = parent_of(folder_of(object.path()));
        let is_version = manifest.is_report && is_in_a_version(object);
        !is_version || reports.insert(format!("{period}{}", file_name_of(&object.name)))
    });
    files
}

/// Refuses parts that were found without a manifest, if they are several versions of one month's cost report.
pub fn refuse_several_versions(parts: &[StoredFile], source: &Location, is_dated: bool) -> Result<()> {
    let mut versions = HashMap::new();
    for part in parts {
        let folder = folder_of(part.path());
        let (period, version) = (parent_of(folder), last_segment(folder));
        if !is_period(last_segment(period)) || !is_in_a_version(part) {
            continue;
        }
        let other = *versions.entry(period).or_insert(version);
        if other != version {
            let problem =
                format!("{other} and {version} are two versions of one cost report, and each has all its costs");
            return Err(Kind::Data.error(problem).remedy(format!(
                "Use {} as the source, with no --ready: the manifest there names the current version.",
                source.at(manifest_folder(period, is_dated))
            )));
        }
    }
    Ok(())
}

/// For a local copy of a data export, turns an entry that is a bucket's URL into the path of the copied file.
pub fn beside_metadata(entry: &str, manifest_path: &str) -> Option<String> {
    let (export, _) = manifest_path.rsplit_once("/metadata/")?;
    let (_, file) = entry.rsplit_once("/data/").filter(|_| !entry.contains("../"))?;
    Some(format!("{export}/data/{file}"))
}

/// The folder of a period's current manifest, written as a source.
fn manifest_folder(period: &str, is_dated: bool) -> String {
    let Some(export) = parent_of(period).strip_suffix("data/") else { return period.into() };
    match last_segment(period).split_once('=') {
        Some((partition, _)) if is_dated => format!("{export}metadata/{partition}={{date:%Y-%m}}/"),
        _ => format!("{export}metadata/{}/", last_segment(period)),
    }
}

fn last_segment(folder: &str) -> &str {
    file_name_of(folder.trim_end_matches('/'))
}

/// Whether the text starts like the pattern, in which 9 stands for any digit.
fn starts_like(text: &str, pattern: &str) -> bool {
    text.len() >= pattern.len()
        && text
            .bytes()
            .zip(pattern.bytes())
            .all(|(byte, wanted)| byte == wanted || (wanted == b'9' && byte.is_ascii_digit()))
}

fn is_period(segment: &str) -> bool {
    let is_partition =
        segment.get(..BILLING_PERIOD.len()).is_some_and(|name| name.eq_ignore_ascii_case(BILLING_PERIOD));
    is_partition || starts_like(segment, "99999901-99999901")
}

/// Whether the file lies in the folder of one version of a report. AWS names that folder by a time, an id or both, and
/// names the files in it after the report.
fn is_in_a_version(file: &StoredFile) -> bool {
    let folder = folder_of(file.path());
    let (segment, period) = (last_segment(folder), last_segment(parent_of(folder)));
    let report = last_segment(parent_of(parent_of(folder)));
    let is_named_for_report = file_name_of(file.path()).strip_prefix(report).is_some_and(|rest| rest.starts_with('-'));
    starts_like(segment, "9999-99-99T99")
        || starts_like(segment, "99999999T99")
        || uuid::Uuid::try_parse(segment).is_ok()
        || ((period.starts_with(BILLING_PERIOD) || (is_period(period) && is_named_for_report))
            && !segment.contains('='))
}
