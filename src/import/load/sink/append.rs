//! Writes each part's rows into the table, in the transaction that marks the part as published.

use super::{LoadUnit, Sink, SinkRows};
use crate::cast::ColumnLocales;
use crate::config::Job;
use crate::db::{Connection, Database, Dialect, RowSource, Table, TableName};
use crate::decode::{DecodeSummary, Piece};
use crate::error::{Kind, Result};
use crate::import::context::PassContext;
use crate::import::ending::Ending;
use crate::import::load::attempt::PartAttempt;
use crate::import::plan::Task;
use crate::import::record;
use crate::import::snapshot::LedgerSnapshot;
use crate::import::survey::findings;
use crate::ledger::{drops, parts};
use crate::model::{Column, Counts, Outcome, PartState, stable_id, text::listed};
use crate::schema::DropFindings;
use crate::table;

pub struct AppendSink;

#[async_trait::async_trait]
impl Sink for AppendSink {
    async fn check_loaded_parts(
        &self,
        pass: PassContext<'_>,
        loaded: &DropFindings,
        locales: &ColumnLocales,
    ) -> Result<()> {
        check_one_reading(&mut pass.importer.connect().await?, pass.table_name, loaded, locales).await
    }

    fn has_checkpoints(&self) -> bool {
        false
    }

    fn tag(&self, table: Option<&Table>, task: &Task) -> Option<i64> {
        // Rows that are added beside an earlier version's get a new tag, so that a reload deletes only the new ones.
        let new_tag = || stable_id(&[&uuid::Uuid::new_v4().to_string()]);
        table.is_some_and(table::has_part_id).then(|| task.part.tag.filter(|_| task.replaces).unwrap_or_else(new_tag))
    }

    async fn begin(&self, db: &mut Connection, table: Option<&Table>, unit: &LoadUnit) -> Result<u64> {
        let Some(table) = table else { return Ok(0) };
        table::hold_shape(db, table).await?;
        let replaced = unit.tasks.iter().filter(|task| task.replaces).map(|task| &*task.part).chain(&unit.retire);
        let (tags, mut removed) = (replaced.filter_map(|part| part.tag).collect::<Vec<_>>(), 0);
        if !tags.is_empty() {
            removed = table::delete_tagged(db, &table.name, &tags).await?;
            parts::delete(db, unit.retire.iter().map(|part| part.id).collect()).await?;
        }
        // A deferred constraint would refuse a row only at the commit, too late to single it out.
        db.execute_any(db.dialect().check_at_once().filter(|_| unit.isolates_refused_rows)).await?;
        Ok(removed)
    }

    fn encode(
        &self,
        dialect: &dyn Dialect,
        _part_id: i64,
        _first_chunk: u64,
        piece: &mut Piece,
        in_slices: bool,
    ) -> SinkRows {
        if in_slices {
            return SinkRows::default();
        }
        SinkRows {
            encoded: vec![dialect.encode(&piece.columns, &std::mem::take(&mut piece.rows))],
            ..SinkRows::default()
        }
    }

    async fn write(
        &self,
        db: &mut Connection,
        table: Option<&Table>,
        columns: &[Column],
        rows: RowSource<'_>,
    ) -> Result<()> {
        match table {
            Some(table) => db.write(&db.dialect().table(&table.name), columns, rows).await,
            None if rows()?.is_none() => Ok(()),
            None => Err(Kind::Changed.error("the table was dropped during the import")),
        }
    }

    fn check_part(&self, job: &Job, attempt: &PartAttempt, decoded: &DecodeSummary) -> Result<()> {
        let part = &attempt.part;
        if !job.max_rejects.admits(part.rows_rejected, part.rows_read) {
            return Err(attempt.too_many_rejects(job));
        }
        findings::check_row_count(
            attempt.task.object.expected_rows,
            part.rows_read,
            !decoded.findings.lacks_sure_header,
        )
    }

