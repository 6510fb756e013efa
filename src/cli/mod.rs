//! The command line, with a file for each command. The doc comments on the commands and their arguments are the text of
//! `--help`.

mod context;
mod import;
mod inspect;
mod job;
mod man;
mod output;
mod pause;
mod rejects;
mod signals;
mod status;
mod watch;

use crate::config::{ConfigFile, parse_arguments};
use crate::error::{Kind, Result};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use context::{CommandContext, GlobalArgs};
use std::process::ExitCode;
use tokio_util::sync::CancellationToken;

const EXAMPLES: &str = "\
Examples:
  bucketload inspect orders.xlsx
  bucketload import orders.xlsx --table orders
  bucketload import 's3://exports/orders/{date}/' --table orders --mode replace --to \"$DATABASE_URL\"
  bucketload import --job orders --date 2027-01-01..2027-01-31
  bucketload status --check

Exit codes: 0 done or nothing to do, 1 failed, 2 wrong usage or settings, 3 not yet, 4 held.";

/// Keeps a SQL table equal to the CSV, XLSX, Parquet or JSON files that another system drops in a bucket
#[derive(Parser)]
#[command(name = "bucketload", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Import a drop, or a range of them. Running it again loads only what failed or is new
    #[command(after_help = EXAMPLES)]
    Import(Box<import::ImportArgs>),
    /// Show a source's parts, dialect, columns and first rows, and a job block to paste. Writes nothing
    Inspect(Box<job::JobArgs>),
    /// Show drops and their parts
    Status(status::StatusArgs),
    /// Print rejected rows as CSV
    Rejects(rejects::RejectsArgs),
    /// Stop a job in every process, at its next commit
    Pause { job: String },
    /// Let a paused job go on
    Resume { job: String },
    /// Run every job in the config file by its schedule and on bucket events, and serve the API and the status page
    Watch(watch::WatchArgs),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

pub fn main() -> ExitCode {
    #[cfg(feature = "failpoints")]
    let _failpoints = fail::FailScenario::setup();
    let matches = parse_arguments(Cli::command(), std::env::args_os().collect()).unwrap_or_else(|error| error.exit());
    let Cli { command, global } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    output::start_logging(&global, matches!(command, Command::Watch(_)));
    let is_json = global.json;
    let workers = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 16);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .enable_all()
        .build()
        .expect("the system allows a few threads");
    let code = runtime.block_on(run(command, global, matches)).unwrap_or_else(|error| {
        output::print_error(&format!("error: {error}"));
        if is_json {
            output::print_json(&serde_json::json!({"outcome": "failed", "error": error.to_string()}));
        }
        if error.kind == Kind::Usage { 2 } else { 1 }
    });
    runtime.block_on(crate::db::wait_for_cancellations());
    // The runtime is leaked, not shut down. A decoder that was told to stop may still be waiting on a timer, and would
    // panic.
    std::mem::forget(runtime);
    code.into()
}

async fn run(command: Command, global: GlobalArgs, matches: ArgMatches) -> Result<u8> {
    let context =
        CommandContext { config: ConfigFile::read(global.config.as_deref())?, global, stop: CancellationToken::new() };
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
        Command::Man => man::write_page(&Cli::command(), &mut text).map_err(|error| Kind::Bug.error(error))?,
    }
    output::print_raw(&String::from_utf8_lossy(&text));
    Ok(0)
}
