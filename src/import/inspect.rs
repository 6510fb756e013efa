//! What an import would find, without writing anything.

use super::plan::ChangeTracker;
use super::plan::gate::{self, QUIET_FOR_A_PERSON};
use super::survey::headers::{check_one_table, check_rules};
use super::{importer::Importer, request::Request, summary::Failure, survey};
use crate::config::Ready;
use crate::error::Result;
use crate::format::Reading;
use crate::model::DropDate;
use crate::schema::{Target, find_column};
use crate::table;
use jiff::Timestamp;
use serde::Serialize;
use std::collections::BTreeMap;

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
    pub rows: u64,
    pub table_exists: bool,
    pub columns: Vec<InspectedColumn>,
    pub first_rows: Vec<BTreeMap<String, String>>,
    pub failures: Vec<Failure>,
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
    /// Looks at the database only if `with_table`.
    pub async fn inspect(&self, date: Option<DropDate>, with_table: bool) -> Result<Inspection> {
        let (job, request) = (&self.job, Request { date, ..Request::default() });
        let (listing, source) = (self.list(&request).await?, request.place(job));
        if listing.is_absent() {
            return Ok(Inspection { gate: self.describe_absence(&request).await, source, ..Inspection::default() });
        }
        let mut existing = None;
        if with_table && self.database.exists() {
            let mut db = self.database.connect().await?;
            let name = db.resolve(&table::parse_name(&job.table)?).await?;
            existing = db.describe(&name).await?;
        }
        let table_columns = existing.as_ref().map_or(&[][..], |table| &table.columns);

        let within_budget = |spent: &mut u64, object: &crate::source::Object| {
            let before = std::mem::replace(spent, *spent + object.size.unwrap_or(MOST_SURVEYED_BYTES));
            (before < MOST_SURVEYED_BYTES).then(|| object.clone())
        };
        let objects: Vec<_> = listing.parts.iter().scan(0, within_budget).collect();
        // The table's column names help to find the header. Its types are hidden, so that each is inferred from the values.
        let names = table_columns
            .iter()
            .map(|column| crate::model::Column { kind: crate::model::ColumnType::Other, ..column.clone() });
        let target = Target { columns: names.collect(), ..Target::unbound(job.format.clone()) };
        let (survey, failed) = survey::survey(
            &self.fetcher(&request).await?,
            &Default::default(),
            job.parallel,
            target,
            objects.clone(),
            &|_| Ok(()),
        )
        .await;
        let locales = survey.clues(table_columns, true, &job.format).locales(&job.format, &Default::default());
        let column = |column: crate::model::Column| InspectedColumn {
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

        let unchanged_for = ChangeTracker::default().observe(0, &listing, Timestamp::now()).unchanged_for;
        let gate =
            gate::judge(&listing, job.ready.as_ref().unwrap_or(&Ready::Auto), false, unchanged_for, QUIET_FOR_A_PERSON);
        let mut reading = survey.reading.clone();
        reading.notes.extend(listing.notes.iter().cloned());
        reading.notes.extend(survey.doubts(&job.format, &locales));
        let rules =
            (objects.len() == listing.parts.len()).then(|| check_rules(&job.format, &survey, &Default::default()));
        let kinship = existing.is_none().then(|| check_one_table(&survey.groups));
        reading.notes.extend([rules, kinship].into_iter().flatten().filter_map(|check| Some(check.err()?.to_string())));
        Ok(Inspection {
            source,
            parts: listing
                .parts
                .iter()
                .map(|part| InspectedPart {
                    name: part.name.clone(),
                    bytes: part.size.unwrap_or_default(),
                    modified: part.modified,
                })
                .collect(),
            is_complete: gate.is_open(),
            gate: gate.reason().into(),
            reading,
            surveyed_parts: objects.len(),
            rows: survey.rows,
            table_exists: existing.is_some(),
            columns: survey.new_columns(&[], &job.format, &locales).into_iter().map(column).collect(),
            first_rows: survey.first_rows.clone(),
            failures: failed
                .into_iter()
                .map(|(object, error)| Failure { part: object.name, error: error.to_string() })
                .collect(),
        })
    }
}
