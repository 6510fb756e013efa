//! Shows how a drop's files read, and predicts whether an import would take them, without writing anything.
//!
//! The prediction covers the files, the job's settings and the table's columns. It leaves out what depends on the
//! table's rows, such as the hold `shrink` or a unique index.

mod forecast;
mod rehearsal;

pub use rehearsal::Rehearsal;

use super::context::PassContext;
use super::importer::Importer;
use super::input::DownloadCache;
use super::log::RunLog;
use super::plan::gate::Gate;
use super::plan::{ChangeTracker, Plan};
use super::request::Request;
use super::snapshot::LedgerSnapshot;
use super::survey;
use crate::config::{DatabaseUrl, Job};
use crate::db::{Connection, Database, Table};
use crate::error::{Error, Kind, Result};
use crate::format::Reading;
use crate::ledger::{self, DropRecord};
use crate::model::{Column, ColumnType, DropDate, Outcome};
use crate::schema::{Target, find_column};
use crate::source::{Listing, Object};
use crate::table;
use jiff::Timestamp;
use serde::Serialize;
use std::{collections::BTreeMap, sync::Arc};

/// Parts are surveyed, each to its end, until this much of the drop has been read.
const MOST_SURVEYED_BYTES: u64 = 256 << 20;

#[derive(Debug, Default, Serialize)]
pub struct Inspection {
    pub source: String,
    pub parts: Vec<InspectedPart>,
    pub is_complete: bool,
    pub gate: String,
    #[serde(flatten)]
    pub reading: Reading,
    pub surveyed_parts: usize,
    /// Only the first `surveyed_parts` were read, so the rest may yet fail.
    pub is_sample: bool,
    pub rows: u64,
    pub table_exists: bool,
    pub columns: Vec<InspectedColumn>,
    pub first_rows: Vec<BTreeMap<String, String>>,
    #[serde(flatten)]
    pub rehearsal: Rehearsal,
    /// Why the drop as a whole would fail.
    pub error: Option<String>,
    #[serde(skip)]
    pub is_usage_error: bool,
    /// The gate is closed, and waiting for the files to be quiet would not open it.
    #[serde(skip)]
    lacks_files: bool,
    #[serde(skip)]
    is_absent: bool,
}

impl Inspection {
    /// How an import would end.
    pub fn outcome(&self) -> Outcome {
        if self.is_absent {
            Outcome::Absent
        } else if self.error.is_some() || !self.rehearsal.failures.is_empty() {
            Outcome::Failed
        } else if self.lacks_files {
            Outcome::Incomplete
        } else if self.rehearsal.held.is_some() {
            Outcome::Held
        } else {
            Outcome::Published
        }
    }

    fn fail(&mut self, error: Error) {
        (self.is_usage_error, self.error) = (error.kind == Kind::Usage, Some(error.to_string()));
    }
}

#[derive(Debug, Serialize)]
pub struct InspectedPart {
    pub name: String,
    pub bytes: u64,
    pub modified: Timestamp,
}

#[derive(Debug, Serialize)]
pub struct InspectedColumn {
    pub header: String,
    pub column: String,
    /// The type that its values call for.
    #[serde(rename = "type")]
    pub kind: String,
    /// The type that the table has for it.
    pub table_type: Option<String>,
}

impl Importer {
    /// Looks for the job's table only if `with_table`.
    pub async fn inspect(&self, date: Option<DropDate>, with_table: bool) -> Result<Inspection> {
        let (job, request) = (&*self.job, &Request { date, ..Request::default() });
        let (listing, source) = (&self.list(request).await?, request.place(job));
        if listing.is_absent() {
            return Ok(Inspection {
                gate: self.describe_absence(request).await,
                source,
                is_absent: true,
                ..Inspection::default()
            });
        }
        let mut db = match (with_table || job.select.is_some()) && self.database.exists() {
            true => self.database.connect().await?,
            false => empty_database().await?,
        };
        let table_name = &db.resolve(&table::parse_name(&job.table)?).await?;
        let existing = if with_table { db.describe(table_name).await? } else { None };
        let (observation, log) =
            (ChangeTracker::default().observe(0, listing, Timestamp::now()), &RunLog::new(job.name.clone(), None));
        let pass = PassContext { importer: self, job, request, table_name, listing, observation, log };
        let mut ledger_db = match existing.is_some() && ledger::is_current(&mut db).await? {
            true => None,
            false => Some(empty_database().await?),
        };
        let snapshot =
            snapshot_of_new_drop(Some(&mut db).filter(|_| ledger_db.is_none()), pass, existing.clone()).await?;

        let (sample, cache) = (sample_of(listing), Arc::default());
        let mut inspection = describe_files(pass, existing.as_ref(), &cache, &sample).await?;
        if let Plan::Work(work) = pass.plan_input(&snapshot, &Default::default()).plan() {
            (inspection.is_complete, inspection.gate) = (work.gate.is_open(), work.gate.reason().into());
            inspection.lacks_files = matches!(work.gate, Gate::Closed(_));
        }
        let rehearsed = match forecast::forecast(
            ledger_db.as_mut().unwrap_or(&mut db),
            pass,
            &snapshot,
            existing.as_ref(),
            &cache,
            &sample,
        )
        .await
        {
            Ok(forecast) => inspection.rehearsal.run(&mut db, pass, &snapshot, forecast, &cache, &sample).await,
            Err(error) => Err(error),
        };
        rehearsed.unwrap_or_else(|error| inspection.fail(error));
        Ok(Inspection { source, ..inspection })
    }
}

