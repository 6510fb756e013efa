//! A file as a bucket or a local folder lists it, before it is known to be a part.

use crate::error::{Kind, Result};
use crate::source::{ExpectedRows, Object};
use jiff::Timestamp;
use std::sync::Arc;

#[derive(Clone)]
pub struct StoredFile {
    pub url: String,
    /// Its path below the drop's folder.
    pub name: String,
    pub version: String,
    pub size: u64,
    pub modified: Timestamp,
    /// A manifest fills in these two.
    pub expected_rows: Option<ExpectedRows>,
    pub declared_columns: Option<Arc<[String]>>,
    pub access: Access,
}

/// What a store knows of a file besides its URL. This becomes the part's `handle`.
#[derive(Clone)]
pub enum Access {
    /// An object in a bucket. The URL holds the bucket and the key.
    Key {
        /// The ETag exactly as the server spelled it.
        etag: Option<Box<str>>,
    },
    File {
        /// The path by which the source reaches the file, which may lead through symbolic links.
        path: Box<str>,
        /// The real path, if the file itself is a symbolic link.
        target: Option<Box<str>>,
        /// The inode's change time. A copy can keep its original's `modified`, but not this.
        changed: Timestamp,
        /// The device and inode number, if hard links give the file several names.
        inode: Option<(u64, u64)>,
        /// The file is a symbolic link whose target does not exist.
        is_dangling: bool,
    },
}

impl Access {
    pub fn of(object: &Object) -> Result<&Access> {
        object.handle.downcast_ref().ok_or_else(|| Kind::Bug.error("the part was not listed by a store"))
    }
}

/// Splits an `s3://` URL.
pub fn bucket_and_key(url: &str) -> (&str, &str) {
    url.strip_prefix("s3://").and_then(|rest| rest.split_once('/')).unwrap_or(("", url))
}

impl StoredFile {
    pub fn into_object(self) -> Object {
        let StoredFile { url, name, version, size, modified, expected_rows, declared_columns, access } = self;
        let (version, size, handle) = (Some(version), Some(size), Arc::new(access));
        Object { url, name, version, size, modified, expected_rows, declared_columns, handle }
    }

    pub fn is_local(&self) -> bool {
        matches!(self.access, Access::File { .. })
    }

    /// The object's key, or the file's path on disk.
    pub fn path(&self) -> &str {
        match &self.access {
            Access::File { path, .. } => path,
            Access::Key { .. } => bucket_and_key(&self.url).1,
        }
    }

    /// A URL that is the same for a file and for every symbolic link to it.
    pub fn real_url(&self) -> &str {
        match &self.access {
            Access::File { target: Some(target), .. } => target,
            _ => &self.url,
        }
    }

    pub fn inode(&self) -> Option<(u64, u64)> {
        if let Access::File { inode, .. } = self.access { inode } else { None }
    }

    pub fn is_dangling(&self) -> bool {
        matches!(self.access, Access::File { is_dangling: true, .. })
    }

    pub fn last_change(&self) -> Timestamp {
        match self.access {
            Access::File { changed, .. } => changed.max(self.modified),
            Access::Key { .. } => self.modified,
        }
    }
}
