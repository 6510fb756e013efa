//! What a source says of a drop: its parts, and whether they are all there. This is plain data, with no connection in it.

use crate::model::stable_id;
use jiff::Timestamp;
use std::{any::Any, collections::HashSet, sync::Arc};

pub struct Listing {
    /// The parts, in the order of their names.
    pub parts: Vec<Object>,
    /// The URLs of files that exist but are not parts: those that the job's `files` excludes, and links to a part.
    pub left_out: HashSet<String>,
    pub evidence: Evidence,
    /// Messages for the user about files that look like parts and were left out.
    pub notes: Vec<String>,
    /// The time of the newest file. Temporary files count too, since they show that their writer is still at work.
    pub last_change: Timestamp,
}

/// One part as its source lists it. The ledger's record of it is a `Part`.
#[derive(Clone)]
pub struct Object {
    /// Identifies the part in the ledger, so it must not hold a secret.
    pub url: String,
    /// The name that messages show. For a file, this is its path below the drop's folder.
    pub name: String,
    /// Changes whenever the content does. A part that has none is taken to be unchanged once it is loaded, and a read
    /// of it is never resumed in the middle.
    pub version: Option<String>,
    /// The length in bytes, if that is known before the part is read.
    pub size: Option<u64>,
    pub modified: Timestamp,
    /// The number of rows that a manifest states.
    pub expected_rows: Option<ExpectedRows>,
    /// The column names that a manifest states, in order.
    pub declared_columns: Option<Arc<[String]>>,
    /// Whatever the source needs to open the part, such as a signed link. Only that source looks inside.
    pub handle: Arc<dyn Any + Send + Sync>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ExpectedRows {
    pub rows: u64,
    /// Redshift's counts may include the header row.
    pub may_count_header: bool,
}

/// What the source itself shows about whether the drop is complete.
#[derive(Debug, Clone, PartialEq)]
pub enum Evidence {
    None,
    /// The listing is the whole drop: the source names one file, or the drop came as a list of links.
    Whole,
    /// More parts will be listed once these have been read.
    Partial,
    /// There is a marker file, such as `_SUCCESS`.
    Marker {
        modified: Timestamp,
    },
    /// There is a manifest. `lacking` has a message for each entry that is absent or has another size, and for each
    /// file that no manifest lists yet.
    Manifest {
        lacking: Vec<String>,
    },
}

impl Object {
    /// Describes a part of which only the identity is known.
    pub fn new(url: String, name: String) -> Self {
        Object {
            url,
            name,
            version: None,
            size: None,
            modified: Timestamp::UNIX_EPOCH,
            expected_rows: None,
            declared_columns: None,
            handle: Arc::new(()),
        }
    }

    /// The version as the ledger records it, which is empty if the part has none.
    pub fn recorded_version(&self) -> &str {
        self.version.as_deref().unwrap_or_default()
    }

    /// Whether a read can go on from an offset without any risk of joining two versions.
    pub fn is_resumable(&self) -> bool {
        self.version.is_some()
    }
}

impl Listing {
    pub fn new(parts: Vec<Object>, evidence: Evidence) -> Self {
        let last_change = parts.iter().map(|part| part.modified).max().unwrap_or_default();
        Listing { parts, left_out: HashSet::new(), evidence, notes: Vec::new(), last_change }
    }

    pub fn is_absent(&self) -> bool {
        self.parts.is_empty() && self.evidence == Evidence::None
    }

    /// Whether the drop has a marker or a manifest.
    pub fn is_marked(&self) -> bool {
        matches!(self.evidence, Evidence::Marker { .. } | Evidence::Manifest { .. })
    }

    /// Whether another listing of the drop found the same parts and the same evidence.
    pub fn agrees_with(&self, other: &Listing) -> bool {
        self.fingerprint() == other.fingerprint() && self.evidence == other.evidence
    }

    /// A hash of the parts' URLs and versions.
    pub fn fingerprint(&self) -> i64 {
        stable_id(&self.parts.iter().flat_map(|part| [&*part.url, part.recorded_version()]).collect::<Vec<_>>())
    }
}
