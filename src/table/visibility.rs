//! Which of a table's rows row-level security lets the user see.

use crate::db::{Connection, TableName};
use crate::error::{Kind, Result};

#[derive(PartialEq)]
pub enum Visibility {
    All,
    Some,
    None,
}

pub async fn visibility(db: &mut Connection, table: &TableName) -> Result<Visibility> {
    let Some(query) = db.dialect().row_security(table) else { return Ok(Visibility::All) };
    Ok(match db.query(&query).await?.first() {
        None => Visibility::All,
        Some(record) if record[0].as_deref() == Some("1") => Visibility::Some,
        Some(_) => Visibility::None,
    })
}

/// A table that only looks empty would get its rows twice.
pub async fn check_readable(db: &mut Connection, table: &TableName) -> Result<()> {
    if visibility(db, table).await? != Visibility::None {
        return Ok(());
    }
    Err(Kind::Usage
        .error(format!("row-level security hides all of {table} from this user, so it cannot tell what it has written"))
        .remedy("Give the user a policy FOR SELECT that shows the rows that it inserts."))
}
