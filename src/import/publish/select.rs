//! Runs a job's `select` over the staged rows, and makes the table fit its result.
//!
//! The table cannot be altered within the publish, so any change to it ends the transaction and starts the pass over.

use super::staged::{StagedDrop, check_rejects};
use crate::config::NewColumns;
use crate::db::Connection;
use crate::error::{Error, Kind, Result};
use crate::import::context::PassContext;
use crate::import::evolve::select_target::parse_query;
use crate::import::evolve::untyped::{self, UNTYPED};
use crate::import::evolve::{self, WidenColumn};
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::parts;
use crate::model::text::listed;
use crate::model::{Column, Counts, lineage};
use crate::schema::{find_column, stated_kind};
use crate::table::select::{Query, Select};
use crate::table::{Incoming, Publication};

/// Checks the query, and adds to the table any new column that it passes on from the files. Returns None for a job
/// without `select`, and for a drop without rows.
pub async fn prepare(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    staged: &StagedDrop,
) -> Result<Option<Select>> {
    let Some(select) = compile(db, pass, snapshot, staged).await? else { return Ok(None) };
    let marked = |column: Column| match find_column(&staged.columns, &column.name) {
        Some(source) if source.kind == UNTYPED => source.renamed(column.name),
        _ => column,
    };
    // A column that the query names itself is not added, since that name may be a typing mistake.
    let added: Vec<_> = match &snapshot.table {
        Some(table) if evolve::new_columns_policy(pass.job, table) == NewColumns::Add => select
            .passed_on()
            .filter(|column| find_column(&table.columns, &column.name).is_none())
            .map(marked)
            .collect(),
        _ => Vec::new(),
    };
    if added.is_empty() { Ok(Some(select)) } else { grow_table(db, pass, snapshot, &added, &|_, _| None).await }
}

async fn compile(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    staged: &StagedDrop,
) -> Result<Option<Select>> {
    let Some(query) = parse_query(pass)?.filter(|_| staged.counts.read > 0) else { return Ok(None) };
    let may_have_key =
        !pass.job.key.is_empty() || snapshot.table.as_ref().is_some_and(|table| !table.primary_key.is_empty());
    let sources = staged.columns.iter().map(untyped::plain).collect();
    let prepared = Select::prepare(db, query.clone(), sources, may_have_key).await;
    let select = prepared.map_err(|error| explain_headers(error, &query, snapshot, staged))?;
    let may_read = |(name, _): &(&str, _)| Query::may_read(pass.job.select.as_deref().unwrap_or_default(), name);
    if pass.job.format.lineage && !lineage::COLUMNS.iter().any(may_read) {
        return Err(
            Kind::Usage.error("lineage gives {rows} the columns _file and _row: add them to what select returns")
        );
    }
    select.check_comparisons(staged.columns.iter().filter(|column| column.kind.is_text() && column.kind != UNTYPED))?;
    Ok(Some(select))
}

/// Returns the query's result, and the drop's counts with the rows that it filtered out or that were rejected.
pub async fn run(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    publication: &Publication,
    staged: &StagedDrop,
    select: Select,
    rows: Incoming,
) -> Result<(Incoming, Counts)> {
    let (job, table) = (pass.job, &publication.table);
    let selected = select.publishable(db, rows, publication, &pass.scope(table)?, &job.format).await?;
    let mut waiting = untyped::of_table(db, table).await?;
    waiting.retain(|name| selected.filled.contains(name));
    if !waiting.is_empty() {
        let in_table = |column: Column| Some(column.renamed(&find_column(&publication.columns, &column.name)?.name));
        let columns = result_columns(db, pass, staged, &select).await?.into_iter().filter_map(in_table);
        let typed: Vec<_> = columns.filter(|column| waiting.contains(&column.name)).collect();
        evolve::give_types(pass, snapshot, &typed).await?;
        return Err(Kind::StartOver.error("the table's columns had to take their types from the result of select"));
    }
    let widen = |column: &Column, whole_digits| {
        let (_, profile) = selected.too_narrow.iter().find(|(name, _)| *name == column.name)?;
        let kind = profile.widen(&column.kind, None, false, whole_digits)?;
        Some(Column { kind, declared: String::new(), ..column.clone() })
    };
    if table.columns.iter().any(|column| widen(column, 0).is_some()) {
        return grow_table(db, pass, snapshot, &[], &widen).await;
    }

    let mut counts = staged.counts;
    counts.rejected += selected.rejected;
    counts.loaded = counts.loaded.saturating_sub(selected.rejected);
    counts.filtered = counts.loaded.saturating_sub(selected.incoming.count());
    parts::save_rejects(db, snapshot.drop.id, 0, &selected.rejects).await?;
    if let Some(first) = selected.rejects.first()
        && let Err(error) = check_rejects(counts, job.max_rejects, &format!("the result of select: {first}"))
    {
        // The list of rejects is committed although the publish fails. Nothing else has been written.
        db.commit().await?;
        return Err(error);
    }
    Ok((selected.incoming, counts))
}

