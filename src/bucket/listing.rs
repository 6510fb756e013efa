//! Sorts a drop's files into parts, marker, manifest and junk.

use super::{Bucket, Fetcher, Object, manifest};
use crate::config::{Job, Location, Ready, Store};
use crate::error::{Kind, Result};
use crate::model::{DropDate, stable_id};
use globset::{GlobBuilder, GlobMatcher};
use jiff::Timestamp;
use std::collections::{BTreeSet, HashMap, HashSet};

pub struct Listing {
    /// In the order of their names.
    pub parts: Vec<Object>,
    /// The URLs of files that are there, but that the job's `files` leaves out.
    pub left_out: HashSet<String>,
    pub evidence: Evidence,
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
    /// `lacking` describes each entry that is absent or has another size.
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

const MARKER: &str = "_SUCCESS";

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

pub fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

fn matcher(glob: &mut GlobBuilder) -> Result<GlobMatcher> {
    Ok(glob.build().map_err(|error| Kind::Usage.error(error))?.compile_matcher())
}

/// The files that a source's path takes in.
struct Found {
    folder: Location,
    objects: Vec<Object>,
    /// Whether `objects` is everything in the folder.
    whole_folder: bool,
    single_file: bool,
}

impl Bucket {
    pub async fn discover(&self, location: &Location, date: Option<DropDate>, job: &Job) -> Result<Listing> {
        let found = self.find(location).await?;
        let last_change = found.objects.iter().map(|object| object.modified).max().unwrap_or_default();
        let ready = job.ready.as_ref().unwrap_or(&Ready::Auto);
        let marker_name = if let Ready::Marker(name) = ready { name.fill(date) } else { MARKER.into() };
        let manifest = match ready {
            Ready::Manifest(name) => self.beside(&found, &name.fill(date)).await?,
            Ready::Auto => {
                let named = found.objects.iter().filter(|object| {
                    manifest::is_named_like_one(&object.name) && (!object.name.contains('/') || !is_junk(&object.name))
                });
                // A cost report keeps a manifest for each old version below the current one.
                named
                    .min_by_key(|object| (object.name.matches('/').count(), std::cmp::Reverse(object.modified)))
                    .cloned()
            }
            _ => None,
        };

        let (mut parts, evidence) = if let Some(manifest) = manifest {
            self.follow(&manifest, &found).await.map_err(|error| error.at(&manifest.name))?
        } else if found.single_file && *ready == Ready::Auto {
            (found.objects, Evidence::Whole)
        } else {
            let marker = self.beside(&found, &marker_name).await?;
            let is_part = |object: &Object| {
                found.single_file
                    || !(is_junk(&object.name)
                        || object.name == marker_name
                        || manifest::is_named_like_one(&object.name))
            };
            let parts: Vec<_> = found.objects.into_iter().filter(is_part).collect();
            // In a folder that all dates share, a marker says nothing of a date that has no files.
            let marker = marker.filter(|_| found.whole_folder || !parts.is_empty());
            (parts, marker.map_or(Evidence::None, |marker| Evidence::Marker { modified: marker.modified }))
        };
        let mut left_out = HashSet::new();
        if let Some(files) = &job.files {
            let files = matcher(GlobBuilder::new(files).case_insensitive(true))?;
            left_out.extend(parts.extract_if(.., |part| !files.is_match(&part.name)).map(|part| part.url));
        }
        parts.sort_by(|a, b| (&a.name, &a.url).cmp(&(&b.name, &b.url)));
        parts.dedup_by(|a, b| a.url == b.url);
        Ok(Listing { parts, left_out, evidence, last_change, fetcher: self.fetcher.clone() })
    }

    async fn under(&self, prefix: &Location, shallow: bool, folder: &str) -> Result<Vec<Object>> {
        let mut objects = self.list(prefix, shallow, usize::MAX).await?.objects;
        for object in &mut objects {
            object.name = object.address.path.strip_prefix(folder).unwrap_or(&object.address.path).into();
        }
        Ok(objects)
    }

    async fn exactly(&self, file: &Location) -> Result<Option<Object>> {
        let objects = self.under(file, true, folder_of(&file.path)).await?;
        Ok(objects.into_iter().find(|object| object.address.path == file.path))
    }

