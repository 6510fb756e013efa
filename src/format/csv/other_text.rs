//! Refuses text that reads as one column only because it is not CSV, or has a delimiter that is not detected.

use crate::config::Delimiter;
use crate::error::{Error, Kind, Result};
use crate::format::Block;
use crate::model::text::shell_word;

/// `rows` are the sample's, and have one field each.
pub fn refuse_other_text(rows: &Block) -> Result<()> {
    let lines: Vec<_> = rows.rows().take(200).map(|row| row.cell(0).text().trim()).collect();
    let [first, rest @ ..] = &lines[..] else { return Ok(()) };
    if let Some(delimiter) = shared_symbol(first, rest) {
        return Err(Kind::Data
            .error(format!("every row has '{delimiter}' equally often, so it may be the delimiter"))
            .remedy(format!(
                "Pass --delimiter {} if it is, or --delimiter , if the file has one column.",
                shell_word(&delimiter.to_string())
            )));
    }
    other_format(&lines).map_or(Ok(()), |format| Err(not_a_table(format)))
}

pub fn not_a_table(format: &str) -> Error {
    Kind::Data.error(format!("the file looks like {format}, which bucketload does not read")).remedy(
        "Export it as CSV or XLSX, or leave it out with --files. If it is CSV, name its --delimiter, or , for one column.",
    )
}

/// A symbol that each line has as often as the first. Those that are usual inside names and values do not count.
fn shared_symbol(first: &str, rest: &[&str]) -> Option<Delimiter> {
    let is_word = |field: &str| field.contains(char::is_alphabetic) && !field.contains(['/', '.']);
    let is_shared = |symbol: &char| match *symbol {
        _ if rest.is_empty()
            || rest.iter().any(|line| line.matches(*symbol).count() != first.matches(*symbol).count()) =>
        {
            false
        }
        ':' => first.split(':').all(is_word),
        // Words in a name are also apart, so the rows must have numbers that stand by themselves.
        ' ' => {
            let is_number =
                |line: &str, place| line.split(' ').nth(place).is_some_and(|word| word.parse::<f64>().is_ok());
            let numbers =
                (0..=first.matches(' ').count()).filter(|place| rest.iter().all(|line| is_number(line, *place)));
            numbers.count() > 1
        }
        symbol => {
            !symbol.is_alphanumeric()
                && ("~^#*!=`§¦¬·•│，；、｜".contains(symbol) || symbol.is_control())
                && !matches!(symbol, '\t' | '\n' | '\r')
                && first.trim_matches(symbol).contains(symbol)
        }
    };
    let is_padding = |symbol: &char| *symbol == ' ' && first.contains("  ");
    first
        .chars()
        .take(500)
        .filter(|symbol| !is_padding(symbol))
        .find(is_shared)
        .and_then(|symbol| Delimiter::new(&symbol.to_string()))
}

fn other_format(lines: &[&str]) -> Option<&'static str> {
    let most = |test: &dyn Fn(&str) -> bool| {
        lines.len() > 1 && lines.iter().filter(|line| test(line)).count() * 4 >= lines.len() * 3
    };
    let is_setting = |line: &str| {
        let key = line.trim_start_matches("- ").split_once([':', '=']).filter(|(_, value)| !value.starts_with("//"));
        key.is_some_and(|(key, _)| key.trim_end().chars().all(|c| c.is_alphabetic() || "_.".contains(c)))
    };
    let opens_settings = is_setting(lines[0]) || lines[0] == "---" || lines[0].starts_with(['[', '#']);
    if lines[0].bytes().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
        Some("binary data")
    } else if lines[0].starts_with('<') && most(&|line| line.starts_with('<') && line.ends_with('>')) {
        Some("HTML or XML")
    } else if lines[0].contains("  ") && most(&|line| line.contains("  ")) {
        Some("a table of fixed-width columns")
    } else if opens_settings && most(&|line| is_setting(line) || line == "---" || line.starts_with(['[', '#'])) {
        Some("YAML or another list of settings")
    } else {
        None
    }
}

/// Names a format that has commas or pipes of its own, and so may seem to have several columns.
pub fn embedding_format(sample: &str) -> Option<&'static str> {
    let lines: Vec<_> = sample.lines().map(str::trim).filter(|line| !line.is_empty()).take(200).collect();
    let begins = |line: &str, words: &[&str]| {
        words.iter().any(|word| line.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)))
    };
    let statement = lines.iter().find(|line| !begins(line, &["--", "/*", "set ", "begin", "pragma ", "use "]));
    let is_border = |line: &&str| line.starts_with("+-") && line.bytes().all(|byte| b"+-=".contains(&byte));
    if statement
        .is_some_and(|line| begins(line, &["insert into ", "create table ", "drop table "]) && sample.contains(';'))
    {
        Some("a SQL dump")
    } else if lines.iter().filter(|line| begins(line, &["<html", "<table", "<tr", "<td", "</tr", "</table"])).count()
        > 2
        && !lines[0].contains([',', ';', '\t', '|'])
    {
        Some("HTML")
    } else if lines.first().is_some_and(is_border) {
        Some("a table drawn with lines")
    } else {
        None
    }
}
