//! Real events from real servers. The schedule is too slow to be what finds the files.

use super::*;
use crate::support::store::{Store, aws_settings};
use aws_sdk_s3::types::{Event, NotificationConfiguration, QueueConfiguration};

fn publishes_on_events(w: &World, store: &Store, target: &str, watch: &str, endpoint: &str) {
    let source = format!("s3://{}/dt={{date}}/", store.bucket);
    write_config(
        w,
        &format!(
            "[watch]\n{watch}\n[jobs.t]\nsource = '{source}'\nendpoint = '{endpoint}'\ntable = 't'\nmode = 'replace'\nschedule = '24h'"
        ),
    );
    let watcher = Watcher::of(w.command(&["watch"]));
    eventually("its first round is over", || !w.front().requests("list-type").is_empty() || endpoint != w.front().url);
    let queue = QueueConfiguration::builder().queue_arn(target).events(Event::S3ObjectCreated).build().unwrap();
    let rules = NotificationConfiguration::builder().queue_configurations(queue).build();
    block_on(
        store
            .client
            .put_bucket_notification_configuration()
            .bucket(&store.bucket)
            .notification_configuration(rules)
            .send(),
    )
    .unwrap();
    for count in [1, 2] {
        store.put(&format!("dt={}/订单 a+b.csv", days_ago(0)), numbered(0..count, "a").as_bytes());
        store.put(&format!("dt={}/_SUCCESS", days_ago(0)), b"");
        eventually("the drop is published", || w.count("t") == u64::from(count));
    }
    watcher.stop();
}

#[test]
#[ignore = "needs servers"]
fn a_minio_webhook_publishes_a_drop() {
    let w = World::bucket(Engine::Postgres);
    let watch = format!("listen = '127.0.0.1:{}'\ntoken = 'webhook-token'", setting("LOCALSTACK_WEBHOOK_PORT"));
    publishes_on_events(&w, w.store(), "arn:minio:sqs::WATCH:webhook", &watch, &w.front().url);
}

#[test]
#[ignore = "needs servers"]
fn an_event_through_sqs_publishes_a_drop() {
    let (w, moto) = (World::bucket(Engine::MariaDb), setting("LOCALSTACK_MOTO"));
    let sqs = aws_sdk_sqs::Client::new(&aws_settings(&moto));
    let queue = block_on(sqs.create_queue().queue_name(&w.name).send()).unwrap().queue_url.unwrap();
    let target = format!("arn:aws:sqs:us-east-1:123456789012:{}", w.name);
    publishes_on_events(
        &w,
        &Store::create(&moto, &w.name),
        &target,
        &format!("listen = '127.0.0.1:0'\nsqs = '{queue}'"),
        &moto,
    );
}
