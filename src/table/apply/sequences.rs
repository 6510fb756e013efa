//! Keeps a column's sequence ahead of the ids that files supply, so that the application's next INSERT does not
//! collide.

use crate::db::{Connection, Table};
use crate::error::Result;
use crate::model::Column;

/// Call it after the rows are written and just before the commit: it may keep other loaders waiting until then.
pub async fn advance_sequences(db: &mut Connection, table: &Table, supplied: &[Column]) -> Result<()> {
    let is_supplied = |column: &&Column| supplied.iter().any(|supplied| supplied.name == column.name);
    let numbered: Vec<_> = table
        .columns
        .iter()
        .filter(|column| column.has_default && column.kind.is_number())
        .filter(is_supplied)
        .collect();
    if numbered.is_empty() {
        return Ok(());
    }
    for sequence in db.backend().sequences(db, &table.name).await? {
        if numbered.iter().any(|column| column.name == sequence.column) {
            let advanced = db.backend().advance_sequence(db, &table.name, &sequence).await;
            advanced.map_err(|error| error.at(format!("advancing the sequence of {}", sequence.column)))?;
        }
    }
    Ok(())
}
