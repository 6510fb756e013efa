//! Finds the files in a bucket event, whoever sent it and however it is wrapped.

use base64::Engine;
use serde_json::Value;

/// How many nested `Message` envelopes are opened. No known sender nests more.
const MAX_ENVELOPES: usize = 4;

#[derive(Debug, PartialEq)]
pub struct EventFile {
    pub bucket: String,
    key: String,
}

impl EventFile {
    /// The key as it was sent, and form-decoded. S3 and MinIO encode it, OSS does not, and EventBridge may do either.
    pub fn spellings(&self) -> [String; 2] {
        [
            self.key.clone(),
            percent_encoding::percent_decode_str(&self.key.replace('+', " ")).decode_utf8_lossy().into_owned(),
        ]
    }
}

/// The files that an event names, or None if the body is not an event. A sender's test message gives an empty list.
pub fn files_in(body: &str) -> Option<Vec<EventFile>> {
    let mut files = Vec::new();
    collect(&decode(body)?, 0, &mut files);
    Some(files)
}

/// Parses a JSON object or array, which may be encoded in base64.
fn decode(text: &str) -> Option<Value> {
    let text = text.trim();
    // OSS's message service pushes XML, unless it is set to JSON or to the bare message.
    let inside_xml = || text.split_once("<Message>")?.1.split_once("</Message>").map(|(message, _)| message.trim());
    let base64 = || base64::prelude::BASE64_STANDARD.decode(inside_xml().unwrap_or(text)).ok();
    serde_json::from_str(text)
        .ok()
        .or_else(|| serde_json::from_slice(&base64()?).ok())
        .filter(|value: &Value| value.is_object() || value.is_array())
}

fn collect(value: &Value, depth: usize, files: &mut Vec<EventFile>) {
    if let (Some(bucket), Some(key)) = (value["bucket"]["name"].as_str(), value["object"]["key"].as_str()) {
        return files.push(EventFile { bucket: bucket.into(), key: key.into() });
    }
    if let Some(message) = value["Message"].as_str().filter(|_| depth < MAX_ENVELOPES).and_then(decode) {
        collect(&message, depth + 1, files);
    }
    let children =
        value.as_object().into_iter().flat_map(|object| object.values()).chain(value.as_array().into_iter().flatten());
    children.for_each(|child| collect(child, depth, files));
}

/// The address to fetch so that SNS starts sending, if the body asks for that and the address is really SNS's.
pub fn subscription_in(body: &str) -> Option<url::Url> {
    let message: Value =
        serde_json::from_str(body).ok().filter(|message: &Value| message["Type"] == "SubscriptionConfirmation")?;
    let url = url::Url::parse(message["SubscribeURL"].as_str()?).ok()?;
    let region = url.host_str()?.trim_end_matches(".cn").strip_suffix(".amazonaws.com")?.strip_prefix("sns.")?;
    let is_region =
        !region.contains('.') && !region.starts_with("s3") && region.ends_with(|c: char| c.is_ascii_digit());
    (is_region && url.scheme() == "https" && url.port().is_none()).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn every_senders_envelope_gives_the_file() {
        let place = |key: &str| json!({"bucket": {"name": "drops"}, "object": {"key": key}});
        let s3 = json!({"Records": [{"s3": place("dt%3D2027-01-01/%E8%AE%A2%E5%8D%95+a%2Bb.csv")}]}).to_string();
        let plain = "dt=2027-01-01/订单 a+b.csv";
        let oss = base64::prelude::BASE64_STANDARD.encode(json!({"events": [{"oss": place(plain)}]}).to_string());
        for body in [
            s3.clone(),
            json!({"Type": "Notification", "Message": s3}).to_string(),
            json!({"source": "aws.s3", "detail": place(plain)}).to_string(),
            json!({"source": "acs.oss", "data": {"oss": place(plain)}}).to_string(),
            format!("<?xml version=\"1.0\"?><Notification><Message>{oss}</Message></Notification>"),
            json!({"Message": oss}).to_string(),
            oss,
        ] {
            let files = files_in(&body).unwrap();
            assert!(
                files.len() == 1 && files[0].bucket == "drops" && files[0].spellings().contains(&plain.into()),
                "{body}"
            );
        }
        assert_eq!(files_in(r#"{"Event": "s3:TestEvent"}"#), Some(vec![]));
        assert_eq!(files_in("hello"), None);
    }

    #[test]
    fn only_an_address_of_sns_confirms_a_subscription() {
        let confirms = |url: &str| {
            subscription_in(&json!({"Type": "SubscriptionConfirmation", "SubscribeURL": url}).to_string()).is_some()
        };
        assert!(confirms("https://sns.eu-west-1.amazonaws.com/?Action=ConfirmSubscription"));
        for other in [
            "http://sns.eu-west-1.amazonaws.com/",
            "https://sns.s3-eu-west-1.amazonaws.com/",
            "https://sns.a1.amazonaws.com.other.example/",
        ] {
            assert!(!confirms(other), "{other}");
        }
    }
}
