//! What a workbook says about its cells: merges, formulas, number formats and totals rows, in packages of any shape.

use super::workbooks::{by_hand, inline, ods, ods_sheet};
use super::*;
use rust_xlsxwriter::{Format, Formula, Table, TableColumn, TableFunction, Workbook, Worksheet};
use std::io::Read;

const XLS: &[u8] = include_bytes!("../../fixtures/workbooks/formats.xls");
/// The table that each format's sample of merges and number formats must give.
const ORDERS: [&str; 4] = ["order text, zip text, code text", "A|02134-1234|号008", "A|02134|号007", "B|00501|号009"];
const ZIP_FORMAT: &str = "[<=99999]00000;00000-0000";
const CODE_FORMAT: &str = "\"号\"000";

fn xlsx(write: impl FnOnce(&mut Worksheet)) -> Vec<u8> {
    let mut book = Workbook::new();
    write(book.add_worksheet());
    book.save_to_buffer().unwrap()
}

/// The workbook with each member's name and contents changed, or left out for `None`.
fn repacked(book: &[u8], change: impl Fn(&str, String) -> Option<(String, Vec<u8>)>) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(book)).unwrap();
    let member = |index| {
        let (mut member, mut text) = (archive.by_index(index).unwrap(), String::new());
        member.read_to_string(&mut text).unwrap();
        change(str::from_utf8(member.name_raw()).unwrap(), text)
    };
    let members: Vec<_> =
        (0..zip::ZipArchive::new(std::io::Cursor::new(book)).unwrap().len()).filter_map(member).collect();
    zip(&members.iter().map(|(name, bytes)| (name.as_str(), &bytes[..])).collect::<Vec<_>>())
}

#[test]
fn merges_and_number_formats_are_read_from_xlsx_and_xls() {
    let book = xlsx(|sheet| {
        sheet.merge_range(0, 0, 0, 2, "Orders", &Format::new()).unwrap();
        sheet.write_row(1, 0, ["order", "zip", "code"]).unwrap();
        sheet.merge_range(2, 0, 3, 0, "A", &Format::new()).unwrap().write(4, 0, "B").unwrap();
        for (row, (zip, code)) in (2..).zip([(2134, 7), (21_341_234, 8), (501, 9)]) {
            sheet.write_with_format(row, 1, zip, &Format::new().set_num_format(ZIP_FORMAT)).unwrap();
            sheet.write_with_format(row, 2, code, &Format::new().set_num_format(CODE_FORMAT)).unwrap();
        }
    });
    assert_eq!(read(book, &[]), ORDERS);
    assert_eq!(read(XLS, &[]), ORDERS);
}

