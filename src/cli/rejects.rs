//! `bucketload rejects`

use super::{CommandContext, output, status::selection};
use crate::config::DateRange;
use crate::error::Result;
use crate::report::{self, rejects};

#[derive(clap::Args)]
pub struct RejectsArgs {
    job: String,
    /// [default: the latest drop]
    #[arg(long, value_name = "WHEN")]
    date: Option<DateRange>,
}

pub async fn run(context: &CommandContext, arguments: RejectsArgs) -> Result<()> {
    let mut ledger = context.ledger(&context.database()?).await?;
    context.job_names(ledger.as_mut(), Some(&arguments.job)).await?;
    let mut all = Vec::new();
    if let Some(db) = &mut ledger {
        let selection = selection(arguments.date.as_ref(), context.configured(&arguments.job)?.as_ref(), 1);
        let drops = report::find_drops(db, &arguments.job, selection).await?;
        for drop in drops.iter().rev() {
            let mut found = rejects::of_drop(db, drop.id, usize::MAX).await?;
            if drops.len() > 1 {
                found.iter_mut().for_each(|reject| reject.file = format!("{}/{}", drop.date, reject.file));
            }
            all.append(&mut found);
        }
    }
    match context.global.json {
        true => output::print_json(&serde_json::json!({"rejects": all})),
        false => output::print_raw(&rejects::as_csv(&all)),
    }
    Ok(())
}
