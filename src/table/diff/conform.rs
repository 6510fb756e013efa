//! Converts staged rows to the columns that the table has now.

use crate::cast::{Caster, Cell, CellKind};
use crate::config::Format;
use crate::error::{Kind, Result};
use crate::model::{Batch, Column, ColumnType, Value, Values};
use std::sync::Arc;

/// The type that a value was staged in, and the caster from its text to the column's present type.
type Recast = (ColumnType, Caster);

/// Converts the rows of one part. It may lack some of the drop's columns, or have been staged before one was widened.
pub struct Conformer {
    /// For each column: its place in the staged row, and a caster if its type has changed since.
    slots: Vec<(Option<usize>, Option<Recast>)>,
    names: Vec<String>,
}

impl Conformer {
    /// None if the rows need no conversion.
    pub fn new(staged: &[Column], wanted: &[Column], format: &Arc<Format>) -> Option<Self> {
        let slot = |column: &Column| {
            let place = staged.iter().position(|other| other.name == column.name);
            let before = place.map(|place| staged[place].kind.clone()).filter(|kind| *kind != column.kind);
            (place, before.map(|kind| (kind, Caster::plain(column, format))))
        };
        let slots: Vec<_> = wanted.iter().map(slot).collect();
        let is_same = staged.len() == wanted.len()
            && slots.iter().enumerate().all(|(index, slot)| slot.0 == Some(index) && slot.1.is_none());
        (!is_same).then(|| Conformer { slots, names: wanted.iter().map(|column| column.name.clone()).collect() })
    }

    pub fn conform(&mut self, staged: &Batch) -> Result<Batch> {
        let (mut batch, mut text) = (Batch::default(), Vec::new());
        for row in staged.rows() {
            let values: Vec<_> = Values(row).collect();
            for ((place, recast), name) in self.slots.iter_mut().zip(&self.names) {
                match (place.map_or(Value::Null, |place| values[place]), recast) {
                    (value, Some((kind, caster))) if value != Value::Null && value != Value::Text(b"") => {
                        text.clear();
                        value.write_text_as(kind, &mut text);
                        // Only text is still spelled as the file had it, so `date_format` applies to nothing else.
                        let spelling = if matches!(value, Value::Text(_)) { CellKind::Text } else { CellKind::Plain };
                        caster.cast(Cell { bytes: &text, kind: spelling }, &mut batch.bytes).map_err(|cast_error| {
                            Kind::Data
                                .error(format!(
                                    "the column {name} has changed since {:?} was staged for it: {cast_error}",
                                    value.spelled(kind)
                                ))
                                .remedy("Load the drop again with --reload.")
                        })?;
                    }
                    (Value::Text(b""), Some((_, caster))) if !caster.is_text() => Value::Null.encode(&mut batch.bytes),
                    (value, _) => value.encode(&mut batch.bytes),
                }
            }
            batch.end_row();
        }
        Ok(batch)
    }
}
