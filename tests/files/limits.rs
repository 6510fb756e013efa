//! Input past a limit is refused, and large input within the limits is read, under a cap on memory and CPU time.

use super::workbooks::{by_hand, inline, ods_sheet};
use super::*;
use bucketload::config::{Format, NewColumns, Settings};
use bucketload::decode::{Piece, decode};
use bucketload::model::{Column, ColumnType};
use bucketload::schema::{Growth, Target};
use std::io::Write;

/// The cap is on the data segment, since the allocator reserves far more address space than it uses.
pub fn import_capped(name: &str, bytes: impl AsRef<[u8]>) -> (World, Ran) {
    let w = World::local(Engine::Sqlite);
    w.put(&format!("in/{name}"), bytes);
    let arguments = [
        "-c",
        "ulimit -d 400000 && ulimit -t 100 && exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_bucketload"),
        "import",
        "drops/in",
        "--table",
        "t",
        "--json",
    ];
    let ran =
        Running::start(w.prepare(std::process::Command::new("sh"), &arguments).env("MIMALLOC_ARENA_RESERVE", "32MiB"))
            .finish();
    (w, ran)
}

#[test]
fn a_row_that_never_ends_is_refused() {
    let gigabyte = gzip(vec![b'x'; 1 << 20]).repeat(1024);
    for start in ["id,name\n1,\"", "id,name\n1,"] {
        import_capped("a.csv.gz", [gzip(start), gigabyte.clone()].concat()).1.is("failed").says(&["row 2", "16 MiB"]);
    }
}

#[test]
fn too_many_columns_are_refused() {
    import_capped("a.csv", format!("{0}a\n{0}1\n", ",".repeat(4 << 20))).1.is("failed").says(&["16384 columns"]);
}

#[test]
fn a_file_packed_over_and_over_is_refused() {
    import_capped("a", (0..9).fold(b"a\n1\n".to_vec(), |bytes, _| gzip(bytes)))
        .1
        .is("failed")
        .says(&["packed more than"]);
}

#[test]
fn a_huge_manifest_is_refused() {
    import_capped("manifest", vec![b'\n'; 65 << 20]).1.is("failed").says(&["64 MiB"]);
}

#[test]
fn a_workbook_that_inflates_without_end_is_refused() {
    import_capped("a.xlsx", by_hand("", &format!("<row>{}</row>", inline(&"x".repeat(20 << 20))), b""))
        .1
        .is("failed")
        .says(&["longest cell", "16 MiB"]);

    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let quickly = zip::write::SimpleFileOptions::default().compression_level(Some(1));
    archive.start_file("xl/workbook.xml", quickly).unwrap();
    archive.start_file("xl/sharedStrings.xml", quickly).unwrap();
    let strings = format!("<si><t>{}</t></si>", "x".repeat(1 << 14)).repeat(64);
    (0..520).for_each(|_| archive.write_all(strings.as_bytes()).unwrap());
    import_capped("a.xlsx", archive.finish().unwrap().into_inner()).1.is("failed").says(&["sharedStrings", "512 MiB"]);
}

#[test]
fn half_a_million_unique_strings_and_a_stray_cell_fit_in_memory() {
    let strings: String = (0..500_001).map(|index| format!("<si><t>string number {index}</t></si>")).collect();
    let stray = |index| if index == 400_000 { r#"<c r="XFD400001"><v>7</v></c>"# } else { "" };
    let rows: String =
        (0..500_001).map(|index| format!(r#"<row><c t="s"><v>{index}</v></c>{}</row>"#, stray(index))).collect();
    let (w, ran) = import_capped("a.xlsx", by_hand("", &rows, strings.as_bytes()));
    ran.publishes(&[("added", 500_000)]);
    assert_eq!(w.rows("SELECT count(DISTINCT string_number_0), sum(column_16384) FROM t"), ["500000|7"]);
}

#[test]
fn repeated_and_far_cells_of_an_ods_are_not_held_in_memory() {
    let cells = |columns: u32, text: &str| {
        format!(
            r#"<table:table-cell table:number-columns-repeated="{columns}"><text:p>{text}</text:p></table:table-cell>"#
        )
    };
    let rows = |rows: u32, cells: &str| {
        format!(r#"<table:table-row table:number-rows-repeated="{rows}">{cells}</table:table-row>"#)
    };
    let header = rows(1, &(cells(1, "a") + &cells(1, "b")));
    let far = [&*header, &rows(1, &cells(2, "1")), &rows(1_000_000, ""), &rows(1, &(cells(90, "") + &cells(1, "7")))];
    let (w, ran) = import_capped("a.ods", ods_sheet(&far.concat()));
    ran.publishes(&[("added", 2)]);
    assert_eq!(w.rows("SELECT sum(a), sum(column_91) FROM t"), ["1|7"]);

    let repeated = |cells: &str| ods_sheet(&(header.clone() + &rows(1_000_000, cells)));
    import_capped("a.ods", repeated(&cells(2, "1"))).1.publishes(&[("added", 1_000_000)]);
    import_capped("a.ods", repeated(&cells(16_384, "1"))).1.is("failed").says(&["repeats", "16384 MiB"]);
}

#[test]
fn an_xls_with_a_far_cell_is_refused() {
    let mut book = include_bytes!("../../fixtures/workbooks/one-row.xls").to_vec();
    // The record of a shared string's cell starts with its type and length, then its row and column.
    let cell = book.windows(8).position(|bytes| bytes == [0xfd, 0, 10, 0, 1, 0, 1, 0]).unwrap();
    book[cell + 4..cell + 8].copy_from_slice(&[0xff, 0xff, 0xff, 0]);
    import_capped("a.xls", book).1.is("failed").says(&["4,000,000 cells", "stray cell"]);
}

#[test]
fn a_zstd_window_past_the_limit_is_named() {
    let packed = |window_log| {
        let mut packer = zstd::Encoder::new(Vec::new(), 1).unwrap();
        packer.window_log(window_log).unwrap();
        packer.write_all(b"id,name\n1,a\n").unwrap();
        packer.finish().unwrap()
    };
    import_capped("a.csv.zst", packed(27)).1.publishes(&[("added", 1)]);
    import_capped("a.csv.zst", packed(28)).1.is("failed").says(&["128 MiB", "--long=27"]).never_says("damaged");
}

#[test]
fn long_rows_and_blank_ones_are_not_piled_up() {
    let (long, blank) = (format!("1,{}\n", "x".repeat(1 << 20)), format!("{},\n", " ".repeat(1 << 20)));
    let text = format!("id,name\n{}{}2,last\n", long.repeat(16), blank.repeat(12));
    let target = Target {
        columns: vec![Column::new("id", ColumnType::BIGINT), Column::new("name", ColumnType::TEXT)],
        new_columns: NewColumns::Fail,
        growth: Growth::None,
        untyped: Default::default(),
        ..Target::unbound(Format::new(&Settings::default()).into())
    };
    let (mut rows, mut most_bytes) = (0, 0);
    let mut take = |piece: Piece| {
        (rows, most_bytes) = (rows + piece.rows.len(), most_bytes.max(piece.text_bytes));
        Ok(())
    };
    decode(&mut text.as_bytes(), "a.csv", &target, None, None, &mut take).unwrap();
    assert!(rows == 17 && most_bytes < 10 << 20, "{rows} rows, {most_bytes} bytes at once");
}