#[test]
fn merges_and_number_formats_are_read_from_ods() {
    let text = |text: &str| format!("<t:table-cell><x:p>{text}</x:p></t:table-cell>");
    let numbers = |zip: u32, code: u32| {
        format!(r#"<t:table-cell o:value="{zip}"/><t:table-cell t:style-name="child" o:value="{code}"/>"#)
    };
    let rows = [
        ["order", "zip", "code"].map(text).concat(),
        format!(r#"<t:table-cell t:number-rows-spanned="2"><x:p>A</x:p></t:table-cell>{}"#, numbers(2134, 7)),
        format!("<t:covered-table-cell/>{}", numbers(21_341_234, 8)),
        text("B") + &numbers(501, 9),
    ];
    let rows = rows.map(|cells| format!("<t:table-row>{cells}</t:table-row>")).concat();
    let book = ods(&format!(
        r#"<n:number-style s:name="short"><n:number n:decimal-places="0" n:min-integer-digits="5"/></n:number-style>
        <n:number-style s:name="long">
          <n:number n:min-integer-digits="9"><n:embedded-text n:position="4">-</n:embedded-text></n:number>
          <s:map s:condition="value()&lt;=99999" s:apply-style-name="short"/>
        </n:number-style>
        <n:number-style s:name="marked"><n:text>号</n:text><n:number n:min-integer-digits="3"/></n:number-style>
        <s:style s:name="zip" s:family="table-cell" s:data-style-name="long"/>
        <s:style s:name="code" s:family="table-cell" s:data-style-name="marked"/>
        <s:style s:name="child" s:family="table-cell" s:parent-style-name="code"/>
        <t:table t:name="s">
          <t:table-column/><t:table-column t:number-columns-repeated="2" t:default-cell-style-name="zip"/>{rows}
        </t:table>"#
    ));
    assert_eq!(read(book, &[]), ORDERS);
}

#[test]
fn merges_and_number_formats_are_read_from_xlsb() {
    let record = |kind: u16, fields: &[&[u8]]| {
        let kind = if kind < 128 { vec![kind as u8] } else { vec![kind as u8 | 128, (kind >> 7) as u8] };
        [kind, vec![fields.concat().len() as u8], fields.concat()].concat()
    };
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let text = |text: &str| {
        [words(&[text.chars().count() as u32]), text.encode_utf16().flat_map(u16::to_le_bytes).collect()].concat()
    };
    let row = |row| record(0, &[&words(&[row])]);
    let label = |column, label| record(6, &[&words(&[column, 0]), &text(label)]);
    // The second number is a short record, which leaves its column out.
    let numbers = |zip: u32, code: u32| {
        [record(2, &[&words(&[1, 1, zip << 2 | 2])]), record(13, &[&words(&[2, code << 2 | 2])])].concat()
    };
    let sheet = [
        [row(0), label(0, "order"), label(1, "zip"), label(2, "code")].concat(),
        [row(1), label(0, "A"), numbers(2134, 7), row(2), numbers(21_341_234, 8)].concat(),
        [row(3), label(0, "B"), numbers(501, 9), record(146, &[]), record(176, &[&words(&[1, 2, 0, 0])])].concat(),
    ];
    let styles = [
        [record(44, &[&[164, 0], &text(ZIP_FORMAT)]), record(44, &[&[165, 0], &text(CODE_FORMAT)]), record(617, &[])]
            .concat(),
        [0, 164, 165].map(|format| record(47, &[&[0, 0, format, 0]])).concat(),
    ];
    let book = |sheet: &[u8]| {
        zip(&[
            ("xl/workbook.bin", &record(156, &[&words(&[0, 1]), &text("r1"), &text("s")])),
            ("xl/_rels/workbook.bin.rels", br#"<Relationship Id="r1" Type="x/worksheet" Target="s.bin"/>"#),
            ("xl/styles.bin", &styles.concat()),
            ("xl/s.bin", sheet),
        ])
    };
    assert_eq!(read(book(&sheet.concat()), &[]), ORDERS);
    refused(book(&sheet[..2].concat()), &[], &["ends too early"]);
}

/// A sheet of this size is not unpacked twice unless its compressed end shows merges.
#[test]
fn one_merge_is_found_at_the_end_of_a_large_sheet() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut row = |id| {
        format!("<row><c><v>{id}</v></c>{}</row>", inline(&format!("x{:x}{:x}", random.u128(..), random.u128(..))))
    };
    let rows = format!(
        "<row>{}{}</row>{}<row><c><v>0</v></c></row>",
        inline("id"),
        inline("name"),
        (1..=15_000).map(&mut row).collect::<String>()
    );
    for (merges, filled) in
        [("", "15000"), (r#"<x:mergeCells><x:mergeCell ref="B15001:B15002"/></x:mergeCells>"#, "15001")]
    {
        let book = repacked(&by_hand("", &rows, b""), |name, xml| {
            Some((name.into(), xml.replace("</sheetData>", &format!("</sheetData>{merges}")).into()))
        });
        let (w, ran) = import(book, &[]);
        ran.is("published");
        assert_eq!(w.rows("SELECT count(name) FROM t"), [filled]);
    }
}

#[test]
fn a_declared_totals_row_is_not_data() {
    let book = xlsx(|sheet| {
        sheet.write_column(1, 0, ["Ann", "Bob"]).unwrap().write_column(1, 1, [10, 20]).unwrap();
        let columns = [
            TableColumn::new().set_header("name").set_total_label("Keskiarvo"),
            TableColumn::new().set_header("amount").set_total_function(TableFunction::Average),
        ];
        sheet.add_table(0, 0, 3, 1, &Table::new().set_columns(&columns).set_total_row(true)).unwrap();
    });
    assert_eq!(read(book, &[]), ["name text, amount bigint", "Ann|10", "Bob|20"]);
}

#[test]
fn a_formula_that_was_never_calculated_is_a_reject() {
    let sheet = |cell: &str| {
        by_hand("", &format!("<row>{}{}</row><row><c><v>2</v></c>{cell}</row>", inline("qty"), inline("twice")), b"")
    };
    for cell in [
        "<c><f>A2*2</f></c>",
        "<c><f>A2*2</f><v/></c>",
        r#"<c t="str"><f>A2*2</f></c>"#,
        "<c><f>A2*2</f><v>0.0</v></c>",
    ] {
        refused(sheet(cell), &[], &["row 2", "twice", "=A2*2", "never calculated"]);
    }
    assert_eq!(read(sheet(r#"<c><f>"007"</f></c>"#), &[])[1], "2|007");
    refused(XLS, &["--sheet", "formulas"], &["row 2", "twice", "never calculated"]);
    let cells = |cells: &str| {
        format!(
            "<t:table-row><t:table-cell><x:p>qty</x:p></t:table-cell></t:table-row><t:table-row>{cells}</t:table-row>"
        )
    };
    refused(ods_sheet(&cells(r#"<t:table-cell t:formula="of:=1+1"/>"#)), &[], &["=1+1", "never calculated"]);
}

#[test]
fn a_zero_is_a_result_only_if_the_formulas_were_calculated() {
    let book = |results: [&str; 3]| {
        xlsx(|sheet| {
            sheet.write_row(0, 0, ["id", "left"]).unwrap();
            for (row, result) in (1..).zip(results) {
                sheet.write(row, 0, row).unwrap().write(row, 1, Formula::new("=X1").set_result(result)).unwrap();
            }
        })
    };
    refused(book(["0"; 3]), &[], &["never calculated", "3 rows rejected"]);
    assert_eq!(read(book(["0", "0", "5"]), &[])[1..], ["1|0", "2|0", "3|5"]);
    let saved =
        repacked(&book(["0"; 3]), |name, xml| Some((name.into(), xml.replace(r#"fullCalcOnLoad="1""#, "").into())));
    assert_eq!(read(saved, &[])[1..], ["1|0", "2|0", "3|0"]);
}

#[test]
fn a_date_cell_is_not_read_by_the_date_format() {
    let cells = [
        (r#"<c s="1"><v>46392</v></c>"#, "2027-01-05"),
        (r#"<c t="d"><v>2027-01-05T10:59:59.9999999999984</v></c>"#, "2027-01-05 11:00:00"),
        (r#"<c t="d"><v>10:59:59.9999999999984025</v></c>"#, "11:00:00"),
        (r#"<c t="d"><v>PT1H30M</v></c>"#, "01:30:00"),
    ];
    for (cell, value) in cells {
        let book = by_hand("", &format!("<row>{}</row><row>{cell}</row>", inline("at")), b"");
        assert_eq!(read(book, &["--date-format", "%Y-%d-%m"])[1], value);
    }
}

#[test]
fn a_package_of_an_unusual_shape_opens() {
    let book = xlsx(|sheet| _ = sheet.write_row(0, 0, ["id", "name"]).unwrap().write_row(1, 0, ["1", "王"]).unwrap());
    let utf16 =
        |xml: &str, bytes: fn(u16) -> [u8; 2]| xml.replace("UTF-8", "UTF-16").encode_utf16().flat_map(bytes).collect();
    let module = r#"<sheet name="Module1" sheetId="9" state="veryHidden" r:id=""/></sheets>"#;
    let shapes = [
        repacked(&book, |name, xml| Some((name.into(), utf16(&format!("\u{feff}{xml}"), u16::to_le_bytes)))),
        repacked(&book, |name, xml| Some((name.into(), utf16(&xml, u16::to_be_bytes)))),
        repacked(&book, |name, xml| Some((name.into(), xml.replace("</sheets>", module).into()))),
        repacked(&book, |name, xml| Some((name.replace("xl/", ""), xml.replace("xl/", "").into()))),
        repacked(&book, |name, xml| (name != "_rels/.rels").then(|| (name.into(), xml.into()))),
        repacked(&book, |name, xml| Some((format!("/{name}"), xml.replace("worksheets/", "worksheets\\").into()))),
        repacked(&book, |name, xml| Some((name.replace("sheet1", "a b"), xml.replace("sheet1", "a%20b").into()))),
    ];
    for shape in shapes {
        assert_eq!(read(shape, &[]), ["id bigint, name text", "1|王"]);
    }
}
