//! Works out, in memory, the table and the target that an import would load into.

use crate::db::{Connection, Table};
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::evolve::{self, select_target, untyped, unused};
use crate::import::input::DownloadCache;
use crate::import::snapshot::LedgerSnapshot;
use crate::import::survey::{self, UnreadableParts, headers};
use crate::model::Column;
use crate::schema::{DropFindings, Growth, Survey, Target};
use crate::source::Object;
use std::sync::Arc;

pub struct Forecast {
    /// The table as the import would leave it. Under `select` it is the table as it is, if that stays.
    pub table: Option<Table>,
    pub target: Target,
    pub unreadable: UnreadableParts,
}

/// Takes the steps by which a load surveys parts and fits the table, without changing the table. `existing` is the
/// real table, and `db` has a ledger. The snapshot's table differs from it only where there is no ledger to ask about a table that bucketload made.
pub async fn forecast(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    existing: Option<&Table>,
    cache: &Arc<DownloadCache>,
    sample: &[Object],
) -> Result<Forecast> {
    let (job, earlier) = (pass.job, DropFindings::default());
    let existing = match unused::should_remake(db, pass, snapshot).await? {
        true => None,
        false => existing,
    };
    let bound = existing.filter(|_| job.select.is_none());
    let mut target = evolve::target_for(db, pass, snapshot, bound.and(snapshot.table.as_ref())).await?;
    if let Some(table) = bound.filter(|table| table.is_ours && target.growth == Growth::None) {
        (target.growth, target.new_columns) = (Growth::Wider, evolve::new_columns_policy(job, table));
    }

    let (fetcher, is_strict) = (pass.importer.fetcher(pass.request).await?, headers::is_strict(pass, &target));
    let check = |part: &Survey| bound.map_or(Ok(()), |table| headers::check_belongs(part, table, is_strict));
    let (survey, unreadable) =
        survey::survey(&fetcher, cache, job.parallel, target.clone(), sample.to_vec(), &check).await;
    if bound.is_none() {
        headers::check_one_table(&survey.groups)?;
    }
    // A header that a rule names may be in a part that is not in the sample.
    if sample.len() == pass.listing.parts.len() {
        headers::check_rules(&job.format, &survey, &earlier)?;
    }

    let spellings = target.spellings.clone().with(&survey.spellings);
    let (table, target) = match bound {
        _ if job.select.is_some() => {
            (existing.cloned(), select_target::choose_target(db, pass, snapshot, &survey, &earlier).await?)
        }
        Some(table) => {
            let columns = grown_columns(pass, &survey, &target);
            (Some(Table { columns: columns.clone(), ..table.clone() }), Target { columns, ..target })
        }
        None if survey.columns.is_empty() => (None, target),
        None => {
            let locales = earlier.locales(&survey.clues(&[], true, &job.format), &job.format);
            let table = new_table(pass, snapshot, &survey.new_columns(&[], &job.format, &locales))?;
            let target = evolve::target_for(db, pass, snapshot, Some(&table)).await?;
            (Some(table), Target { growth: Growth::Any, ..target })
        }
    };
    let locales = earlier.locales(&survey.clues(&target.columns, false, &job.format), &job.format);
    Ok(Forecast { table, target: Target { locales: Some(locales), spellings, ..target }, unreadable })
}

/// The table that would be created for these columns. It is not marked as bucketload's, since no ledger knows it.
pub fn new_table(pass: PassContext<'_>, snapshot: &LedgerSnapshot, columns: &[Column]) -> Result<Table> {
    let design = evolve::design(pass, snapshot, columns)?;
    let primary_key: Vec<_> = design.key.into_iter().map(|column| column.name).collect();
    let created = |column: &Column| Column { not_null: primary_key.contains(&column.name), ..as_stored(pass, column) };
    let columns = design.columns.iter().map(created).collect();
    Ok(Table { name: snapshot.name.clone(), columns, primary_key, is_ours: false, locator: Vec::new() })
}

fn grown_columns(pass: PassContext<'_>, survey: &Survey, target: &Target) -> Vec<Column> {
    let (earlier, mut target) = (DropFindings::default(), target.clone());
    for typed in evolve::first_types(survey, &earlier, &target) {
        target
            .columns
            .iter_mut()
            .filter(|column| column.name == typed.name)
            .for_each(|column| *column = as_stored(pass, &typed));
    }
    let (added, widen) = evolve::needed_growth(survey, &earlier, &target);
    let widened = |column: &Column| widen(column, 0).map_or_else(|| column.clone(), |wider| as_stored(pass, &wider));
    target.columns.iter().map(widened).chain(added.iter().map(|column| as_stored(pass, column))).collect()
}

/// A new or changed column as the database's catalog would report it.
pub fn as_stored(pass: PassContext<'_>, column: &Column) -> Column {
    let column = untyped::plain(column);
    Column { kind: pass.importer.database.dialect().stored_kind(&column.kind), ..column }
}