/// Rolls back, changes the table, and starts over.
async fn grow_table<T>(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    added: &[Column],
    widen: &WidenColumn<'_>,
) -> Result<T> {
    db.rollback().await;
    evolve::grow_table(pass, snapshot, added, widen).await?;
    Err(Kind::StartOver.error("the table had to grow for the result of select"))
}

/// Runs the query to learn which columns its table needs, creates that table, and starts over.
pub async fn create_table<T>(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    staged: &StagedDrop,
) -> Result<T> {
    let select = compile(db, pass, snapshot, staged).await?;
    let select = select.ok_or_else(|| Kind::Changed.error(format!("{} was dropped", snapshot.name)))?;
    let columns = result_columns(db, pass, staged, &select).await?;
    evolve::create_table(pass, snapshot, &columns).await?;
    Err(Kind::StartOver.error("the table had to be created for the result of select"))
}

/// Infers the columns that fit the query's result, and rolls back.
async fn result_columns(
    db: &mut Connection,
    pass: PassContext<'_>,
    staged: &StagedDrop,
    select: &Select,
) -> Result<Vec<Column>> {
    let format = &pass.job.format;
    let mut rows = db.while_alive(staged.read(pass, &staged.columns, Incoming::unhashed())).await??;
    let columns = select.infer_columns(db, &mut rows.rows, format).await?;
    db.rollback().await;
    let marked = |(column, has_values): (Column, bool)| {
        let is_typed = has_values || !column.kind.is_text() || stated_kind(format, &column.name, None).is_some();
        if is_typed { column } else { Column::new(column.name, UNTYPED) }
    };
    Ok(columns.into_iter().map(marked).collect())
}

/// Adds advice to a query's error. One that worked for the last drop most likely fails because a header has changed.
fn explain_headers(error: Error, query: &Query, snapshot: &LedgerSnapshot, staged: &StagedDrop) -> Error {
    let last = snapshot.last.as_ref().map_or(&[][..], |last| &last.published_columns.0);
    let only_in = |columns: &[Column], others: &[Column]| -> Vec<_> {
        let names = columns.iter().map(|column| column.name.clone());
        names.filter(|name| others.iter().all(|other| other.name != *name)).collect()
    };
    let (mut gone, new) = (only_in(last, &staged.columns), only_in(&staged.columns, last));
    gone.retain(|name| query.names(name));
    match (&gone[..], &new[..]) {
        _ if error.kind == Kind::Transient => error,
        ([], _) => {
            let columns: Vec<_> = staged.columns.iter().map(|column| format!("{} {}", column.name, column.kind)).collect();
            error.remedy(format!(
                "Correct the job's select, or state a column's type with --columns. {{rows}} has: {}.",
                columns.join(", ")
            ))
        }
        (_, []) => error.remedy(format!("The last drop had {}, and this one does not. Correct the files or the job's select.", listed(&gone))),
        ([old, ..], [first, ..]) => error.remedy(format!(
            "The last drop had {}, and this one has {} instead. If a header was renamed, map it as in --columns {first}={old}.",
            listed(&gone),
            listed(&new)
        )),
    }
}
