//! Tells the decoder which columns to cast for, and how far they may change.

use super::{untyped, unused};
use crate::config::{Job, NewColumns, OnChange};
use crate::db::{Connection, Table};
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::snapshot::LedgerSnapshot;
use crate::import::snapshot::identity::members_of_other_jobs;
use crate::import::survey::spellings;
use crate::ledger;
use crate::schema::{Growth, Target};
use crate::table;
use std::sync::Arc;

/// With no `table`, the target has no columns, and any part needs a survey first.
pub async fn target_for(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    table: Option<&Table>,
) -> Result<Target> {
    let job = pass.job;
    // The columns of `{rows}` keep their names from drop to drop, as a table's do.
    let has_history = table.is_some() || (job.select.is_some() && snapshot.table.is_some());
    // `inspect` makes no ledger, so there may be none.
    let has_history = has_history && (snapshot.is_recorded || ledger::is_current(db).await?);
    let spellings = if has_history { spellings::read(db, pass).await? } else { Default::default() };
    let mut format = job.format.clone();
    if has_history && format.member.is_some() && !pass.rules().is_idempotent && job.on_change != Some(OnChange::Add) {
        Arc::make_mut(&mut format).appended_members = members_of_other_jobs(db, job, &snapshot.drop).await?;
    }
    let unbound = Target { spellings, ..Target::unbound(format) };
    let Some(table) = table else { return Ok(unbound) };
    let growth = match table.is_ours {
        false => Growth::None,
        true if unused::is_unused(db, snapshot, table).await? => Growth::Any,
        true => Growth::Wider,
    };
    let column_name = |name: &String| Ok(table::named(&table.columns, name, "key")?.name.clone());
    let key = match job.key.is_empty() && pass.rules().is_idempotent {
        true => table.primary_key.clone(),
        false => job.key.iter().map(column_name).collect::<Result<_>>()?,
    };
    Ok(Target {
        columns: table.columns.clone(),
        constants: pass.scope(table)?.constants(),
        key,
        new_columns: new_columns_policy(job, table),
        growth,
        untyped: untyped::of_table(db, table).await?,
        ..unbound
    })
}

/// Unless the job says otherwise, new columns are added only to a table that bucketload created.
pub fn new_columns_policy(job: &Job, table: &Table) -> NewColumns {
    job.new_columns.unwrap_or(if table.is_ours { NewColumns::Add } else { NewColumns::Fail })
}
