//! The flags that every command takes, and the config file and database that they lead to.

use crate::config::{ConfigFile, DatabaseUrl, Job};
use crate::db::{Connection, Database};
use crate::error::{Kind, Result};
use crate::ledger;
use crate::model::text::listed;
use std::{collections::BTreeSet, path::PathBuf};
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
#[command(next_help_heading = "Everywhere", about = None)]
pub struct GlobalArgs {
    /// postgresql://..., mysql://... or sqlite://PATH [default: DATABASE_URL, the config file's database, or sqlite://bucketload.db]
    #[arg(long, global = true, value_name = "URL")]
    pub to: Option<String>,
    /// [default: bucketload.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print one JSON document; under watch, log as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print only what went wrong
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Log more
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

/// What every command starts from.
pub struct CommandContext {
    pub global: GlobalArgs,
    pub config: ConfigFile,
    pub stop: CancellationToken,
}

impl CommandContext {
    /// The database that `--to`, DATABASE_URL or the config file names, in that order. This does not connect.
    pub fn database(&self) -> Result<Database> {
        let url = match self.global.to.clone().or_else(|| std::env::var("DATABASE_URL").ok()) {
            Some(url) => DatabaseUrl::parse(&url)?,
            None => match self.config.database()?.as_deref().map(DatabaseUrl::parse).transpose()? {
                Some(DatabaseUrl::Sqlite(path)) => DatabaseUrl::Sqlite(self.config.folder().join(path)),
                Some(url) => url,
                None => DatabaseUrl::parse(DatabaseUrl::DEFAULT)?,
            },
        };
        Ok(Database::new(url, Job::DEFAULT_TIMEOUT))
    }

    /// A connection, if the database exists and has a ledger. Neither is created.
    pub async fn ledger(&self, database: &Database) -> Result<Option<Connection>> {
        if !database.exists() {
            return Ok(None);
        }
        let mut db = database.connect().await?;
        Ok(ledger::exists(&mut db).await?.then_some(db))
    }

    /// The names of the jobs in the config file and in the ledger. If one is `wanted`, only that name, or an error if
    /// there is no such job.
    pub async fn job_names(&self, db: Option<&mut Connection>, wanted: Option<&str>) -> Result<Vec<String>> {
        let mut names: BTreeSet<_> = self.config.job_names().into_iter().map(String::from).collect();
        if let Some(db) = db {
            names.extend(ledger::jobs::all(db).await?.into_iter().map(|job| job.name));
        }
        match wanted {
            None => Ok(names.into_iter().collect()),
            Some(name) if names.contains(name) => Ok(vec![name.into()]),
            Some(name) => {
                let known = if names.is_empty() { String::new() } else { format!(", only {}", listed(&names)) };
                Err(Kind::Usage
                    .error(format!("there is no job {name} in {} or the config file{known}", self.database()?.url())))
            }
        }
    }

    /// A job's settings, if the config file has it.
    pub fn configured(&self, name: &str) -> Result<Option<Job>> {
        self.config.job_names().contains(&name).then(|| self.config.job(name)).transpose()
    }
}