/// A database in memory that has only an empty ledger. It stands in where the real one is not needed or does not exist.
async fn empty_database() -> Result<Connection> {
    let mut db = Database::new(DatabaseUrl::Sqlite(":memory:".into()), Job::DEFAULT_TIMEOUT).connect().await?;
    ledger::open(&mut db).await.map(|()| db)
}

/// What the `ledger`, if there is one, says of the table and the job. The drop itself counts as never seen.
async fn snapshot_of_new_drop(
    ledger: Option<&mut Connection>,
    pass: PassContext<'_>,
    table: Option<Table>,
) -> Result<LedgerSnapshot> {
    let blank = LedgerSnapshot {
        name: pass.table_name.clone(),
        // The ledger is asked about any table that bucketload made, so without a ledger the table passes for the user's.
        table: table.clone().map(|table| Table { is_ours: false, ..table }),
        table_record: Default::default(),
        drop: DropRecord::default(),
        namespace: 0,
        is_recorded: false,
        is_outdated: false,
        parts: Default::default(),
        other_extracts: Vec::new(),
        live: None,
        last: None,
        other_job: None,
    };
    let Some(db) = ledger else { return Ok(blank) };
    let LedgerSnapshot { drop, last, .. } = pass.read_snapshot(db).await?;
    let drop = DropRecord { table_id: drop.table_id, job_id: drop.job_id, date: drop.date, ..DropRecord::default() };
    Ok(LedgerSnapshot { table, drop, last, ..blank })
}

fn sample_of(listing: &Listing) -> Vec<Object> {
    let within_budget = |spent: &mut u64, object: &Object| {
        let before = std::mem::replace(spent, *spent + object.size.unwrap_or(MOST_SURVEYED_BYTES));
        (before < MOST_SURVEYED_BYTES).then(|| object.clone())
    };
    listing.parts.iter().scan(0, within_budget).collect()
}

/// Fills in what the files show by themselves: their format, columns and first rows.
async fn describe_files(
    pass: PassContext<'_>,
    table: Option<&Table>,
    cache: &Arc<DownloadCache>,
    sample: &[Object],
) -> Result<Inspection> {
    let (PassContext { job, listing, .. }, fetcher) = (pass, pass.importer.fetcher(pass.request).await?);
    let table_columns = table.map_or(&[][..], |table| &table.columns);
    // The table's column names help to find the header. Its types are hidden, so that each is inferred from the values.
    let names = table_columns.iter().map(|column| Column { kind: ColumnType::Other, ..column.clone() });
    let target = Target { columns: names.collect(), ..Target::unbound(job.format.clone()) };
    let (survey, _) = survey::survey(&fetcher, cache, job.parallel, target, sample.to_vec(), &|_| Ok(())).await;
    let locales = survey.clues(table_columns, true, &job.format).locales(&job.format, &Default::default());
    let column = |column: Column| InspectedColumn {
        header: survey
            .headers
            .iter()
            .find(|(_, name)| *name == column.name)
            .map(|(header, _)| header.clone())
            .unwrap_or_default(),
        kind: column.kind.to_string(),
        table_type: find_column(table_columns, &column.name).map(|column| column.kind.to_string()),
        column: column.name,
    };
    let part = |part: &Object| InspectedPart {
        name: part.name.clone(),
        bytes: part.size.unwrap_or_default(),
        modified: part.modified,
    };
    let mut reading = survey.reading.clone();
    reading.notes.extend(listing.notes.iter().cloned());
    Ok(Inspection {
        parts: listing.parts.iter().map(part).collect(),
        reading,
        surveyed_parts: sample.len(),
        is_sample: sample.len() < listing.parts.len(),
        rows: survey.rows,
        table_exists: table.is_some(),
        columns: survey.new_columns(&[], &job.format, &locales).into_iter().map(column).collect(),
        first_rows: survey.first_rows.clone(),
        ..Inspection::default()
    })
}
