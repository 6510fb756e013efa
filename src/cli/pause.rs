//! `bucketload pause` and `bucketload resume`

use super::{CommandContext, output};
use crate::error::Result;
use crate::ledger::{self, jobs};

pub async fn run(context: &CommandContext, job: &str, paused: bool) -> Result<()> {
    let database = context.database()?;
    context.job_names(context.ledger(&database).await?.as_mut(), Some(job)).await?;
    ledger::open(&mut database.connect().await?).await?;
    jobs::set_paused(&mut database.connect().await?, job, paused).await?;
    if context.global.json {
        output::print_json(&serde_json::json!({"database": database.url().to_string(), "job": job, "paused": paused}));
    } else if !context.global.quiet {
        output::print(&format!("{job} is {} in {}", if paused { "paused" } else { "resumed" }, database.url()));
    }
    Ok(())
}
