//! What a reader gives reaches the table through the survey and the cast.

use super::{Decoded, Piece, Resume, decode, survey};
use crate::cast::ColumnLocales;
use crate::config::{DecimalMark, Format, Settings};
use crate::model::{Column, ColumnType, Value, Values, calendar};
use crate::schema::{Survey, Target};
use arrow_array::{ArrayRef, Date32Array, Decimal128Array, Int32Array, Int64Array, RecordBatch, StringArray};
use parquet::{arrow::ArrowWriter, file::properties::WriterProperties};
use serde_json::json;
use std::sync::Arc;

fn target(columns: Vec<Column>, settings: Settings) -> Target {
    Target { columns, locales: Some(ColumnLocales::new()), ..Target::unbound(Format::new(&settings).into()) }
}

fn surveyed(file: &[u8]) -> Survey {
    survey(&mut &*file, "file", &target(Vec::new(), Settings::default())).unwrap()
}

fn new_columns(survey: &Survey) -> Vec<Column> {
    survey.new_columns(&[], &Format::new(&Settings::default()), &ColumnLocales::new())
}

fn pieces(file: &[u8], target: &Target, resume: Option<&Resume>) -> Vec<Piece> {
    let (mut input, mut pieces) = (&file[resume.map_or(0, Resume::offset) as usize..], Vec::new());
    let mut keep = |piece| {
        pieces.push(piece);
        Ok(())
    };
    assert!(matches!(decode(&mut input, "file", target, None, resume, &mut keep).unwrap(), Decoded::Whole(_)));
    pieces
}

fn rows(pieces: &[Piece]) -> Vec<Vec<Value<'_>>> {
    pieces.iter().flat_map(|piece| piece.rows.rows()).map(|row| Values(row).collect()).collect()
}

fn parquet(columns: Vec<(&str, ArrayRef)>, rows_in_group: usize) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(rows_in_group)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn decimals(digits: i128, precision: u8, scale: i8) -> ArrayRef {
    Arc::new(Decimal128Array::from(vec![digits]).with_precision_and_scale(precision, scale).unwrap())
}

#[test]
fn declared_types_carry_over_and_null_stays_apart_from_the_empty_string() {
    let given: [&[Value]; 4] = [
        &[Value::Int(1), Value::text("12"), Value::Null],
        &[Value::Int(2), Value::text(""), Value::Null],
        &[Value::Int(3), Value::text("NULL"), Value::Null],
        &[Value::Null, Value::Null, Value::Null],
    ];
    let arrays: Vec<(_, ArrayRef)> = vec![
        ("Order ID", Arc::new(Int32Array::from(vec![Some(1), Some(2), Some(3), None]))),
        ("note", Arc::new(StringArray::from(vec![Some("12"), Some(""), Some("NULL"), None]))),
        ("day", Arc::new(Date32Array::new_null(4))),
    ];
    let file = parquet(arrays, 3);

    let survey = surveyed(&file);
    let (int, text) = (ColumnType::int(32), ColumnType::TEXT);
    let columns = [Column::new("order_id", int), Column::new("note", text), Column::new("day", ColumnType::Date)];
    assert_eq!((new_columns(&survey), survey.rows, survey.has_values("day")), (columns.to_vec(), 4, true));
    assert_eq!(rows(&pieces(&file, &target(columns.into(), Settings::default()), None)), given);
}

