//! Sends parts' rows from their decoders to the sink, within one transaction.

use super::attempt::PartAttempt;
use super::decoder::{EncodedPiece, PartDecoder};
use super::loader::Loader;
use crate::db::{Connection, Encoded};
use crate::decode::Piece;
use crate::error::{Error, Kind, Result, failpoint};
use crate::ledger::{Json, Part, details, jobs, parts};
use crate::model::{Batch, Column, PART_ID, Reject, Values};
use crate::schema::Findings;
use jiff::Timestamp;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Rows are gathered until there are enough to be worth a round trip.
const WRITE_BYTES: usize = 2 * Batch::FULL;
/// How much more of a part is read once it has too many rejects, in order to list its other rejects too.
const READ_AFTER_FAILING: usize = 32 << 20;
const PAUSE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Why a part was not written to its end.
pub enum Abort {
    /// The part itself is at fault, and its record will say so.
    Part(Error),
    NeedsSurvey,
    /// The database failed or refused a row, the job was paused, or the pass has to start over.
    Other(Error),
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Abort::Other(error)
    }
}

pub struct PartWriter<'a> {
    loader: &'a Loader,
    pub db: &'a mut Connection,
    isolates_refused_rows: bool,
    /// Rows that are encoded and not yet sent, and the columns that they have.
    waiting: Vec<Encoded>,
    columns: Arc<[Column]>,
    /// Every column that any part has had.
    supplied: Vec<Column>,
    /// The findings of finished parts, which are saved with the commit.
    findings: Vec<(i64, Findings)>,
    pause_checked: Instant,
}

impl<'a> PartWriter<'a> {
    pub fn new(loader: &'a Loader, db: &'a mut Connection, isolates_refused_rows: bool) -> Self {
        PartWriter {
            loader,
            db,
            isolates_refused_rows,
            waiting: Vec::new(),
            columns: Arc::default(),
            supplied: Vec::new(),
            findings: Vec::new(),
            pause_checked: Instant::now(),
        }
    }

    /// Writes one part, and leaves its finished record in `attempt`. A buffered part is written only if all of it is good.
    pub async fn write_part(&mut self, mut decoder: PartDecoder, attempt: &mut PartAttempt) -> Result<(), Abort> {
        let Loader { job, sink, progress, .. } = self.loader;
        let has_checkpoints = sink.has_checkpoints() && attempt.task.object.is_resumable();
        let (mut held_back, mut since_checkpoint, mut since_failing) = (Vec::new(), 0, 0);
        while let Some(mut encoded) = self.db.while_alive(decoder.next()).await? {
            let piece = &mut encoded.piece;
            let (resume, text_bytes, columns) = (piece.resume.take(), piece.text_bytes, piece.columns.clone());
            attempt.part.rows_read += (encoded.row_count + piece.rejected_rows.len()) as u64;
            attempt.part.chunks += encoded.rows.chunks;
            attempt.reject(piece.rejected_rows.len(), piece.rejects.drain(..));
            progress.rows_done.add(encoded.row_count as u64);
            if attempt.exceeds_reject_count(job) {
                since_failing += text_bytes;
                if since_failing > READ_AFTER_FAILING {
                    return Err(Abort::Part(attempt.too_many_rejects(job)));
                }
            } else if decoder.is_buffered() {
                held_back.push(encoded);
            } else {
                self.write_piece(encoded, attempt).await?;
                if self.is_worth_sending() {
                    self.stream(&mut decoder, attempt).await?;
                }
                failpoint("mid-part")?;
                since_checkpoint += text_bytes as u64;
                if has_checkpoints && resume.is_some() && since_checkpoint + 2 * text_bytes as u64 > job.checkpoint {
                    (attempt.part.resume, attempt.part.staged_columns) = (Json(resume.map(Box::new)), Json(columns));
                    self.checkpoint(attempt).await?;
                    since_checkpoint = 0;
                }
            }
        }

        let end = self.db.while_alive(decoder.finish()).await?;
        let (decoded, downloaded) = end.map_err(Abort::Part)?.ok_or(Abort::NeedsSurvey)?;
        if attempt.exceeds_reject_count(job) {
            return Err(Abort::Part(attempt.too_many_rejects(job)));
        }
        sink.check_part(job, attempt, &decoded).map_err(Abort::Part)?;
        for encoded in held_back {
            self.write_piece(encoded, attempt).await?;
        }
        if self.is_worth_sending() {
            self.send_waiting().await?;
        }

        attempt.part = Part {
            finished_at: Some(Timestamp::now()),
            error: None,
            retry_at: None,
            resume: Json(None),
            digest: downloaded.digest,
            size: downloaded.size,
            ..attempt.part.clone()
        };
        sink.finish_part(attempt, &decoded);
        self.findings.extend((decoded.findings != Findings::default()).then_some((attempt.part.id, decoded.findings)));
        attempt.notes = decoded.reading.notes;
        Ok(())
    }

