//! Joins a drop's manifests into one list of parts, and finds where they disagree with each other or with the files.

use super::entries::Resolved;
use crate::error::{Error, Kind, Result};
use crate::source::store::StoredFile;
use crate::source::store::selection::{file_name_of, folder_of, parent_of};
use jiff::{SignedDuration, Timestamp};
use std::collections::{HashMap, HashSet};

/// Files that are copied together arrive in any order, so a file counts as newer than a manifest only after this long.
const UPLOAD_SPREAD: SignedDuration = SignedDuration::from_mins(1);

/// The parts that a drop's manifests list, taken together.
pub struct Inventory {
    pub parts: Vec<StoredFile>,
    /// Why the drop is not complete yet.
    pub lacking: Vec<String>,
    /// Listed files whose size is not yet the one that the manifest states.
    unfinished: Vec<StoredFile>,
    coverages: Vec<Coverage>,
    is_report: bool,
}

/// The files that a manifest covers. If it covers a file and does not list it, that file is left over from an earlier
/// export.
struct Coverage {
    /// The deepest folder that holds both the manifest and its files.
    folder: String,
    /// The part of the manifest's name that all its files share, such as `eu` in `eu_manifest`. It may be empty.
    stem: String,
    /// If there is a stem, this has the words in the name of each listed file.
    families: HashSet<Vec<String>>,
    modified: Timestamp,
}

impl Inventory {
    pub(super) fn of(mut manifests: Vec<Resolved>) -> Result<Self> {
        manifests.sort_by_key(|manifest| std::cmp::Reverse(manifest.file.object.modified));
        let is_superseded = find_superseded(&manifests)?;
        let (mut parts, mut lacking, mut unfinished) = (Vec::new(), Vec::new(), Vec::new());
        let coverages = manifests.iter().map(Coverage::of).collect();
        let is_report = manifests.iter().any(|manifest| manifest.file.manifest.is_report);
        let has_several = manifests.len() > 1;
        for (manifest, _) in manifests.into_iter().zip(is_superseded).filter(|(_, is_superseded)| !is_superseded) {
            let place = if has_several { format!("{}: ", manifest.file.object.name) } else { String::new() };
            lacking.extend(manifest.missing.iter().map(|problem| format!("{place}{problem}")));
            for (object, size) in manifest.present {
                match size {
                    Some(size) if size != object.size => {
                        lacking.push(format!("{place}{} has {} bytes, not {size}", object.name, object.size));
                        unfinished.push(object);
                    }
                    _ => parts.push(object),
                }
            }
        }
        // The sort is stable, so if several manifests list a file, the newest one's entry is kept.
        parts.sort_by(|a, b| (&a.url, &a.name).cmp(&(&b.url, &b.name)));
        parts.dedup_by(|a, b| a.url == b.url && a.name == b.name);
        Ok(Inventory { parts, lacking, unfinished, coverages, is_report })
    }

    /// Checks the files that no manifest lists. If the drop `waits` for such files, it is incomplete while one is not
    /// covered by any manifest, or is newer than the manifest that covers it. Returns the names of the other unlisted
    /// files, which are left out.
    pub fn check_unlisted<'a>(&mut self, files: impl Iterator<Item = &'a StoredFile>, waits: bool) -> Vec<&'a str> {
        let mut left_out = Vec::new();
        // The unlisted files of a cost report belong to its other versions.
        if self.is_report {
            return left_out;
        }
        let listed = || self.parts.iter().chain(&self.unfinished);
        let urls: HashSet<_> = listed().map(StoredFile::real_url).collect();
        let extensions: HashSet<_> = listed().map(extension).collect();
        let looks_like_a_part = |file: &StoredFile| extensions.contains(extension(file)) || file.name.contains(".csv");
        for file in files.filter(|file| !urls.contains(file.real_url()) && looks_like_a_part(file)) {
            let newest =
                self.coverages.iter().filter(|coverage| coverage.holds(file)).map(|coverage| coverage.modified).max();
            let problem = match newest {
                None if waits => "has no manifest yet",
                Some(newest) if waits && file.modified.duration_since(newest) > UPLOAD_SPREAD => {
                    "is newer than the manifest and not in it"
                }
                _ => {
                    left_out.push(&file.name);
                    continue;
                }
            };
            self.lacking.push(format!("{} {problem}", file.name));
        }
        left_out
    }
}

