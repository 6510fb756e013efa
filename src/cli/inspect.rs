//! `bucketload inspect`

use super::{
    CommandContext,
    job::{JobArgs, given_settings},
    output,
};
use crate::config::{ConfigFile, Job, Store, without_credentials};
use crate::error::{Kind, Result};
use crate::import::{Importer, inspect::Inspection};
use crate::model::text::{counted, shorten};
use crate::model::{Mode, Outcome};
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
    let block = job_block(&job, &context.config, flags)?;
    let inspection =
        Importer::new(job, &context.database()?, String::new(), context.stop.clone()).inspect(date, has_table).await?;
    let outcome = inspection.outcome();
    if context.global.json {
        let mut document = serde_json::json!(inspection);
        (document["job"], document["outcome"]) = (block.into(), serde_json::json!(outcome));
        output::print_json(&document);
    } else if outcome == Outcome::Absent {
        output::print_error(&inspection.gate);
    } else {
        print(&inspection);
        output::print(&format!("\n{}\n\n{}", verdict(&inspection), block.trim_end()));
    }
    let failures = inspection.rehearsal.failures.iter().map(|failure| format!("{}: {}", failure.part, failure.error));
    failures.chain(inspection.error.clone()).for_each(|error| output::print_error(&format!("error: {error}")));
    Ok(if inspection.is_usage_error { 2 } else { outcome.exit_code() })
}

/// Says how an import would end, and how much of the drop that rests on.
fn verdict(inspection: &Inspection) -> String {
    let (rehearsal, mut lines) = (&inspection.rehearsal, Vec::new());
    if !rehearsal.selected_columns.is_empty() {
        lines.push(format!("select gives: {}", rehearsal.selected_columns.join(", ")));
    }
    lines.push(match (inspection.outcome(), &rehearsal.first_reject) {
        (Outcome::Failed, _) => "An import would fail.".into(),
        (Outcome::Incomplete, _) => "An import would end as incomplete.".into(),
        (Outcome::Held, _) => format!("An import would be held: {}.", rehearsal.held.as_deref().unwrap_or_default()),
        (_, Some(first)) => format!(
            "An import would reject {}, and load the rest. The first: {first}",
            counted(rehearsal.rejected, "row")
        ),
        (_, None) => "An import would take these files.".into(),
    });
    if inspection.is_sample {
        let (read, all) = (inspection.surveyed_parts, inspection.parts.len());
        lines.push(format!("That rests on a sample: only the first {read} of {all} parts were read."));
    }
    lines.join("\n")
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

/// The job as a block of TOML to paste into the config file. Flags take the place of the file's own keys.
fn job_block(job: &Job, config: &ConfigFile, flags: &ArgMatches) -> Result<String> {
    let source = job.source.as_ref().ok_or_else(|| Kind::Usage.error("name a SOURCE to inspect"))?;
    let mut keys = config.job_as_written(&job.name).filter(|_| job.is_named).cloned().unwrap_or_default();
    // A secret is shown only as the variable that holds it.
    let is_variable = |value: &toml::Value| value.as_str().is_some_and(|text| text.starts_with("${"));
    keys.retain(|key, value| key != "notify" || is_variable(value));
    if let Some(endpoint) = keys.get_mut("endpoint").filter(|value| !is_variable(value)) {
        *endpoint = without_credentials(endpoint.as_str().unwrap_or_default()).into();
    }
    for (key, values) in given_settings(flags) {
        let value = match &values[..] {
            // A relative path in the config file starts at that file's folder.
            [path] if key == "source" && source.store == Store::Local && !config.folder().as_os_str().is_empty() => {
                std::path::absolute(path).map_or(path.clone(), |path| path.to_string_lossy().into()).into()
            }
            _ if key == "source" => source.to_string().into(),
            [value] => value.as_str().into(),
            _ => values.into(),
        };
        keys.insert(key, value);
    }
    let first = [("source", source.to_string()), ("table", job.table.clone()), ("mode", job.mode.to_string())];
    let mut settings: Vec<_> =
        first.map(|(key, value)| (key.to_string(), keys.remove(key).unwrap_or(value.into()))).into();
    settings.extend(keys);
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
    let extent = if inspection.is_sample {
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
