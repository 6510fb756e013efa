//! Adds columns to an existing table, and changes the types of those that are too narrow.

use super::target::target_for;
use super::{untyped, unused};
use crate::config::NewColumns;
use crate::db::{Connection, Table};
use crate::error::{Kind, Result};
use crate::import::context::PassContext;
use crate::import::snapshot::{LedgerSnapshot, lock_all};
use crate::ledger::{parts, tables};
use crate::model::{Column, PartState};
use crate::schema::{DropFindings, Growth, Survey, Target};
use crate::table::{self, ddl};

/// Returns the wider column that is needed, if any. It is given the column, and the most digits that the numbers
/// already in it have before the decimal point.
pub type WidenColumn<'a> = dyn Fn(&Column, u16) -> Option<Column> + Sync + 'a;

/// Changes the table as the survey calls for. Returns the table as it then is, and the target to cast for.
pub async fn fit_table(
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    survey: &Survey,
    earlier: &DropFindings,
) -> Result<(Option<Table>, Target)> {
    let (mut table, mut target) = describe(pass, snapshot).await?;
    let typed = first_types(survey, earlier, &target);
    if !typed.is_empty() {
        give_types(pass, snapshot, &typed).await?;
        (table, target) = describe(pass, snapshot).await?;
    }
    let Some(table) = table else { return Ok((None, target)) };
    let (added, widen) = needed_growth(survey, earlier, &target);
    if added.is_empty() && table.columns.iter().all(|column| widen(column, 0).is_none()) {
        return Ok((Some(table), target));
    }
    if grow_table(pass, snapshot, &added, &widen).await?.iter().any(|widened| widened.kind.is_text()) {
        unstage(pass, snapshot).await?;
    }
    describe(pass, snapshot).await
}

/// The target's untyped columns for which the survey has found values, with the types that those call for.
pub fn first_types(survey: &Survey, earlier: &DropFindings, target: &Target) -> Vec<Column> {
    let has_first_values = |column: &Column| target.untyped.contains(&column.name) && survey.has_values(&column.name);
    let settled: Vec<_> = target.columns.iter().filter(|column| !has_first_values(column)).cloned().collect();
    let locales = earlier.locales(&survey.clues(&settled, true, &target.format), &target.format);
    survey.new_columns(&settled, &target.format, &locales).into_iter().filter(has_first_values).collect()
}

/// The columns to add to the target's table, and how to widen those that it has.
pub fn needed_growth<'a>(
    survey: &'a Survey,
    earlier: &DropFindings,
    target: &Target,
) -> (Vec<Column>, impl Fn(&Column, u16) -> Option<Column> + Sync + use<'a>) {
    let (format, takes_new, growth) = (target.format.clone(), target.new_columns == NewColumns::Add, target.growth);
    let locales = earlier.locales(&survey.clues(&target.columns, takes_new, &format), &format);
    let added = if takes_new { survey.new_columns(&target.columns, &format, &locales) } else { Vec::new() };
    let added = untyped::marked(added, survey, &format);
    let widen = move |column: &Column, whole_digits| match growth {
        Growth::None => None,
        _ => survey.widened(column, &format, &locales, growth == Growth::Any, whole_digits),
    };
    (added, widen)
}

async fn describe(pass: PassContext<'_>, snapshot: &LedgerSnapshot) -> Result<(Option<Table>, Target)> {
    let mut db = pass.importer.connect().await?;
    let table = db.describe(&snapshot.name).await?;
    let target = target_for(&mut db, pass, snapshot, table.as_ref()).await?;
    Ok((table, target))
}

