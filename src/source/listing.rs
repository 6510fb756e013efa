//! Sorts a drop's files into parts, marker, manifest and junk.

use super::selection::{Selection, folder_of, matcher};
use super::{Bucket, Fetcher, Object, manifest};
use crate::config::{Job, Location, Ready};
use crate::error::{Kind, Result};
use crate::model::{DropDate, stable_id, text::listed};
use globset::GlobBuilder;
use jiff::Timestamp;
use std::collections::HashSet;

pub struct Listing {
    /// In the order of their names.
    pub parts: Vec<Object>,
    /// The URLs of files that are there, but that the job's `files` leaves out or that are links to a part.
    pub left_out: HashSet<String>,
    pub evidence: Evidence,
    /// What a person should know of files that look like parts and are not.
    pub notes: Vec<String>,
    /// The time of the newest file, junk included: a writer's temporary files show that it is still at work.
    pub last_change: Timestamp,
    pub fetcher: Fetcher,
}

/// What the files themselves say about being complete.
#[derive(Debug, Clone, PartialEq)]
pub enum Evidence {
    None,
    /// The source names one file, or the drop came as a list of links.
    Whole,
    Marker {
        modified: Timestamp,
    },
    /// `lacking` describes each entry that is absent or has another size, and each file that still needs a manifest.
    Manifest {
        lacking: Vec<String>,
    },
}

impl Listing {
    pub fn is_absent(&self) -> bool {
        self.parts.is_empty() && self.evidence == Evidence::None
    }

    pub fn is_marked(&self) -> bool {
        matches!(self.evidence, Evidence::Marker { .. } | Evidence::Manifest { .. })
    }

    /// Whether another look at the drop found the same.
    pub fn agrees_with(&self, other: &Listing) -> bool {
        self.fingerprint() == other.fingerprint() && self.evidence == other.evidence
    }

    /// Changes when any part does.
    pub fn fingerprint(&self) -> i64 {
        stable_id(&self.parts.iter().flat_map(|part| [&*part.url, &*part.version]).collect::<Vec<_>>())
    }
}

pub(super) const MARKER: &str = "_SUCCESS";

fn is_junk(name: &str) -> bool {
    const ENDINGS: [&str; 16] = [
        "/",
        "_$folder$",
        ".tmp",
        ".filepart",
        ".partial",
        ".crdownload",
        ".crc",
        ".md5",
        ".sha256",
        ".checksum",
        ".metadata",
        ".done",
        ".ok",
        ".success",
        "thumbs.db",
        "desktop.ini",
    ];
    // Hive lets a partition's name start with an underscore.
    let hidden = |segment: &str| {
        segment.starts_with('.') || segment.starts_with("~$") || (segment.starts_with('_') && !segment.contains('='))
    };
    let lower = name.to_lowercase();
    name.is_empty() || name.split('/').any(hidden) || ENDINGS.iter().any(|ending| lower.ends_with(ending))
}

/// Whether a file is a part of a drop that has no manifest.
pub(super) fn is_data(object: &Object) -> bool {
    !is_junk(&object.name) && !manifest::is_named_like_one(&object.name)
}

