//! Gathers the connection's parameters as psql does: from the URL, then the PG* variables, then the password file.

use crate::error::{Kind, Result, with_causes};
use percent_encoding::percent_decode_str;
use std::{collections::BTreeMap, path::PathBuf};
use tokio_postgres::{Config, config::SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

const VARIABLES: [(&str, &str); 13] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
];

/// The parameters that the driver does not understand, and that are handled here and in `tls`.
const OURS: [&str; 5] = ["passfile", "sslmode", "sslrootcert", "sslcert", "sslkey"];

const SOCKET_FOLDERS: [&str; 3] = ["/var/run/postgresql", "/private/tmp", "/tmp"];

pub struct ConnectParameters(BTreeMap<String, String>);

impl ConnectParameters {
    fn of(url: &Url) -> Self {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let from_environment = VARIABLES.map(|(name, variable)| (name, std::env::var(variable).unwrap_or_default()));
        let from_address = [
            ("host", decoded(url.host_str().unwrap_or_default().trim_matches(['[', ']']))),
            ("port", url.port().map(|port| port.to_string()).unwrap_or_default()),
            ("dbname", decoded(url.path().trim_start_matches('/'))),
            ("user", decoded(url.username())),
            ("password", decoded(url.password().unwrap_or_default())),
        ];
        let given = from_environment.into_iter().chain(from_address).map(|(name, value)| (name.to_string(), value));
        let mut all: BTreeMap<_, _> =
            given.chain(url.query_pairs().into_owned()).filter(|(_, value)| !value.is_empty()).collect();
        let socket = format!(".s.PGSQL.{}", all.entry("port".into()).or_insert("5432".into()));
        let folder = || SOCKET_FOLDERS.into_iter().find(|folder| PathBuf::from(folder).join(&socket).exists());
        let host = all.get("hostaddr").cloned();
        all.entry("host".into()).or_insert_with(|| host.unwrap_or_else(|| folder().unwrap_or("localhost").into()));
        all.entry("user".into()).or_insert_with(|| whoami::username().unwrap_or_default());
        ConnectParameters(all)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The file that a parameter names, or else the usual one in the home folder, if it exists.
    pub fn file(&self, name: &str, usual: &str) -> Option<PathBuf> {
        self.get(name)
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(usual)).filter(|file| file.exists()))
    }

    fn is_over_socket(&self) -> bool {
        self.get("host").is_some_and(|host| host.starts_with('/')) && self.get("hostaddr").is_none()
    }

    /// Each line of the file is `host:port:database:user:password`, where `*` matches anything.
    fn password_from_file(&self) -> Option<String> {
        let file = self.file("passfile", ".pgpass")?;
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o077 != 0 {
            tracing::warn!("ignoring {}, because other users can read it", file.display());
            return None;
        }
        let (host, user) = (self.get("host")?, self.get("user")?);
        let wanted = [host, self.get("port")?, self.get("dbname").unwrap_or(user), user];
        let fits = |(field, wanted): (&String, &str)| {
            field == "*" || field == wanted || (field == "localhost" && wanted == host && self.is_over_socket())
        };
        let lines = std::fs::read_to_string(file).ok()?;
        let mut entries = lines.lines().map(split_entry).filter(|fields| fields.len() > wanted.len());
        entries.find(|fields| fields.iter().zip(wanted).all(fits)).map(|fields| fields[wanted.len()..].join(":"))
    }
}

fn split_entry(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(characters.next()),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

pub fn from_url(url: &Url) -> Result<(Config, MakeRustlsConnect)> {
    let parameters = ConnectParameters::of(url);
    let spell =
        |(name, value): (&String, &String)| format!("{name}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
    let for_driver: String =
        parameters.0.iter().filter(|(name, _)| !OURS.contains(&name.as_str())).map(spell).collect();
    let mut config: Config =
        for_driver.parse().map_err(|error| Kind::Usage.error(format!("the database URL: {}", with_causes(&error))))?;
    if config.get_password().is_none()
        && let Some(password) = parameters.password_from_file()
    {
        config.password(password);
    }
    let (mode, tls) = super::tls::configure(&parameters)?;
    // `Locks::evict_frozen` finds our sessions by this name.
    config.application_name("bucketload").ssl_mode(if parameters.is_over_socket() { SslMode::Disable } else { mode });
    Ok((config, tls))
}
