//! `bucketload watch`

use super::{CommandContext, job::import_command, signals::stop_on_signal};
use crate::error::{Kind, Result};
use crate::model::text::counted;
use crate::{watch::Watcher, web};
use clap::ArgMatches;
use std::sync::Arc;

#[derive(clap::Args)]
pub struct WatchArgs {
    /// Where to serve the API and the page [default: the config file's, or 127.0.0.1:8484]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
}

pub async fn run(context: &CommandContext, arguments: WatchArgs, flags: &ArgMatches) -> Result<()> {
    let (jobs, mut settings) = (context.config.jobs()?, context.config.watch()?);
    if jobs.is_empty() {
        return Err(
            Kind::Usage.error("watch needs a job in bucketload.toml: bucketload inspect SOURCE prints one to paste")
        );
    }
    settings.listen = arguments.listen.unwrap_or(settings.listen);
    let (database, listener) = (context.database()?, web::bind(&settings).await?);
    stop_on_signal(&context.stop);
    let address = listener.local_addr().map_err(|error| Kind::Unavailable.error(error))?;
    tracing::info!("watching {} for {}, on http://{address}/", counted(jobs.len(), "job"), database.url());

    let command = |job: &crate::config::Job| import_command(flags, Some(&job.name));
    let watcher = Arc::new(Watcher::new(jobs, settings.parallel, database, command, context.stop.clone()));
    let served =
        async { web::serve(listener, watcher.clone(), settings.token).await.inspect_err(|_| context.stop.cancel()) };
    tokio::join!(served, watcher.clone().run(settings.sqs)).0?;
    tracing::info!("stopped");
    Ok(())
}