impl Bucket {
    pub async fn discover(&self, location: &Location, date: Option<DropDate>, job: &Job) -> Result<Listing> {
        let selection = self.select(location).await?;
        let last_change = selection.objects.iter().map(Object::last_change).max().unwrap_or_default();
        let files =
            job.files.as_ref().map(|files| matcher(GlobBuilder::new(files).case_insensitive(true))).transpose()?;
        let is_wanted = |object: &Object| files.as_ref().is_none_or(|files| files.is_match(&object.name));
        let ready = job.ready.as_ref().unwrap_or(&Ready::Auto);
        let manifests = match ready {
            Ready::Manifest(name) => Vec::from_iter(self.beside(&selection, &name.fill(date)).await?),
            Ready::Auto => manifests_among(&selection.objects),
            _ => Vec::new(),
        };
        let named_manifest = manifests.first().filter(|_| *ready != Ready::Auto).map(|file| file.name.clone());
        let dated = job.source.as_ref().map(|source| &source.path).zip(date);
        let vouched = self.follow_manifests(manifests, &selection, dated).await?;

        let mut notes = Vec::new();
        let (mut parts, evidence) = match vouched {
            Some(mut vouched) => {
                let files = selection.objects.iter().filter(|file| is_data(file) && is_wanted(file));
                let unlisted = vouched.check_unlisted(files, *ready == Ready::Auto);
                if !unlisted.is_empty() {
                    notes.push(format!("left out what no manifest lists: {}", listed(unlisted)));
                }
                (vouched.parts, Evidence::Manifest { lacking: vouched.lacking })
            }
            None if selection.is_one_file() && *ready == Ready::Auto => (selection.objects, Evidence::Whole),
            None => {
                let marker = if let Ready::Marker(name) = ready { name.fill(date) } else { MARKER.into() };
                let (parts, by_marker) = self.without_manifest(selection, &marker).await?;
                let evidence = match named_manifest {
                    Some(name) if !parts.is_empty() => {
                        Evidence::Manifest { lacking: vec![format!("{name} lists none of the source's files")] }
                    }
                    _ if matches!(ready, Ready::Manifest(_)) => Evidence::None,
                    _ => by_marker,
                };
                (parts, evidence)
            }
        };
        let mut left_out: HashSet<_> = parts.extract_if(.., |part| !is_wanted(part)).map(|part| part.url).collect();
        if let Some(link) = parts.iter().find(|part| part.is_dangling()) {
            return Err(Kind::Unavailable
                .error(format!("{} is a symbolic link to a file that is not there", link.name))
                .remedy("Restore the file, remove the link, or leave it out with --files."));
        }
        remove_links_to_parts(&mut parts, &mut left_out);
        parts.sort_unstable_by(|a, b| (&a.name, &a.url).cmp(&(&b.name, &b.url)));
        if !matches!(evidence, Evidence::Manifest { .. }) {
            manifest::refuse_several_versions(&parts, location, date.is_some())?;
            notes.extend(remove_hard_links(&mut parts, &mut left_out));
        }
        parts.shrink_to_fit();
        Ok(Listing { parts, left_out, evidence, notes, last_change, fetcher: self.fetcher.clone() })
    }

    async fn without_manifest(&self, selection: Selection, marker_name: &str) -> Result<(Vec<Object>, Evidence)> {
        let marker = self.beside(&selection, marker_name).await?;
        let (is_one_file, is_folder) = (selection.is_one_file(), selection.is_folder());
        let mut parts = selection.objects;
        parts.retain(|object| is_one_file || (is_data(object) && object.name != marker_name));
        // In a folder that all dates share, a marker says nothing of a date that has no files.
        let marker = marker.filter(|marker| !marker.is_dangling() && (is_folder || !parts.is_empty()));
        Ok((parts, marker.map_or(Evidence::None, |marker| Evidence::Marker { modified: marker.modified })))
    }
}

fn manifests_among(objects: &[Object]) -> Vec<Object> {
    let is_manifest = |object: &&Object| {
        manifest::is_named_like_one(&object.name) && (folder_of(&object.name).is_empty() || !is_junk(&object.name))
    };
    objects.iter().filter(is_manifest).cloned().collect()
}

/// A file that symbolic links give several names is one part, under its real name if that is among them.
fn remove_links_to_parts(parts: &mut Vec<Object>, left_out: &mut HashSet<String>) {
    let is_linked = |part: &Object| !part.real_url().ends_with(&part.name);
    parts.sort_unstable_by(|a, b| {
        a.real_url().cmp(b.real_url()).then_with(|| (is_linked(a), &a.name).cmp(&(is_linked(b), &b.name)))
    });
    parts.dedup_by(|link, kept| {
        let is_same_file = link.real_url() == kept.real_url();
        if is_same_file && link.url != kept.url {
            left_out.insert(link.url.clone());
        }
        is_same_file
    });
}

/// A file that hard links give several names in one drop is one part, under the first. Returns a note of the others.
fn remove_hard_links(parts: &mut Vec<Object>, left_out: &mut HashSet<String>) -> Option<String> {
    let mut seen = HashSet::new();
    let links: Vec<_> = parts.extract_if(.., |part| part.inode().is_some_and(|inode| !seen.insert(inode))).collect();
    left_out.extend(links.iter().map(|link| link.url.clone()));
    let names = listed(links.iter().map(|link| &link.name));
    (!links.is_empty()).then(|| format!("left out hard links to other parts: {names}"))
}
