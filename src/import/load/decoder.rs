//! Runs a part's decoder on a blocking thread, a bounded way ahead of the writer.

use super::attempt::PartAttempt;
use super::loader::Loader;
use super::sink::SinkRows;
use crate::decode::{self, DecodeSummary, Decoded, Piece};
use crate::error::{Error, Result, failpoint};
use crate::import::input::{PartInput, file_info};
use crate::model::Batch;
use crate::source::Downloaded;
use std::collections::VecDeque;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

/// How many pieces may wait for the writer.
const QUEUED_PIECES: usize = 6;
/// How many bytes of the file those may come from. A larger piece waits until the writer has finished all before it.
const QUEUED_BYTES: usize = 16 * Batch::FULL;

/// A piece whose rows the sink has encoded. That happens on the decoder's thread, to keep the async threads free.
pub struct EncodedPiece {
    pub piece: Piece,
    /// The number of rows that were not rejected.
    pub row_count: usize,
    pub rows: SinkRows,
    /// The piece's share of `QUEUED_BYTES`.
    room: Option<OwnedSemaphorePermit>,
}

pub struct DecodeRequest {
    loader: Loader,
    attempt: PartAttempt,
    /// The writer sends rows a few at a time, to isolate refused ones or to keep to `max_rate`.
    in_slices: bool,
}

/// How decoding ended. None means that the part needs a survey first.
type DecodeEnd = Result<Option<(DecodeSummary, Downloaded)>>;

impl DecodeRequest {
    pub fn new(loader: &Loader, attempt: &PartAttempt, isolates_refused_rows: bool) -> Self {
        let in_slices = isolates_refused_rows || loader.limiter.is_some();
        DecodeRequest { loader: loader.clone(), attempt: attempt.clone(), in_slices }
    }

    /// Dropping the guard stops the download.
    fn open(&self) -> (PartInput, DropGuard) {
        let (DecodeRequest { loader, attempt, .. }, abandoned) = (self, CancellationToken::new());
        let offset = attempt.part.resume.0.as_ref().map_or(0, |resume| resume.offset());
        let input = PartInput::open(&loader.fetcher, &loader.cache, &attempt.task.object, offset, abandoned.clone());
        (input.counted_in(&loader.progress), abandoned.drop_guard())
    }

    fn decode(self, mut input: PartInput, pieces: mpsc::Sender<EncodedPiece>) -> DecodeEnd {
        let (Loader { target, unreadable, database, sink, .. }, PartAttempt { task, part, tag, .. }) =
            (&self.loader, &self.attempt);
        if let Some(error) = unreadable.get(&task.object.url) {
            return Err(error.clone());
        }
        let (room, runtime) = (Arc::new(Semaphore::new(QUEUED_BYTES)), tokio::runtime::Handle::current());
        let mut chunks = part.chunks;
        let mut send = |mut piece: Piece| {
            failpoint(&format!("decoding-{}", task.object.name))?;
            let room =
                runtime.block_on(room.clone().acquire_many_owned(piece.text_bytes.min(QUEUED_BYTES) as u32)).ok();
            let row_count = piece.rows.len();
            let rows = sink.encode(database.dialect(), part.id, chunks, &mut piece, self.in_slices);
            chunks += rows.chunks;
            pieces.blocking_send(EncodedPiece { piece, row_count, rows, room }).map_err(|_| Error::stopped())
        };
        let ranges = input.ranges();
        let file = file_info(&task.object).with_ranges(ranges.as_deref());
        match decode::decode(&mut input, file, target, *tag, part.resume.0.as_deref(), &mut send)? {
            Decoded::NeedsSurvey => Ok(None),
            Decoded::Whole(decoded) => Ok(Some((decoded, input.finish()?))),
        }
    }
}

/// A running decoder. Dropping it stops the decoder and its download.
pub struct PartDecoder {
    pieces: mpsc::Receiver<EncodedPiece>,
    thread: tokio::task::JoinHandle<DecodeEnd>,
    /// Pieces that have been taken from the channel and not yet handed out.
    buffer: VecDeque<EncodedPiece>,
    /// The share of `QUEUED_BYTES` of the piece that is being written.
    room_in_use: Option<OwnedSemaphorePermit>,
    end: Option<DecodeEnd>,
    _abandon: DropGuard,
}

impl PartDecoder {
    pub fn streaming(request: DecodeRequest) -> Self {
        let (input, abandon) = request.open();
        PartDecoder::spawn(input, request, abandon)
    }

    /// Decodes all of a small part into memory. Returns None if it unpacks to too much, because its decoder would then
    /// wait for the writer while holding a turn that an earlier part of the group needs.
    pub async fn buffered(request: DecodeRequest) -> Option<Self> {
        let (mut input, abandon) = request.open();
        input.fetch_whole().await;
        // Many parts are downloaded at once, but few are decoded, since every thread that decodes keeps memory of its own.
        let _turn = request.loader.decoding.clone().acquire_owned().await;
        let (mut decoder, mut bytes) = (PartDecoder::spawn(input, request, abandon), 0);
        while let Some(encoded) = decoder.pieces.recv().await {
            bytes += encoded.piece.text_bytes;
            decoder.buffer.push_back(EncodedPiece { room: None, ..encoded });
            if decoder.buffer.len() >= QUEUED_PIECES || bytes > QUEUED_BYTES / 2 {
                return None;
            }
        }
        decoder.end = Some(decoder.finish().await);
        Some(decoder)
    }

    fn spawn(input: PartInput, request: DecodeRequest, abandon: DropGuard) -> Self {
        let (sender, pieces) = mpsc::channel(QUEUED_PIECES);
        let thread = tokio::task::spawn_blocking(move || request.decode(input, sender));
        PartDecoder { pieces, thread, buffer: VecDeque::new(), room_in_use: None, end: None, _abandon: abandon }
    }

    /// Whether the whole part has been decoded into memory.
    pub fn is_buffered(&self) -> bool {
        self.end.is_some()
    }

    pub async fn next(&mut self) -> Option<EncodedPiece> {
        self.room_in_use = None;
        let mut encoded = match self.buffer.pop_front() {
            None => self.pieces.recv().await?,
            Some(encoded) => encoded,
        };
        self.room_in_use = encoded.room.take();
        Some(encoded)
    }

    /// Takes the next piece if it is ready now and is wanted.
    pub fn next_ready_if(&mut self, is_wanted: impl Fn(&EncodedPiece) -> bool) -> Option<EncodedPiece> {
        if self.buffer.is_empty() {
            self.buffer.extend(self.pieces.try_recv());
        }
        self.buffer.pop_front_if(|encoded| is_wanted(encoded))
    }

    pub async fn finish(&mut self) -> DecodeEnd {
        match self.end.take() {
            Some(end) => end,
            None => (&mut self.thread).await?,
        }
    }
}
