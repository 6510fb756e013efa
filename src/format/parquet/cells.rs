//! Fills a block's columns from Arrow arrays. A nested value becomes JSON.

use super::columns::{Annotation, ParquetColumn, PathStep, ValueShape};
use super::scalar::{self, Scalar, ScalarVisitor};
use crate::cast::{AsIs, CellKind};
use crate::format::nested::write_string;
use crate::format::{Block, ColumnUse};
use crate::model::ColumnType;
use arrow_array::{Array, cast::AsArray};
use std::ops::Range;

pub struct ColumnFiller<'a> {
    pub block: &'a mut Block,
    pub index: usize,
    pub usage: ColumnUse<'a>,
    /// The filling stops once the block has more text than this.
    pub most_bytes: usize,
}

impl<'a> ColumnFiller<'a> {
    /// Returns whether the block stayed within its size. `array` is the top-level column that `column` lies in.
    pub fn fill(self, column: &ParquetColumn, array: &dyn Array) -> bool {
        if let (ValueShape::Scalar(annotation, _), []) = (&column.shape, &column.steps[..]) {
            return scalar::visit(array, *annotation, ScalarFiller { filler: self, array });
        }
        let (target, most_bytes) = (self.target(), self.most_bytes);
        self.fill_with(array.len(), |row, out| match (follow(array, row, &column.steps), &column.shape) {
            (None, _) => CellKind::Null,
            (Some((array, row)), ValueShape::Scalar(annotation, _)) => {
                scalar::at(array, *annotation, row).write(target, out)
            }
            (Some((array, row)), shape) => {
                write_json(array, row, shape, most_bytes, out);
                CellKind::Json
            }
        })
    }

    fn target(&self) -> Option<&'a ColumnType> {
        if let ColumnUse::Cast { column, .. } = self.usage { Some(&column.kind) } else { None }
    }

    #[inline(always)]
    fn fill_with(self, rows: usize, write: impl Fn(usize, &mut Vec<u8>) -> CellKind) -> bool {
        self.block.fill_column(self.index, false, |mut cells| {
            (0..rows).all(|row| {
                cells.push(|out| write(row, out));
                cells.block_bytes() <= self.most_bytes
            })
        })
    }
}

struct ScalarFiller<'a> {
    filler: ColumnFiller<'a>,
    array: &'a dyn Array,
}

impl<'a> ScalarVisitor<'a> for ScalarFiller<'_> {
    type Output = bool;

    fn visit(self, value: impl Fn(usize) -> Scalar<'a> + Copy) -> bool {
        let ScalarFiller { filler, array } = self;
        let (rows, nulls, target) =
            (array.len(), array.nulls().filter(|nulls| nulls.null_count() > 0), filler.target());
        let is_null = |row| nulls.is_some_and(|nulls| nulls.is_null(row));
        let typed = |row| value(row).as_value(target?);
        if let ColumnUse::Cast { column, is_plain: true } = filler.usage
            && let Some(as_is) = AsIs::of(column)
            && (0..rows).all(|row| is_null(row) || typed(row).is_some_and(|(value, in_utc)| as_is.takes(value, in_utc)))
        {
            filler.block.fill_column(filler.index, true, |mut cells| {
                for row in 0..rows {
                    cells.push(|out| match typed(row).filter(|_| !is_null(row)) {
                        Some((value, _)) => {
                            value.encode(out);
                            CellKind::Plain
                        }
                        None => CellKind::Null,
                    });
                }
            });
            return true;
        }
        filler.fill_with(rows, |row, out| if is_null(row) { CellKind::Null } else { value(row).write(target, out) })
    }
}

/// The rows of a list's or a map's inner arrays that belong to one of its own rows.
fn items(offsets: &[i32], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// The array and the row at the end of a path, unless the value there is NULL or absent.
fn follow<'a>(array: &'a dyn Array, row: usize, steps: &[PathStep]) -> Option<(&'a dyn Array, usize)> {
    let (inner, row) = match steps.first() {
        _ if array.is_null(row) => return None,
        None => return Some((array, row)),
        Some(PathStep::Field(index)) => (array.as_struct().column(*index), row),
        Some(PathStep::Item(index)) => {
            let list = array.as_list::<i32>();
            (list.values(), items(list.value_offsets(), row).nth(*index)?)
        }
        Some(PathStep::Key(key)) => {
            let map = array.as_map();
            let is_wanted = |entry: &usize| text_of(scalar::at(map.keys(), Annotation::None, *entry)) == *key;
            (map.values(), items(map.value_offsets(), row).rfind(is_wanted)?)
        }
    };
    follow(inner, row, &steps[1..])
}

fn text_of(scalar: Scalar) -> String {
    let mut text = Vec::new();
    scalar.write(Some(&ColumnType::TEXT), &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

/// Writes a value as JSON, and stops short once `out` has more than `most_bytes`.
fn write_json(array: &dyn Array, row: usize, shape: &ValueShape, most_bytes: usize, out: &mut Vec<u8>) {
    let mut write_all = |brackets: &[u8; 2], parts: Range<usize>, write: &dyn Fn(usize, &mut Vec<u8>)| {
        out.push(brackets[0]);
        for part in parts.clone() {
            if out.len() > most_bytes {
                return;
            }
            out.extend((part > parts.start).then_some(b','));
            write(part, out);
        }
        out.push(brackets[1]);
    };
    match shape {
        _ if array.is_null(row) => out.extend_from_slice(b"null"),
        ValueShape::Scalar(annotation, _) => write_json_scalar(scalar::at(array, *annotation, row), out),
        ValueShape::Struct(fields) => write_all(b"{}", 0..fields.len(), &|index, out| {
            write_string(&fields[index].0, out);
            out.push(b':');
            write_json(array.as_struct().column(index), row, &fields[index].1, most_bytes, out);
        }),
        ValueShape::List(item) => {
            let list = array.as_list::<i32>();
            let write = |at, out: &mut _| write_json(list.values(), at, item, most_bytes, out);
            write_all(b"[]", items(list.value_offsets(), row), &write);
        }
        ValueShape::Map(pair) => {
            let map = array.as_map();
            write_all(b"{}", items(map.value_offsets(), row), &|entry, out| {
                // JSON's keys are strings, so any other key is quoted.
                let start = out.len();
                write_json(map.keys(), entry, &pair[0], most_bytes, out);
                if out.get(start) != Some(&b'"') {
                    write_string(&String::from_utf8_lossy(&out.split_off(start)), out);
                }
                out.push(b':');
                write_json(map.values(), entry, &pair[1], most_bytes, out);
            });
        }
    }
}

fn write_json_scalar(scalar: Scalar, out: &mut Vec<u8>) {
    match scalar {
        Scalar::Null => out.extend_from_slice(b"null"),
        Scalar::Bool(_) | Scalar::Int(_) | Scalar::Decimal(..) | Scalar::WideDecimal(..) => _ = scalar.write(None, out),
        Scalar::Single(number) if number.is_finite() => _ = scalar.write(None, out),
        Scalar::Double(number) if number.is_finite() => _ = scalar.write(None, out),
        Scalar::Json(text) if serde_json::from_slice::<serde::de::IgnoredAny>(text).is_ok() => {
            out.extend_from_slice(text)
        }
        Scalar::Text(text) => write_string(&String::from_utf8_lossy(text), out),
        _ => write_string(&text_of(scalar), out),
    }
}
