//! Downloads a drop's manifests, leaving out those of a report's earlier versions.

use super::{Dated, MOST_BYTES, Manifest, parse, reports};
use crate::error::{Kind, Result};
use crate::source::store::selection::{file_name_of, folder_of};
use crate::source::store::{FileStore, StoredFile};
use futures::StreamExt;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

const READ_AT_ONCE: usize = 16;
const MOST_CACHED_BYTES: u64 = 8 << 20;

pub struct ManifestFile {
    pub object: StoredFile,
    pub manifest: Arc<Manifest>,
}

/// Keeps parsed manifests, because a folder may hold one for every day, and a watcher lists it every minute.
#[derive(Default)]
pub struct ManifestCache(Mutex<CachedManifests>);

#[derive(Default)]
struct CachedManifests {
    /// The key is a manifest's URL and version.
    manifests: HashMap<(String, String), Arc<Manifest>>,
    bytes: u64,
}

impl ManifestCache {
    fn lock(&self) -> MutexGuard<'_, CachedManifests> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl FileStore {
    pub(super) async fn read_manifests(
        &self,
        mut files: Vec<StoredFile>,
        dated: Dated<'_>,
    ) -> Result<Vec<ManifestFile>> {
        if !files.iter().all(reports::is_for_another_tool) {
            files.retain(|file| !reports::is_for_another_tool(file));
        }
        let depth = |file: &StoredFile| file.name.matches('/').count();
        let mut read: Vec<ManifestFile> = Vec::new();
        while let Some(top) = files.iter().map(depth).min() {
            let level: Vec<_> = files.extract_if(.., |file| depth(file) == top).collect();
            let read_one = |object| async move { (self.read_manifest(&object).await, object) };
            let mut level = futures::stream::iter(level).map(read_one).buffered(READ_AT_ONCE);
            while let Some((manifest, object)) = level.next().await {
                match manifest {
                    Ok(manifest) => read.push(ManifestFile { object, manifest }),
                    // Where dates share a folder, one date's broken manifest must not fail the others.
                    Err(error) if error.kind == Kind::Data && is_named_for_another_date(&object, dated) => {}
                    Err(error) => return Err(error.at(&object.name)),
                }
            }
            files.retain(|file| !read.iter().any(|current| reports::has_version(current, file)));
        }
        Ok(reports::without_older_versions(read))
    }

    async fn read_manifest(&self, object: &StoredFile) -> Result<Arc<Manifest>> {
        if object.size > MOST_BYTES {
            return Err(Kind::Data.error(format!("a manifest may have at most {} MiB", MOST_BYTES >> 20)));
        }
        let key = (object.url.clone(), object.version.clone());
        if let Some(manifest) = self.manifests.lock().manifests.get(&key) {
            return Ok(manifest.clone());
        }
        let manifest = Arc::new(parse(&self.read_all(object).await?)?);
        if object.size <= MOST_CACHED_BYTES {
            let mut cached = self.manifests.lock();
            if cached.bytes + object.size > MOST_CACHED_BYTES {
                *cached = CachedManifests::default();
            }
            cached.bytes += object.size;
            cached.manifests.insert(key, manifest.clone());
        }
        Ok(manifest)
    }
}

/// Whether the file lies in a folder that all dates share, and has another date in its name.
fn is_named_for_another_date(file: &StoredFile, dated: Dated) -> bool {
    dated.is_some_and(|(source, date)| {
        source.fixed_prefix().starts_with(folder_of(file.path()))
            && source.spells_other_date(file_name_of(&file.name), date)
    })
}
