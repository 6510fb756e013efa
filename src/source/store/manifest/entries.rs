//! Finds the files that manifests list. An entry that the source's glob or date excludes is not part of the drop.

use super::reading::ManifestFile;
use super::{Dated, ManifestEntry, reports};
use crate::config::{Location, Store};
use crate::error::Result;
use crate::source::store::discover::is_data;
use crate::source::store::selection::{Breadth, FileSet, file_name_of, find, folder_of};
use crate::source::store::{FileStore, StoredFile};
use std::collections::HashMap;

/// A manifest, with those of its entries that belong to the drop.
pub struct Resolved {
    pub file: ManifestFile,
    /// The files that were found, each with the size that the manifest states.
    pub present: Vec<(StoredFile, Option<u64>)>,
    /// A message for each entry that was not found.
    pub missing: Vec<String>,
}

/// An entry with the places where its file may be, the likeliest first.
type Candidate<'a> = (&'a ManifestEntry, Vec<Location>);

impl FileStore {
    /// Finds each manifest's files. Manifests that list nothing of this drop are left out.
    pub(super) async fn resolve_entries(
        &self,
        files: Vec<ManifestFile>,
        file_set: &FileSet,
        dated: Dated<'_>,
    ) -> Result<Vec<Resolved>> {
        let (mut resolved, mut other_folders) = (Vec::new(), HashMap::new());
        let has_data = file_set.objects.iter().any(is_data);
        for file in files {
            let candidates = candidates(&file, file_set, has_data, dated);
            let is_about_an_empty_drop = file.manifest.entries.is_empty() && is_selected(&file.object, file_set);
            if candidates.is_empty() && !is_about_an_empty_drop {
                continue;
            }
            let (mut present, mut missing) = (Vec::new(), Vec::new());
            for (entry, places) in candidates {
                match self.locate(&places, file_set, &mut other_folders).await? {
                    Some(object) => {
                        let declared_columns = file.manifest.columns.clone();
                        present
                            .push((StoredFile { expected_rows: entry.rows, declared_columns, ..object }, entry.size));
                    }
                    None if entry.mandatory => missing.push(describe_missing(entry, &file.object)),
                    None => {}
                }
            }
            resolved.push(Resolved { file, present, missing });
        }
        Ok(resolved)
    }

    /// Returns the file at the first of the `places` that has one. `other_folders` caches the listings of folders
    /// outside the source.
    async fn locate(
        &self,
        places: &[Location],
        file_set: &FileSet,
        other_folders: &mut HashMap<String, Vec<StoredFile>>,
    ) -> Result<Option<StoredFile>> {
        for place in places {
            let objects = if takes_in(file_set, place) {
                &file_set.objects
            } else {
                let folder = place.at(folder_of(&place.path));
                let url = folder.to_string();
                if !other_folders.contains_key(&url) {
                    other_folders.insert(url.clone(), self.under(&folder, true, &file_set.folder.path).await?);
                }
                &other_folders[&url]
            };
            if let Some(object) = find(objects, &place.path) {
                return Ok(Some(object.clone()));
            }
        }
        Ok(None)
    }
}

fn describe_missing(ManifestEntry { path, .. }: &ManifestEntry, manifest: &StoredFile) -> String {
    let is_elsewhere = path.contains("../") || (path.starts_with('/') && !path.starts_with(folder_of(manifest.path())));
    match manifest.is_local() && is_elsewhere {
        true => format!("{path} is not in the manifest's folder, and a local manifest reaches no other"),
        false => format!("{path} is missing"),
    }
}

/// Whether a file at that place would be in the set.
fn takes_in(file_set: &FileSet, place: &Location) -> bool {
    file_set.name_of(place).is_some_and(|name| match &file_set.breadth {
        Breadth::Folder => true,
        Breadth::Glob(glob) => glob.is_match(name),
        Breadth::OneFile => false,
    })
}

/// Whether the source itself takes in the manifest. One that only lies beside a glob's files is not.
fn is_selected(manifest: &StoredFile, file_set: &FileSet) -> bool {
    !matches!(&file_set.breadth, Breadth::Glob(glob) if !glob.is_match(&manifest.name))
}

fn candidates<'a>(file: &'a ManifestFile, file_set: &FileSet, has_data: bool, dated: Dated) -> Vec<Candidate<'a>> {
    let manifest = file_set.folder.at(file.object.path());
    // Dates are read from paths only if the drop's own date can be. That fails if a wildcard comes before the date.
    let dated = dated.filter(|(source, date)| source.date_of(&source.fill(Some(*date))) == Some(*date));
    let is_of_another_date = |place: &Location| {
        place.store == manifest.store
            && !takes_in(file_set, place)
            && dated.is_some_and(|(source, date)| source.date_of(&place.path).is_some_and(|found| found != date))
    };
    let mut candidates: Vec<_> = file.manifest.entries.iter().map(|entry| (entry, places(entry, &manifest))).collect();
    candidates.retain(|(entry, places)| {
        !places.iter().any(is_of_another_date) && !is_of_another_date(&manifest.at(&entry.path))
    });

    // A glob that matches manifests and nothing else, such as `*/manifest.json`, means the files that those list.
    let is_taken_in = |place: &Location| takes_in(file_set, place);
    let selects_manifests = !has_data
        && (is_selected(&file.object, file_set)
            || file_set.objects.iter().any(|other| reports::has_version(file, other)))
        && !candidates.iter().flat_map(|(_, places)| places).any(is_taken_in);
    if matches!(file_set.breadth, Breadth::Glob(_)) && !selects_manifests {
        candidates.retain_mut(|(_, places)| {
            places.retain(is_taken_in);
            !places.is_empty()
        });
    }
    candidates
}

fn places(entry: &ManifestEntry, manifest: &Location) -> Vec<Location> {
    let folder = folder_of(&manifest.path);
    let entry = entry.path.trim_start_matches("./");
    let in_folder = |name: &str| manifest.at(format!("{folder}{name}"));
    match (&manifest.store, entry.split_once("://").and_then(|(_, rest)| rest.split_once('/'))) {
        (Store::Bucket { oss, .. }, Some((name, key))) => {
            vec![Location { store: Store::Bucket { name: name.into(), oss: *oss }, path: key.into() }]
        }
        (Store::Bucket { .. }, None) if entry.starts_with(folder) || !entry.contains('/') => {
            vec![in_folder(entry.strip_prefix(folder).unwrap_or(entry))]
        }
        (Store::Bucket { .. }, None) => vec![in_folder(entry), manifest.at(entry.trim_start_matches('/'))],
        // A local manifest is often a copy of one in a bucket, and it never reaches outside its export.
        (Store::Local, None) if !entry.starts_with('/') && !entry.contains("../") => vec![in_folder(entry)],
        (Store::Local, _) => {
            let by_path = entry.strip_prefix(folder).filter(|name| !name.contains("../")).map(in_folder);
            let of_export = reports::beside_metadata(entry, &manifest.path).map(|path| manifest.at(path));
            by_path.into_iter().chain([in_folder(file_name_of(entry))]).chain(of_export).collect()
        }
    }
}
