//! A part's rows, from its decoder to the database.

use super::feed::{EncodedPiece, PartDecoder};
use super::loading::{PartAttempt, check_promise};
use super::transaction::{Abort, Loader};
use crate::config::Limit;
use crate::db::{Connection, Encoded};
use crate::decode::{Findings, Piece};
use crate::error::{Result, failpoint};
use crate::ledger::staging::{self};
use crate::ledger::{Json, Part, details, parts};
use crate::model::{Batch, Column, PartState, Reject, Values};
use jiff::Timestamp;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Rows are gathered until they are worth a round trip.
const WRITE_BYTES: usize = 2 * Batch::FULL;
/// How much more of a part is read once it has failed, to list its other rejects.
const READ_AFTER_FAILING: usize = 32 << 20;
const PAUSE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct PartWriter<'a> {
    loader: &'a Loader,
    pub db: &'a mut Connection,
    /// Encoded and not yet sent, with their columns.
    waiting: Vec<Encoded>,
    columns: Arc<[Column]>,
    supplied: Vec<Column>,
    /// What the finished parts have shown, not yet saved.
    findings: Vec<(i64, Findings)>,
    pause_checked: Instant,
}

impl<'a> PartWriter<'a> {
    pub fn new(loader: &'a Loader, db: &'a mut Connection) -> Self {
        PartWriter {
            loader,
            db,
            waiting: Vec::new(),
            columns: Arc::default(),
            supplied: Vec::new(),
            findings: Vec::new(),
            pause_checked: Instant::now(),
        }
    }

    /// Leaves `loading` as the part is to be saved. Of a whole feed, nothing is written unless all of it is good.
    pub async fn write_part(
        &mut self,
        mut feed: PartDecoder,
        loading: &mut PartAttempt,
        isolates_refused_rows: bool,
    ) -> Result<(), Abort> {
        let job = &self.loader.job;
        let is_doomed =
            |loading: &PartAttempt| matches!(job.max_rejects, Limit::Rows(most) if loading.part.rows_rejected > most);
        let (is_whole, mut held) = (feed.is_whole(), Vec::new());
        let (mut since_checkpoint, mut since_doomed) = (0, 0);
        while let Some(mut prepared) = self.db.while_alive(feed.next()).await? {
            let piece = &mut prepared.piece;
            let (resume, text_bytes, columns) = (
                piece.resume.take().filter(|_| loading.task.object.is_resumable()),
                piece.text_bytes,
                piece.columns.clone(),
            );
            loading.part.rows_read += (prepared.rows + piece.rejected_rows.len()) as u64;
            loading.part.chunks += if job.mode.is_staged() { prepared.encoded.len() as u64 } else { 0 };
            loading.reject(piece.rejected_rows.len(), piece.rejects.drain(..));
            self.loader.progress.rows_done.add(prepared.rows as u64);
            if is_doomed(loading) {
                since_doomed += text_bytes;
                if since_doomed > READ_AFTER_FAILING {
                    return Err(Abort::Part(loading.too_many_rejects(job)));
                }
            } else if is_whole {
                held.push(prepared);
            } else {
                self.write_piece(prepared, loading, isolates_refused_rows).await?;
                if self.is_worth_sending() {
                    self.stream(&mut feed, loading).await?;
                }
                failpoint("mid-part")?;
                since_checkpoint += text_bytes as u64;
                if job.mode.is_staged() && resume.is_some() && since_checkpoint + 2 * text_bytes as u64 > job.checkpoint
                {
                    (loading.part.resume, loading.part.staged_columns) = (Json(resume.map(Box::new)), Json(columns));
                    self.checkpoint(loading).await?;
                    since_checkpoint = 0;
                }
            }
        }

        let (tally, downloaded) =
            self.db.while_alive(feed.finish()).await?.map_err(Abort::Part)?.ok_or(Abort::NeedsSurvey)?;
        let part = &loading.part;
        // A staged drop's share of rejects is known only once all its parts are in.
        if is_doomed(loading) || !(job.mode.is_staged() || job.max_rejects.admits(part.rows_rejected, part.rows_read)) {
            return Err(Abort::Part(loading.too_many_rejects(job)));
        }
        if !job.mode.is_staged() {
            let has_sure_header = !tally.findings.lacks_sure_header;
            check_promise(loading.task.object.expected_rows, part.rows_read, has_sure_header).map_err(Abort::Part)?;
        }
        for prepared in held {
            self.write_piece(prepared, loading, isolates_refused_rows).await?;
        }
        if self.is_worth_sending() {
            self.send_waiting().await?;
        }

        let part = Part {
            finished_at: Some(Timestamp::now()),
            error: None,
            retry_at: None,
            resume: Json(None),
            digest: downloaded.digest,
            size: downloaded.size,
            ..loading.part.clone()
        };
        loading.part = match job.mode.is_staged() {
            true => Part {
                state: PartState::Staged,
                staged_columns: tally.columns.map_or(part.staged_columns.clone(), Json),
                ..part
            },
            false => Part {
                state: PartState::Published,
                live_version: Some(part.version.clone()),
                rows_live: part.rows_loaded(),
                tag: loading.tag,
                ..part
            },
        };
        self.findings.extend((tally.findings != Findings::default()).then_some((loading.part.id, tally.findings)));
        loading.notes = tally.reading.notes;
        Ok(())
    }

