//! Gives an empty table other columns and another key.
//!
//! The table is altered where possible, and not dropped: the user may lack the privilege to drop it, and may have built
//! on it. A column that an index or a view uses stays, even if the files no longer supply it.

use crate::config::Format;
use crate::db::{Connection, Dialect, KeptColumn, Remake, Table};
use crate::error::Result;
use crate::model::Column;

/// Returns whether anything had to change.
pub async fn remake(
    db: &mut Connection,
    table: &Table,
    columns: &[Column],
    key: &[Column],
    format: &Format,
) -> Result<bool> {
    let backend = db.backend();
    let is_same = |(old, new): &(&Column, &Column)| {
        let is_key = key.iter().any(|key| key.name == new.name);
        old.name == new.name
            && table.primary_key.contains(&old.name) == is_key
            && backend.type_name(&old.kind, is_key) == backend.type_name(&backend.stored_kind(&new.kind), is_key)
    };
    // Columns can only be added at the end, so all those after the first difference are replaced.
    let same = table.columns.iter().zip(columns).take_while(is_same).count();
    if same == table.columns.len() && same == columns.len() {
        return Ok(false);
    }
    let in_use = backend.columns_in_use(db, &table.name).await?;
    let (kept, dropped): (Vec<_>, Vec<_>) = table.columns[same..].iter().partition(|old| in_use.contains(&old.name));
    let remake = Remake {
        table,
        columns,
        key,
        dropped,
        added: columns[same..].iter().filter(|new| kept.iter().all(|old| old.name != new.name)).collect(),
        kept: kept.into_iter().map(|old| KeptColumn { old, retyped: retyped(backend, old, columns, format) }).collect(),
    };
    let remade = backend.remake(db, &remake).await;
    remade.map(|()| true).map_err(|error| error.at(format!("making the unused table {} anew", table.name)))
}

/// The wanted column, if a column that is in use is to take its type. It takes only a type that the job states.
fn retyped<'a>(dialect: &dyn Dialect, old: &Column, wanted: &'a [Column], format: &Format) -> Option<&'a Column> {
    wanted.iter().find(|new| new.name == old.name).filter(|new| {
        format.columns.iter().any(|rule| rule.kind.as_ref() == Some(&new.kind))
            && dialect.type_name(&old.kind, false) != dialect.type_name(&new.kind, false)
    })
}