    fn finish_part(&self, attempt: &mut PartAttempt, _decoded: &DecodeSummary) {
        let part = &mut attempt.part;
        (part.state, part.tag) = (PartState::Published, attempt.tag);
        (part.live_version, part.rows_live) = (Some(part.version.clone()), part.rows_loaded());
    }

    async fn before_commit(&self, db: &mut Connection, table: Option<&Table>, supplied: &[Column]) -> Result<()> {
        let Some(table) = table else { return Ok(()) };
        table::advance_sequences(db, table, supplied).await
    }

    fn table_counts(&self, loaded: Counts, removed: u64) -> Counts {
        Counts { added: loaded.loaded, removed, ..loaded }
    }

    /// The rows are in the table already, so this only records that all of them are.
    async fn complete(
        &self,
        db: &mut Connection,
        pass: PassContext<'_>,
        snapshot: &LedgerSnapshot,
        found_work: bool,
    ) -> Result<Ending> {
        // Parts that were loaded at the same time could not see one another's findings.
        let findings = findings::read(db, pass.listing, snapshot).await?;
        check_one_reading(db, &snapshot.name, &findings, &findings.locales(&Default::default(), &pass.job.format))
            .await?;

        let totals = parts::totals(db, snapshot.drop.id).await?;
        let (read, rejected) = (totals.read, totals.rejected);
        let counts = self.table_counts(Counts { read, rejected, loaded: read - rejected, ..Counts::default() }, 0);
        let mut drop = record::as_published(pass.listing, &snapshot.drop, counts);
        let columns = snapshot.table.iter().flat_map(|table| &table.columns);
        drop.details.written_columns = columns.map(|column| column.name.clone()).collect();
        let ending = Ending::new(if found_work { Outcome::Published } else { Outcome::Unchanged }, "");
        let ending = record::save_ending(db, pass, snapshot, drop, ending).await?;

        // This drop may have replaced all the parts that were appended from its files with another sheet or scope.
        let mut replaced = drops::overlapping(db, &snapshot.drop).await?;
        replaced.retain(|other| other.source == snapshot.drop.source && other.date == snapshot.drop.date);
        drops::delete_if_empty(db, replaced.iter().map(|other| other.id).collect()).await?;
        Ok(ending)
    }

    /// A server keeps up with appends by itself, and a refresh would add a tenth to the load's time. SQLite does not,
    /// and a table that has just been created has no statistics at all.
    fn outdates_statistics(&self, database: &Database, snapshot: &LedgerSnapshot) -> bool {
        let is_new_table = snapshot.last.is_none() && snapshot.table.as_ref().is_some_and(|table| table.is_ours);
        database.has_one_writer() || is_new_table
    }
}

/// Fails if some parts were appended with another decimal mark or date order than `locales`. Their rows are committed,
/// so only a person can mend that.
async fn check_one_reading(
    db: &mut Connection,
    name: &TableName,
    findings: &DropFindings,
    locales: &ColumnLocales,
) -> Result<()> {
    let Some((contradiction, ids)) = findings.contradicted(locales).into_iter().next() else { return Ok(()) };
    let parts = parts::find(db, ids.to_vec()).await?;
    let mut names: Vec<_> = parts.iter().map(|part| &part.name).collect();
    names.sort();
    let [same, other] = contradiction.settings;
    let has_part_id = db.describe(name).await?.as_ref().is_some_and(table::has_part_id);
    let otherwise = match has_part_id && parts.iter().all(|part| part.tag.is_some()) {
        true => format!("pass {other} --reload to append the drop anew"),
        false => format!(
            "correct those rows yourself: without a _part_id column they cannot be told from others. \
             Or empty the table first, and then pass {other} --reload"
        ),
    };
    Err(Kind::Data
        .error(format!(
            "the rows of {} were appended with {}, and the drop's other parts do not bear that out",
            listed(names),
            contradiction.reading
        ))
        .remedy(format!(
            "If that reading is right, pass {same}. If it is not, {otherwise}. \
             If one file is at fault, upload a corrected one."
        )))
}
