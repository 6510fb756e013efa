//! A part's decoder, running ahead of its writer on a thread of its own.

use super::input::PartInput;
use super::loading::{PartAttempt, file_info};
use super::staging_copy::CopiedChunk;
use super::transaction::Loader;
use crate::db::Encoded;
use crate::decode::{self, Decoded, Piece, Tally};
use crate::error::{Error, Result, failpoint};
use crate::ledger::staging::{Chunk, Content};
use crate::model::Batch;
use crate::source::Downloaded;
use std::collections::VecDeque;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

/// How many pieces a decoder may be ahead.
const QUEUED_PIECES: usize = 6;
/// How much text they may stand for. A larger piece waits until the writer has finished with all before it.
const QUEUED_BYTES: usize = 16 * Batch::FULL;

/// A piece, with what is to be sent for it already encoded, off the threads that wait on sockets.
pub(super) struct EncodedPiece {
    pub piece: Piece,
    pub rows: usize,
    pub encoded: Vec<Encoded>,
    pub copied: Vec<CopiedChunk>,
    /// Its share of `QUEUED_BYTES`.
    room: Option<OwnedSemaphorePermit>,
}

pub struct Start {
    loader: Loader,
    loading: PartAttempt,
    /// The writer will cut the rows up, so they are of no use encoded.
    keeps_rows: bool,
}

type End = Result<Option<(Tally, Downloaded)>>;

impl Start {
    pub fn new(loader: &Loader, loading: &PartAttempt, isolates_refused_rows: bool) -> Self {
        Start {
            loader: loader.clone(),
            loading: loading.clone(),
            keeps_rows: isolates_refused_rows || loader.limiter.is_some(),
        }
    }

    /// Dropping the guard stops the download.
    fn input(&self) -> (PartInput, DropGuard) {
        let (Start { loader, loading, .. }, abandoned) = (self, CancellationToken::new());
        let offset = loading.part.resume.0.as_ref().map_or(0, |resume| resume.offset());
        let input = PartInput::open(&loader.fetcher, &loader.copies, &loading.task.object, offset, abandoned.clone());
        (input.counted_in(&loader.progress), abandoned.drop_guard())
    }

    fn decode(self, mut input: PartInput, pieces: mpsc::Sender<EncodedPiece>) -> End {
        let (Loader { job, target, unreadable, database, staging_copy, .. }, PartAttempt { task, part, tag, .. }) =
            (&self.loader, &self.loading);
        if let Some(error) = unreadable.get(&task.object.url) {
            return Err(error.clone());
        }
        let (dialect, mut numbers) = (database.dialect(), part.chunks..);
        let (room, runtime) = (Arc::new(Semaphore::new(QUEUED_BYTES)), tokio::runtime::Handle::current());
        let mut send = |mut piece: Piece| {
            failpoint(&format!("decoding-{}", task.object.name))?;
            let room =
                runtime.block_on(room.clone().acquire_many_owned(piece.text_bytes.min(QUEUED_BYTES) as u32)).ok();
            let (rows, mut encoded, mut copied) = (piece.rows.len(), Vec::new(), Vec::new());
            if job.mode.is_staged() {
                let batches = [(Content::Rows, &piece.rows), (Content::Rejected, &piece.rejected_rows)];
                for ((content, batch), number) in
                    batches.into_iter().filter(|(_, batch)| !batch.is_empty()).zip(&mut numbers)
                {
                    let chunk = Chunk { owner: part.id, number, content, data: &batch.pack(true) };
                    encoded.push(chunk.encode(dialect));
                    copied.extend(staging_copy.write(&chunk, batch.len()));
                }
                piece.rows = Batch::default();
            } else if !self.keeps_rows {
                encoded.push(dialect.encode(&piece.columns, &std::mem::take(&mut piece.rows)));
            }
            pieces.blocking_send(EncodedPiece { piece, rows, encoded, copied, room }).map_err(|_| Error::stopped())
        };
        match decode::decode(&mut input, file_info(&task.object), target, *tag, part.resume.0.as_deref(), &mut send)? {
            Decoded::NeedsSurvey => Ok(None),
            Decoded::Whole(tally) => Ok(Some((tally, input.finish()?))),
        }
    }
}

/// A running decoder. Dropping it stops the decoder and its download.
pub struct PartDecoder {
    pieces: mpsc::Receiver<EncodedPiece>,
    decoder: tokio::task::JoinHandle<End>,
    gathered: VecDeque<EncodedPiece>,
    /// The room of the piece that is being written.
    in_hand: Option<OwnedSemaphorePermit>,
    end: Option<End>,
    _abandon: DropGuard,
}

impl PartDecoder {
    pub fn open(start: Start) -> PartDecoder {
        let (input, abandon) = start.input();
        PartDecoder::over(input, start, abandon)
    }

    /// Waits for the whole of a small part, unless it unpacks to more than one should: then the feed is
    /// abandoned, and is not whole. Many are downloaded at once, but
    /// each thread that has decoded one keeps memory of its own, so they take turns at that.
    pub async fn gather(start: Start) -> PartDecoder {
        let (mut input, abandon) = start.input();
        input.fetch_whole().await;
        let _turn = start.loader.decoding.clone().acquire_owned().await;
        let mut feed = PartDecoder::over(input, start, abandon);
        let mut bytes = 0;
        while feed.end.is_none() {
            match feed.pieces.recv().await {
                Some(prepared) => {
                    bytes += prepared.piece.text_bytes;
                    feed.gathered.push_back(EncodedPiece { room: None, ..prepared });
                }
                None => feed.end = Some(feed.finish().await),
            }
            if feed.gathered.len() >= QUEUED_PIECES || bytes > QUEUED_BYTES / 2 {
                // Its decoder must not wait for the writer, holding memory and a turn that an earlier part needs.
                (feed.pieces, feed.gathered) = (mpsc::channel(1).1, VecDeque::new());
                break;
            }
        }
        feed
    }

    fn over(input: PartInput, start: Start, abandon: DropGuard) -> PartDecoder {
        let (sender, pieces) = mpsc::channel(QUEUED_PIECES);
        let decoder = tokio::task::spawn_blocking(move || start.decode(input, sender));
        PartDecoder { pieces, decoder, gathered: VecDeque::new(), in_hand: None, end: None, _abandon: abandon }
    }

    pub fn is_whole(&self) -> bool {
        self.end.is_some()
    }

    pub(super) async fn next(&mut self) -> Option<EncodedPiece> {
        self.in_hand = None;
        let mut prepared = match self.gathered.pop_front() {
            None => self.pieces.recv().await?,
            Some(prepared) => prepared,
        };
        self.in_hand = prepared.room.take();
        Some(prepared)
    }

    pub(super) fn next_ready_if(&mut self, is_wanted: impl Fn(&EncodedPiece) -> bool) -> Option<EncodedPiece> {
        if self.gathered.is_empty() {
            self.gathered.extend(self.pieces.try_recv());
        }
        self.gathered.pop_front_if(|prepared| is_wanted(prepared))
    }

    pub(super) async fn finish(&mut self) -> End {
        match self.end.take() {
            Some(end) => end,
            None => (&mut self.decoder).await?,
        }
    }
}
