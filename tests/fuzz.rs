//! Feeds seeded mutations of good input to each parser that we wrote, and none may panic.
//! `FUZZ_SECONDS=600 cargo test fuzz::` runs each for that long, and not for a fixed number of inputs.

use crate::files::workbooks::by_hand;
use crate::support::number_from_environment;
use bucketload::cast::{Caster, Cell, CellKind};
use bucketload::config::{ColumnRule, DateRange, Due, Escape, Format, Ready, Schedule, Settings, SourceUrl, Template};
use bucketload::decode;
use bucketload::model::{Column, ColumnType, DropDate, Grain, Values};
use bucketload::schema::Target;
use fastrand::Rng;
use std::sync::Arc;
use std::time::{Duration, Instant};

const MARKS: [&str; 24] = [
    ",",
    ";",
    "\"",
    "\\",
    "\n",
    "\r",
    "\t",
    " ",
    "0",
    "9",
    "99999999999999999999",
    ".",
    "-",
    "+",
    "e",
    "%",
    "{",
    "}",
    ":",
    "/",
    "年",
    "😀",
    "\0",
    "１",
];

fn mutate(random: &mut Rng, seeds: &[&str]) -> Vec<u8> {
    let mut bytes = random.choice(seeds).unwrap().as_bytes().to_vec();
    for _ in 0..random.usize(..6) {
        let start = random.usize(..=bytes.len());
        let (range, other) =
            (start..(start + random.usize(..4)).min(bytes.len()), random.choice(seeds).unwrap().as_bytes());
        let replacement = match random.u8(..8) {
            0 => vec![random.u8(..)],
            1 => Vec::new(),
            2 => other[random.usize(..other.len())..].to_vec(),
            3 => bytes[range.clone()].repeat(random.usize(..40)),
            _ => random.choice(MARKS).unwrap().into(),
        };
        bytes.splice(range, replacement);
    }
    bytes
}

fn fuzz(seeds: &[&str], parse: impl Fn(&[u8], &str, &mut Rng)) {
    let deadline = Instant::now() + Duration::from_secs(number_from_environment("FUZZ_SECONDS", 0));
    let (mut random, mut count) = (Rng::with_seed(number_from_environment("FUZZ_SEED", 1)), 0);
    while count < 2000 || Instant::now() < deadline {
        let bytes = mutate(&mut random, seeds);
        let text = String::from_utf8_lossy(&bytes);
        let parsed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| parse(&bytes, &text, &mut random)));
        assert!(parsed.is_ok(), "input {count} panicked: {text:?}");
        count += 1;
    }
    println!("{}: {count} inputs", std::thread::current().name().unwrap_or_default());
}

fn random_format(random: &mut Rng) -> Arc<Format> {
    let settings = Settings {
        escape: random.choice([None, None, Some(Escape::Quoted), Some(Escape::Everywhere)]).unwrap(),
        header: random.choice(["", "", "", "none", "2"]).unwrap().parse().ok(),
        footer: random.choice([None, None, Some(0), Some(2)]).unwrap(),
        date_format: random.choice([None, None, Some("dmy"), Some("%y%m%d"), Some("%s")]).unwrap().map(String::from),
        round: Some(random.bool()),
        timezone: jiff::tz::TimeZone::get("America/New_York").ok(),
        ..Settings::default()
    };
    Arc::new(Format::new(&settings))
}

#[test]
fn the_header_finder_and_the_csv_reader() {
    let seeds = [
        "Title\n\nid,name,Price ($),day\n1,\"a \"\"b\"\"\",1.50,2027-01-05\n2, \"c\" ,\"1,234\",13/1/2027\nTotal,,3,\n",
        "sep=;\r\n;a;a;2026;2027\r\n0;x;\"y\\\"\";1,5;TRUE\r\n;;;;\r\n",
        "1|a\\|b|9223372036854775807|-9223372036854775808|1e5\n",
    ];
    fuzz(&seeds, |bytes, _, random| survey_and_decode(bytes, random));
}

