//! Chooses a bucket's endpoint and region, and whether its name goes in the host or in the path.

use crate::config::without_credentials;
use crate::error::{Kind, Result};

/// The domains of stores that refuse a bucket's name in the path, and what precedes the region in their hosts' names.
const VIRTUAL_HOSTED: [(&str, &str); 4] =
    [(".aliyuncs.com", "oss-"), (".myqcloud.com", "cos."), (".myhuaweicloud.com", "obs."), ("volces.com", "tos-s3-")];

#[derive(Debug, PartialEq)]
pub struct Route {
    pub endpoint: Option<String>,
    pub region: String,
    pub path_style: bool,
}

impl Route {
    pub fn choose(oss: bool, endpoint: Option<&str>, region: Option<&str>) -> Result<Self> {
        let endpoint = match (endpoint, region) {
            (Some(endpoint), _) => Some(endpoint_url(endpoint)),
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
        let known = VIRTUAL_HOSTED.iter().find(|(domain, _)| host.ends_with(domain));
        let region_in_host = known.and_then(|(_, before)| host.rsplit_once(before)?.1.split('.').next());
        let region = region.or(region_in_host.map(|region| region.trim_end_matches("-internal")));
        Ok(Route {
            region: region.unwrap_or("us-east-1").to_string(),
            path_style: endpoint.is_some() && !oss && known.is_none(),
            endpoint,
        })
    }
}

/// Completes an endpoint that was given as a bare host, and removes any credentials from it.
pub fn endpoint_url(endpoint: &str) -> String {
    let endpoint = without_credentials(endpoint);
    if endpoint.contains("://") { endpoint } else { format!("https://{endpoint}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stores_that_need_it_are_virtual_hosted_and_other_custom_endpoints_are_path_style() {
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
        for (endpoint, region) in [
            ("https://cos.ap-guangzhou.myqcloud.com", "ap-guangzhou"),
            ("https://obs.cn-north-4.myhuaweicloud.com", "cn-north-4"),
            ("https://tos-s3-cn-beijing.ivolces.com", "cn-beijing"),
        ] {
            assert_eq!(route(false, Some(endpoint), None), expected(endpoint, region, false));
        }
        assert!(!route(false, None, Some("eu-west-1")).path_style);
        assert!(Route::choose(true, None, None).is_err());
    }
}
