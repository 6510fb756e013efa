//! S3, and the stores that speak its API.

use super::{Access, Body, Lister, Object, Opener, Page, content_range, rewritten, version_of};
use crate::config::{Job, Location, Store};
use crate::error::{Error, Kind, Result, with_causes};
use aws_config::{BehaviorVersion, Region, SdkConfig, retry::RetryConfig};
use aws_sdk_s3::config::{ResponseChecksumValidation, StalledStreamProtectionConfig, http::HttpResponse};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use futures::StreamExt;
use jiff::Timestamp;
use std::collections::BTreeMap;

pub struct S3 {
    client: aws_sdk_s3::Client,
}

/// Credentials, region and endpoint by the AWS conventions. Jobs that share a profile share these, and their connections.
pub async fn aws_settings(profile: Option<&str>, region: Option<&str>) -> SdkConfig {
    type Choice = (Option<String>, Option<String>);
    static LOADED: tokio::sync::Mutex<BTreeMap<Choice, SdkConfig>> = tokio::sync::Mutex::const_new(BTreeMap::new());
    let choice = (profile.map(String::from), region.map(String::from));
    let mut loaded = LOADED.lock().await;
    if let Some(settings) = loaded.get(&choice) {
        return settings.clone();
    }
    // Retries and timeouts are ours, because the SDK's end when a download's headers arrive.
    let mut loader = aws_config::defaults(BehaviorVersion::v2026_12_14())
        .retry_config(RetryConfig::disabled())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
    if let Some(profile) = profile {
        loader = loader.profile_name(profile);
    }
    if let Some(region) = region {
        loader = loader.region(Region::new(region.to_string()));
    }
    loaded.entry(choice).or_insert(loader.load().await).clone()
}

impl S3 {
    pub async fn connect(job: &Job, oss: bool) -> Result<Self> {
        let settings = aws_settings(job.profile.as_deref(), job.region.as_deref()).await;
        // AWS_ENDPOINT_URL is left to the SDK, which knows when it has been told to ignore it.
        let endpoint = job.endpoint.clone().or_else(|| std::env::var("AWS_ENDPOINT_URL_S3").ok());
        let endpoint = endpoint.as_deref().or(settings.endpoint_url());
        let route = Route::choose(oss, endpoint, settings.region().map(Region::as_ref))?;
        let mut config = aws_sdk_s3::config::Builder::from(&settings)
            .region(Region::new(route.region))
            .force_path_style(job.path_style.unwrap_or(route.path_style));
        if route.endpoint.is_some() {
            config.set_endpoint_url(route.endpoint);
        }
        Ok(S3 { client: aws_sdk_s3::Client::from_conf(config.build()) })
    }
}

#[derive(Debug, PartialEq)]
struct Route {
    endpoint: Option<String>,
    region: String,
    path_style: bool,
}

impl Route {
    fn choose(oss: bool, endpoint: Option<&str>, region: Option<&str>) -> Result<Self> {
        let endpoint = match (endpoint, region) {
            (Some(endpoint), _) if endpoint.contains("://") => Some(endpoint.to_string()),
            (Some(host), _) => Some(format!("https://{host}")),
            (None, Some(region)) if oss => {
                Some(format!("https://s3.oss-{}.aliyuncs.com", region.trim_start_matches("oss-")))
            }
            (None, None) if oss => {
                return Err(Kind::Usage.error("an oss:// source needs --region, such as cn-hangzhou, or --endpoint"));
            }
            (None, _) => None,
        };
        let url = endpoint.as_deref().map(url::Url::parse).transpose();
        let url = url.map_err(|error| Kind::Usage.error(format!("the endpoint is not a URL: {error}")))?;
        let host = url.as_ref().and_then(url::Url::host_str).unwrap_or_default();
        let oss_host = host.strip_suffix(".aliyuncs.com");
        let oss_region = oss_host.and_then(|host| Some(host.rsplit_once("oss-")?.1.trim_end_matches("-internal")));
        Ok(Route {
            region: region.or(oss_region).unwrap_or("us-east-1").to_string(),
            path_style: endpoint.is_some() && !oss && oss_host.is_none(),
            endpoint,
        })
    }
}

fn bucket_of(location: &Location) -> &str {
    match &location.store {
        Store::Bucket { name, .. } => name,
        Store::Local => "",
    }
}

#[async_trait::async_trait]
impl Lister for S3 {
    async fn page(&self, prefix: &Location, shallow: bool, token: Option<&str>) -> Result<Page> {
        let bucket = bucket_of(prefix);
        let request = self.client.list_objects_v2().bucket(bucket).prefix(&prefix.path);
        let request = request.set_delimiter(shallow.then(|| "/".into())).set_continuation_token(token.map(Into::into));
        let answer = request.send().await.map_err(|error| explain(error, "s3:ListBucket"))?;
        let next = answer.next_continuation_token.filter(|token| !token.is_empty());
        match answer.is_truncated {
            None if answer.name.is_none() => {
                return Err(Kind::Unavailable
                    .error("the answer is not a bucket's listing")
                    .remedy("Check the endpoint."));
            }
            Some(true) if next.is_none() => return Err(Kind::Passing.error("the listing broke off")),
            _ => {}
        }
        let objects = answer.contents.into_iter().flatten().map(|entry| {
            let (key, size) = (entry.key.unwrap_or_default(), entry.size.unwrap_or_default() as u64);
            let modified = entry.last_modified.and_then(|time| Timestamp::from_nanosecond(time.as_nanos()).ok());
            let modified = modified.unwrap_or_default();
            Object {
                url: ["s3://", bucket, "/", &key].concat(),
                name: key,
                version: version_of(entry.e_tag.as_deref(), size, modified),
                size,
                modified,
                promised_rows: None,
                declared_columns: None,
                access: Access::Key { etag: entry.e_tag.map(Into::into) },
            }
        });
        let folders = answer.common_prefixes.into_iter().flatten().filter_map(|folder| folder.prefix).collect();
        Ok(Page { objects: objects.collect(), folders, next })
    }
}