    /// Sends all that still belongs in the transaction.
    pub async fn finish(mut self) -> Result<()> {
        self.flush().await?;
        self.loader.sink.before_commit(self.db, self.loader.table.as_deref(), &self.supplied).await
    }

    async fn write_piece(&mut self, encoded: EncodedPiece, attempt: &mut PartAttempt) -> Result<(), Abort> {
        let EncodedPiece { piece, row_count, rows, .. } = encoded;
        attempt.copied.extend(rows.copied);
        if self.columns != piece.columns {
            self.send_waiting().await?;
            self.columns = piece.columns.clone();
            let new: Vec<_> = piece.columns.iter().filter(|column| !self.supplied.contains(column)).cloned().collect();
            self.supplied.extend(new);
        }
        let portion = self.loader.limiter.as_ref().map_or(row_count, |limiter| limiter.portion()).max(1);
        for range in (0..row_count).step_by(portion).map(|start| start..row_count.min(start + portion)) {
            if let Some(limiter) = &self.loader.limiter {
                self.db.while_alive(tokio::time::sleep_until(limiter.reserve(range.len()))).await?;
            }
            if self.pause_checked.elapsed() > PAUSE_CHECK_INTERVAL {
                jobs::fail_if_paused(self.db, &self.loader.job.name).await?;
                self.pause_checked = Instant::now();
            }
            match (rows.encoded.is_empty(), self.isolates_refused_rows) {
                (true, true) => self.write_or_reject(&piece, range, attempt).await?,
                (true, false) => self.write_range(&piece, range).await?,
                (false, _) => {}
            }
        }
        self.waiting.extend(rows.encoded);
        Ok(())
    }

    fn is_worth_sending(&self) -> bool {
        self.waiting.iter().map(Encoded::size).sum::<usize>() >= WRITE_BYTES
    }

    /// Sends what is waiting, and keeps that statement going for as long as the decoder has more pieces ready. It ends
    /// at a piece with rejects or staged chunks, which need bookkeeping, and when it is time to look for a pause.
    async fn stream(&mut self, decoder: &mut PartDecoder, attempt: &mut PartAttempt) -> Result<()> {
        let (loader, until) = (self.loader, self.pause_checked + PAUSE_CHECK_INTERVAL);
        let mut more = || {
            let mut encoded = decoder.next_ready_if(|encoded| {
                !loader.sink.has_checkpoints() && encoded.piece.rejected_rows.is_empty() && Instant::now() < until
            })?;
            attempt.part.rows_read += encoded.row_count as u64;
            loader.progress.rows_done.add(encoded.row_count as u64);
            encoded.rows.encoded.pop()
        };
        self.send(&mut more).await
    }

    async fn flush(&mut self) -> Result<()> {
        self.send_waiting().await?;
        details::save(self.db, &std::mem::take(&mut self.findings)).await
    }

    async fn send_waiting(&mut self) -> Result<()> {
        self.send(&mut || None).await
    }

