//! Lists and reads a local folder in the way that a bucket is listed and read.

use super::{Access, ListPage, StoreClient, StoredFile};
use crate::config::Location;
use crate::error::{Error, Kind, Result};
use crate::source::{ByteStream, Object, download::rewritten};
use bytes::Bytes;
use futures::StreamExt;
use jiff::Timestamp;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek};
use std::path::Path;

pub struct Local;

const READ_SIZE: u64 = 512 << 10;

#[async_trait::async_trait]
impl StoreClient for Local {
    async fn page(&self, prefix: &Location, shallow: bool, _token: Option<&str>) -> Result<ListPage> {
        let prefix = prefix.path.clone();
        let listed = tokio::task::spawn_blocking(move || {
            let (folder, start) = prefix.rsplit_once('/').unwrap_or((".", &prefix));
            let mut page = ListPage::default();
            walk(&format!("{folder}/"), start, shallow, &[], &mut page).map(|()| page)
        });
        listed.await?.map_err(|error| Kind::Unavailable.error(error))
    }

    async fn open(&self, object: &Object, offset: u64, end: Option<u64>) -> Result<(ByteStream, u64)> {
        let (Access::File { path, .. }, Some(size)) = (Access::of(object)?, object.size) else {
            return Err(Kind::Bug.error("the part is not a local file"));
        };
        let mut file = File::open(&**path).map_err(unreadable)?;
        file.seek(io::SeekFrom::Start(offset)).map_err(unreadable)?;
        let start = (file, object.recorded_version().to_string(), end.unwrap_or(size) - offset);
        let chunks = futures::stream::try_unfold(start, |(file, pinned, left)| async move {
            if left == 0 {
                return Ok(None);
            }
            // Hundreds of small files may be open at once. Few are read at a time, since each thread keeps memory of
            // its own.
            static TURNS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(8);
            let turn = TURNS.acquire().await;
            let read = tokio::task::spawn_blocking(move || {
                let _turn = turn;
                let mut chunk = Vec::with_capacity(left.min(READ_SIZE) as usize);
                (&file).take(left.min(READ_SIZE)).read_to_end(&mut chunk).map_err(unreadable)?;
                if chunk.is_empty() || file.metadata().and_then(|now| version(&now)).map_err(unreadable)? != pinned {
                    return Err(rewritten());
                }
                let left = left - chunk.len() as u64;
                Ok(Some((Bytes::from(chunk), (file, pinned, left))))
            });
            read.await?
        });
        Ok((chunks.boxed(), offset))
    }
}

/// `above` has the real paths of the folders that the walk came through.
fn walk(folder: &str, name_start: &str, shallow: bool, above: &[&Path], page: &mut ListPage) -> io::Result<()> {
    let entries = match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(()),
        entries => entries?,
    };
    // The URL is the real path, so that a file is the same part through whichever link it is reached.
    let real_folder = fs::canonicalize(folder)?;
    if above.iter().any(|visited| visited.starts_with(&real_folder)) {
        // A symbolic link leads to a folder above this one, and following it would never end.
        return Ok(());
    }
    let above = [above, &[&real_folder]].concat();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with(name_start) {
            continue;
        }
        let path = format!("{folder}{name}");
        let (metadata, target) = match examine(&entry) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            found => found?,
        };
        let is_dangling = metadata.is_symlink();
        match (metadata.is_dir(), shallow) {
            (true, true) => page.folders.push(path + "/"),
            (true, false) => walk(&(path + "/"), "", false, &above, page)?,
            (false, _) if !metadata.is_file() && !is_dangling => {}
            (false, _) => page.objects.push(StoredFile {
                url: real_folder.join(&name).to_string_lossy().into_owned(),
                name,
                version: version(&metadata)?,
                size: metadata.len(),
                modified: metadata.modified()?.try_into().unwrap_or_default(),
                expected_rows: None,
                declared_columns: None,
                access: Access::File {
                    path: path.into(),
                    target,
                    changed: changed(&metadata),
                    inode: shared_inode(&metadata),
                    is_dangling,
                },
            }),
        }
    }
    Ok(())
}

/// An entry's metadata, and its real path if it is a symbolic link. A link to nothing has its own metadata.
fn examine(entry: &fs::DirEntry) -> io::Result<(Metadata, Option<Box<str>>)> {
    let target = match entry.file_type()?.is_symlink().then(|| fs::canonicalize(entry.path())).transpose() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok((entry.metadata()?, None)),
        target => target?,
    };
    Ok((fs::metadata(entry.path())?, target.map(|target| target.to_string_lossy().into())))
}

#[cfg(unix)]
fn shared_inode(metadata: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    (metadata.nlink() > 1).then(|| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn shared_inode(_: &Metadata) -> Option<(u64, u64)> {
    None
}

#[cfg(unix)]
fn changed(metadata: &Metadata) -> Timestamp {
    use std::os::unix::fs::MetadataExt;
    Timestamp::new(metadata.ctime(), metadata.ctime_nsec() as i32).unwrap_or_default()
}

#[cfg(not(unix))]
fn changed(metadata: &Metadata) -> Timestamp {
    metadata.created().ok().and_then(|time| time.try_into().ok()).unwrap_or_default()
}

fn version(metadata: &Metadata) -> io::Result<String> {
    let modified = metadata.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    let version = format!("{}-{}", metadata.len(), modified.as_nanos());
    // A copy can keep the old file's time and size, but it changes the inode's time.
    #[cfg(unix)]
    let version = {
        use std::os::unix::fs::MetadataExt;
        format!("{version}-{}.{}", metadata.ctime(), metadata.ctime_nsec())
    };
    Ok(version)
}

fn unreadable(error: io::Error) -> Error {
    if error.kind() == ErrorKind::NotFound { rewritten() } else { Kind::Unavailable.error(error) }
}