    async fn find(&self, location: &Location) -> Result<Found> {
        let at = |path: &str| Location { store: location.store.clone(), path: path.into() };
        let path = &location.path;
        if let Some(wildcard) = path.find(['*', '?']) {
            let folder = folder_of(&path[..wildcard]);
            let pattern = globset::escape(&path[folder.len()..]).replace("[*]", "*").replace("[?]", "?");
            let pattern = if pattern.ends_with('/') { pattern + "**" } else { pattern };
            let pattern = matcher(GlobBuilder::new(&pattern).literal_separator(true))?;
            let mut objects = self.under(&at(&path[..wildcard]), !path[wildcard..].contains('/'), folder).await?;
            let is_gate = |name: &str| !name.contains('/') && (name == MARKER || manifest::is_named_like_one(name));
            objects.retain(|object| pattern.is_match(&object.name) || is_gate(&object.name));
            return Ok(Found { folder: at(folder), objects, whole_folder: false, single_file: false });
        }
        let folder = if folder_of(path) == path { at(path) } else { at(&format!("{path}/")) };
        let objects = self.under(&folder, false, &folder.path).await?;
        if objects.is_empty()
            && folder != *location
            && let Some(file) = self.exactly(location).await?
        {
            return Ok(Found {
                folder: at(folder_of(path)),
                objects: vec![file],
                whole_folder: false,
                single_file: true,
            });
        }
        // Redshift unloads to the start of a name, such as `orders_`.
        if objects.is_empty() && path.ends_with(['_', '-']) {
            return Box::pin(self.find(&at(&format!("{path}*")))).await;
        }
        Ok(Found { folder, objects, whole_folder: true, single_file: false })
    }

    /// The file of this name in the drop's folder. The name may start with `../`.
    async fn beside(&self, found: &Found, name: &str) -> Result<Option<Object>> {
        let listed = found.objects.iter().find(|object| object.name == name);
        if listed.is_some() || (found.whole_folder && !name.starts_with("../")) {
            return Ok(listed.cloned());
        }
        let (mut folder, mut name) = (found.folder.path.as_str(), name);
        while let Some(rest) = name.strip_prefix("../") {
            (folder, name) = (folder_of(folder.trim_end_matches('/')), rest);
        }
        self.exactly(&Location { store: found.folder.store.clone(), path: format!("{folder}{name}") }).await
    }

    async fn follow(&self, manifest: &Object, found: &Found) -> Result<(Vec<Object>, Evidence)> {
        if manifest.size > manifest::MOST_BYTES {
            return Err(Kind::Data.error(format!("a manifest may have at most {} MiB", manifest::MOST_BYTES >> 20)));
        }
        let entries = manifest::parse(&self.fetcher.download(manifest, 0).read_all().await?)?;
        let by_address = |object: Object| (object.address.to_string(), object);
        let mut known: HashMap<_, _> = found.objects.iter().cloned().map(by_address).collect();
        let mut listed = BTreeSet::from_iter(found.whole_folder.then(|| found.folder.to_string()));
        let (mut parts, mut lacking) = (Vec::new(), Vec::new());
        for entry in entries {
            let mut object = None;
            for place in places(&entry.path, &manifest.address) {
                let folder = Location { store: place.store.clone(), path: folder_of(&place.path).into() };
                if !known.contains_key(&place.to_string()) && listed.insert(folder.to_string()) {
                    known.extend(self.under(&folder, true, &found.folder.path).await?.into_iter().map(by_address));
                }
                object = known.get(&place.to_string()).cloned();
                if object.is_some() {
                    break;
                }
            }
            match (object, entry.size) {
                (Some(object), Some(size)) if object.size != size => {
                    lacking.push(format!("{} has {} bytes, not {size}", object.name, object.size));
                }
                (Some(object), _) => {
                    parts.push(Object { promised_rows: entry.rows, declared_columns: entry.columns, ..object })
                }
                (None, _) if entry.mandatory => lacking.push(format!("{} is missing", entry.path)),
                (None, _) => {}
            }
        }
        Ok((parts, Evidence::Manifest { lacking }))
    }
}

/// Where a manifest's entry may be, the likeliest place first.
fn places(entry: &str, manifest: &Location) -> Vec<Location> {
    let at = |path: String| Location { store: manifest.store.clone(), path };
    let folder = folder_of(&manifest.path);
    let entry = entry.trim_start_matches("./");
    let by_name = || at(format!("{folder}{}", &entry[folder_of(entry).len()..]));
    match (&manifest.store, entry.split_once("://").and_then(|(_, rest)| rest.split_once('/'))) {
        (Store::Bucket { oss, .. }, Some((name, key))) => {
            vec![Location { store: Store::Bucket { name: name.into(), oss: *oss }, path: key.into() }]
        }
        (Store::Bucket { .. }, None) if entry.starts_with(folder) || !entry.contains('/') => {
            vec![at(format!("{folder}{}", entry.strip_prefix(folder).unwrap_or(entry)))]
        }
        (Store::Bucket { .. }, None) => vec![at(format!("{folder}{entry}")), at(entry.trim_start_matches('/').into())],
        // A local manifest is often a copy of one in a bucket, and it never reaches outside its folder.
        (Store::Local, None) if !entry.starts_with('/') && !entry.contains("../") => {
            vec![at(format!("{folder}{entry}"))]
        }
        (Store::Local, _) => vec![
            at(format!("{folder}{}", entry.strip_prefix(folder).filter(|rest| !rest.contains("../")).unwrap_or(""))),
            by_name(),
        ],
    }
}
