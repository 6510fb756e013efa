//! Sorts a drop's files into parts, markers, manifests and files to ignore.

use super::selection::{FileSet, folder_of, matcher};
use super::{FileStore, StoredFile, manifest};
use crate::config::{Job, Location, Ready};
use crate::error::{Kind, Result};
use crate::model::{DropDate, text::listed};
use crate::source::{Evidence, Listing};
use globset::GlobBuilder;
use std::collections::HashSet;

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
pub(super) fn is_data(object: &StoredFile) -> bool {
    !is_junk(&object.name) && !manifest::is_named_like_one(&object.name)
}

impl FileStore {
    pub(super) async fn discover(&self, location: &Location, date: Option<DropDate>, job: &Job) -> Result<Listing> {
        let file_set = self.select(location).await?;
        let last_change = file_set.objects.iter().map(StoredFile::last_change).max().unwrap_or_default();
        let files =
            job.files.as_ref().map(|files| matcher(GlobBuilder::new(files).case_insensitive(true))).transpose()?;
        let is_wanted = |object: &StoredFile| files.as_ref().is_none_or(|files| files.is_match(&object.name));
        let ready = job.ready.as_ref().unwrap_or(&Ready::Auto);
        let manifests = match ready {
            Ready::Manifest(name) => Vec::from_iter(self.beside(&file_set, &name.fill(date)).await?),
            Ready::Auto => manifests_among(&file_set.objects),
            _ => Vec::new(),
        };
        let named_manifest = manifests.first().filter(|_| *ready != Ready::Auto).map(|file| file.name.clone());
        let dated = job.source.as_ref().map(|source| &source.path).zip(date);
        let inventory = self.follow_manifests(manifests, &file_set, dated).await?;

        let mut notes = Vec::new();
        let (mut parts, evidence) = match inventory {
            Some(mut inventory) => {
                let files = file_set.objects.iter().filter(|file| is_data(file) && is_wanted(file));
                let unlisted = inventory.check_unlisted(files, *ready == Ready::Auto);
                if !unlisted.is_empty() {
                    notes.push(format!("left out what no manifest lists: {}", listed(unlisted)));
                }
                (inventory.parts, Evidence::Manifest { lacking: inventory.lacking })
            }
            None if file_set.is_one_file() && *ready == Ready::Auto => (file_set.objects, Evidence::Whole),
            None => {
                let marker = if let Ready::Marker(name) = ready { name.fill(date) } else { MARKER.into() };
                let (parts, by_marker) = self.without_manifest(file_set, &marker).await?;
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
        let mut parts: Vec<_> = parts.into_iter().map(StoredFile::into_object).collect();
        parts.shrink_to_fit();
        Ok(Listing { parts, left_out, evidence, notes, last_change })
    }

    async fn without_manifest(&self, file_set: FileSet, marker_name: &str) -> Result<(Vec<StoredFile>, Evidence)> {
        let marker = self.beside(&file_set, marker_name).await?;
        let (is_one_file, is_folder) = (file_set.is_one_file(), file_set.is_folder());
        let mut parts = file_set.objects;
        parts.retain(|object| is_one_file || (is_data(object) && object.name != marker_name));
        // In a folder that all dates share, a marker says nothing of a date that has no files.
        let marker = marker.filter(|marker| !marker.is_dangling() && (is_folder || !parts.is_empty()));
        Ok((parts, marker.map_or(Evidence::None, |marker| Evidence::Marker { modified: marker.modified })))
    }
}

fn manifests_among(objects: &[StoredFile]) -> Vec<StoredFile> {
    let is_manifest = |object: &&StoredFile| {
        manifest::is_named_like_one(&object.name) && (folder_of(&object.name).is_empty() || !is_junk(&object.name))
    };
    objects.iter().filter(is_manifest).cloned().collect()
}

/// Keeps one part for a file that has several names through symbolic links. Its real name is preferred.
fn remove_links_to_parts(parts: &mut Vec<StoredFile>, left_out: &mut HashSet<String>) {
    let is_linked = |part: &StoredFile| !part.real_url().ends_with(&part.name);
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

/// Keeps only the first name of a file that has several through hard links. Returns a note that names the others.
fn remove_hard_links(parts: &mut Vec<StoredFile>, left_out: &mut HashSet<String>) -> Option<String> {
    let mut seen = HashSet::new();
    let links: Vec<_> = parts.extract_if(.., |part| part.inode().is_some_and(|inode| !seen.insert(inode))).collect();
    left_out.extend(links.iter().map(|link| link.url.clone()));
    let names = listed(links.iter().map(|link| &link.name));
    (!links.is_empty()).then(|| format!("left out hard links to other parts: {names}"))
}