#[test]
fn without_one_declared_type_the_cells_decide() {
    let mut survey = surveyed(br#"{"code": "12", "flag": true}"#);
    survey.merge(surveyed(&parquet(vec![("amount", Arc::new(Int32Array::from(vec![5])))], 1)));
    survey.merge(surveyed(&parquet(vec![("amount", decimals(1234, 4, 3))], 1)));
    let kinds: Vec<_> = new_columns(&survey).into_iter().map(|column| column.kind).collect();
    assert_eq!(kinds, [ColumnType::TEXT, ColumnType::Bool, ColumnType::decimal(15, 3)]);
}

#[test]
fn a_column_that_needs_a_value_takes_the_empty_string_and_rejects_null() {
    let column = Column { not_null: true, ..Column::new("note", ColumnType::TEXT) };
    let pieces = pieces(br#"[{"note": ""}, {"note": null}, {}]"#, &target(vec![column], Settings::default()), None);
    assert_eq!(rows(&pieces), [[Value::text("")]]);
    let reasons: Vec<_> = pieces[0].rejects.iter().map(|reject| &reject.reason).collect();
    assert_eq!(reasons, ["the column needs a value"; 2]);
}

#[test]
fn the_jobs_locale_applies_to_strings_and_not_to_typed_values() {
    let day = calendar::days(2027, 1, 5).unwrap();
    let typed = vec![("amount", decimals(30000000000000004, 17, 17)), ("day", Arc::new(Date32Array::from(vec![day])))];
    let strings = br#"{"amount": "0,30000000000000004", "day": "2027-05-01"}"#;
    let columns = vec![Column::new("amount", ColumnType::decimal(38, 17)), Column::new("day", ColumnType::Date)];
    let settings =
        Settings { decimal: Some(DecimalMark::Comma), date_format: Some("%Y-%d-%m".into()), ..Settings::default() };
    let target = target(columns, settings);
    for file in [&parquet(typed, 1)[..], strings] {
        assert_eq!(rows(&pieces(file, &target, None)), [[Value::Decimal(b"0.30000000000000004"), Value::Date(day)]]);
    }
}

#[test]
fn a_stored_token_takes_its_own_reader_to_the_next_row() {
    let file = parquet(vec![("id", Arc::new(Int64Array::from_iter_values(1..=7)))], 3);
    let one_row_at_a_time = Settings { checkpoint: Some(1), ..Settings::default() };
    let target = target(vec![Column::new("id", ColumnType::BIGINT)], one_row_at_a_time);
    for (piece, last) in pieces(&file, &target, None).iter().zip(1..) {
        let stored = serde_json::to_string(&piece.resume).unwrap();
        let rest = pieces(&file, &target, Some(&serde_json::from_str(&stored).unwrap()));
        assert_eq!(rows(&rest), (last + 1..=7).map(|id| [Value::Int(id)]).collect::<Vec<_>>());
        assert!(rest.iter().flat_map(|piece| &piece.numbers).copied().eq(last as u64 + 1..=7));
    }
}

#[test]
fn a_csv_checkpoint_is_read_and_written_in_the_ledgers_format() {
    let dialect = json!({"delimiter": 44, "quotes": true, "escape": "none"});
    let position = json!({"offset": 9, "next_row": 3, "dialect": dialect, "saw_double_backslash": false});
    for position in [position, json!(null)] {
        let stored = json!({
            "last_row": 2,
            "layout": {
                "header_row": 1, "headers": ["a", "bb"], "names": ["a", "bb"], "first_column": 0, "delimiter": 44,
                "widths": [2, 2], "padded": [], "first_column_is_filled": false, "basis": "sure",
            },
            "position": position,
            "habits": {},
            "clues": {"columns": {}, "has_semicolons": false},
        });
        let resume: Resume = serde_json::from_str(&stored.to_string()).unwrap();
        assert_eq!(serde_json::to_value(&resume).unwrap(), stored);

        let columns = ["a", "bb"].map(|name| Column::new(name, ColumnType::BIGINT));
        let target = target(columns.into(), Settings { checkpoint: Some(4096), ..Settings::default() });
        let file = format!("a,bb\n1,2\n{}", "3,4\n".repeat(20_000));
        let rest = pieces(file.as_bytes(), &target, Some(&resume));
        assert_eq!(rows(&rest), [[Value::Int(3), Value::Int(4)]; 20_000]);

        let mut next = serde_json::to_value(&rest[0].resume).unwrap();
        let last_row = next["last_row"].as_u64().unwrap();
        let after_last_row = json!({"offset": 4 * last_row + 1, "next_row": last_row + 1, "dialect": dialect, "saw_double_backslash": false});
        assert_eq!(next["position"], after_last_row);
        assert_eq!(next["clues"].as_object_mut().unwrap().remove("has_commas"), Some(json!(true)));
        (next["last_row"], next["position"]) = (json!(2), position);
        assert_eq!(next, stored);
    }
}
