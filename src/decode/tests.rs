//! What a reader gives reaches the table through the survey and the cast.

use super::{Decoded, Piece, Resume, decode, survey};
use crate::cast::ColumnLocales;
use crate::config::{DecimalMark, Format, Settings};
use crate::format::typed_example;
use crate::model::{Column, ColumnType, Value, Values, calendar};
use crate::schema::{Survey, Target};
use serde_json::json;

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

#[test]
fn declared_types_carry_over_and_null_stays_apart_from_the_empty_string() {
    let (int, text) = (ColumnType::int(32), ColumnType::TEXT);
    let given: [&[Value]; 4] = [
        &[Value::Int(1), Value::text("12"), Value::Null],
        &[Value::Int(2), Value::text(""), Value::Null],
        &[Value::Int(3), Value::text("NULL"), Value::Null],
        &[Value::Null, Value::Null, Value::Null],
    ];
    let declared = [("Order ID", Some(int.clone())), ("note", Some(text.clone())), ("day", Some(ColumnType::Date))];
    let file = typed_example::file(&declared, &given);

    let survey = surveyed(&file);
    let columns = [Column::new("order_id", int), Column::new("note", text), Column::new("day", ColumnType::Date)];
    assert_eq!((new_columns(&survey), survey.rows, survey.has_values("day")), (columns.to_vec(), 4, true));
    assert_eq!(rows(&pieces(&file, &target(columns.into(), Settings::default()), None)), given);
}

#[test]
fn without_one_declared_type_the_cells_decide() {
    let columns = |kind: ColumnType| [("code", None), ("flag", None), ("amount", Some(kind))];
    let first = [Value::text("12"), Value::Bool(true), Value::Int(5)];
    let second = [Value::Null, Value::Null, Value::Decimal(b"1.234")];
    let mut survey = surveyed(&typed_example::file(&columns(ColumnType::int(32)), &[&first]));
    survey.merge(surveyed(&typed_example::file(&columns(ColumnType::decimal(4, 3)), &[&second])));
    let kinds: Vec<_> = new_columns(&survey).into_iter().map(|column| column.kind).collect();
    assert_eq!(kinds, [ColumnType::TEXT, ColumnType::Bool, ColumnType::decimal(15, 3)]);
}

#[test]
fn a_column_that_needs_a_value_takes_the_empty_string_and_rejects_null() {
    let file = typed_example::file(&[("note", None)], &[&[Value::text("")], &[Value::Null]]);
    let column = Column { not_null: true, ..Column::new("note", ColumnType::TEXT) };
    let pieces = pieces(&file, &target(vec![column], Settings::default()), None);
    assert_eq!(rows(&pieces), [[Value::text("")]]);
    assert_eq!(pieces[1].rejects[0].reason, "the column needs a value");
}

#[test]
fn the_jobs_locale_applies_to_strings_and_not_to_typed_values() {
    let day = Value::Date(calendar::days(2027, 1, 5).unwrap());
    let typed = [Value::Decimal(b"0.30000000000000004"), day];
    let strings = [Value::text("0,30000000000000004"), Value::text("2027-05-01")];
    let file = typed_example::file(&[("amount", None), ("day", None)], &[&typed, &strings]);
    let columns = vec![Column::new("amount", ColumnType::decimal(38, 17)), Column::new("day", ColumnType::Date)];
    let settings =
        Settings { decimal: Some(DecimalMark::Comma), date_format: Some("%Y-%d-%m".into()), ..Settings::default() };
    assert_eq!(rows(&pieces(&file, &target(columns, settings), None)), [typed, typed]);
}

#[test]
fn a_stored_token_takes_its_own_reader_to_the_next_row() {
    let file = typed_example::file(&[("id", None)], &[&[Value::Int(1)], &[Value::Int(2)], &[Value::Int(3)]]);
    let target = target(vec![Column::new("id", ColumnType::BIGINT)], Settings::default());
    let stored = serde_json::to_string(&pieces(&file, &target, None)[1].resume).unwrap();
    let rest = pieces(&file, &target, Some(&serde_json::from_str(&stored).unwrap()));
    assert_eq!((rows(&rest), &rest[0].numbers), (vec![vec![Value::Int(3)]], &vec![3]));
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
        (next["last_row"], next["position"]) = (json!(2), position);
        assert_eq!(next, stored);
    }
}