#[test]
fn the_xlsx_reader() {
    let seeds = [
        r#"<row r="1"><c r="A1" t="s"><v>0</v></c><c r="AB1" t="inlineStr"><is><t>b_x000D_</t></is></c></row>"#,
        r#"<row r="2"><c r="A2" s="1"><v>46392.5</v></c><c t="b"><v>1</v></c><c t="str"><f>A1</f><v>&#x4e2d;</v></c></row>"#,
        r#"<si><t xml:space="preserve">a _xD83D_</t></si><si><r><t>王</t></r><rPh><t>x</t></rPh></si>"#,
    ];
    fuzz(&seeds, |_, text, random| {
        let strings = format!("{text}<si><t>a</t></si>");
        survey_and_decode(&by_hand("", &format!("{}{text}", seeds[0]), strings.as_bytes()), random)
    });
}

#[test]
fn the_json_reader() {
    let seeds = [
        "{\"id\": 1, \"a\": {\"b\": [1, 2.50, null]}, \"s\": \"x\\u4e2d\\n\"}\r\n{\"id\": -1e5, \"s\": \"2027-01-05T09:30:00Z\", \"t\": true}\n",
        r#"{"code": 0, "data": {"list": [{"id": 12345678901234567890, "a": {"b": ""}}, {"id": NaN}], "total": 2}}"#,
        "\u{feff}[\n {\n  \"a\": [[], {}],\n  \"\": \"王\"\n },\n null\n]\n[]",
    ];
    fuzz(&seeds, |bytes, _, random| {
        let settings = Settings {
            records: random.choice([None, None, Some("."), Some("data.list")]).unwrap().map(String::from),
            columns: random.choice(["", "a.b=b", "a.b.1=b"]).unwrap().parse().into_iter().collect(),
            ..Settings::default()
        };
        survey_and_decode_as(bytes, Format::new(&settings).into())
    });
}

/// The file keeps its length, so that most changes reach a page or a field of the footer.
#[test]
fn the_parquet_reader() {
    let files: [&[u8]; 2] =
        [include_bytes!("../fixtures/parquet/types.parquet"), include_bytes!("../fixtures/parquet/spark.parquet")];
    fuzz(&["a"], |_, _, random| {
        let mut bytes = random.choice(files).unwrap().to_vec();
        for _ in 0..random.usize(1..4) {
            let (place, any) = (random.usize(4..bytes.len()), random.u8(..));
            bytes[place] = random.choice([0, 0x7f, 0xff, bytes[place] ^ 1, bytes[place].wrapping_add(2), any]).unwrap();
        }
        survey_and_decode(&bytes, random)
    });
}

fn survey_and_decode(bytes: &[u8], random: &mut Rng) {
    survey_and_decode_as(bytes, random_format(random))
}

fn survey_and_decode_as(bytes: &[u8], format: Arc<Format>) {
    let target = Target::unbound(format);
    let Ok(survey) = decode::survey(&mut &*bytes, "file", &target) else { return };
    let locales = survey.clues(&[], true, &target.format).locales(&target.format, &Default::default());
    let target =
        Target { columns: survey.new_columns(&[], &target.format, &locales), locales: Some(locales), ..target };
    let mut check = |piece: decode::Piece| {
        assert!(piece.rows.rows().all(|row| Values(row).count() == piece.columns.len()));
        Ok(())
    };
    decode::decode(&mut &*bytes, "file", &target, None, None, &mut check).ok();
}

