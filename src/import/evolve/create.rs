//! Creates a missing table, or gives an unused one other columns.

use super::{untyped, unused};
use crate::error::{Kind, Result};
use crate::import::context::PassContext;
use crate::import::snapshot::{LedgerSnapshot, lock_all};
use crate::ledger::{drops, parts, tables};
use crate::model::{Column, ColumnType, PART_ID, PartState, calendar};
use crate::schema::{DropFindings, Survey, find_column};
use crate::table::{self, ddl};
use std::collections::BTreeSet;

pub struct TableDesign {
    pub columns: Vec<Column>,
    pub key: Vec<Column>,
    /// The columns that are text only until they have values.
    pub untyped: BTreeSet<String>,
}

/// Creates the table for the columns that a survey of the files found.
pub async fn create_for_survey(
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    survey: &Survey,
    earlier: &DropFindings,
) -> Result<()> {
    let format = &pass.job.format;
    let columns = survey.new_columns(&[], format, &earlier.locales(&survey.clues(&[], true, format), format));
    create_table(pass, snapshot, &untyped::marked(columns, survey, format)).await
}

/// Creates the table, unless another process just has. If the snapshot has a table, it must be unused, and is made anew.
pub async fn create_table(pass: PassContext<'_>, snapshot: &LedgerSnapshot, columns: &[Column]) -> Result<()> {
    let (name, design) = (&snapshot.name, design(pass, snapshot, columns)?);
    if snapshot.table.is_some() {
        return remake_table(pass, snapshot, design).await;
    }
    let mut db = pass.importer.connect().await?;
    db.begin_ddl().await?;
    if db.describe(name).await?.is_none() {
        ddl::create(&mut db, name, &design.columns, &design.key).await?;
        unused::record_origin(&mut db, name, unused::inputs(pass)).await?;
        untyped::record(&mut db, name, design.untyped).await?;
        pass.log.note(format!("created the table {name}"));
    }
    db.commit().await
}

/// Adds the scope's columns and `_part_id` to the drop's own, and chooses the key.
pub fn design(pass: PassContext<'_>, snapshot: &LedgerSnapshot, supplied: &[Column]) -> Result<TableDesign> {
    let (job, rules, scope) = (pass.job, pass.rules(), pass.job.scope_on(pass.request.date));
    let mut columns: Vec<_> = supplied.iter().map(untyped::plain).collect();
    for (column, value) in &scope {
        if find_column(&columns, column).is_none() {
            let is_date = calendar::parse_date(value.as_bytes()).is_some();
            columns.push(Column::new(column, if is_date { ColumnType::Date } else { ColumnType::TEXT }));
        }
    }
    // A command that names no key may be counting on the one that an earlier command gave the table.
    let inherited = snapshot.table.as_ref().map(|table| &table.primary_key).filter(|_| rules.needs_key);
    let named_key = inherited.filter(|_| job.key.is_empty()).unwrap_or(&job.key);
    if rules.needs_key && named_key.is_empty() {
        return Err(Kind::Usage.error(format!(
            "upsert needs a key, and there is no table {} to take one from: name it with --key",
            snapshot.name
        )));
    }
    // Where each scope has its own rows, the same key may occur once in each.
    let scope_key = scope.iter().map(|(column, _)| column).filter(|_| rules.replaces_scope && !job.key.is_empty());
    let mut key: Vec<Column> = Vec::new();
    for name in scope_key.chain(named_key) {
        let column = table::named(&columns, name, "key")?;
        key.extend(Some(column.clone()).filter(|column| !key.contains(column)));
    }
    columns.extend((!rules.is_idempotent).then(|| Column::new(PART_ID, ColumnType::BIGINT)));
    Ok(TableDesign { columns, key, untyped: untyped::names(supplied) })
}

/// Alters an unused table while holding the locks of all its parts, so that no other process is loading into it.
async fn remake_table(pass: PassContext<'_>, snapshot: &LedgerSnapshot, design: TableDesign) -> Result<()> {
    let (importer, name) = (pass.importer, &snapshot.name);
    let mut locking = importer.connect().await?;
    tables::lock(&mut locking, name).await?;
    let mut all = Vec::new();
    for drop in drops::of_table(&mut locking, snapshot.drop.table_id).await? {
        all.extend(parts::of_drop(&mut locking, drop.id).await?);
    }
    lock_all(&mut locking, &all).await?;

    // MySQL commits at each schema change, which would release the locks, so the DDL takes a second connection.
    // SQLite has only one writer, and uses the first.
    let mut second = None;
    if !importer.database.has_one_writer() {
        second.insert(importer.connect().await?).begin_ddl().await?;
    }
    let db = second.as_mut().unwrap_or(&mut locking);
    let mut is_changed = false;
    if let Some(table) = db.describe(name).await?
        && all.iter().all(|part| part.rows_live == 0)
        && unused::origin_if_unaltered(db, snapshot, &table).await?.is_some()
    {
        is_changed = table::remake(db, &table, &design.columns, &design.key, &pass.job.format).await?;
        unused::record_origin(db, name, unused::inputs(pass)).await?;
        untyped::record(db, name, design.untyped).await?;
    }
    if let Some(mut second) = second {
        second.commit().await?;
    }
    if is_changed {
        // Staged rows were cast for the old columns, except those that this drop's select is to read.
        let is_kept = |drop_id| pass.job.select.is_some() && drop_id == snapshot.drop.id;
        all.retain(|part| (part.state == PartState::Staged || part.chunks > 0) && !is_kept(part.drop_id));
        parts::unload(&mut locking, all).await?;
        pass.log.note(format!("made the unused table {name} anew"));
    }
    locking.commit().await
}
