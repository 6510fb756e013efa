//! S3, and the stores that speak its API.

use super::route::Route;
use super::{Access, ListPage, StoreClient, StoredFile, file::bucket_and_key};
use crate::config::{Job, Location, Store};
use crate::error::{Error, Kind, Result, with_causes};
use crate::model::text::shorten;
use crate::source::http::{content_range, range_header, version_of};
use crate::source::{ByteStream, Object, download::rewritten};
use aws_config::{BehaviorVersion, Region, SdkConfig, retry::RetryConfig};
use aws_sdk_s3::Client;
use aws_sdk_s3::config::{
    ConfigBag, Intercept, ResponseChecksumValidation, RuntimeComponents, StalledStreamProtectionConfig,
};
use aws_sdk_s3::config::{http::HttpResponse, interceptors::BeforeTransmitInterceptorContextMut};
use aws_sdk_s3::error::{BoxError, ProvideErrorMetadata, SdkError};
use aws_sdk_s3::operation::get_object::GetObjectOutput;
use futures::StreamExt;
use jiff::Timestamp;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The error codes with which stores refuse an unsigned request.
const ASKS_FOR_CREDENTIALS: [&str; 4] = ["AccessDenied", "Unauthorized", "InvalidArgument", "MissingSecurityHeader"];

pub struct S3 {
    signed: Client,
    /// This client is for a public bucket, and is used when no credentials can be loaded.
    unsigned: Client,
    /// The last unsigned request was answered, so the slow search for credentials can be left out.
    is_public: AtomicBool,
    /// Whether downloads ask for gzip, which keeps most stores from unpacking a file. OSS never unpacks one, and would
    /// compress it if asked.
    asks_for_gzip: bool,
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
    // We retry and time out ourselves, because the SDK stops doing so once a download's headers have arrived.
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
        // The SDK reads AWS_ENDPOINT_URL itself, since its settings may tell it to ignore that variable.
        let endpoint = job.endpoint.clone().or_else(|| std::env::var("AWS_ENDPOINT_URL_S3").ok());
        let endpoint = endpoint.as_deref().or(settings.endpoint_url());
        let route = Route::choose(oss, endpoint, settings.region().map(Region::as_ref))?;
        let configure = |settings: &SdkConfig| {
            let mut config = aws_sdk_s3::config::Builder::from(settings)
                .region(Region::new(route.region.clone()))
                .force_path_style(job.path_style.unwrap_or(route.path_style));
            if route.endpoint.is_some() {
                config.set_endpoint_url(route.endpoint.clone());
            }
            config
        };
        let mut anonymous = settings.to_builder();
        anonymous.set_credentials_provider(None);
        Ok(S3 {
            signed: Client::from_conf(configure(&settings).build()),
            unsigned: Client::from_conf(configure(&anonymous.build()).allow_no_auth().build()),
            is_public: AtomicBool::new(false),
            asks_for_gzip: !oss && !route.endpoint.is_some_and(|endpoint| endpoint.contains(".aliyuncs.com")),
        })
    }

    /// Sends a request that needs the privilege `action`, unsigned if there are no credentials.
    async fn send<T, E, F>(&self, action: &str, request: impl Fn(&Client) -> F) -> Result<T>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    {
        if !self.is_public.load(Relaxed) {
            match request(&self.signed).await {
                Err(error) if error.raw_response().is_none() && with_causes(&error).contains("credentials") => {}
                answer => return answer.map_err(|error| explain(error, action)),
            }
        }
        let answer = request(&self.unsigned).await;
        self.is_public.store(answer.is_ok(), Relaxed);
        answer.map_err(|error| match error.raw_response().map(|response| response.status().as_u16()) {
            Some(400 | 401 | 403) if error.code().is_none_or(|code| ASKS_FOR_CREDENTIALS.contains(&code)) => {
                Kind::Unavailable
                    .error("no credentials for the bucket could be loaded, and it is not public")
                    .remedy("Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a working profile.")
            }
            _ => explain(error, action),
        })
    }

    async fn get(
        &self,
        object: &Object,
        etag: Option<&str>,
        range: Option<&str>,
        gzip: bool,
    ) -> Result<GetObjectOutput> {
        let (bucket, key) = bucket_and_key(&object.url);
        let request = |client: &Client| {
            let request = client.get_object().bucket(bucket).key(key).set_if_match(etag.map(Into::into));
            let mut request = request.set_range(range.map(Into::into)).customize();
            if range.is_some() {
                // Some stores send the whole file's checksum with a range of it, which could never match.
                let unchecked = ResponseChecksumValidation::WhenRequired;
                request =
                    request.config_override(aws_sdk_s3::Config::builder().response_checksum_validation(unchecked));
            }
            if gzip { request.interceptor(AcceptGzip).send() } else { request.send() }
        };
        self.send("s3:GetObject", request).await
    }
}

/// Whether the server compressed the file for this answer, as a CDN may. The answer is then not as long as the file.
fn is_packed_on_the_way(answer: &GetObjectOutput, size: Option<u64>) -> bool {
    let whole = answer.content_range().and_then(content_range).map(|(_, whole)| whole);
    answer.content_encoding() == Some("gzip") && whole.or(answer.content_length().map(|length| length as u64)) != size
}

/// Asks for a file as it is stored. GCS and R2 otherwise unpack one that has `Content-Encoding: gzip`.
#[derive(Debug)]
struct AcceptGzip;

impl Intercept for AcceptGzip {
    fn name(&self) -> &'static str {
        "AcceptGzip"
    }

    /// The header goes in after signing, because GCS changes it before it checks the signature.
    fn modify_before_transmit(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        context.request_mut().headers_mut().insert("accept-encoding", "gzip");
        Ok(())
    }
}

