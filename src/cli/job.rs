//! The arguments by which `import` and `inspect` are given a job.

use super::CommandContext;
use crate::config::{DatabaseUrl, DateRange, Job, Settings};
use crate::error::{Kind, Result};
use crate::model::text::shell_word;
use clap::{ArgMatches, Args, FromArgMatches, parser::ValueSource};
use std::path::Path;

#[derive(clap::Args)]
#[command(about = None)]
pub struct JobArgs {
    /// A job in the config file. Flags override its settings
    #[arg(long, value_name = "NAME")]
    pub job: Option<String>,
    /// 2027-01-01, 2027-01-01T05, 2027-01, today, yesterday, or a range A..B [default: today]
    #[arg(long, value_name = "WHEN")]
    pub date: Option<DateRange>,
    #[command(flatten)]
    pub settings: Settings,
}

impl JobArgs {
    /// Builds the job from the config file and the flags. `complete` may first fill in settings that the command does
    /// not require.
    pub fn job(
        &self,
        context: &CommandContext,
        flags: &ArgMatches,
        complete: impl FnOnce(&mut Settings),
    ) -> Result<Job> {
        let (mut settings, mut folder) = (self.settings.clone(), Path::new(""));
        if let Some(name) = &self.job {
            settings = context.config.settings(name)?;
            let own_allow = settings.allow.clone();
            settings.update_from_arg_matches(flags).map_err(|error| Kind::Usage.error(error))?;
            settings.allow = own_allow;
            if self.settings.source.is_none() {
                folder = context.config.folder();
            }
        }
        complete(&mut settings);
        Job::new(self.job.as_deref(), settings, folder)
    }
}

/// The job settings that were given as flags, each with its values as they may be shown. `notify` is left out, since
/// its whole URL is a secret.
pub fn given_settings(flags: &ArgMatches) -> Vec<(String, Vec<String>)> {
    let settings = Settings::augment_args(clap::Command::new("job"));
    let keys = settings.get_arguments().map(|argument| argument.get_id().as_str()).filter(|key| *key != "notify");
    keys.map(|key| (key.to_string(), given(flags, key))).filter(|(_, values)| !values.is_empty()).collect()
}

/// The values that the command line gave an argument. Strings are taken as parsed, not as typed, so that an endpoint
/// comes without its credentials.
fn given(flags: &ArgMatches, key: &str) -> Vec<String> {
    if !flags.ids().any(|id| id == key) || flags.value_source(key) != Some(ValueSource::CommandLine) {
        return Vec::new();
    }
    match flags.try_get_many::<String>(key) {
        Ok(texts) => texts.into_iter().flatten().cloned().collect(),
        Err(_) => flags.get_raw(key).into_iter().flatten().map(|value| value.to_string_lossy().into_owned()).collect(),
    }
}

/// The command that imports the same job into the same database again, once a date is added to it. It holds no secret,
/// and no flag that is about one run only. `job` names the job where the flags do not.
pub fn import_command(flags: &ArgMatches, job: Option<&str>) -> String {
    let flag = |key: &str, value: &str| {
        // A switch takes its value only after an equals sign, and so does any flag if the value looks like another.
        let is_attached = value.starts_with('-') || matches!(value, "true" | "false");
        format!(" --{}{}{}", key.replace('_', "-"), if is_attached { '=' } else { ' ' }, shell_word(value))
    };
    let mut command = format!("bucketload import{}", job.map(|name| flag("job", name)).unwrap_or_default());
    let others = ["job", "links", "config"].map(|key| (key.to_string(), given(flags, key)));
    for (key, values) in given_settings(flags).into_iter().filter(|(key, _)| key != "allow").chain(others) {
        for value in values {
            command += &match &*key {
                "source" if value.starts_with('-') => format!(" ./{}", shell_word(&value)),
                "source" => format!(" {}", shell_word(&value)),
                _ => flag(&key, &value),
            };
        }
    }
    for url in given(flags, "to") {
        command += &match DatabaseUrl::parse(&url) {
            Ok(url) if !url.has_secret() => flag("to", &url.without_secrets()),
            _ => " --to \"$DATABASE_URL\"".into(),
        };
    }
    command
}
