//! Keeps secrets out of messages and the ledger when a URL or password is given to the wrong argument.

use clap::error::ErrorKind;
use clap::{ArgMatches, Command};
use std::ffi::OsString;

/// The arguments whose value may rightly be or contain a URL. Those of them that take a secret are never shown as
/// given.
const MAY_BE_URLS: [&str; 7] = ["to", "endpoint", "notify", "select", "scope", "columns", "nulls"];

/// Parses arguments as clap does, with two differences. An error never quotes a secret. And a value that looks like a
/// secret is refused for any argument that may be printed or stored later.
pub fn parse_arguments(mut command: Command, words: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    match command.try_get_matches_from_mut(&words) {
        Ok(matches) => match misplaced_url(&matches) {
            None => Ok(matches),
            Some(name) => Err(command.error(
                ErrorKind::ValueValidation,
                format!("the value for {name} looks like a URL or a password. Give a database's URL with --to or DATABASE_URL"),
            )),
        },
        // clap's errors quote the wrong value. So the arguments are parsed again with their secrets hidden, and that
        // error is shown.
        Err(_) => Err(command.try_get_matches_from_mut(words.into_iter().map(hidden)).err().unwrap_or_else(|| {
            command.error(ErrorKind::ValueValidation, "an argument that looks like a URL or a password is not valid")
        })),
    }
}

/// The name of an argument that takes no URL but was given something like one.
fn misplaced_url(matches: &ArgMatches) -> Option<&str> {
    let is_misplaced = |name: &&str| {
        let is_wrong = |value: &str| has_credentials(value) || (*name != "source" && value.contains("://"));
        // clap also lists groups of arguments here. A group's values are only the names of its members, so they never
        // match.
        let mut values = matches.try_get_raw(name).ok().flatten().into_iter().flatten();
        !MAY_BE_URLS.contains(name) && values.any(|value| is_wrong(&value.to_string_lossy()))
    };
    let own = matches.ids().map(clap::Id::as_str).find(is_misplaced);
    own.or_else(|| misplaced_url(matches.subcommand()?.1))
}

/// Whether the text has a user and password before a host, or a parameter that may be a secret.
fn has_credentials(text: &str) -> bool {
    let text = text.to_lowercase();
    let address = text.split_once("://").map_or(&*text, |(_, address)| address);
    let has_password = address.split_once(':').is_some_and(|(user, rest)| {
        // A single letter before the colon is a Windows drive, not a user.
        (user.len() != 1 || !rest.starts_with(['/', '\\']))
            && !user.contains(['/', '{'])
            && rest.rsplit_once('@').is_some_and(|(_, host)| host.contains(['/', ':']) || text.contains("://"))
    });
    // A web address is let through, because `SourceUrl::parse` refuses it with a better message that does not quote it.
    let has_query = !text.starts_with("http")
        && text
            .split('?')
            .skip(1)
            .filter_map(|query| query.split_once('='))
            .any(|(name, _)| name.len() > 2 && name.chars().all(|c| c.is_ascii_alphabetic() || "-_".contains(c)));
    has_password || has_query || text.contains("password=") || text.contains("pwd=")
}

/// The word with an ellipsis in place of anything like a URL or a password.
fn hidden(word: OsString) -> OsString {
    let text = word.to_string_lossy();
    let value_start = if text.starts_with("--") { text.find('=').map_or(0, |equals| equals + 1) } else { 0 };
    let (flag, value) = text.split_at(value_start);
    let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
    match value.split_once("://") {
        Some((scheme, _)) if is_scheme(scheme) => format!("{flag}{scheme}://…").into(),
        Some(_) => format!("{flag}…").into(),
        None if has_credentials(value) => format!("{flag}…").into(),
        None => word,
    }
}

/// An endpoint without any user, password or query. Requests are signed with the AWS keys, and never use those.
pub fn without_credentials(endpoint: &str) -> String {
    let (scheme, address) = endpoint.split_at(endpoint.find("://").map_or(0, |start| start + "://".len()));
    let address = address.rsplit('@').next().unwrap_or_default();
    format!("{scheme}{}", address.split(['?', '#']).next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_not_taken_for_a_secret() {
        for path in [
            "s3://drops/ann@example.com/{date:%Y%m%d}/part-?.csv",
            "s3://drops/2027-01-01T05:00/ann@example.com/dt={date}/",
            "{date:%Y}/ann@example.com/",
            "C:/Users/ann@example.com/drops",
            "in/?/dt=1",
            "marker:done@eu",
        ] {
            assert!(!has_credentials(path), "{path}");
        }
    }
}
