//! Keeps a column's sequence ahead of the ids that files supply, so that the application's next INSERT does not collide.

use crate::db::{Connection, Table};
use crate::error::Result;
use crate::model::Column;

/// Call it after the rows are written and just before the commit: it may keep other loaders waiting until then.
pub async fn advance_sequences(db: &mut Connection, table: &Table, supplied: &[Column]) -> Result<()> {
    let dialect = db.dialect();
    let is_supplied = |column: &&Column| supplied.iter().any(|supplied| supplied.name == column.name);
    let numbered: Vec<_> = table
        .columns
        .iter()
        .filter(|column| column.has_default && column.kind.is_number())
        .filter(is_supplied)
        .collect();
    let Some(query) = dialect.sequences(&table.name).filter(|_| !numbered.is_empty()) else { return Ok(()) };
    for record in db.query(&query).await? {
        if let [Some(column), Some(sequence)] = &record[..]
            && numbered.iter().any(|numbered| numbered.name == *column)
        {
            let advance = dialect.advance_sequence(&dialect.table(&table.name), &dialect.quote(column), sequence);
            db.execute_any(advance).await.map_err(|error| error.at(format!("advancing the sequence of {column}")))?;
        }
    }
    Ok(())
}
