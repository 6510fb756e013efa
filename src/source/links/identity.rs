//! Decides which links are the same part. A signature changes whenever a link is renewed, so it is left out of the
//! part's URL.

use super::unsigned;
use crate::model::stable_id;
use url::Url;

/// A parameter that has one of these words in its name, or one of these names, is taken for part of a signature.
/// The ledger holds URLs that were made with these lists, so a new scheme belongs in `Scheme` and not here.
const SIGNING_WORDS: [&str; 12] = [
    "x-amz-",
    "x-oss-",
    "x-goog-",
    "q-",
    "sig",
    "token",
    "expire",
    "accesskey",
    "accessid",
    "auth",
    "policy",
    "response-",
];
const SIGNING_NAMES: [&str; 18] = [
    "key-pair-id",
    "x-id",
    "nonce",
    "ts",
    "timestamp",
    "se",
    "st",
    "sp",
    "sv",
    "sr",
    "spr",
    "skoid",
    "sktid",
    "skt",
    "ske",
    "sks",
    "skv",
    "versionid",
];

/// A well-known way to sign a link.
enum Scheme {
    /// AWS's version 4 and its copies, whose parameters start with `x-amz-`, `x-tos-` or the like.
    Prefixed(String),
    /// AWS's version 2 and its copies, and CloudFront's.
    Expiring,
    Cos,
    Azure,
    Baidu,
    Qiniu,
    /// The `sign` and `t` of Qiniu's and Tencent's CDNs.
    Timestamped,
}

impl Scheme {
    fn of(parameters: &QueryPairs) -> Option<Scheme> {
        let value =
            |name: &str| parameters.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value);
        let has = |name: &str| value(name).is_some();
        let has_time = |name| value(name).is_some_and(|time| time.len() >= 8 && u64::from_str_radix(time, 16).is_ok());
        let prefix = parameters.iter().find_map(|(name, _)| {
            let prefix = name.to_lowercase().strip_suffix("signature")?.to_string();
            (prefix.starts_with("x-") && prefix.ends_with('-')).then_some(prefix)
        });
        Some(match prefix {
            Some(prefix) => Scheme::Prefixed(prefix),
            None if has("signature") && (has("expires") || has("policy")) => Scheme::Expiring,
            None if has("q-signature") => Scheme::Cos,
            None if has("sig") && has("sv") => Scheme::Azure,
            None if value("authorization").is_some_and(|value| value.starts_with("bce-auth-")) => Scheme::Baidu,
            None if has("token") && has_time("e") => Scheme::Qiniu,
            None if has("sign") && has_time("t") => Scheme::Timestamped,
            None => return None,
        })
    }

    /// Whether a parameter, named in lower case, belongs to the signature.
    fn owns(&self, name: &str) -> bool {
        match self {
            Scheme::Prefixed(prefix) => name.starts_with(prefix) || name == "x-id",
            Scheme::Qiniu => matches!(name, "e" | "token"),
            Scheme::Timestamped => matches!(name, "sign" | "t"),
            Scheme::Expiring | Scheme::Cos | Scheme::Azure | Scheme::Baidu => {
                looks_like_signing(name) && !matches!(name, "token" | "versionid")
            }
        }
    }
}

type QueryPairs = Vec<(String, String)>;

fn looks_like_signing(name: &str) -> bool {
    SIGNING_NAMES.contains(&name) || SIGNING_WORDS.iter().any(|word| name.contains(word))
}

/// The link without its query. The parameters that `is_signing` leaves, such as `?id=3`, are kept as a hash.
fn without_signature(url: &Url, is_signing: impl Fn(Option<&Scheme>, &str) -> bool) -> String {
    let parameters: QueryPairs = url.query_pairs().into_owned().collect();
    let scheme = Scheme::of(&parameters);
    let naming = parameters.iter().filter(|(name, _)| !is_signing(scheme.as_ref(), &name.to_lowercase()));
    let mut naming: Vec<_> = naming.map(|(name, value)| format!("{name}={value}")).collect();
    naming.sort();
    match naming.is_empty() {
        true => unsigned(url),
        false => format!("{}#{:x}", unsigned(url), stable_id(&[&naming.join("&")])),
    }
}

/// The part's URL for a link. It leaves out the signature, and any parameter that looks like part of one.
pub fn of(url: &Url) -> String {
    without_signature(url, |scheme, name| looks_like_signing(name) || scheme.is_some_and(|scheme| scheme.owns(name)))
}

/// A URL that leaves out only what is certainly a signature, since `?token=1` and `?token=2` may be two files.
pub fn certain(url: &Url) -> String {
    without_signature(url, |scheme, name| scheme.is_some_and(|scheme| scheme.owns(name)))
}

/// The URL under which a ledger of format 1 recorded the link. It may include part of the signature.
pub fn in_format_1(url: &Url) -> String {
    without_signature(url, |_, name| looks_like_signing(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(query: &str) -> Url {
        Url::parse(&format!("https://h.example/a%20b.csv?{query}")).unwrap()
    }

    #[test]
    fn a_fresh_signature_is_the_same_file_and_another_id_is_not() {
        for signature in [
            "X-Amz-Signature=N&X-Amz-Date=N&x-id=GetObject",
            "X-Tos-Algorithm=A&X-Tos-Credential=N&X-Tos-Date=N&X-Tos-Expires=60&X-Tos-Signature=N",
            "OSSAccessKeyId=N&Expires=N&Signature=N&security-token=N",
            "q-sign-time=N&q-key-time=N&q-signature=N",
            "sv=1&se=N&sp=r&sig=N",
            "e=180000000N&token=key:N",
            "sign=N&t=6b49d20N",
        ] {
            let [one, other] = ["1", "2"].map(|number| signature.replace('N', number));
            for identity in [of, certain] {
                assert_eq!([identity(&link(&one)), identity(&link(&other))], ["https://h.example/a b.csv"; 2]);
                assert_eq!(identity(&link(&format!("id=3&{one}"))), identity(&link(&format!("{other}&id=3"))));
                assert_ne!(identity(&link(&format!("id=3&{one}"))), identity(&link(&format!("id=4&{one}"))));
            }
        }
        assert_eq!(of(&link("token=1")), of(&link("token=2")));
        assert_ne!(certain(&link("token=1")), certain(&link("token=2")));
        assert_ne!(of(&link("e=1&token=1")), of(&link("e=2&token=1")));
    }
}