fn bucket_of(location: &Location) -> &str {
    match &location.store {
        Store::Bucket { name, .. } => name,
        Store::Local => "",
    }
}

#[async_trait::async_trait]
impl StoreClient for S3 {
    async fn page(&self, prefix: &Location, shallow: bool, token: Option<&str>) -> Result<ListPage> {
        let bucket = bucket_of(prefix);
        let request = |client: &Client| {
            let request = client.list_objects_v2().bucket(bucket).prefix(&prefix.path);
            request.set_delimiter(shallow.then(|| "/".into())).set_continuation_token(token.map(Into::into)).send()
        };
        let answer = self.send("s3:ListBucket", request).await?;
        let next = answer.next_continuation_token.filter(|token| !token.is_empty());
        match answer.is_truncated {
            None if answer.name.is_none() => {
                return Err(Kind::Unavailable
                    .error("the answer is not a bucket's listing")
                    .remedy("Check the endpoint."));
            }
            Some(true) if next.is_none() => return Err(Kind::Transient.error("the listing broke off")),
            _ => {}
        }
        let objects = answer.contents.into_iter().flatten().map(|entry| {
            let (key, size) = (entry.key.unwrap_or_default(), entry.size.unwrap_or_default() as u64);
            let modified = entry.last_modified.and_then(|time| Timestamp::from_nanosecond(time.as_nanos()).ok());
            let modified = modified.unwrap_or_default();
            StoredFile {
                url: ["s3://", bucket, "/", &key].concat(),
                name: key,
                version: version_of(entry.e_tag.as_deref(), size, modified),
                size,
                modified,
                expected_rows: None,
                declared_columns: None,
                access: Access::Key { etag: entry.e_tag.map(Into::into) },
            }
        });
        let folders = answer.common_prefixes.into_iter().flatten().filter_map(|folder| folder.prefix).collect();
        Ok(ListPage { objects: objects.collect(), folders, next })
    }

    async fn open(&self, object: &Object, offset: u64, end: Option<u64>) -> Result<(ByteStream, u64)> {
        let etag = if let Access::Key { etag } = Access::of(object)? { etag.as_deref() } else { None };
        let range = range_header(offset, end);
        let mut answer = self.get(object, etag, range.as_deref(), self.asks_for_gzip).await?;
        if self.asks_for_gzip && is_packed_on_the_way(&answer, object.size) {
            answer = self.get(object, etag, range.as_deref(), false).await?;
        }
        // The version is checked here too, because not every store honours If-Match.
        if etag.is_some()
            && answer.e_tag.is_some()
            && version_of(answer.e_tag(), 0, object.modified) != object.recorded_version()
        {
            return Err(rewritten());
        }
        let start = answer.content_range().and_then(content_range).map_or(0, |(start, _)| start);
        let mut body = answer.body;
        let body = futures::stream::poll_fn(move |context| std::pin::Pin::new(&mut body).poll_next(context));
        Ok((body.map(|chunk| chunk.map_err(|error| Kind::Transient.error(with_causes(&error)))).boxed(), start))
    }
}

fn explain<E: ProvideErrorMetadata + std::error::Error + 'static>(
    error: SdkError<E, HttpResponse>,
    action: &str,
) -> Error {
    let Some(response) = error.raw_response() else {
        return Kind::Transient
            .error(with_causes(&error))
            .remedy("Check the endpoint and the network, then run the import again.");
    };
    let (status, code) = (response.status().as_u16(), error.code().unwrap_or_default());
    let message = error.message().map(str::trim).filter(|message| !message.is_empty() && *message != code);
    let message = message.map_or(String::new(), |message| format!(": {}", shorten(message, 600)));
    let answer = format!("the bucket answered {status} {code}{message}");
    let lasting = |remedy: &str| Kind::Unavailable.error(answer.trim()).remedy(remedy);
    match (status, code) {
        (412, _) | (_, "NoSuchKey") => rewritten(),
        (_, "InvalidObjectState") => Kind::Unavailable
            .error("the file is in cold storage")
            .remedy("Restore it in the bucket, then run the import again."),
        (_, "ExpiredToken" | "TokenRefreshRequired" | "SecurityTokenExpired") => {
            Kind::Transient.error(answer).remedy("Renew the credentials, then run the import again.")
        }
        (200..=299 | 408 | 429 | 500.., _) | (_, "RequestTimeout") => Kind::Transient.error(answer.trim()),
        (301 | 307, _) | (_, "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException") => {
            match response.headers().get("x-amz-bucket-region") {
                Some(region) => lasting(&format!("The bucket is in another region: pass --region {region}.")),
                None => lasting("Check --region and the endpoint."),
            }
        }
        (_, "NoSuchBucket") => lasting("Check the bucket's name, the region and the endpoint."),
        (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken") => {
            lasting("Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile.")
        }
        (_, "RequestTimeTooSkewed") => lasting("Set this machine's clock."),
        (
            _,
            "SecondLevelDomainForbidden"
            | "PathStyleDomainForbidden"
            | "InvalidPathAccess"
            | "VirtualHostDomainRequired",
        ) => lasting("This store wants the bucket in the host name: pass --path-style=false."),
        _ if message.contains("kms:") => {
            lasting("Give these credentials kms:Decrypt on the key that encrypts the file.")
        }
        (403, "AccessDenied" | "") => lasting(&format!("Give these credentials {action} on the source.")),
        (403, _) => lasting("Check the bucket's settings and the account that owns it."),
        _ => lasting("Check the endpoint."),
    }
}
