//! The config file, bucketload.toml. A job's keys are turned into flags and parsed as such, so both follow the same
//! rules.

use super::{Job, Settings, parse_arguments};
use crate::error::{Error, Kind, Result};
use crate::model::text::{listed, nearest};
use clap::{Args, FromArgMatches};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

#[derive(Default)]
pub struct ConfigFile {
    path: PathBuf,
    top: Table,
}

/// The `[watch]` section.
#[derive(Clone)]
pub struct WatchSettings {
    pub listen: String,
    pub token: Option<String>,
    pub sqs: Option<String>,
    pub parallel: Option<usize>,
}

impl ConfigFile {
    /// Reads the file at `path`, or else bucketload.toml. If only that default is missing, the result is an empty file.
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let mut file = ConfigFile { path: path.unwrap_or("bucketload.toml".as_ref()).into(), top: Table::new() };
        let text = match std::fs::read_to_string(&file.path) {
            Ok(text) => text,
            Err(error) if path.is_none() && error.kind() == std::io::ErrorKind::NotFound => return Ok(file),
            Err(error) => return Err(file.invalid(error)),
        };
        // The parser's own report quotes the line, which may hold a password.
        file.top = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            file.invalid(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
        })?;
        file.check_keys("", &file.top, &["database", "watch", "jobs"])?;
        if let Some(watch) = file.section(&file.top, "watch")? {
            file.check_keys("watch.", watch, &["listen", "token", "sqs", "parallel"])?;
        }
        file.section(&file.top, "jobs")?;
        Ok(file)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or("".as_ref())
    }

    pub fn database(&self) -> Result<Option<String>> {
        self.top.get("database").map(|value| self.text("database", value)).transpose()
    }

    pub fn watch(&self) -> Result<WatchSettings> {
        let section = self.section(&self.top, "watch")?;
        let get = |key| section.and_then(|watch| watch.get(key)).map(|value| self.text(key, value)).transpose();
        let listen = get("listen")?.unwrap_or_else(|| "127.0.0.1:8484".into());
        let parallel = get("parallel")?.map(|number| number.parse::<NonZero<u16>>()).transpose();
        let parallel = parallel.map_err(|_| self.invalid("watch.parallel must be a number from 1 to 65535"))?;
        Ok(WatchSettings {
            listen,
            token: get("token")?,
            sqs: get("sqs")?,
            parallel: parallel.map(|most| most.get().into()),
        })
    }

    pub fn job_names(&self) -> Vec<&str> {
        self.top.get("jobs").and_then(Value::as_table).into_iter().flat_map(Table::keys).map(String::as_str).collect()
    }

    pub fn job(&self, name: &str) -> Result<Job> {
        Job::new(Some(name), self.settings(name)?, self.folder())
            .map_err(|error| self.invalid(error.at(format!("jobs.{name}"))))
    }

    /// The job's keys as the file has them, with no variable filled in.
    pub fn job_as_written(&self, name: &str) -> Option<&Table> {
        self.top.get("jobs")?.get(name)?.as_table()
    }

    pub fn jobs(&self) -> Result<Vec<Job>> {
        self.job_names().into_iter().map(|name| self.job(name)).collect()
    }

    pub fn settings(&self, name: &str) -> Result<Settings> {
        let jobs = self.section(&self.top, "jobs")?;
        let Some(job) = jobs.map(|jobs| self.section(jobs, name)).transpose()?.flatten() else {
            return Err(self.invalid(match self.job_names() {
                names if names.is_empty() => format!("there is no job {name}, nor any other"),
                names => format!("there is no job {name}, only {}", listed(names)),
            }));
        };
        let command = Settings::augment_args(clap::Command::new("job").no_binary_name(true));
        let keys: Vec<_> = command.get_arguments().map(|argument| argument.get_id().as_str()).collect();
        self.check_keys(&format!("jobs.{name}."), job, &keys)?;

        let (mut flags, mut source) = (Vec::new(), vec!["--".to_string()]);
        for (key, value) in job {
            for value in self.flag_values(key, value)? {
                match key.as_str() {
                    "source" => source.push(value),
                    _ => flags.push(format!("--{}={value}", key.replace('_', "-"))),
                }
            }
        }
        let matches = parse_arguments(command, flags.into_iter().chain(source).map(Into::into).collect());
        matches.and_then(|matches| Settings::from_arg_matches(&matches)).map_err(|error| {
            let report = error.to_string();
            let first_line = report.lines().next().unwrap_or_default().trim_start_matches("error: ");
            self.invalid(format!("jobs.{name}: {first_line}"))
        })
    }

    /// The values of the flags that a key stands for. An array gives one for each item, and a table gives `NAME=VALUE`
    /// pairs.
    fn flag_values(&self, key: &str, value: &Value) -> Result<Vec<String>> {
        let pair = |(name, value): (&String, &Value)| match value {
            Value::Table(_) if key != "columns" => Err(self.invalid(format!("{key}.{name} must be one value"))),
            value => Ok(format!("{name}={}", self.text(key, value)?)),
        };
        match value {
            Value::Array(items) => items.iter().map(|item| self.text(key, item)).collect(),
            Value::Table(pairs) => pairs.iter().map(pair).collect(),
            value => Ok(vec![self.text(key, value)?]),
        }
    }

    /// A value as text, with each `${VARIABLE}` filled in.
    fn text(&self, key: &str, value: &Value) -> Result<String> {
        let Some(text) = value.as_str() else { return Ok(value.to_string()) };
        let mut pieces = text.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_string();
        for piece in pieces {
            let (name, after) = piece.split_once('}').ok_or_else(|| self.invalid(format!("{key}: a ${{ has no }}")))?;
            let found = std::env::var(name).ok().filter(|found| !found.is_empty());
            filled += &found.ok_or_else(|| self.invalid(format!("{key} uses ${{{name}}}, which is unset or empty")))?;
            filled += after;
        }
        Ok(filled)
    }

    fn section<'a>(&self, parent: &'a Table, key: &str) -> Result<Option<&'a Table>> {
        let table =
            |value: &'a Value| value.as_table().ok_or_else(|| self.invalid(format!("{key} must be a [section]")));
        parent.get(key).map(table).transpose()
    }

    fn check_keys(&self, prefix: &str, table: &Table, known: &[&str]) -> Result<()> {
        let Some(key) = table.keys().find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
        let hint = nearest(&key.to_lowercase(), known.iter().copied()).map(|near| format!(": did you mean {near}?"));
        Err(self.invalid(format!("unknown key {prefix}{key}{}", hint.unwrap_or_default())))
    }

    fn invalid(&self, problem: impl std::fmt::Display) -> Error {
        Kind::Usage.error(problem).at(self.path.display())
    }
}