fn extension(file: &StoredFile) -> &str {
    file_name_of(&file.name).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// The words that the numbered files of one export share: `orders` and `eu` in `orders_eu_0.csv`.
fn family(file: &StoredFile) -> Vec<String> {
    let name = file_name_of(&file.name).split('.').next().unwrap_or_default();
    let is_word = |word: &&str| !word.is_empty() && !word.contains(|c: char| c.is_ascii_digit());
    name.split(|c: char| !c.is_alphanumeric()).filter(is_word).map(String::from).collect()
}

impl Coverage {
    fn of(manifest: &Resolved) -> Self {
        let (own, files) = (&manifest.file.object, || manifest.present.iter().map(|(file, _)| file));
        let mut folder = folder_of(own.path());
        while !folder.is_empty() && !files().all(|file| file.path().starts_with(folder)) {
            folder = parent_of(folder);
        }
        let name = file_name_of(&own.name);
        let stem = name[..name.to_ascii_lowercase().rfind("manifest").unwrap_or(0)].trim_end_matches(['_', '-', '.']);
        let stem = if files().all(|file| file.name.contains(stem)) { stem } else { "" };
        let families = files().filter(|_| !stem.is_empty()).map(family).collect();
        Coverage { folder: folder.into(), stem: stem.into(), families, modified: own.modified }
    }

    fn holds(&self, file: &StoredFile) -> bool {
        file.path().starts_with(&self.folder)
            && file.name.contains(&self.stem)
            && (self.families.is_empty() || self.families.contains(&family(file)))
    }
}

/// Says of each manifest, newest first, whether a later one has taken its place. Fails if such a manifest lists a file
/// that is still there and that the others lack, since to load the file and to leave it out could both be wrong.
fn find_superseded(manifests: &[Resolved]) -> Result<Vec<bool>> {
    let mut listers: HashMap<&str, Vec<usize>> = HashMap::new();
    if manifests.len() > 1 {
        for (index, manifest) in manifests.iter().enumerate() {
            manifest.present.iter().for_each(|(file, _)| listers.entry(file.real_url()).or_default().push(index));
        }
    }
    // A manifest that points into other folders may be choosing among versions, each with a manifest of its own.
    let pointers: Vec<_> = manifests.iter().filter(|manifest| manifest.reaches_into_other_folders()).collect();
    let listers_of = |file: &StoredFile| listers.get(file.real_url()).map_or(&[][..], Vec::as_slice);
    let successor_of = |manifest| {
        successor(manifest, manifests, listers_of)
            .or_else(|| pointers.iter().copied().find(|outer| outer.lies_above(manifest)))
    };
    let successors: Vec<_> = manifests.iter().map(successor_of).collect();
    let is_orphan = |file: &StoredFile| listers_of(file).iter().all(|lister| successors[*lister].is_some());
    for (manifest, successor) in manifests.iter().zip(&successors) {
        if let Some(successor) = successor
            && let Some((file, _)) = manifest.present.iter().find(|(file, _)| is_orphan(file))
        {
            return Err(disagreement(manifest, successor, file));
        }
    }
    Ok(successors.iter().map(Option::is_some).collect())
}

/// Finds a later manifest of the same export: one that lists a file that was rewritten in between, or lists only files
/// that this one lists too.
fn successor<'a>(
    manifest: &Resolved,
    manifests: &'a [Resolved],
    listers_of: impl Fn(&StoredFile) -> &'a [usize],
) -> Option<&'a Resolved> {
    let written = manifest.file.object.modified;
    let mut shared = HashMap::<usize, usize>::new();
    for (file, size) in &manifest.present {
        let Some(&newest) = listers_of(file).first() else { continue };
        let (later, count) = (&manifests[newest], shared.entry(newest).or_default());
        let later_written = later.file.object.modified;
        *count += 1;
        let was_rewritten =
            size.is_some_and(|size| size != file.size) || (written < file.modified && file.modified <= later_written);
        if later_written > written && (was_rewritten || *count == later.present.len() + later.missing.len()) {
            return Some(later);
        }
    }
    None
}

impl Resolved {
    fn reaches_into_other_folders(&self) -> bool {
        self.present.iter().any(|(file, _)| folder_of(file.path()) != folder_of(self.file.object.path()))
    }

    /// Whether the other manifest has this one's name in a folder below, as the manifest of one version has.
    fn lies_above(&self, other: &Resolved) -> bool {
        let (own, other) = (&self.file.object, &other.file.object);
        own.path() != other.path()
            && other.path().starts_with(folder_of(own.path()))
            && file_name_of(&own.name) == file_name_of(&other.name)
    }
}

fn disagreement(earlier: &Resolved, successor: &Resolved, file: &StoredFile) -> Error {
    let (earlier, successor) = (&earlier.file.object.name, &successor.file.object.name);
    Kind::Data
        .error(format!("{successor} seems to take the place of {earlier}, but only {earlier} lists {}", file.name))
        .remedy(format!(
            "Remove the manifest that is out of date, or choose one, as with --ready manifest:{successor}."
        ))
}