#[async_trait::async_trait]
impl Opener for S3 {
    async fn open(&self, object: &Object, offset: u64) -> Result<(Body, u64)> {
        let (bucket, key) = object.bucket_and_key();
        let etag = if let Access::Key { etag } = &object.access { etag.as_deref() } else { None };
        let request = self.client.get_object().bucket(bucket).key(key).set_if_match(etag.map(Into::into));
        let answer = if offset == 0 {
            request.send().await
        } else {
            // Some stores send the whole file's checksum with a range of it.
            let unchecked =
                aws_sdk_s3::Config::builder().response_checksum_validation(ResponseChecksumValidation::WhenRequired);
            request.range(format!("bytes={offset}-")).customize().config_override(unchecked).send().await
        };
        let answer = answer.map_err(|error| explain(error, "s3:GetObject"))?;
        // Not every store honours If-Match.
        if etag.is_some() && answer.e_tag.is_some() && version_of(answer.e_tag(), 0, object.modified) != object.version
        {
            return Err(rewritten());
        }
        let start = answer.content_range().and_then(content_range).map_or(0, |(start, _)| start);
        let mut body = answer.body;
        let body = futures::stream::poll_fn(move |context| std::pin::Pin::new(&mut body).poll_next(context));
        Ok((body.map(|chunk| chunk.map_err(|error| Kind::Passing.error(with_causes(&error)))).boxed(), start))
    }
}

fn explain<E: ProvideErrorMetadata + std::error::Error + 'static>(
    error: SdkError<E, HttpResponse>,
    action: &str,
) -> Error {
    let Some(response) = error.raw_response() else {
        let cause = with_causes(&error);
        return if cause.contains("credentials") {
            Kind::Unavailable
                .error("no credentials for the bucket could be loaded")
                .remedy("Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a working profile.")
        } else {
            Kind::Passing.error(cause).remedy("Check the endpoint and the network, then run the import again.")
        };
    };
    let (status, code) = (response.status().as_u16(), error.code().unwrap_or_default());
    let answer = format!("the bucket answered {status} {code}");
    let lasting = |remedy: &str| Kind::Unavailable.error(answer.trim()).remedy(remedy);
    match (status, code) {
        (412, _) | (_, "NoSuchKey") => rewritten(),
        (_, "InvalidObjectState") => Kind::Unavailable
            .error("the file is in cold storage")
            .remedy("Restore it in the bucket, then run the import again."),
        (_, "ExpiredToken" | "TokenRefreshRequired" | "SecurityTokenExpired") => {
            Kind::Passing.error(answer).remedy("Renew the credentials, then run the import again.")
        }
        (200..=299 | 408 | 429 | 500.., _) | (_, "RequestTimeout") => Kind::Passing.error(answer.trim()),
        (301 | 307, _) | (_, "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException") => {
            match response.headers().get("x-amz-bucket-region") {
                Some(region) => lasting(&format!("The bucket is in another region: pass --region {region}.")),
                None => lasting(&format!("Check --region and the endpoint. {}", error.message().unwrap_or_default())),
            }
        }
        (_, "NoSuchBucket") => lasting("Check the bucket's name, the region and the endpoint."),
        (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken") => {
            lasting("Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile.")
        }
        (_, "RequestTimeTooSkewed") => lasting("Set this machine's clock."),
        (_, "SecondLevelDomainForbidden") => {
            lasting("This store wants the bucket in the host name: pass --path-style=false.")
        }
        (403, _) => lasting(&format!("Give these credentials {action} on the source.")),
        _ => lasting("Check the endpoint."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oss_is_virtual_hosted_and_other_custom_endpoints_are_path_style() {
        let route = |oss, endpoint, region| Route::choose(oss, endpoint, region).unwrap();
        let expected = |endpoint: &str, region: &str, path_style| Route {
            endpoint: Some(endpoint.into()),
            region: region.into(),
            path_style,
        };
        assert_eq!(
            route(true, None, Some("cn-hangzhou")),
            expected("https://s3.oss-cn-hangzhou.aliyuncs.com", "cn-hangzhou", false)
        );
        let internal = "https://oss-cn-beijing-internal.aliyuncs.com";
        assert_eq!(route(false, Some(&internal[8..]), None), expected(internal, "cn-beijing", false));
        assert_eq!(
            route(false, Some("http://127.0.0.1:9000"), None),
            expected("http://127.0.0.1:9000", "us-east-1", true)
        );
        assert!(!route(false, None, Some("eu-west-1")).path_style);
        assert!(Route::choose(true, None, None).is_err());
    }
}
