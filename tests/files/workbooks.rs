//! Reading XLSX, XLSB, XLS and ODS, and choosing among their sheets.

use super::*;
use rust_xlsxwriter::{Format, Formula, Workbook};

fn book(sheets: &[(&str, &[&[&str]])]) -> Vec<u8> {
    let mut book = Workbook::new();
    for (name, rows) in sheets {
        let sheet = book
            .add_worksheet()
            .set_name(*name)
            .unwrap()
            .set_hidden(name.starts_with("hidden"))
            .set_active(*name == "data");
        for (row, cells) in (0..).zip(*rows) {
            for (column, cell) in (0..).zip(*cells) {
                match cell.parse::<f64>() {
                    Ok(number) => sheet.write(row, column, number),
                    Err(_) => sheet.write(row, column, *cell),
                }
                .unwrap();
            }
        }
    }
    book.save_to_buffer().unwrap()
}

/// A workbook as another program might write it, with inline strings.
pub fn by_hand(settings: &str, sheet: &str, shared_strings: &[u8]) -> Vec<u8> {
    const TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |kind, target| {
        format!(r#"<Relationships><Relationship Id="r1" Type="{TYPES}/{kind}" Target="{target}"/></Relationships>"#)
    };
    zip(&[
        ("_rels/.rels", relation("officeDocument", "xl/workbook.xml").as_bytes()),
        ("xl/_rels/workbook.xml.rels", relation("worksheet", "../xl/./worksheets/sheet1.xml").as_bytes()),
        ("xl/workbook.xml", format!(r#"<workbook xmlns:r="{TYPES}">{settings}<sheets><sheet name="s" sheetId="1" r:id="r1"/></sheets></workbook>"#).as_bytes()),
        ("xl/styles.xml", br#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#),
        ("xl/sharedStrings.xml", &[b"<sst>", shared_strings, b"</sst>"].concat()),
        ("xl/worksheets/sheet1.xml", format!(r#"<worksheet><dimension ref="A1"/><sheetData>{sheet}</sheetData><oddFooter>&P</oddFooter></worksheet>"#).as_bytes()),
    ])
}

pub fn inline(text: &str) -> String {
    format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#)
}

#[test]
fn cells_are_what_the_person_saw() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    sheet
        .write(0, 1, "A title")
        .unwrap()
        .write_row(2, 1, ["zip", "noise", "at", "clock", "lasted", "long", "share", "sum", "broken", "late"])
        .unwrap();
    let cells = [
        (450_001.0, "0000000"),
        (0.1 + 0.2, "General"),
        (46_392.5 - 1e-10, "d/m/yy h:mm"),
        (0.75, "h:mm"),
        (1.5, "[h]:mm"),
        (123_456_789_012_345.0, "General"),
        (0.125, "0%"),
    ];
    for (column, (number, code)) in (1..).zip(cells) {
        sheet.write_with_format(3, column, number, &Format::new().set_num_format(code)).unwrap();
    }
    sheet
        .write(3, 8, Formula::new("=1+1").set_result("2"))
        .unwrap()
        .write(3, 9, Formula::new("=1/0").set_result("#DIV/0!"))
        .unwrap();
    sheet.write(4, 1, "x").unwrap().write(4, 10, "text").unwrap();
    let (w, ran) = import(book.save_to_buffer().unwrap(), &["--columns", "long=:text", "--columns", "share=:text"]);
    ran.is("published").says(&["1 error cell"]);
    let kinds = "zip text, noise decimal(15,1), at timestamp, clock time, lasted text, long text, share text, sum bigint, broken text, late text";
    assert_eq!(w.columns("t").join(", "), kinds);
    assert_eq!(
        w.rows("SELECT * FROM t")[0],
        "0450001|0.3|2027-01-05 12:00:00|18:00:00|36:00:00|123456789012345|12.5%|2|NULL|NULL"
    );
}

#[test]
fn both_epochs_are_read_whatever_the_dimension_says() {
    let sheet = |serial: u32| {
        format!(r#"<row>{}{}</row><row><c><v>1</v></c><c s="1"><v>{serial}</v></c></row>"#, inline("id"), inline("day"))
    };
    assert_eq!(read(by_hand("", &sheet(46_392), b""), &[])[1], "1|2027-01-05");
    assert_eq!(read(by_hand(r#"<workbookPr date1904="1"/>"#, &sheet(44_930), b""), &[])[1], "1|2027-01-05");
    refused(by_hand("", &sheet(60), b""), &["--columns", "day=:date"], &["column day", "\"60\""]);
}

#[test]
fn the_first_visible_sheet_with_data_is_read_unless_there_is_doubt() {
    let [data, more, notes]: [&[&[&str]]; 3] =
        [&[&["id", "name"], &["1", "a"]], &[&["name", "id"], &["b", "2"]], &[&["Notes"], &["Sent daily"]]];
    let (w, ran) = import(book(&[("hidden", more), ("blank", &[]), ("data", data), ("notes", notes)]), &[]);
    ran.is("published").says(&["read the sheet data, and not notes"]);
    assert_eq!(w.table(), ["1|a"]);

    refused(book(&[("notes", notes), ("data", data)]), &[], &["notes", "data", "--sheet"]);
    refused(book(&[("data", data), ("data_2", &[&["2", "b"], &["3", "c"]])]), &[], &["data_2", "--sheet"]);
    let overflowing = book(&[("data", data), ("Next", more)]);
    refused(&overflowing, &[], &["data and Next", "--sheet"]);
    refused(&overflowing, &["--sheet", "3"], &["no sheet 3", "Next"]);
    assert_eq!(read(&overflowing, &["--sheet", "*"])[1..], ["1|a", "2|b"]);
    assert_eq!(read(&overflowing, &["--sheet", "next"]), read(&overflowing, &["--sheet", "2"]));
    refused(&overflowing[..2000], &[], &["damaged"]);
}

pub fn ods(content: &str) -> Vec<u8> {
    zip(&[
        ("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", b"<manifest:manifest/>"),
        ("content.xml", format!("\u{feff}<office:document-content>{content}</office:document-content>").as_bytes()),
    ])
}

pub fn ods_sheet(rows: &str) -> Vec<u8> {
    ods(&format!(r#"<table:table table:name="s">{rows}</table:table>"#))
}

#[test]
fn an_ods_cell_is_read_as_the_sheet_shows_it() {
    let book = ods(r##"
        <style:style style:name="off"><style:table-properties table:display="false"/></style:style>
        <table:table table:name="empty"/>
        <table:table table:name="hidden" table:style-name="off">
          <table:table-row><table:table-cell><text:p>secret</text:p></table:table-cell></table:table-row>
        </table:table>
        <table:table table:name="data">
          <table:table-column table:number-columns-repeated="3"/>
          <table:table-header-rows><table:table-row>
            <table:table-cell office:value-type="string"><text:p>note</text:p></table:table-cell>
            <table:table-cell office:value-type="string"><text:p>a</text:p></table:table-cell>
            <table:table-cell office:value-type="string"><text:p>b</text:p></table:table-cell>
          </table:table-row></table:table-header-rows>
          <table:table-row table:number-rows-repeated="2">
            <table:table-cell office:value-type="string">
              <office:annotation><text:p>a comment</text:p></office:annotation>
              <text:p>x<text:s text:c="2"/><text:span>&amp;</text:span></text:p><text:p>y<text:tab/>z</text:p>
            </table:table-cell>
            <table:table-cell office:value-type="float" office:value="7" table:number-columns-repeated="2">
              <text:p>7.00</text:p>
            </table:table-cell>
            <table:table-cell table:number-columns-repeated="16381"/>
          </table:table-row>
          <table:table-row>
            <table:table-cell office:value-type="time" office:time-value="PT09H30M00S"/>
            <table:covered-table-cell/>
            <table:table-cell office:string-value="" calcext:value-type="error"><text:p>#DIV/0!</text:p></table:table-cell>
          </table:table-row>
          <table:table-row table:number-rows-repeated="1048570"><table:table-cell/></table:table-row>
        </table:table>"##);
    let repeated = "x  &\ny\tz|7|7";
    assert_eq!(read(book, &[]), ["note text, a bigint, b bigint", "09:30:00|NULL|NULL", repeated, repeated]);
    refused(ods(""), &[], &["no sheet"]);
}

#[test]
fn xls_xlsb_and_ods_are_read_too() {
    let cell = |kind: &str, value: &str| format!(r#"<table:table-cell office:value-type="{kind}" {value}/>"#);
    let text = |text: &str| cell("string", &format!(r#"office:string-value="{text}""#));
    let rows = [
        [text("id"), text("name"), text("day")],
        [cell("float", r#"office:value="1""#), text("王芳"), cell("date", r#"office:date-value="2027-01-05""#)],
    ];
    let ods = ods_sheet(&rows.map(|cells| format!("<table:table-row>{}</table:table-row>", cells.concat())).concat());
    for bytes in [
        &ods[..],
        include_bytes!("../../fixtures/workbooks/one-row.xls"),
        include_bytes!("../../fixtures/workbooks/one-row.xlsb"),
    ] {
        assert_eq!(read(bytes, &[]), ["id bigint, name text, day date", "1|王芳|2027-01-05"]);
    }
}

/// Most cells bypass the XML parser, but none that has a namespace prefix does. Both ways must give the same rows.
#[test]
fn a_cell_reads_the_same_however_its_xml_is_spelled() {
    let strings = concat!(
        "<si><t>value</t></si><si><t> trimmed </t></si><si><t xml:space=\"preserve\"> kept </t></si>",
        "<si><t>a &amp; b&#10;c_x000D__xD83D__xDE00_ _x005F_x0041_ sku_x1</t></si><si/>",
        "<si><r><rPr><b/></rPr><t>山</t></r><r><t><![CDATA[<田>]]></t></r><rPh><t>ヤマダ</t></rPh></si>",
    );
    let cells = [
        (r#"<c t="s"><v>1</v></c>"#, "trimmed"),
        (r#"<c t="s"><v>2</v></c>"#, " kept "),
        (r#"<c t="s"><v>3</v></c>"#, "a & b\nc\r😀 _x0041_ sku_x1"),
        (r#"<c t="s"><v>4</v></c>"#, "NULL"),
        (r#"<c t="s"><v>5</v></c>"#, "山<田>"),
        (r#"<c s="0" t="inlineStr"><is><t>王芳</t></is></c>"#, "王芳"),
        (r#"<c t="inlineStr"><is><t>1 &lt; 2_x0021_</t></is></c>"#, "1 < 2!"),
        (r#"<c t="str"><v>said</v></c>"#, "said"),
        (r#"<c t="str"><f>A1&amp;"x"</f><v>worked_x0020_out</v></c>"#, "worked out"),
        (r#"<c t="str"><f>IF(A1,"")</f><v/></c>"#, "NULL"),
        (r#"<c s="1"/>"#, "NULL"),
        (r#"<c t=""/>"#, "NULL"),
        (r#"<c t="b"><v>1</v></c>"#, "TRUE"),
        (r#"<c t="e"><v>#N/A</v></c>"#, "NULL"),
        (r#"<c t="n"><v>7199.30</v></c>"#, "7199.3"),
        (r#"<c><v>100.0</v></c>"#, "100"),
        (r#"<c><v>-1.5E-3</v></c>"#, "-0.0015"),
        (r#"<c><v>0.30000000000000004</v></c>"#, "0.3"),
        (r#"<c><v>1234567890123456789</v></c>"#, "1234567890123456789"),
        (r#"<c s="1"><v>46392.5</v></c>"#, "2027-01-05 12:00:00"),
        (r#"<c t='n' s='1'> <v> 46392 </v> </c>"#, "2027-01-05"),
    ];
    // Enough of them that some lie across the ends of the reader's buffer.
    let cells = || cells.iter().cycle().take(cells.len() * 400).zip(2..);
    let row = |((cell, _), row): (&(&str, _), u32)| format!(r#"<row><c r="A{row}"><v>{row}</v></c>{cell}</row>"#);
    let sheet = format!(r#"<row>{}<c t="s"><v>0</v></c></row>{}"#, inline("id"), cells().map(row).collect::<String>());
    let mut expected: Vec<_> = cells().map(|((_, value), row)| format!("{row}|{value}")).collect();
    expected.sort();
    let prefixed = |xml: &str| xml.replace('<', "<x:").replace("<x:/", "</x:").replace("<x:![CDATA[<x:", "<![CDATA[<");
    for (sheet, strings) in [(prefixed(&sheet), prefixed(strings)), (sheet, strings.into())] {
        assert_eq!(read(by_hand("", &sheet, strings.as_bytes()), &["--columns", "value=:text"])[1..], expected);
    }
}

#[test]
fn a_damaged_sheet_is_refused_with_its_place() {
    let sheet = |cell: &str| by_hand("", &format!("<row>{}</row><row>{cell}</row>", inline("id")), b"");
    refused(sheet(r#"<c t="s"><v>9</v></c>"#), &[], &["row 2, column 1", "shared string"]);
    refused(sheet(r#"<c t="n"><v>1..2</v></c>"#), &[], &["row 2, column 1", "not a number"]);
    refused(sheet(r#"<c r="A0"><v>1</v></c>"#), &[], &["row 2", "A0"]);
    refused(sheet("<c><v>1</v></c><!--"), &[], &["damaged"]);

    let mut bytes = sheet("<c><v>1</v></c>");
    let checksum = zip::ZipArchive::new(std::io::Cursor::new(&bytes)).unwrap().by_index(5).unwrap().crc32();
    while let Some(at) = bytes.windows(4).position(|window| window == checksum.to_le_bytes()) {
        bytes[at] ^= 1;
    }
    refused(bytes, &[], &["damaged", "checksum"]);
}
