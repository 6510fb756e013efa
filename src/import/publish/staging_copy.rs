//! What this run has staged, kept on the temporary disk so that publishing need not fetch it back from the database.
//! It is only ever a shortcut: the ledger says what is staged, and any part that is not here is read from there.

use crate::ledger::Part;
use crate::ledger::staging::{Chunk, Content};
use crate::spill::{Extent, SpillFile};
use jiff::Timestamp;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Default)]
pub struct StagingCopy(Mutex<CopiedParts>);

#[derive(Default)]
struct CopiedParts {
    disk: SpillFile,
    chunks: HashMap<AttemptKey, Vec<CopiedChunk>>,
}

/// A part's id, with the time at which it was loaded and the worker that did so.
type AttemptKey = (i64, Option<Timestamp>, String);

fn attempt_key(part: &Part) -> AttemptKey {
    (part.id, part.started_at, part.worker.clone())
}

#[derive(Clone)]
pub struct CopiedChunk {
    pub number: u64,
    pub content: Content,
    pub extent: Extent,
    pub rows: usize,
}

impl StagingCopy {
    fn lock(&self) -> MutexGuard<'_, CopiedParts> {
        self.0.lock().expect("nothing panics under this lock")
    }

    /// Returns None if the disk is full, which is no reason to stop staging.
    pub fn write(&self, chunk: &Chunk, rows: usize) -> Option<CopiedChunk> {
        let extent = self.lock().disk.append(chunk.data).ok()?;
        Some(CopiedChunk { number: chunk.number, content: chunk.content, extent, rows })
    }

    /// Makes a part's chunks available once they are committed. A resumed part lacks its first chunks, and is left out.
    pub fn confirm(&self, part: &Part, chunks: Vec<CopiedChunk>) {
        if chunks.len() as u64 == part.chunks {
            self.lock().chunks.insert(attempt_key(part), chunks);
        }
    }

    /// Hands over the disk, and each part's chunks on it. A part that has since been staged again has none.
    pub fn take(&self, parts: &[Arc<Part>]) -> (SpillFile, Vec<Option<Vec<CopiedChunk>>>) {
        let CopiedParts { disk, mut chunks } = std::mem::take(&mut *self.lock());
        (disk, parts.iter().map(|part| chunks.remove(&attempt_key(part))).collect())
    }
}
