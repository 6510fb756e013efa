//! The status page in headless Chromium. With `SCREENSHOTS=FOLDER` the test keeps pictures of it there.

use super::*;
use base64::Engine as _;
use serde_json::json;

struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    fn open() -> Browser {
        let driver = Running::start(std::process::Command::new("sh").args(["-c", "exec chromedriver --port=0 >&2"]));
        let port = || {
            driver
                .log()
                .split("successfully on port ")
                .nth(1)
                .and_then(|rest| Some(rest.split_once('.')?.0.to_string()))
        };
        eventually("chromedriver listens", || port().is_some());
        let mut flags: Vec<_> = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync".split(' ').collect();
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        // SAFETY: it only reads the process's user id.
        flags.extend((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
        let path = std::env::var("PATH").unwrap();
        let binary = std::env::split_paths(&path).map(|folder| folder.join("chromium")).find(|file| file.is_file());
        let wishes = json!({"capabilities": {"alwaysMatch": {"timeouts": {"implicit": 30_000}, "goog:chromeOptions": {"args": flags, "binary": binary}}}});
        let sessions = format!("http://127.0.0.1:{}/session", port().unwrap());
        let session = answer(client().post(&sessions).json(&wishes));
        Browser {
            session: format!(
                "{sessions}/{}",
                session["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{session}"))
            ),
            _driver: driver,
        }
    }

    fn send(&self, path: &str, body: Value) -> Value {
        answer(client().post(format!("{}/{path}", self.session)).json(&body))["value"].take()
    }

    /// Tries again if the page has drawn the element anew in between.
    fn act(&self, selector: &str, action: &str, body: Value) {
        eventually(selector, || {
            let element = self.send("element", json!({"using": "css selector", "value": selector}));
            let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
            self.send(&format!("element/{id}/{action}"), body.clone()).is_null()
        });
    }

    fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    fn press(&self, selector: &str, keys: &str) {
        self.act(selector, "value", json!({"text": keys}));
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.send("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    fn shows(&self, text: &str) {
        eventually(text, || {
            self.evaluate("document.body.innerText").as_str().is_some_and(|shown| shown.contains(text))
        });
    }

    fn picture(&self, name: &str, width: u32, height: u32, scheme: &str) {
        let emulate = |command: &str, params| {
            self.send("goog/cdp/execute", json!({"cmd": format!("Emulation.{command}"), "params": params}))
        };
        emulate(
            "setDeviceMetricsOverride",
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}),
        );
        emulate("setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}));
        self.evaluate("scrollTo(0, 0)");
        assert_eq!(
            self.evaluate("document.documentElement.scrollWidth <= innerWidth"),
            true,
            "{name} scrolls sideways"
        );
        if let Ok(folder) = std::env::var("SCREENSHOTS") {
            let picture = answer(client().get(format!("{}/screenshot", self.session)));
            std::fs::write(
                format!("{folder}/{name}.png"),
                base64::prelude::BASE64_STANDARD.decode(picture["value"].as_str().unwrap()).unwrap(),
            )
            .unwrap();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        client().delete(&self.session).send().ok();
    }
}

#[test]
#[ignore = "needs servers"]
fn a_person_signs_in_and_clicks_through_it() {
    let mut w = World::bucket(Engine::Sqlite);
    w.url = "sqlite://test.db".into();
    let store = store::Store::create(&setting("AWS_ENDPOINT_URL"), "bi-exports");
    let deliver = |folder: String, name: &str, text: String| {
        [(name, text), ("_SUCCESS", String::new())]
            .map(|(name, text)| store.put(&format!("{folder}/{name}"), text.as_bytes()))
    };
    let mut random = fastrand::Rng::with_seed(1);
    for back in (1..40).filter(|back| back % 13 != 0) {
        deliver(
            format!("orders/{}", days_ago(back)),
            "part-0.csv",
            numbered(0..2000 - 25 * back as u32 + random.u32(..20), "a"),
        );
        deliver(format!("refunds/{}", days_ago(back)), "part-0.csv", numbered(0..random.u32(20..90), "a"));
    }
    let (today, html) = (days_ago(0), "<img src=x onerror=document.title=1>");
    deliver(format!("orders/{today}"), "part-0.csv", numbered(0..700, "a"));
    deliver(format!("refunds/{}", days_ago(2)), &format!("{html}.csv"), "id,name\n<b>12</b>,a\n".into());
    let start = format!("start = {}\nschedule = '1h'", days_ago(40));
    let jobs =
        (job(&w, "orders", "replace", &start) + &job(&w, "refunds", "append", &start)).replace(&w.name, "bi-exports");
    let watcher = Watcher::start(&w, &format!("[watch]\ntoken = 'hunter2'\n{jobs}"));

    let browser = Browser::open();
    browser.send("url", json!({"url": watcher.url}));
    browser.press("#token", "hunter2\u{e007}");
    let day = |job: &str, date: &str| format!("[aria-label={job}] [data-key='{date}']");
    browser.shows("2 of 2 jobs need a look");
    browser.click(&(day("refunds", &days_ago(2)) + ".failed"));
    browser.shows(&format!("{html}.csv"));
    browser.shows("<b>12</b>");
    assert_eq!(
        browser.evaluate("[document.title, document.querySelectorAll('img, b').length]"),
        json!(["bucketload", 0])
    );
    browser.picture("drop", 1200, 760, "light");
    store.remove(&format!("refunds/{}/{html}.csv", days_ago(2)));
    browser.click("dialog [data-key=retry]");
    browser.shows("1 of 2 jobs need a look");
    browser.click("dialog [data-key=Close]");
    [("light", 1200, "light"), ("dark", 1200, "dark"), ("phone", 390, "light")]
        .into_iter()
        .for_each(|(name, width, scheme)| browser.picture(name, width, 880, scheme));

    // Left, right, Enter.
    browser.press(&day("orders", &today), "\u{e012}");
    assert_eq!(browser.evaluate("document.activeElement.dataset.key"), days_ago(1));
    browser.press(":focus", "\u{e014}\u{e007}");
    browser.shows("Allow shrink");
    browser.picture("phone-drop", 390, 860, "dark");
    browser.press("dialog [data-key=main]", "\u{e007}");
    eventually("the hold is lifted", || w.count("orders") == 700);
    browser.press("dialog [data-key=Close]", "\u{e007}");

    for (paused, button) in [(1, "Resume"), (0, "Pause")] {
        browser.click("[aria-label=orders] [data-key=toggle]");
        eventually(button, || browser.evaluate("document.querySelector('[data-key=toggle]').innerText") == button);
        assert_eq!(w.count("bucketload_jobs WHERE paused = 1"), paused);
    }
    assert_eq!(
        browser.evaluate(
            "performance.getEntriesByType('resource').every((entry) => entry.name.startsWith(location.origin))"
        ),
        true
    );
}
