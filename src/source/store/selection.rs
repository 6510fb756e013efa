//! The files that a source's path takes in: a folder, a glob or one file.

use super::{FileStore, StoredFile, discover::MARKER, manifest};
use crate::config::Location;
use crate::error::{Kind, Result};
use globset::{GlobBuilder, GlobMatcher};

pub(super) struct FileSet {
    pub folder: Location,
    /// The files, in the order of their paths. Each is named by its path below `folder`.
    pub objects: Vec<StoredFile>,
    pub breadth: Breadth,
}

pub(super) enum Breadth {
    /// Everything in the folder and below it.
    Folder,
    /// What the glob matches, and any marker or manifest that was listed beside that.
    Glob(GlobMatcher),
    OneFile,
}

impl FileSet {
    pub fn is_folder(&self) -> bool {
        matches!(self.breadth, Breadth::Folder)
    }

    pub fn is_one_file(&self) -> bool {
        matches!(self.breadth, Breadth::OneFile)
    }

    /// The place's path below the folder, if it lies there.
    pub fn name_of<'a>(&self, place: &'a Location) -> Option<&'a str> {
        place.path.strip_prefix(&self.folder.path).filter(|_| place.store == self.folder.store)
    }
}

pub fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

pub(super) fn file_name_of(path: &str) -> &str {
    &path[folder_of(path).len()..]
}

pub(super) fn parent_of(folder: &str) -> &str {
    folder_of(folder.trim_end_matches('/'))
}

pub(super) fn matcher(glob: &mut GlobBuilder) -> Result<GlobMatcher> {
    Ok(glob.build().map_err(|error| Kind::Usage.error(error))?.compile_matcher())
}

/// Looks a path up among objects that are in the order of their paths.
pub(super) fn find<'a>(objects: &'a [StoredFile], path: &str) -> Option<&'a StoredFile> {
    objects.binary_search_by(|object| object.path().cmp(path)).ok().map(|index| &objects[index])
}

impl FileStore {
    pub(super) async fn select(&self, location: &Location) -> Result<FileSet> {
        let path = &location.path;
        if let Some(wildcard) = path.find(['*', '?']) {
            let folder = folder_of(&path[..wildcard]);
            let pattern = globset::escape(&path[folder.len()..]).replace("[*]", "*").replace("[?]", "?");
            let pattern = if pattern.ends_with('/') { pattern + "**" } else { pattern };
            let pattern = matcher(GlobBuilder::new(&pattern).literal_separator(true))?;
            let mut objects =
                self.under(&location.at(&path[..wildcard]), !path[wildcard..].contains('/'), folder).await?;
            let is_gate = |name: &str| !name.contains('/') && (name == MARKER || manifest::is_named_like_one(name));
            objects.retain(|object| pattern.is_match(&object.name) || is_gate(&object.name));
            return Ok(FileSet { folder: location.at(folder), objects, breadth: Breadth::Glob(pattern) });
        }
        let folder = if folder_of(path) == path { location.clone() } else { location.at(format!("{path}/")) };
        let objects = self.under(&folder, false, &folder.path).await?;
        if objects.is_empty()
            && folder != *location
            && let Some(file) = self.exactly(location).await?
        {
            return Ok(FileSet {
                folder: location.at(folder_of(path)),
                objects: vec![file],
                breadth: Breadth::OneFile,
            });
        }
        // Redshift's UNLOAD takes the start of a file name as its target, such as `orders_`, so that is tried as a
        // glob.
        if objects.is_empty() && path.ends_with(['_', '-']) {
            return Box::pin(self.select(&location.at(format!("{path}*")))).await;
        }
        Ok(FileSet { folder, objects, breadth: Breadth::Folder })
    }

    /// The file of this name in the drop's folder. The name may start with `../`.
    pub(super) async fn beside(&self, file_set: &FileSet, name: &str) -> Result<Option<StoredFile>> {
        let listed = file_set.objects.iter().find(|object| object.name == name);
        if listed.is_some() || (file_set.is_folder() && !name.starts_with("../")) {
            return Ok(listed.cloned());
        }
        let (mut folder, mut name) = (file_set.folder.path.as_str(), name);
        while let Some(rest) = name.strip_prefix("../") {
            (folder, name) = (parent_of(folder), rest);
        }
        self.exactly(&file_set.folder.at(format!("{folder}{name}"))).await
    }

    /// The files that start with a prefix, in the order of their paths, each named by its path below `folder`.
    pub(super) async fn under(&self, prefix: &Location, shallow: bool, folder: &str) -> Result<Vec<StoredFile>> {
        let mut objects = self.list_pages(prefix, shallow, usize::MAX).await?.objects;
        for object in &mut objects {
            object.name = object.path().strip_prefix(folder).unwrap_or(object.path()).into();
        }
        objects.sort_unstable_by(|a, b| a.path().cmp(b.path()));
        Ok(objects)
    }

    async fn exactly(&self, file: &Location) -> Result<Option<StoredFile>> {
        Ok(find(&self.under(file, true, folder_of(&file.path)).await?, &file.path).cloned())
    }
}
