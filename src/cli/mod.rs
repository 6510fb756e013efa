//! The command line: a file for each command.

mod import;
mod inspect;
mod job;
mod output;
mod pause;
mod rejects;
mod status;
mod watch;

use crate::config::{ConfigFile, DatabaseUrl, Job, parse_arguments};
use crate::db::Database;
use crate::error::{Kind, Result};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use std::{path::PathBuf, process::ExitCode};
use tokio_util::sync::CancellationToken;

const EXAMPLES: &str = "\
Examples:
  bucketload inspect orders.xlsx
  bucketload import orders.xlsx --table orders
  bucketload import 's3://exports/orders/{date}/' --table orders --mode replace --to \"$DATABASE_URL\"
  bucketload import --job orders --date 2027-01-01..2027-01-31
  bucketload status --check

Exit codes: 0 done or nothing to do, 1 failed, 2 wrong usage or settings, 3 not yet, 4 held.";

/// Keeps a SQL table equal to the CSV and XLSX files that another system drops in a bucket
#[derive(Parser)]
#[command(name = "bucketload", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Import a drop, or a range of them. Running it again loads only what failed or is new
    #[command(after_help = EXAMPLES)]
    Import(Box<import::Arguments>),
    /// Show a source's parts, dialect, columns and first rows, and a job block to paste. Writes nothing
    Inspect(Box<job::Arguments>),
    /// Show drops and their parts
    Status(status::Arguments),
    /// Print rejected rows as CSV
    Rejects(rejects::Arguments),
    /// Stop a job in every process, at its next commit
    Pause { job: String },
    /// Let a paused job go on
    Resume { job: String },
    /// Run every job in the config file by its schedule and on bucket events, and serve the API and the status page
    Watch(watch::Arguments),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Everywhere", about = None)]
struct Common {
    /// postgresql://..., mysql://... or sqlite://PATH [default: DATABASE_URL, the config file's database, or sqlite://bucketload.db]
    #[arg(long, global = true, value_name = "URL")]
    to: Option<String>,
    /// [default: bucketload.toml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print one JSON document; under watch, log as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Print only what went wrong
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// Log more
    #[arg(short, long, global = true)]
    verbose: bool,
}

/// What every command starts from.
struct Context {
    common: Common,
    config: ConfigFile,
    stop: CancellationToken,
}

impl Context {
    fn database(&self) -> Result<Database> {
        let url = match self.common.to.clone().or_else(|| std::env::var("DATABASE_URL").ok()) {
            Some(url) => DatabaseUrl::parse(&url)?,
            None => match self.config.database()?.as_deref().map(DatabaseUrl::parse).transpose()? {
                Some(DatabaseUrl::Sqlite(path)) => DatabaseUrl::Sqlite(self.config.folder().join(path)),
                Some(url) => url,
                None => DatabaseUrl::parse(DatabaseUrl::DEFAULT)?,
            },
        };
        Ok(Database::new(url, Job::DEFAULT_TIMEOUT))
    }

    /// A connection, if the database has a ledger. Neither is created.
    async fn ledger(&self, database: &Database) -> Result<Option<crate::db::Connection>> {
        if !database.exists() {
            return Ok(None);
        }
        let mut db = database.connect().await?;
        Ok(crate::ledger::exists(&mut db).await?.then_some(db))
    }

    /// The jobs in the config file and in the ledger, or the one that is wanted.
    async fn job_names(&self, db: Option<&mut crate::db::Connection>, wanted: Option<&str>) -> Result<Vec<String>> {
        let mut names: std::collections::BTreeSet<_> = self.config.job_names().into_iter().map(String::from).collect();
        if let Some(db) = db {
            names.extend(crate::ledger::jobs::all(db).await?.into_iter().map(|job| job.name));
        }
        match wanted {
            None => Ok(names.into_iter().collect()),
            Some(name) if names.contains(name) => Ok(vec![name.into()]),
            Some(name) => {
                let known = if names.is_empty() {
                    String::new()
                } else {
                    format!(", only {}", crate::model::text::listed(&names))
                };
                Err(Kind::Usage
                    .error(format!("there is no job {name} in {} or the config file{known}", self.database()?.url())))
            }
        }
    }

