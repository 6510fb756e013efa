//! Casts a sample's rows as an import would, runs the job's `select` over them, and reports what would fail.

use super::forecast::{Forecast, as_stored, new_table};
use crate::config::NewColumns;
use crate::db::{Connection, Table};
use crate::decode::{self, Decoded, Piece};
use crate::error::{Kind, Result};
use crate::import::context::PassContext;
use crate::import::evolve::select_target::parse_query;
use crate::import::evolve::untyped::{self, UNTYPED};
use crate::import::input::{DownloadCache, PartInput, file_info};
use crate::import::plan::holds::uneven_columns;
use crate::import::snapshot::LedgerSnapshot;
use crate::import::summary::Failure;
use crate::import::survey::findings::check_row_count;
use crate::import::{evolve, publish};
use crate::ledger::{Json, Part};
use crate::model::{Column, Counts, Hold, Reject};
use crate::schema::{Target, find_column};
use crate::source::Object;
use crate::table::select::Select;
use crate::table::{Conformer, Incoming, Publication};
use serde::Serialize;
use std::sync::Arc;

/// What an import of the sample would come to.
#[derive(Debug, Default, Serialize)]
pub struct Rehearsal {
    /// The rows that would be rejected, whether or not `max_rejects` allows that.
    pub rejected: u64,
    pub first_reject: Option<String>,
    /// The names and types of the columns that the job's `select` gives.
    pub selected_columns: Vec<String>,
    /// Why the drop would be held, for reasons that lie in its files alone.
    pub held: Option<String>,
    pub failures: Vec<Failure>,
}

/// What casting one part came to.
#[derive(Default)]
struct CastPart {
    part: Part,
    first_reject: Option<Reject>,
}

impl Rehearsal {
    /// Fails with the error that the whole drop would fail with. The failures of single parts are collected.
    pub async fn run(
        &mut self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        forecast: Forecast,
        cache: &Arc<DownloadCache>,
        sample: &[Object],
    ) -> Result<()> {
        let (job, Forecast { table, target, unreadable }) = (pass.job, forecast);
        let (fetcher, target) = (pass.importer.fetcher(pass.request).await?, Arc::new(target));
        let (mut parts, mut counts, mut rows) =
            (Vec::new(), Counts::default(), job.select.as_ref().map(|_| Incoming::unhashed()));
        for object in sample {
            let cast = match unreadable.iter().find(|(other, _)| other.url == object.url) {
                Some((_, error)) => Err(error.clone()),
                None => {
                    let input = PartInput::open(&fetcher, cache, object, 0, pass.importer.stop.clone());
                    let (object, target, mut kept) = (object.clone(), target.clone(), rows.take());
                    let casting = move || (cast_part(input, &object, &target, kept.as_mut()), kept);
                    let (cast, kept) = tokio::task::spawn_blocking(casting).await?;
                    rows = kept;
                    cast
                }
            };
            match cast.and_then(|cast| self.count(pass, cast, &mut counts)) {
                Ok(part) => parts.push(Arc::new(part)),
                Err(error) => self.failures.push(Failure { part: object.name.clone(), error: error.to_string() }),
            }
        }
        if !self.failures.is_empty() || !pass.rules().is_idempotent {
            return Ok(());
        }

        self.check_rejects(pass, counts)?;
        match uneven_columns(job, &parts) {
            Some(reason) if !pass.rules().replaces_scope => return Err(Kind::Data.error(reason)),
            reason => self.held = reason.filter(|_| !pass.allows(Hold::Columns)),
        }
        let is_supplied = |column: &&Column| {
            parts.iter().flat_map(|part| part.staged_columns.0.iter()).any(|other| other.name == column.name)
        };
        match (rows, table) {
            _ if counts.read == 0 => {
                let is_held = pass.rules().replaces_scope
                    && !pass.allows(Hold::Empty)
                    && sample.len() == pass.listing.parts.len();
                self.held = is_held.then(|| "it has no rows".into());
                Ok(())
            }
            (Some(rows), table) => {
                db.begin_reading().await?;
                let selected = self.select(db, pass, snapshot, table, &target.columns, rows).await;
                db.rollback().await;
                counts.rejected += selected?;
                self.check_rejects(pass, counts)
            }
            (None, Some(table)) => {
                let columns = table.columns.iter().filter(is_supplied).cloned().collect();
                Publication::new(db.dialect(), job, table.clone(), columns, &pass.scope(&table)?, None).map(drop)
            }
            (None, None) => Ok(()),
        }
    }