    /// Sends what is waiting, and in the same statement whatever `more` has ready by then.
    async fn send(&mut self, more: &mut (dyn FnMut() -> Option<Encoded> + Send)) -> Result<()> {
        let mut waiting = std::mem::take(&mut self.waiting).into_iter();
        let mut rows = || Ok(waiting.next().or_else(&mut *more));
        self.loader.sink.write(self.db, self.loader.table.as_deref(), &self.columns, &mut rows).await
    }

    async fn write_range(&mut self, piece: &Piece, range: Range<usize>) -> Result<()> {
        self.waiting.push(self.db.dialect().encode(&piece.columns, &piece.rows.slice(range)));
        self.send_waiting().await
    }

    /// No database says reliably which row of many it refused, so a refused range is cut up until one row is left.
    async fn write_or_reject(
        &mut self,
        piece: &Piece,
        range: Range<usize>,
        attempt: &mut PartAttempt,
    ) -> Result<(), Abort> {
        let mut ranges = vec![range];
        while let Some(range) = ranges.pop() {
            self.db.savepoint().await?;
            let refusal = match self.write_range(piece, range.clone()).await {
                Err(error) if error.kind.is_refusal() => error,
                written => {
                    written?;
                    self.db.release_savepoint().await?;
                    continue;
                }
            };
            self.db.rollback_to_savepoint().await?;
            if range.len() > 1 {
                let step = range.len().div_ceil(8);
                ranges.extend(range.clone().step_by(step).rev().map(|start| start..range.end.min(start + step)));
                continue;
            }
            attempt.reject(1, [refused_row(piece, range.start, &refusal.message)]);
            if attempt.exceeds_reject_count(&self.loader.job) {
                return Err(Abort::Part(attempt.too_many_rejects(&self.loader.job)));
            }
        }
        Ok(())
    }

    /// Commits what is staged so far, and takes the part's lock again.
    async fn checkpoint(&mut self, attempt: &mut PartAttempt) -> Result<()> {
        self.flush().await?;
        attempt.save_rejects(self.db).await?;
        parts::save(self.db, std::slice::from_ref(&attempt.part)).await?;
        self.db.commit().await?;
        failpoint("after-checkpoint")?;
        self.db.begin().await?;
        jobs::fail_if_paused(self.db, &self.loader.job.name).await?;
        // The saved record is read back for later comparisons, because the ledger does not keep every field of a column.
        let locked = parts::try_lock(self.db, vec![attempt.part.id]).await?.pop();
        let is_ours = |part: &Part| {
            (part.attempts, part.chunks, part.started_at, part.state)
                == (attempt.part.attempts, attempt.part.chunks, attempt.part.started_at, attempt.part.state)
        };
        attempt.saved = locked
            .filter(is_ours)
            .ok_or_else(|| Kind::StartOver.error("another process took a part over at its checkpoint"))?;
        attempt.kept = attempt.saved.clone();
        Ok(())
    }
}

/// Describes a row that the database refused. If the database's message names a column, the reject is for that column.
fn refused_row(piece: &Piece, index: usize, reason: &str) -> Reject {
    let cells: Vec<_> = piece
        .columns
        .iter()
        .zip(Values(piece.rows.row(index)))
        .filter(|(column, _)| column.name != PART_ID)
        .map(|(column, value)| (&column.name, value.spelled(&column.kind)))
        .collect();
    let words: Vec<_> = reason.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let is_named = |name: &str| words.iter().any(|word| *word == name || word.contains(&format!("_{name}_")));
    match cells.iter().filter(|(name, _)| is_named(name)).max_by_key(|(name, _)| name.len()) {
        Some((name, value)) => Reject::new(piece.numbers[index], name, value, reason),
        None => Reject::new(
            piece.numbers[index],
            "",
            &cells.iter().map(|(_, value)| value.as_str()).collect::<Vec<_>>().join(","),
            reason,
        ),
    }
}
