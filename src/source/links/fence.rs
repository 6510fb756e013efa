//! Where links that came over HTTP may point, and which links are files of the job's own bucket.

use super::decoded;
use crate::config::{Job, Store};
use crate::model::DropDate;
use crate::source::store::route::endpoint_url;
use url::Url;

pub struct Fence {
    hosts: Vec<String>,
    /// The job's bucket and the drop's key prefix.
    source: Option<(String, String)>,
    endpoint: Option<Url>,
    region: Option<String>,
}

/// A cloud, within which a bucket's name means the same bucket under every host.
#[derive(Clone, Copy, PartialEq)]
enum Cloud {
    Aws,
    AwsChina,
    Oss,
}

impl Fence {
    pub fn of(job: &Job, date: Option<DropDate>) -> Self {
        let source = job.source.as_ref().map(|source| source.on(date)).and_then(|location| match location.store {
            Store::Bucket { name, .. } => Some((name, location.path)),
            Store::Local => None,
        });
        let variable = || ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"].iter().find_map(|name| std::env::var(name).ok());
        let endpoint =
            job.endpoint.clone().or_else(variable).and_then(|endpoint| Url::parse(&endpoint_url(&endpoint)).ok());
        let region = job.region.clone().or_else(|| std::env::var("AWS_REGION").ok());
        Fence { hosts: job.link_hosts.iter().map(|host| host.to_lowercase()).collect(), source, endpoint, region }
    }

    pub fn admits(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let authority = url.port().map_or(host.to_string(), |port| format!("{host}:{port}"));
        self.hosts.contains(&authority)
            || self.key_in_bucket(url).is_some_and(|(key, prefix)| {
                let inside = match prefix.split_once(['*', '?']) {
                    Some((start, _)) => key.starts_with(start),
                    None => {
                        key == prefix
                            || prefix.is_empty()
                            || key.starts_with(&format!("{}/", prefix.trim_end_matches('/')))
                    }
                };
                inside && !key.split(['/', '\\']).any(|segment| segment == "..")
            })
    }

    /// The URL that a listing gives the file, if the link leads into the job's own bucket.
    pub fn listed_url(&self, url: &Url) -> Option<String> {
        Some(format!("s3://{}/{}", self.source.as_ref()?.0, self.key_in_bucket(url)?.0))
    }

    /// Whether a bucket of the source's name in that cloud may be taken for the source's.
    fn is_in(&self, cloud: Cloud) -> bool {
        match &self.endpoint {
            Some(endpoint) => endpoint.host_str().and_then(cloud_of) == Some(cloud),
            None => cloud != Cloud::AwsChina || self.region.as_ref().is_none_or(|region| region.starts_with("cn-")),
        }
    }

    fn key_in_bucket(&self, url: &Url) -> Option<(String, &str)> {
        let (bucket, prefix) = self.source.as_ref()?;
        let is_endpoint = |host: &str| {
            self.endpoint.as_ref().is_some_and(|endpoint| {
                endpoint.host_str() == Some(host) && endpoint.port_or_known_default() == url.port_or_known_default()
            })
        };
        let is_public = url.scheme() == "https" && url.port().is_none();
        let is_service =
            |host: &str| is_endpoint(host) || (is_public && cloud_of(host).is_some_and(|cloud| self.is_in(cloud)));
        let (host, path) = (url.host_str()?, decoded(url.path()));
        let key = match host.strip_prefix(&format!("{bucket}.")) {
            Some(service) if is_service(service) => path.strip_prefix('/'),
            _ => path.strip_prefix(&format!("/{bucket}/")).filter(|_| is_service(host)),
        };
        Some((key?.to_string(), prefix))
    }
}

/// Recognises only the storage services' own hosts, and not someone's bucket or load balancer under the same domain.
fn cloud_of(host: &str) -> Option<Cloud> {
    let is_region =
        |label: &str| label.contains('-') && label.ends_with(|c: char| c.is_ascii_digit()) && !label.starts_with("s3");
    let (host, aws) = host.strip_suffix(".cn").map_or((host, Cloud::Aws), |host| (host, Cloud::AwsChina));
    match host.split('.').collect::<Vec<_>>()[..] {
        ["s3" | "s3-accelerate", "amazonaws", "com"] => Some(aws),
        ["s3", region, "amazonaws", "com"] | ["s3", "dualstack", region, "amazonaws", "com"] if is_region(region) => {
            Some(aws)
        }
        ["s3", region, "aliyuncs", "com"] | [region, "aliyuncs", "com"]
            if region.starts_with("oss-") && aws == Cloud::Aws =>
        {
            Some(Cloud::Oss)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_the_same_under_every_host_of_its_own_cloud() {
        let admits = |endpoint: Option<&str>, region: &str, host: &str| {
            let endpoint = endpoint.map(|endpoint| Url::parse(&endpoint_url(endpoint)).unwrap());
            let source = Some(("drops".into(), "orders".into()));
            let fence = Fence { hosts: Vec::new(), source, endpoint, region: Some(region.into()) };
            fence.admits(&Url::parse(&format!("https://drops.{host}/orders/a.csv")).unwrap())
        };
        let (oss, china) = (Some("s3.oss-cn-hangzhou-internal.aliyuncs.com"), "s3.cn-north-1.amazonaws.com.cn");
        assert!(admits(oss, "cn-hangzhou", "oss-cn-hangzhou.aliyuncs.com"));
        assert!(!admits(oss, "cn-hangzhou", "oss-cn-hangzhou.aliyuncs.com.cn"));
        assert!(!admits(oss, "cn-hangzhou", "s3.amazonaws.com"));
        assert!(admits(None, "cn-north-1", china));
        assert!(!admits(None, "eu-west-1", china));
        assert!(admits(None, "eu-west-1", "s3.dualstack.eu-west-1.amazonaws.com"));
        assert!(!admits(Some("http://127.0.0.1:9000"), "us-east-1", "s3.amazonaws.com"));
    }

    #[test]
    fn the_fence_admits_only_the_source_and_named_hosts() {
        let source = Some(("drops".into(), "orders/2027-01-01".into()));
        let fence = Fence { hosts: vec!["files.example".into()], source, endpoint: None, region: None };
        for (link, admitted) in [
            ("https://drops.s3.eu-west-1.amazonaws.com/orders/2027-01-01/a.csv", true),
            ("https://s3.amazonaws.com/drops/orders/2027-01-01/a.csv", true),
            ("https://drops.oss-cn-hangzhou.aliyuncs.com/orders/2027-01-01/a.csv", true),
            ("https://files.example/a.csv", true),
            ("https://files.example:8443/a.csv", false),
            ("https://files.example@other.example/a.csv", false),
            ("https://drops.s3.amazonaws.com/orders/2027-01-01-old/a.csv", false),
            ("https://drops.s3.amazonaws.com/orders/2027-01-01/..%2F..%2Fa.csv", false),
            ("https://drops.other.s3.amazonaws.com/orders/2027-01-01/a.csv", false),
            ("https://other.s3.amazonaws.com/drops/orders/2027-01-01/a.csv", false),
        ] {
            assert_eq!(fence.admits(&Url::parse(link).unwrap()), admitted, "{link}");
        }
    }
}
