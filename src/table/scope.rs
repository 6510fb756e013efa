//! A scope: the rows of a table that a drop stands for, which are those with certain values in certain columns.

use super::columns::named;
use crate::cast::{Caster, Cell, CellKind};
use crate::config::Format;
use crate::db::ops::ScopedTable;
use crate::db::{Connection, Table, TableName, Visibility};
use crate::error::{Kind, Result};
use crate::model::{Column, calendar};
use std::sync::Arc;

/// Those columns, each with its encoded value. The default is the whole table.
#[derive(Debug, Clone, Default)]
pub struct Scope(pub Vec<(Column, Vec<u8>)>);

impl Scope {
    pub fn of(table: &Table, values: &[(String, String)], format: &Arc<Format>) -> Result<Self> {
        let constant = |(name, text): &(String, String)| {
            let (column, mut value) = (named(&table.columns, name, "scope")?, Vec::new());
            // `{date}` gives an ISO date, to which the files' `date_format` does not apply.
            let kind = if calendar::parse_date(text.as_bytes()).is_some() { CellKind::Plain } else { CellKind::Text };
            let cast =
                Caster::plain(column, format).for_key(true).cast(Cell { bytes: text.as_bytes(), kind }, &mut value);
            cast.map_err(|cast_error| Kind::Usage.error(format!("scope {name}={text}: {cast_error}")))?;
            Ok((column.clone(), value))
        };
        values.iter().map(constant).collect::<Result<_>>().map(Scope)
    }

    pub fn constants(&self) -> Vec<(String, Vec<u8>)> {
        self.0.iter().map(|(column, value)| (column.name.clone(), value.clone())).collect()
    }
}

/// Whether more than `count` rows are in scope. It reads no further than that.
///
/// It fails if row-level security hides every row from the user: a table that only looks empty would get its rows
/// twice.
pub async fn has_more_than(db: &mut Connection, table: &TableName, scope: &Scope, count: u64) -> Result<bool> {
    let has_more = ScopedTable::new(db.dialect(), table, &scope.0).has_more_than(db, count).await?;
    if has_more || db.backend().visibility(db, table).await? != Visibility::None {
        return Ok(has_more);
    }
    Err(Kind::Usage
        .error(format!("row-level security hides all of {table} from this user, so it cannot tell what it has written"))
        .remedy("Give the user a policy FOR SELECT that shows the rows that it inserts."))
}