#[test]
fn the_casts() {
    let seeds = [
        "-1,234.50",
        "(€ 1.234,5)",
        "12.5%",
        "1.5E-7",
        "9223372036854775807",
        "0.30000000000000004",
        "NaN",
        "16777217.5",
        "-1.2345678e30",
        "123456789012345678",
        "2f1c6a52-0b7e-4c1d-9a35-5d8e7f60b4c9",
        "yes",
        "\\x00ff",
        "{\"a\":1}",
        "2027-03-14 02:30:00.1234567+08:00",
        "2027年1月5日 下午1点04分05秒",
        "Tue, 5th Jan 27 1:04 PM GMT",
        "9999-12-31T23:59:59.9999999-23",
        "00010101",
        "-838:59:59.5",
    ];
    let named =
        "boolean integer bigint double decimal(5,2) decimal(38,0) varchar(3) date time timestamp timestamptz uuid json";
    let mut kinds: Vec<ColumnType> = named.split(' ').map(|kind| kind.parse().unwrap()).collect();
    kinds.extend([
        ColumnType::Bytes,
        ColumnType::Decimal { digits: None, as_float: true },
        ColumnType::Float { single: true, finite: true },
        ColumnType::Decimal { digits: None, as_float: false },
        ColumnType::Decimal { digits: Some((38, 4)), as_float: true },
        ColumnType::Time { decimals: 0, beyond_day: true },
        ColumnType::Timestamp { decimals: 0 },
        ColumnType::Instant { decimals: 3, until_2038: true },
        ColumnType::Enum(vec!["Yes".into(), "NaN".into()]),
    ]);
    fuzz(&seeds, |_, text, random| {
        let (format, cell) = (
            random_format(random),
            Cell { bytes: text.as_bytes(), kind: random.choice([CellKind::Text, CellKind::Number(0)]).unwrap() },
        );
        for kind in &kinds {
            let (mut caster, mut value, mut again) =
                (Caster::plain(&Column::new("c", kind.clone()), &format), Vec::new(), Vec::new());
            if caster.cast(cell, &mut value).is_err() {
                continue;
            }
            // Whatever is accepted has a plain spelling, which is accepted too and is the same value.
            // As untyped text, that spelling would be subject to a date format.
            let spelled = Values(&value).next().unwrap().spelled(kind);
            let untyped = format.date_format.is_none().then_some(CellKind::Text);
            for cell_kind in untyped.into_iter().chain([CellKind::Plain]) {
                again.clear();
                let cast = caster.cast(Cell { bytes: spelled.as_bytes(), kind: cell_kind }, &mut again);
                assert_eq!((cast, &again), (Ok(()), &value), "{spelled:?} as {kind:?}, from {cell_kind:?}");
            }
        }
    });
}

#[test]
fn the_templates_and_settings() {
    let seeds = [
        "s3://b/dt={date:%Y%m%d}/%/o_{date}_*.csv",
        "{date:%Y/%m/%d/%H}",
        "2027-01-01T05..2027-02",
        "yesterday..today",
        "quiet:10m",
        "*/5 * * * *",
        "1d9h",
        "a=b:decimal(5,2)",
        "9998-12-31",
    ];
    fuzz(&seeds, |_, text, random| {
        let date: DropDate = "2027-01-05T07".parse().unwrap();
        if let Ok(template) = text.parse::<Template>() {
            template.date_of(&template.fill(Some(date)));
            template.date_of(&String::from_utf8_lossy(&mutate(random, &["9999/12/31/23", "s3://b/dt=00000101/"])));
        }
        text.parse::<DateRange>().map(|when| when.dates(&jiff::tz::TimeZone::UTC, Grain::Year)).ok();
        text.parse::<Due>().map(|due| due.of(date, &jiff::tz::TimeZone::UTC)).ok();
        drop((
            SourceUrl::parse(text, "".as_ref()),
            text.parse::<Ready>(),
            text.parse::<Schedule>(),
            text.parse::<ColumnRule>(),
            bucketload::table::parse_name(text),
        ));
    });
}

#[test]
fn the_manifests() {
    let seeds = [
        r#"{"entries":[{"url":"s3://b/k","mandatory":true,"meta":{"content_length":5,"record_count":1}}],"author":{"name":"Amazon Redshift"}}"#,
        r#"{"reportKeys":["a/b.csv.gz"]}"#,
        "\u{feff}a.csv\r\n# b\ns3://b/c\n",
        r#"["a"]"#,
    ];
    fuzz(&seeds, |bytes, text, _| {
        drop((bucketload::source::manifest::parse(bytes), bucketload::source::manifest::is_named_like_one(text)))
    });
}

#[test]
fn the_events() {
    let seeds = [
        r#"{"Records":[{"s3":{"bucket":{"name":"b"},"object":{"key":"a%2Fb+%E8.csv"}}}]}"#,
        r#"{"Type":"SubscriptionConfirmation","SubscribeURL":"https://sns.a1.amazonaws.com/","Message":"{\"Message\":\"[]\"}"}"#,
        "<Notification><Message>eyJidWNrZXQiOnsibmFtZSI6ImIifSwib2JqZWN0Ijp7ImtleSI6ImsifX0=</Message></Notification>",
    ];
    fuzz(&seeds, |_, text, _| {
        bucketload::watch::events::files_in(text).iter().flatten().for_each(|file| drop(file.spellings()));
        bucketload::watch::events::subscription_in(text);
    });
}
