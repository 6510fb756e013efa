//! The arguments by which `import` and `inspect` are given a job.

use super::Context;
use crate::config::{DatabaseUrl, Job, Settings, When};
use crate::error::{Kind, Result};
use crate::model::text::shell_word;
use clap::{ArgMatches, FromArgMatches};
use std::path::Path;

#[derive(clap::Args)]
#[command(about = None)]
#[group(id = "job_arguments")]
pub struct Arguments {
    /// A job in the config file. Flags override its settings
    #[arg(long, value_name = "NAME")]
    pub job: Option<String>,
    /// 2027-01-01, 2027-01-01T05, 2027-01, today, yesterday, or a range A..B [default: today]
    #[arg(long, value_name = "WHEN")]
    pub date: Option<When>,
    #[command(flatten)]
    pub settings: Settings,
}

impl Arguments {
    /// The job, once `complete` has filled in what this command does not insist on.
    pub fn job(&self, context: &Context, flags: &ArgMatches, complete: impl FnOnce(&mut Settings)) -> Result<Job> {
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

/// This process's own arguments after the command's name, without secrets and without the flags in `left_out`.
pub fn own_flags(command: &str, left_out: &[&str]) -> String {
    const SWITCHES: [&str; 2] = ["--json", "--reload"];
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let (mut words, mut has_seen_command) = (String::new(), false);
    while let Some(argument) = arguments.next() {
        let (flag, attached) =
            argument.split_once('=').map_or((&*argument, None), |(flag, value)| (flag, Some(value.to_string())));
        if argument == command && !std::mem::replace(&mut has_seen_command, true) || SWITCHES.contains(&flag) {
            continue;
        }
        if flag == "--to" || flag == "--notify" || left_out.contains(&flag) {
            let value = attached.or_else(|| arguments.next()).unwrap_or_default();
            match flag {
                "--to" if DatabaseUrl::parse(&value).is_ok_and(|url| !url.has_secret()) => {
                    words += &format!(" --to {}", shell_word(&value))
                }
                "--to" => words += " --to \"$DATABASE_URL\"",
                _ => {}
            }
        } else {
            words += &format!(" {}", shell_word(&argument));
        }
    }
    words
}
