//! What this run has staged, kept on the temporary disk so that publishing need not fetch it back from the database.
//! It is only ever a shortcut: the ledger says what is staged, and any part that is not here is read from there.

use crate::ledger::Part;
use crate::ledger::staging::{Chunk, Content};
use crate::spill::{Disk, Extent};
use jiff::Timestamp;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Default)]
pub struct StagingCopy(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    disk: Disk,
    chunks: HashMap<Attempt, Vec<CopiedChunk>>,
}

/// A part, and when and by whom it was loaded.
type Attempt = (i64, Option<Timestamp>, String);

fn attempt(part: &Part) -> Attempt {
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
    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().expect("nothing panics under this lock")
    }

    /// None if the disk is full, which is no reason to stop staging.
    pub fn write(&self, chunk: &Chunk, rows: usize) -> Option<CopiedChunk> {
        let extent = self.lock().disk.append(chunk.data).ok()?;
        Some(CopiedChunk { number: chunk.number, content: chunk.content, extent, rows })
    }

    /// For a part whose staging has been committed. One that was resumed lacks its first chunks, and is left out.
    pub fn confirm(&self, part: &Part, chunks: Vec<CopiedChunk>) {
        if chunks.len() as u64 == part.chunks {
            self.lock().chunks.insert(attempt(part), chunks);
        }
    }

    /// Gives up the disk, and the chunks on it of each part that nobody has staged anew since.
    pub fn take(&self, parts: &[Arc<Part>]) -> (Disk, Vec<Option<Vec<CopiedChunk>>>) {
        let Contents { disk, mut chunks } = std::mem::take(&mut *self.lock());
        (disk, parts.iter().map(|part| chunks.remove(&attempt(part))).collect())
    }
}