    /// Adds a part to the counts. Where each part is committed by itself, its own rejects may fail it.
    fn count(&mut self, pass: PassContext<'_>, cast: CastPart, counts: &mut Counts) -> Result<Part> {
        let CastPart { part, first_reject } = cast;
        (counts.read, counts.rejected) = (counts.read + part.rows_read, counts.rejected + part.rows_rejected);
        self.rejected = counts.rejected;
        let Some(first) = first_reject else { return Ok(part) };
        self.first_reject.get_or_insert_with(|| format!("{}: {first}", part.name));
        if !pass.rules().is_idempotent {
            let own = Counts { read: part.rows_read, rejected: part.rows_rejected, ..Counts::default() };
            publish::check_rejects(own, pass.job.max_rejects, &first.to_string())?;
        }
        Ok(part)
    }

    fn check_rejects(&mut self, pass: PassContext<'_>, counts: Counts) -> Result<()> {
        self.rejected = counts.rejected;
        publish::check_rejects(counts, pass.job.max_rejects, self.first_reject.as_deref().unwrap_or_default())
    }

    /// Runs the query in a temporary table, and returns how many rows of its result would be rejected.
    async fn select(
        &mut self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        table: Option<Table>,
        staged: &[Column],
        mut rows: Incoming,
    ) -> Result<u64> {
        let (job, Some(query)) = (pass.job, parse_query(pass)?) else { return Ok(0) };
        let may_have_key = !job.key.is_empty() || table.as_ref().is_some_and(|table| !table.primary_key.is_empty());
        let select = Select::prepare(db, query, staged.iter().map(untyped::plain).collect(), may_have_key).await?;
        select.check_comparisons(staged.iter().filter(|column| column.kind.is_text() && column.kind != UNTYPED))?;
        let inferred = select.infer_columns(db, &mut rows.rows, &job.format).await?;
        let inferred: Vec<_> = inferred.into_iter().map(|(column, _)| column).collect();
        self.selected_columns = inferred.iter().map(|column| format!("{} {}", column.name, column.kind)).collect();

        let mut table = table.map_or_else(|| new_table(pass, snapshot, &inferred), Ok)?;
        if evolve::new_columns_policy(job, &table) == NewColumns::Add {
            let added: Vec<_> =
                select.passed_on().filter(|column| find_column(&table.columns, &column.name).is_none()).collect();
            table.columns.extend(added.iter().map(|column| as_stored(pass, column)));
        }
        let scope = pass.scope(&table)?;
        let columns = select.supplied(&table, &scope, job.new_columns)?;
        let publication = Publication::new(db.dialect(), job, table, columns, &scope, None)?;
        let selected = select.publishable(db, rows, &publication, &scope, &job.format).await?;
        // An import would widen such columns and run the query again, so their rejects do not count.
        if !selected.too_narrow.is_empty() {
            return Ok(0);
        }
        if let Some(first) = selected.rejects.first() {
            self.first_reject.get_or_insert_with(|| format!("the result of select: {first}"));
        }
        Ok(selected.rejected)
    }
}

/// Casts one part's rows. They are added to `kept`, in all the target's columns, if there is a `select` to read them.
fn cast_part(
    mut input: PartInput,
    object: &Object,
    target: &Target,
    mut kept: Option<&mut Incoming>,
) -> Result<CastPart> {
    let mut cast = CastPart::default();
    let mut take = |piece: Piece| {
        cast.part.rows_read += (piece.rows.len() + piece.rejected_rows.len()) as u64;
        cast.part.rows_rejected += piece.rejected_rows.len() as u64;
        cast.first_reject = cast.first_reject.take().or(piece.rejects.into_iter().next());
        let Some(kept) = &mut kept else { return Ok(()) };
        match Conformer::new(&piece.columns, &target.columns, &target.format) {
            Some(mut conformer) => kept.rows.push_batch(&conformer.conform(&piece.rows)?),
            None => kept.rows.push_batch(&piece.rows),
        }
    };
    let ranges = input.ranges();
    let file = file_info(object).with_ranges(ranges.as_deref());
    let Decoded::Whole(decoded) = decode::decode(&mut input, file, target, Some(0), None, &mut take)? else {
        return Err(Kind::Bug.error("a part still needs a survey after one"));
    };
    check_row_count(object.expected_rows, cast.part.rows_read, !decoded.findings.lacks_sure_header)?;
    (cast.part.name, cast.part.staged_columns) = (object.name.clone(), Json(decoded.columns.unwrap_or_default()));
    Ok(cast)
}