/// Adds those of the columns that are still missing, and widens others. Returns the widened ones.
pub async fn grow_table(
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    added: &[Column],
    widen: &WidenColumn<'_>,
) -> Result<Vec<Column>> {
    let mut db = pass.importer.connect().await?;
    db.begin_ddl().await?;
    let table = db.describe(&snapshot.name).await?;
    let table = table.ok_or_else(|| Kind::Changed.error(format!("{} was dropped", snapshot.name)))?;
    let (origin, mut widened) = (unused::origin_if_unaltered(&mut db, snapshot, &table).await?, Vec::new());
    let mut untyped = untyped::recorded(&mut db, &table.name).await?;
    for column in added.iter().filter(|new| table.columns.iter().all(|column| column.name != new.name)) {
        ddl::add_column(&mut db, &table.name, &untyped::plain(column)).await?;
        untyped.remove(&column.name);
        untyped.extend(untyped::names(std::slice::from_ref(column)));
        pass.log.note(format!("added the column {} {}", column.name, column.kind));
    }
    for column in &table.columns {
        if widen(column, 0).is_some()
            && let Some(wider) = widen(column, ddl::whole_digits(&mut db, &table.name, column).await?)
        {
            ddl::widen(&mut db, &table, &wider).await?;
            untyped.remove(&wider.name);
            pass.log.note(format!("widened the column {} to {}", wider.name, wider.kind));
            widened.push(wider);
        }
    }
    untyped::record(&mut db, &table.name, untyped).await?;
    if let Some(origin) = origin {
        unused::record_origin(&mut db, &table.name, origin.inputs).await?;
    }
    db.commit().await.map(|()| widened)
}

/// Gives untyped columns the types of their first values. A column into which text has been written stays text.
pub async fn give_types(pass: PassContext<'_>, snapshot: &LedgerSnapshot, typed: &[Column]) -> Result<()> {
    let mut db = pass.importer.connect().await?;
    db.begin_ddl().await?;
    let Some(table) = db.describe(&snapshot.name).await? else { return db.commit().await };
    let origin = unused::origin_if_unaltered(&mut db, snapshot, &table).await?;
    let (waiting, mut recorded) =
        (untyped::of_table(&mut db, &table).await?, untyped::recorded(&mut db, &table.name).await?);
    for column in typed.iter().filter(|column| waiting.contains(&column.name)) {
        if column.kind.is_text() || table::has_values(&mut db, &table.name, &column.name).await? {
            recorded.remove(&column.name);
            continue;
        }
        let remedy = format!("Change its type yourself, or keep it as text with --columns {}=:text.", column.name);
        ddl::widen(&mut db, &table, column).await.map_err(|error| error.remedy(remedy))?;
        pass.log.note(format!("made the empty column {} {}, for its first values", column.name, column.kind));
    }
    untyped::record(&mut db, &table.name, recorded).await?;
    if let Some(origin) = origin {
        unused::record_origin(&mut db, &table.name, origin.inputs).await?;
    }
    db.commit().await
}

/// Resets the drop's staged parts after a column has become text. Their values were staged as numbers or dates, and
/// so have lost the spelling that a text column must keep.
async fn unstage(pass: PassContext<'_>, snapshot: &LedgerSnapshot) -> Result<()> {
    let mut db = pass.importer.connect().await?;
    tables::lock(&mut db, &snapshot.name).await?;
    let mut staged = parts::of_drop(&mut db, snapshot.drop.id).await?;
    staged.retain(|part| part.state == PartState::Staged);
    lock_all(&mut db, &staged).await?;
    parts::unload(&mut db, staged).await?;
    db.commit().await
}

/// Creates `<table>_changes`, or adds the columns that it lacks, if the job keeps one.
pub async fn prepare_change_log(db: &mut Connection, pass: PassContext<'_>) -> Result<()> {
    let name = pass.table_name;
    if pass.job.changes
        && let Some(table) = db.describe(name).await?
        && !ddl::changes_lacks(&table, db.describe(&ddl::changes_name(name)).await?.as_ref()).is_empty()
    {
        let mut db = pass.importer.connect().await?;
        db.begin_ddl().await?;
        ddl::align_changes(&mut db, &table).await?;
        db.commit().await?;
    }
    Ok(())
}
