//! `bucketload inspect`

use super::{
    CommandContext,
    job::{JobArgs, given_settings},
    output,
};
use crate::config::Job;
use crate::error::{Kind, Result};
use crate::import::{Importer, inspect::Inspection};
use crate::model::Mode;
use crate::model::text::{counted, shorten};
use clap::ArgMatches;
use indicatif::HumanBytes;

const MAX_PARTS_SHOWN: usize = 10;
const MAX_COLUMNS_IN_ROWS: usize = 10;

pub async fn run(context: &CommandContext, arguments: JobArgs, flags: &ArgMatches) -> Result<u8> {
    let mut has_table = true;
    let job = arguments.job(context, flags, |settings| {
        let source = settings.source.clone().unwrap_or_default();
        has_table = settings.table.is_some();
        settings.table.get_or_insert_with(|| table_name_for(&source));
        settings.mode =
            settings.mode.or((source.contains("{date") || settings.select.is_some()).then_some(Mode::Replace));
    })?;
    let date = job.dates(arguments.date.as_ref())?.pop().flatten();
    let block = job_block(&job, flags)?;
    let inspection =
        Importer::new(job, &context.database()?, String::new(), context.stop.clone()).inspect(date, has_table).await?;
    if context.global.json {
        let mut document = serde_json::json!(inspection);
        document["job"] = block.into();
        output::print_json(&document);
    } else if inspection.parts.is_empty() {
        output::print_error(&inspection.gate);
    } else {
        print(&inspection);
        output::print(&format!("\n{}", block.trim_end()));
    }
    inspection
        .failures
        .iter()
        .for_each(|failure| output::print_error(&format!("error: {}: {}", failure.part, failure.error)));
    Ok(if inspection.parts.is_empty() { 3 } else { u8::from(!inspection.failures.is_empty()) })
}

/// A name for the table when none is given: the last word of the source before any date, wildcard or extension.
fn table_name_for(source: &str) -> String {
    let fixed = source.split(['{', '*', '?']).next().unwrap_or_default();
    let words = fixed
        .rsplit('/')
        .filter(|segment| !segment.contains('='))
        .map(|segment| segment.split('.').next().unwrap_or_default());
    let name = words
        .map(|word| word.trim_matches(|c: char| !c.is_alphabetic()))
        .find(|word| !word.is_empty())
        .unwrap_or("imported");
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_")
}

/// The job as a block of TOML to paste into the config file.
fn job_block(job: &Job, flags: &ArgMatches) -> Result<String> {
    let source = job.source.as_ref().ok_or_else(|| Kind::Usage.error("name a SOURCE to inspect"))?;
    let mut settings = vec![
        ("source".to_string(), source.to_string().into()),
        ("table".into(), job.table.clone().into()),
        ("mode".into(), job.mode.to_string().into()),
    ];
    for (key, values) in given_settings(flags) {
        if !settings.iter().any(|(known, _)| *known == key) {
            settings
                .push((key, if let [value] = &values[..] { toml::Value::from(value.as_str()) } else { values.into() }));
        }
    }
    let is_bare = job.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    let name = if is_bare { job.name.clone() } else { toml::Value::from(job.name.as_str()).to_string() };
    Ok(format!("[jobs.{name}]\n")
        + &settings.iter().map(|(key, value)| format!("{key} = {value}\n")).collect::<String>())
}

fn print(inspection: &Inspection) {
    let (parts, bytes) = (&inspection.parts, inspection.parts.iter().map(|part| part.bytes).sum());
    output::print(&format!("{}: {}, {}", inspection.source, counted(parts.len(), "part"), HumanBytes(bytes)));
    let shown = parts
        .iter()
        .take(MAX_PARTS_SHOWN)
        .map(|part| vec![part.name.clone(), HumanBytes(part.bytes).to_string(), format!("{:.0}", part.modified)]);
    output::print_table(&shown.collect::<Vec<_>>());
    output::print(&format!(
        "\n{}: {}",
        if inspection.is_complete { "Complete" } else { "Not complete" },
        inspection.gate
    ));
    if inspection.columns.is_empty() {
        return;
    }
    let extent = if inspection.surveyed_parts < parts.len() {
        format!(" in the first {}", counted(inspection.surveyed_parts, "part"))
    } else {
        String::new()
    };
    output::print(&format!("Format: {}; {}{extent}", inspection.reading.description, counted(inspection.rows, "row")));
    inspection.reading.notes.iter().for_each(|note| output::print(&format!("  note: {note}")));

    let target = |table_type: &Option<String>| {
        table_type.clone().unwrap_or_else(|| if inspection.table_exists { "not in the table" } else { "new" }.into())
    };
    let columns = inspection.columns.iter().map(|column| {
        vec![column.header.clone(), column.kind.clone(), column.column.clone(), target(&column.table_type)]
    });
    output::print("");
    output::print_table(
        &[["HEADER", "TYPE", "COLUMN", "IN THE TABLE"].map(String::from).to_vec()]
            .into_iter()
            .chain(columns)
            .collect::<Vec<_>>(),
    );

    let names: Vec<_> =
        inspection.columns.iter().take(MAX_COLUMNS_IN_ROWS).map(|column| column.column.clone()).collect();
    let rows = inspection
        .first_rows
        .iter()
        .map(|row| names.iter().map(|name| shorten(row.get(name).map_or("", String::as_str), 24)).collect());
    output::print("");
    output::print_table(&[names.clone()].into_iter().chain(rows).collect::<Vec<_>>());
}
