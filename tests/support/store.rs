//! The real S3 server, for setting a test up.

use super::{block_on, setting};
use aws_sdk_s3::config::{BehaviorVersion, Credentials, Region};

pub struct Store {
    pub client: aws_sdk_s3::Client,
    pub bucket: String,
}

pub fn aws_settings(endpoint: &str) -> aws_config::SdkConfig {
    let keys = Credentials::new(setting("AWS_ACCESS_KEY_ID"), setting("AWS_SECRET_ACCESS_KEY"), None, None, "tests");
    let loader =
        aws_config::defaults(BehaviorVersion::latest()).endpoint_url(endpoint).region(Region::new("us-east-1"));
    block_on(loader.credentials_provider(keys).load())
}

impl Store {
    pub fn create(endpoint: &str, bucket: &str) -> Store {
        let config = aws_sdk_s3::config::Builder::from(&aws_settings(endpoint)).force_path_style(true);
        let client = aws_sdk_s3::Client::from_conf(config.build());
        if let Err(error) = block_on(client.create_bucket().bucket(bucket).send()) {
            assert!(error.into_service_error().is_bucket_already_owned_by_you());
        }
        Store { client, bucket: bucket.into() }
    }

    pub fn put(&self, key: &str, bytes: &[u8]) {
        block_on(self.client.put_object().bucket(&self.bucket).key(key).body(bytes.to_vec().into()).send()).unwrap();
    }

    pub fn remove(&self, key: &str) {
        block_on(self.client.delete_object().bucket(&self.bucket).key(key).send()).unwrap();
    }

    /// Lets the front rewrite requests, which spoils their signatures.
    pub fn make_public(&self) {
        let resources = [format!("arn:aws:s3:::{}", self.bucket), format!("arn:aws:s3:::{}/*", self.bucket)];
        let statement = serde_json::json!({"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": resources});
        let policy = serde_json::json!({"Version": "2012-10-17", "Statement": [statement]});
        block_on(self.client.put_bucket_policy().bucket(&self.bucket).policy(policy.to_string()).send()).unwrap();
    }
}
