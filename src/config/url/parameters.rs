//! The parameters that a database URL may have. Any other is an error, because it may have been meant to ask for TLS.

use url::Url;

pub struct ParameterRules {
    known: &'static [&'static str],
    /// Pairs of another accepted spelling and the name in `known` that it means.
    aliases: &'static [(&'static str, &'static str)],
    /// Parameters of other drivers, in lower case and without `-` or `_`, each group with the advice that the error
    /// gives.
    foreign: &'static [(&'static [&'static str], &'static str)],
    /// The parameters that take only certain values.
    choices: &'static [(&'static str, &'static [&'static str])],
}

const IN_THE_ADDRESS: &str = "user:password@host";

pub const POSTGRES: ParameterRules = ParameterRules {
    known: &[
        "sslmode",
        "sslrootcert",
        "sslcert",
        "sslkey",
        "sslnegotiation",
        "channel_binding",
        "host",
        "hostaddr",
        "port",
        "dbname",
        "user",
        "password",
        "passfile",
        "options",
        "application_name",
        "connect_timeout",
        "target_session_attrs",
        "keepalives",
        "keepalives_idle",
        "keepalives_interval",
    ],
    aliases: &[
        ("ssl-mode", "sslmode"),
        ("ssl-root-cert", "sslrootcert"),
        ("ssl-ca", "sslrootcert"),
        ("ssl-cert", "sslcert"),
        ("ssl-key", "sslkey"),
    ],
    foreign: &[
        (&["ssl", "usessl", "tls", "requiressl"], "sslmode=require or sslmode=verify-full"),
        (&["currentschema", "schema", "searchpath"], "--table SCHEMA.NAME, or options=-csearch_path%3DSCHEMA"),
        (&["timezone", "servertimezone"], "options=-cTimeZone%3DZONE"),
        (&["pwd", "pass", "passwd", "uid", "username"], IN_THE_ADDRESS),
    ],
    choices: &[("sslmode", &["disable", "allow", "prefer", "require", "verify-ca", "verify-full"])],
};

pub const MYSQL: ParameterRules = ParameterRules {
    known: &["ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "tls-sni-servername", "socket", "timezone", "charset"],
    aliases: &[
        ("sslmode", "ssl-mode"),
        ("sslca", "ssl-ca"),
        ("sslcert", "ssl-cert"),
        ("sslkey", "ssl-key"),
        ("time-zone", "timezone"),
    ],
    foreign: &[
        (
            &["ssl", "usessl", "tls", "requiressl", "sslaccept", "verifyservercertificate"],
            "ssl-mode=required or ssl-mode=verify_identity",
        ),
        (&["sslrootcert"], "ssl-ca"),
        (&["currentschema", "schema", "database", "dbname"], "mysql://host/NAME, or --table SCHEMA.NAME"),
        (&["servertimezone", "connectiontimezone"], "timezone"),
        (&["password", "pwd", "pass", "passwd", "user", "uid", "username"], IN_THE_ADDRESS),
    ],
    choices: &[
        ("ssl-mode", &["disabled", "preferred", "required", "verify_ca", "verify_identity"]),
        ("charset", &["utf8mb4", "utf8"]),
    ],
};

/// Whether a parameter's value may be a secret.
pub fn is_secret(name: &str) -> bool {
    matches!(name, "password" | "options")
}

impl ParameterRules {
    /// Checks the URL's parameters, and replaces each alias with the usual name. An error never quotes a value.
    pub fn check(&self, mut url: Url) -> Result<Url, String> {
        let mut checked: Vec<(&str, String)> = Vec::new();
        for (given, value) in url.query_pairs() {
            let alias = self.aliases.iter().find(|(alias, _)| *alias == given).map(|(_, name)| name);
            let Some(&name) = alias.or(self.known.iter().find(|name| **name == given)) else {
                // After an unescaped ? or & in a password, the rest of it looks like a parameter.
                let may_be_secret = value.is_empty()
                    || !given.chars().all(|c| c.is_ascii_alphabetic() || "-_".contains(c))
                    || url.query().is_some_and(|query| query.contains('@'))
                    || checked.iter().any(|(name, _)| is_secret(name));
                let shown = if may_be_secret { format!("number {}", checked.len() + 1) } else { given.to_string() };
                return Err(format!("has an unknown parameter, {shown}: {}", self.advice(&given)));
            };
            if let Some((_, choices)) = self.choices.iter().find(|(chosen, _)| *chosen == name)
                && !choices.contains(&&*value.to_lowercase())
            {
                return Err(format!("has an unknown value for {name}: write one of {}", choices.join(", ")));
            }
            if !is_secret(name) && value.contains([';', '?']) && value.contains('=') {
                return Err(format!("has another parameter within its {name}: put & between parameters"));
            }
            if checked.iter().any(|(earlier, _)| *earlier == name) {
                return Err(format!("gives {name} twice"));
            }
            checked.push((name, value.into()));
        }
        set_query(&mut url, checked);
        Ok(url)
    }

    fn advice(&self, given: &str) -> String {
        let plain = |name: &str| name.to_lowercase().replace(['-', '_'], "");
        let foreign = self.foreign.iter().find(|(names, _)| names.contains(&&*plain(given))).map(|(_, ours)| ours);
        let similar = || self.known.iter().find(|name| strsim::levenshtein(&plain(name), &plain(given)) <= 1);
        match foreign.or_else(similar) {
            Some(ours) => format!("write {ours}"),
            None => format!("remove it. The known ones are {}", self.known.join(", ")),
        }
    }
}

pub fn set_query(url: &mut Url, parameters: Vec<(impl AsRef<str>, String)>) {
    url.set_query(None);
    if !parameters.is_empty() {
        url.query_pairs_mut().extend_pairs(parameters);
    }
}
