//! A database address that cannot print its password.

mod parameters;

use crate::error::{Kind, Result};
use parameters::{ParameterRules, is_secret};
use percent_encoding::percent_decode_str;
use std::{fmt, path::PathBuf};
use url::Url;

#[derive(Clone, PartialEq)]
pub enum DatabaseUrl {
    Postgres(Url),
    MySql(Url),
    Sqlite(PathBuf),
}

impl DatabaseUrl {
    pub const DEFAULT: &str = "sqlite://bucketload.db";

    pub fn parse(text: &str) -> Result<Self> {
        // No message may quote the text: a mistyped URL still holds the password.
        let wrong = |problem: &str| Kind::Usage.error(format!("the database URL {problem}"));
        let server = |parameters: &ParameterRules| {
            // An unescaped / ? or # in a password ends the host early, and leaves the rest where it would be printed.
            let url = Url::parse(text).ok().filter(|url| url.fragment().is_none() && !url.path().contains('@'));
            let url = url
                .filter(|url| url.query_pairs().all(|(name, _)| !name.contains('@')))
                .ok_or_else(|| wrong("cannot be read: percent-encode any / ? # or @ in its password"))?;
            // Other drivers accept `;password=...` or `&password=...` in these parts of a URL, which we print.
            let has_any = |part: &str, marks: &[char]| percent_decode_str(part).decode_utf8_lossy().contains(marks);
            if has_any(url.username(), &[':', ';', '='])
                || [url.host_str().unwrap_or_default(), url.path()].iter().any(|part| has_any(part, &[';', '=']))
            {
                return Err(wrong(
                    "has a parameter or password in the wrong place: write user:password@host/name?a=b&c=d",
                ));
            }
            parameters.check(url).map_err(|problem| wrong(&problem))
        };
        match text.split_once(':').map(|(scheme, rest)| (scheme.to_lowercase(), rest)) {
            Some((scheme, _)) if scheme == "postgresql" || scheme == "postgres" => {
                server(&parameters::POSTGRES).map(Self::Postgres)
            }
            Some((scheme, _)) if scheme == "mysql" || scheme == "mariadb" => match server(&parameters::MYSQL)? {
                url if url.path().len() > 1 => Ok(Self::MySql(url)),
                _ => Err(wrong("needs a database's name: mysql://user@host/name")),
            },
            Some((scheme, path)) if scheme == "sqlite" => match path.strip_prefix("//").unwrap_or(path) {
                "" | ":memory:" => Err(wrong("needs a file: sqlite://PATH")),
                path if path.contains('?')
                    || (path.contains(';') && path.contains('='))
                    || (path.contains(':') && path.contains('@')) =>
                {
                    Err(wrong("takes no user or parameters for SQLite: sqlite://PATH"))
                }
                path => Ok(Self::Sqlite(path.into())),
            },
            _ if text.is_empty() => Err(wrong("is empty")),
            _ => Err(wrong("must start with postgresql://, mysql:// or sqlite://")),
        }
    }

    pub fn has_secret(&self) -> bool {
        match self {
            Self::Postgres(url) | Self::MySql(url) => {
                url.password().is_some() || url.query_pairs().any(|(name, _)| is_secret(&name))
            }
            Self::Sqlite(_) => false,
        }
    }

    /// The URL without its password and secret parameters. Unless `has_secret` is true, it connects just as this one
    /// does.
    pub fn without_secrets(&self) -> String {
        let (Self::Postgres(url) | Self::MySql(url)) = self else { return self.to_string() };
        let harmless = url.query_pairs().into_owned().filter(|(name, _)| !is_secret(name)).collect();
        let mut url = url.clone();
        parameters::set_query(&mut url, harmless);
        url.set_password(None).ok();
        url.into()
    }
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Postgres(url) | Self::MySql(url) => {
                let mut url = url.clone();
                url.set_query(None);
                url.set_password(None).ok();
                url.fmt(out)
            }
            Self::Sqlite(path) => write!(out, "sqlite://{}", path.display()),
        }
    }
}
