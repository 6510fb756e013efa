//! Any table, in any dialect or as a workbook, and cut into buffers anywhere, comes back equal.

use crate::support::*;
use fastrand::Rng;

on_every_database!(local: any_table_comes_back_equal);

type Table = Vec<[Option<String>; 4]>;

fn random_table(random: &mut Rng) -> Table {
    const PIECES: [&str; 20] = [
        "a",
        "Zoë",
        "東西",
        "😀",
        " ",
        ",",
        ";",
        "|",
        "\t",
        "\"",
        "\\",
        "\n",
        "\r\n",
        "'",
        "007",
        "NULL",
        "1,5",
        "=1",
        "<b>",
        "long enough to fill a buffer",
    ];
    let row = |random: &mut Rng, id: usize| {
        let text: String = (0..random.usize(1..9)).map(|_| random.choice(PIECES).unwrap()).collect();
        let price = format!(
            "{}{}.{}{}",
            if random.bool() { "-" } else { "" },
            random.u32(1..1_000_000),
            random.digit(10),
            random.u8(1..10)
        );
        let day = format!("{}-{:02}-{:02}", random.u16(1950..2100), random.u8(1..13), random.u8(1..29));
        let [text, price, day] = [text, price, day].map(|value| (random.u8(..10) > 0).then_some(value));
        [Some(id.to_string()), text, price, day]
    };
    (0..random.choice([1, 3, 40, 2000]).unwrap()).map(|id| row(random, id)).collect()
}

const HEADER: [&str; 4] = ["id", "name", "price", "day"];

/// The bytes, and the flags that they need.
fn as_csv(table: &Table, random: &mut Rng) -> (Vec<u8>, Vec<&'static str>) {
    let (delimiter, line_end) =
        (random.choice([',', ';', '\t', '|']).unwrap(), random.choice(["\n", "\r\n", "\r"]).unwrap());
    let (escape, quotes_all, has_decimal_commas) =
        (random.choice(["none", "none", "quoted", "backslash"]).unwrap(), random.bool(), random.bool());
    let field = |(column, value): (usize, &str)| {
        let value = if column == 2 && has_decimal_commas { value.replace('.', ",") } else { value.into() };
        let is_special = |c: char| c == delimiter || "\"\r\n".contains(c);
        match escape {
            "backslash" => value
                .chars()
                .flat_map(|c| (is_special(c) || c == '\\').then_some('\\').into_iter().chain([c]))
                .collect(),
            _ if !quotes_all && !value.contains(is_special) => value,
            "quoted" => format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"")),
            _ => format!("\"{}\"", value.replace('"', "\"\"")),
        }
    };
    let line =
        |cells: [&str; 4]| cells.into_iter().enumerate().map(field).collect::<Vec<_>>().join(&delimiter.to_string());
    let mut lines = vec![line(HEADER)];
    lines.extend(table.iter().map(|row| line(row.each_ref().map(|cell| cell.as_deref().unwrap_or_default()))));
    let text = lines.join(line_end) + if random.bool() { line_end } else { "" };
    let mut flags = if escape == "none" { vec![] } else { vec!["--escape", escape] };
    let bytes = match random.u8(..4) {
        0 => text.into_bytes(),
        1 => format!("\u{feff}{text}").into_bytes(),
        2 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => {
            flags.extend(["--encoding", "gb18030"]);
            encoding_rs::GB18030.encode(&text).0.into_owned()
        }
    };
    let packed = match random.u8(..6) {
        0 => bytes.chunks(bytes.len() / 2).flat_map(gzip).collect(),
        1 => zstd::encode_all(&bytes[..], 1).unwrap(),
        2 => zip(&[("inside.csv", &bytes)]),
        _ => bytes,
    };
    (packed, flags)
}

fn as_workbook(table: &Table, random: &mut Rng) -> Vec<u8> {
    use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
    let (mut book, top, left) = (Workbook::new(), random.u32(..3), random.u16(..3));
    let (sheet, date) = (book.add_worksheet(), Format::new().set_num_format("d/m/yy"));
    sheet.write_row(top, left, HEADER).unwrap();
    for (row, cells) in (top + 1..).zip(table) {
        for (column, value) in (0..).zip(cells).filter_map(|(column, value)| Some((column, value.as_ref()?))) {
            match column {
                1 => sheet.write_string(row, left + column, value),
                3 => sheet.write_datetime_with_format(
                    row,
                    left + column,
                    ExcelDateTime::parse_from_str(value).unwrap(),
                    &date,
                ),
                _ => sheet.write_number(row, left + column, value.parse::<f64>().unwrap()),
            }
            .unwrap();
        }
    }
    book.save_to_buffer().unwrap()
}

fn any_table_comes_back_equal(w: &World) {
    w.sql("CREATE TABLE t (id int, name text, price decimal(12,2), day date)");
    let cases = number_from_environment("ROUND_TRIPS", 20);
    for seed in (0..cases).map(|case| case * 4 + w.engine as u64) {
        let mut random = Rng::with_seed(seed);
        let table = random_table(&mut random);
        let (bytes, flags) =
            if random.u8(..5) == 0 { (as_workbook(&table, &mut random), vec![]) } else { as_csv(&table, &mut random) };
        w.put(&format!("{seed}"), bytes);
        w.sql("DELETE FROM t");
        // Text is parsed a quarter of a checkpoint at a time.
        let (checkpoint, mode) = (random.u32(1000..8000).to_string(), random.choice(["append", "replace"]).unwrap());
        let ran = w.import_undated(
            &seed.to_string(),
            &[&flags[..], &["--checkpoint", &checkpoint, "--mode", mode, "--allow", "emptied"]].concat(),
        );
        assert_eq!(ran.code, Some(0), "seed {seed}: {}", ran.stderr);
        let stored = w.try_records("SELECT * FROM t ORDER BY id").unwrap();
        assert_eq!(stored.len(), table.len(), "seed {seed}");
        stored.iter().zip(&table).for_each(|(stored, written)| assert_eq!(stored, written, "seed {seed}"));
    }
}