    async fn write_piece(
        &mut self,
        prepared: EncodedPiece,
        loading: &mut PartAttempt,
        isolates_refused_rows: bool,
    ) -> Result<(), Abort> {
        let EncodedPiece { piece, rows, encoded, copied, .. } = prepared;
        loading.copied.extend(copied);
        if !self.loader.job.mode.is_staged() && self.columns != piece.columns {
            self.send_waiting().await?;
            self.columns = piece.columns.clone();
            let new: Vec<_> = piece.columns.iter().filter(|column| !self.supplied.contains(column)).cloned().collect();
            self.supplied.extend(new);
        }
        let portion = self.loader.limiter.as_ref().map_or(rows, |limiter| limiter.portion()).max(1);
        for range in (0..rows).step_by(portion).map(|start| start..rows.min(start + portion)) {
            if let Some(limiter) = &self.loader.limiter {
                self.db.while_alive(tokio::time::sleep_until(limiter.reserve(range.len()))).await?;
            }
            if self.pause_checked.elapsed() > PAUSE_CHECK_INTERVAL {
                self.loader.obey_pause(self.db).await?;
                self.pause_checked = Instant::now();
            }
            if isolates_refused_rows && encoded.is_empty() {
                self.write_or_reject(&piece, range, loading).await?;
            } else if encoded.is_empty() {
                self.write_range(&piece, range).await?;
            }
        }
        self.waiting.extend(encoded);
        Ok(())
    }

    /// The columns that the appended parts have supplied.
    pub fn supplied(self) -> Vec<Column> {
        self.supplied
    }

    fn is_worth_sending(&self) -> bool {
        self.waiting.iter().map(Encoded::size).sum::<usize>() >= WRITE_BYTES
    }

    /// Keeps one statement going for as long as the decoder stays ahead with rows that need no other step.
    async fn stream(&mut self, feed: &mut PartDecoder, loading: &mut PartAttempt) -> Result<()> {
        let (loader, until) = (self.loader, self.pause_checked + PAUSE_CHECK_INTERVAL);
        let mut more = || {
            let mut prepared = feed.next_ready_if(|prepared| {
                !loader.job.mode.is_staged() && prepared.piece.rejected_rows.is_empty() && Instant::now() < until
            })?;
            loading.part.rows_read += prepared.rows as u64;
            loader.progress.rows_done.add(prepared.rows as u64);
            prepared.encoded.pop()
        };
        self.send(&mut more).await
    }

    /// Sends all that belongs in the commit.
    pub async fn flush(&mut self) -> Result<()> {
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
        match &self.loader.table {
            Some(table) if !self.loader.job.mode.is_staged() => {
                self.db.write(&self.db.dialect().table(&table.name), &self.columns, &mut rows).await
            }
            _ => staging::write(self.db, &mut rows).await,
        }
    }

    async fn write_range(&mut self, piece: &Piece, range: std::ops::Range<usize>) -> Result<()> {
        self.waiting.push(self.db.dialect().encode(&piece.columns, &piece.rows.slice(range)));
        self.send_waiting().await
    }

    /// No database says reliably which row of many it refused, so a refused range is cut up until one row is left.
    async fn write_or_reject(
        &mut self,
        piece: &Piece,
        range: std::ops::Range<usize>,
        loading: &mut PartAttempt,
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
            loading.reject(1, [refused_row(piece, range.start, &refusal.message)]);
            if matches!(self.loader.job.max_rejects, Limit::Rows(most) if loading.part.rows_rejected > most) {
                return Err(Abort::Part(loading.too_many_rejects(&self.loader.job)));
            }
        }
        Ok(())
    }

    /// Commits what is staged so far, and takes the part's lock again.
    async fn checkpoint(&mut self, loading: &mut PartAttempt) -> Result<(), Abort> {
        self.flush().await?;
        loading.save_rejects(self.db).await?;
        parts::save(self.db, std::slice::from_ref(&loading.part)).await?;
        self.db.commit().await?;
        failpoint("after-checkpoint")?;
        self.db.begin().await?;
        self.loader.obey_pause(self.db).await?;
        // What was saved is read back, because the ledger keeps less of a column than memory does.
        let locked = parts::try_lock(self.db, vec![loading.part.id]).await?.pop();
        let is_ours = |part: &Part| {
            (part.attempts, part.chunks, part.started_at, part.state)
                == (loading.part.attempts, loading.part.chunks, loading.part.started_at, loading.part.state)
        };
        loading.saved = locked.filter(is_ours).ok_or(Abort::Overtaken)?;
        loading.kept = loading.saved.clone();
        Ok(())
    }
}

/// Blames the column that the database's message names, if it names one.
fn refused_row(piece: &Piece, index: usize, reason: &str) -> Reject {
    let cells: Vec<_> = piece
        .columns
        .iter()
        .zip(Values(piece.rows.row(index)))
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