    /// A job's settings, if the config file has it.
    fn configured(&self, name: &str) -> Result<Option<Job>> {
        self.config.job_names().contains(&name).then(|| self.config.job(name)).transpose()
    }
}

pub fn main() -> ExitCode {
    #[cfg(feature = "failpoints")]
    let _failpoints = fail::FailScenario::setup();
    let matches = parse_arguments(Cli::command(), std::env::args_os().collect()).unwrap_or_else(|error| error.exit());
    let Cli { command, common } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    output::start_logging(&common, matches!(command, Command::Watch(_)));
    let is_json = common.json;
    let workers = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 16);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .enable_all()
        .build()
        .expect("the system allows a few threads");
    let code = runtime.block_on(run(command, common, matches)).unwrap_or_else(|error| {
        output::complain(&format!("error: {error}"));
        if is_json {
            output::print_json(&serde_json::json!({"outcome": "failed", "error": error.to_string()}));
        }
        if error.kind == Kind::Usage { 2 } else { 1 }
    });
    runtime.block_on(crate::db::wait_for_cancellations());
    // A decoder that was told to stop may still be waiting on a timer, and would panic if the runtime shut down under it.
    std::mem::forget(runtime);
    code.into()
}

async fn run(command: Command, common: Common, matches: ArgMatches) -> Result<u8> {
    let context =
        Context { config: ConfigFile::read(common.config.as_deref())?, common, stop: CancellationToken::new() };
    let flags = matches.subcommand().map_or(&matches, |(_, flags)| flags);
    let mut text = Vec::new();
    match command {
        Command::Import(arguments) => return import::run(&context, *arguments, flags).await,
        Command::Inspect(arguments) => return inspect::run(&context, *arguments, flags).await,
        Command::Status(arguments) => return status::run(&context, arguments).await,
        Command::Rejects(arguments) => rejects::run(&context, arguments).await?,
        Command::Pause { job } => pause::run(&context, &job, true).await?,
        Command::Resume { job } => pause::run(&context, &job, false).await?,
        Command::Watch(arguments) => watch::run(&context, arguments, flags).await?,
        Command::Completions { shell } => clap_complete::generate(shell, &mut Cli::command(), "bucketload", &mut text),
        Command::Man => write_man_page(&mut text).map_err(|error| Kind::Bug.error(error))?,
    }
    output::print_raw(&String::from_utf8_lossy(&text));
    Ok(0)
}

/// One page, with each command's options under its name.
fn write_man_page(out: &mut Vec<u8>) -> std::io::Result<()> {
    clap_mangen::Man::new(Cli::command()).render(out)?;
    // The options of inspect are among those of import.
    let has_own_options =
        |command: &&clap::Command| command.get_arguments().next().is_some() && command.get_name() != "inspect";
    for command in Cli::command().get_subcommands().filter(has_own_options) {
        let mut options = Vec::new();
        clap_mangen::Man::new(command.clone()).render_options_section(&mut options)?;
        let heading = format!(".SH {}", command.get_name().to_uppercase());
        out.extend(String::from_utf8_lossy(&options).replace(".SH ", ".SS ").replace(".SS OPTIONS", &heading).bytes());
    }
    Ok(())
}

/// Ctrl-C or SIGTERM asks for a clean stop. A further Ctrl-C ends the process, which is just as safe.
/// A further SIGTERM does not, since some supervisors signal both a process and its group.
fn stop_on_signal(stop: &CancellationToken) {
    let stop = stop.clone();
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()).ok();
    tokio::spawn(async move {
        loop {
            #[cfg(unix)]
            let terminated = futures::future::OptionFuture::from(terminate.as_mut().map(|signal| signal.recv()));
            #[cfg(not(unix))]
            let terminated = std::future::pending::<Option<()>>();
            tokio::select! {
                _ = tokio::signal::ctrl_c() => if stop.is_cancelled() { std::process::exit(130) },
                Some(_) = terminated => {}
            }
            let is_first = !stop.is_cancelled();
            stop.cancel();
            if is_first {
                crate::db::interrupt_statements();
            }
        }
    });
}
