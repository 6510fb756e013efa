//! The watcher: its schedule, events, links, API and page.

mod api;
mod events;
mod page;
mod schedule;

use crate::support::*;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

struct Watcher {
    process: Running,
    url: String,
}

fn days_ago(days: i64) -> String {
    (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)).strftime("%F").to_string()
}

/// A job on the world's `NAME/{date}/`, into the table NAME.
fn job(w: &World, name: &str, mode: &str, more: &str) -> String {
    format!(
        "[jobs.{name}]\nsource = '{}'\ntable = '{name}'\nmode = '{mode}'\n{more}\n",
        w.source(&format!("{name}/{{date}}/"))
    )
}

fn write_config(w: &World, config: &str) {
    std::fs::write(w.folder.path().join("bucketload.toml"), config).unwrap();
}

fn client() -> Client {
    Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(std::time::Duration::from_secs(100))
        .build()
        .unwrap()
}

impl Watcher {
    fn start(w: &World, config: &str) -> Watcher {
        write_config(w, config);
        Self::of(w.command(&["watch", "--listen", "127.0.0.1:0"]))
    }

    fn of(mut command: std::process::Command) -> Watcher {
        let process = Running::start(&mut command);
        eventually("it listens", || process.log().contains("http://"));
        let address: String =
            process.log().split("http://").nth(1).unwrap().chars().take_while(|c| *c != '/').collect();
        Watcher { process, url: format!("http://{address}") }
    }

    fn get(&self, path: &str) -> RequestBuilder {
        client().get(format!("{}{path}", self.url))
    }

    fn post(&self, path: &str) -> RequestBuilder {
        client().post(format!("{}{path}", self.url))
    }

    fn stop(self) -> Ran {
        self.process.signal(libc::SIGTERM);
        self.process.finish().exits(0)
    }
}

fn code(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

fn answer(request: RequestBuilder) -> Value {
    request.send().unwrap().json().unwrap()
}
