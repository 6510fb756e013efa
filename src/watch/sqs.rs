//! Bucket events by SQS long polling.

use super::{Watcher, events};
use crate::error::with_causes;
use crate::source::aws_settings;
use aws_sdk_sqs::types::DeleteMessageBatchRequestEntry;
use std::time::Duration;

const LONG_POLL_SECONDS: i32 = 20;

pub async fn poll(watcher: &Watcher, queue: String) {
    let url = url::Url::parse(&queue).ok();
    let region = url.as_ref().and_then(|url| url.host_str()?.strip_prefix("sqs.")?.split('.').next());
    let settings = aws_settings(None, region).await;
    // The endpoint is taken from the queue's URL, because AWS_ENDPOINT_URL is meant for the bucket.
    let mut config = aws_sdk_sqs::config::Builder::from(&settings);
    config.set_endpoint_url(url.as_ref().map(|url| url.origin().ascii_serialization()));
    config.set_region(Some(settings.region().cloned().unwrap_or(aws_config::Region::from_static("us-east-1"))));
    let client = aws_sdk_sqs::Client::from_conf(config.build());
    let mut failures = 0;
    loop {
        let receiving =
            tokio::time::timeout(Duration::from_secs(3 * LONG_POLL_SECONDS as u64), receive(watcher, &client, &queue));
        match receiving.await.unwrap_or_else(|_| Err("no answer".into())) {
            Ok(()) => failures = 0,
            Err(error) => {
                tracing::warn!("cannot read the queue {queue}, so only the schedule finds new files: {error}");
                tokio::time::sleep(super::ERROR_BACKOFF.delay(failures)).await;
                failures += 1;
            }
        }
    }
}

/// A message is deleted as soon as it has prompted its job. If the process then dies, the schedule finds the file.
async fn receive(watcher: &Watcher, client: &aws_sdk_sqs::Client, queue: &str) -> Result<(), String> {
    let request =
        client.receive_message().queue_url(queue).max_number_of_messages(10).wait_time_seconds(LONG_POLL_SECONDS);
    let mut receipts = Vec::new();
    for message in request.send().await.map_err(|error| with_causes(&error))?.messages() {
        watcher.prompt(&message.body().and_then(events::files_in).unwrap_or_default());
        let receipt = DeleteMessageBatchRequestEntry::builder().id(receipts.len().to_string());
        receipts.extend(receipt.set_receipt_handle(message.receipt_handle.clone()).build());
    }
    if !receipts.is_empty() {
        client
            .delete_message_batch()
            .queue_url(queue)
            .set_entries(Some(receipts))
            .send()
            .await
            .map_err(|error| with_causes(&error))?;
    }
    Ok(())
}
