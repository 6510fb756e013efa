//! The HTTP API, who may use it, and drops given as links.

use super::*;
use aws_sdk_s3::presigning::PresigningConfig;
use serde_json::json;
use std::time::{Duration, SystemTime};

#[test]
fn it_starts_a_date_lifts_a_hold_and_pauses() {
    let w = &World::local(Engine::Sqlite);
    w.deliver("t/2020-01-01", &[&numbered(0..9, "a")]);
    w.deliver("t/2020-01-02", &[&numbered(0..1, "a")]);
    let watcher = Watcher::start(w, &job(w, "t", "replace", ""));
    assert_eq!(answer(watcher.post("/api/jobs/t/drops/2020-01-01"))["rows"]["added"], 9);
    assert_eq!(answer(watcher.post("/api/jobs/t/drops/2020-01-02"))["holds"], json!(["shrink"]));
    assert_eq!(code(watcher.get("/api/status?check")), 503);
    assert_eq!(answer(watcher.get("/api/jobs/t/drops/2020-01-02"))["parts"][0]["state"], "staged");

    answer(watcher.post("/api/jobs/t/pause"));
    let allow =
        || answer(watcher.post("/api/jobs/t/drops/2020-01-02").json(&json!({"allow": ["shrink"]})))["outcome"].take();
    assert_eq!(allow(), "paused");
    answer(watcher.post("/api/jobs/t/resume"));
    assert_eq!((allow(), w.count("t"), code(watcher.get("/api/status?check"))), (json!("published"), 1, 200));

    let metrics = watcher.get("/metrics").send().unwrap().text().unwrap();
    for line in [
        "rows_total{job=\"t\"} 10",
        "parts{job=\"t\",state=\"finished\"} 2",
        "live_drop_age_seconds{job=\"t\"}",
        "retries_total",
        "bytes_total",
    ] {
        assert!(metrics.contains(&format!("bucketload_{line}")), "{line} is not in {metrics}");
    }
    let wrong = [
        watcher.post("/api/jobs/none/pause"),
        watcher.post("/api/jobs/t/drops/soon"),
        watcher.post("/events").body("hello"),
    ];
    assert_eq!(wrong.map(code), [404, 400, 400]);
    // The server may hang up before all of it is sent.
    assert!(watcher.post("/events").body(vec![b' '; 17 << 20]).send().map_or(true, |answer| answer.status() == 413));
}

#[test]
fn allow_covers_the_version_that_was_held() {
    let w = &World::local(Engine::Sqlite);
    w.deliver("t/2020-01-01", &[&numbered(0..1000, "a")]);
    let watcher = Watcher::start(w, &job(w, "t", "replace", ""));
    let post = |wishes: Value| answer(watcher.post("/api/jobs/t/drops/2020-01-02").json(&wishes))["outcome"].take();
    let shown = || answer(watcher.get("/api/jobs/t/drops/2020-01-02"))["version"].take();
    answer(watcher.post("/api/jobs/t/drops/2020-01-01"));
    w.deliver("t/2020-01-02", &[&numbered(0..450, "a")]);
    assert_eq!(post(json!({})), "held");
    let first = shown();
    w.deliver("t/2020-01-02", &[&numbered(0..2, "a")]);
    assert_eq!([post(json!({"allow": ["shrink"]})), post(json!({"allow": ["shrink"], "version": first}))], ["held"; 2]);
    assert_eq!(w.count("t"), 1000);
    assert_eq!((post(json!({"allow": ["shrink"], "version": shown()})), w.count("t")), (json!("published"), 2));
}

#[test]
fn it_follows_a_renamed_table_and_a_moved_source() {
    let w = &World::local(Engine::Sqlite);
    for (name, rows) in [("t", 1), ("u", 2)] {
        w.deliver(&format!("{name}/{}", days_ago(1)), &["id,name\n1,a\n"]);
        w.put(&format!("u/{}/part-0.csv", days_ago(0)), "id,name\n2,b\n");
        let config = job(w, name, "append", "start = 'yesterday'").replace("[jobs.u]", "[jobs.t]");
        let watcher = Watcher::start(w, &config);
        eventually("its last date is in", || w.count(&format!("{name} WHERE id = {rows}")) == 1);
        watcher.stop();
        assert_eq!(w.count(name), rows);
        w.sql(&format!("ALTER TABLE {name} RENAME TO {}", if name == "t" { "u" } else { "v" }));
    }
}

#[test]
fn with_a_token_everything_but_health_needs_it() {
    let w = &World::local(Engine::Sqlite);
    write_config(w, &job(w, "t", "replace", ""));
    w.run(&["watch", "--listen", "0.0.0.0:0"]).exits(2).says(&["token"]);

    let watcher = Watcher::start(w, &format!("[watch]\ntoken = 'hunter2'\n{}", job(w, "t", "replace", "")));
    for path in ["/", "/page.js", "/metrics", "/api/status", "/events"] {
        let tries = [
            watcher.get(path),
            watcher.get(path).bearer_auth("hunter"),
            watcher.get(path).bearer_auth("hunter2"),
            watcher.get(&format!("{path}?token=hunter2")),
        ];
        assert_eq!(tries.map(code), [401, 401, 200, 200], "{path}");
    }
    assert_eq!([watcher.get("/healthz"), watcher.post("/api/jobs/t/pause")].map(code), [200, 401]);

    let sign_in = |token: &str| {
        watcher
            .post("/sign-in")
            .header("content-type", "application/x-www-form-urlencoded")
            .body(format!("token={token}"))
            .send()
            .unwrap()
    };
    assert_eq!(sign_in("wrong").status(), 401);
    let cookie = sign_in("hunter2").headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_string();
    let pause = || watcher.post("/api/jobs/t/pause").header("cookie", &cookie);
    assert_eq!([pause(), pause().header("origin", "http://127.0.0.1:1")].map(code), [200, 403]);
    assert!(!cookie.contains("hunter2"));
    watcher.stop().never_says("hunter2");
}

#[test]
fn without_a_token_other_sites_are_refused() {
    let w = &World::local(Engine::Sqlite);
    let watcher = Watcher::start(w, &job(w, "t", "replace", ""));
    for (name, value) in [
        ("origin", "https://other.example"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("host", "other.example"),
    ] {
        assert_eq!(
            [watcher.get("/api/status"), watcher.post("/api/jobs/t/pause")]
                .map(|request| code(request.header(name, value))),
            [403; 2],
            "{name}"
        );
    }
    assert_eq!(answer(watcher.get("/api/jobs/t").header("origin", &watcher.url))["paused"], false);
}

/// Signed for the front, some seconds ago, to last ten minutes.
fn link(w: &World, key: &str, age: u64) -> String {
    let config = w.store().client.config().to_builder().endpoint_url(&w.front().url).build();
    let lasting = PresigningConfig::builder()
        .start_time(SystemTime::now() - Duration::from_secs(age))
        .expires_in(Duration::from_secs(600));
    let request = aws_sdk_s3::Client::from_conf(config).get_object().bucket(&w.name).key(key);
    block_on(request.presigned(lasting.build().unwrap())).unwrap().uri().into()
}

#[test]
#[ignore = "needs servers"]
fn links_are_one_complete_drop_whatever_their_signature() {
    let w = &World::bucket(Engine::Postgres);
    w.put("x/订单 a.csv", numbered(0..1000, "a"));
    w.put("x/b.csv", "id,name\n-1,b\n");
    let import = |age| {
        std::fs::write(
            w.folder.path().join("links"),
            format!("{}\r\n\r\n{}\n", link(w, "x/订单 a.csv", age), link(w, "x/b.csv", age)),
        )
        .unwrap();
        w.run(&["import", "--links", "links", "--table", "t", "--json", "-v"]).never_says("Signature")
    };
    import(3600).is("failed").says(&["expired", "fresh links"]);
    w.front().fail("a.csv", Fault::Cut(100), 2);
    import(10).publishes(&[("added", 1001)]);
    import(0).is("unchanged");
    assert_eq!(
        (w.front().requests("range: bytes=100-").len(), w.count("bucketload_parts WHERE url NOT LIKE '%?%'")),
        (1, 2)
    );
}

#[test]
#[ignore = "needs servers"]
fn links_over_http_stay_inside_the_source_and_link_hosts() {
    let w = &World::bucket(Engine::Sqlite);
    ["t/2020-01-01/a.csv", "other/a.csv"].iter().for_each(|key| w.put(key, "id,name\n1,a\n"));
    let allowed = format!("[jobs.open]\ntable = 'open'\nlink_hosts = ['{}']", &w.front().url["http://".len()..]);
    let watcher = Watcher::start(w, &(job(w, "t", "append", "") + &allowed));
    let post = |job: &str, key: &str| {
        watcher.post(&format!("/api/jobs/{job}/drops/2020-01-01")).json(&json!({"links": [link(w, key, 0)]}))
    };
    assert_eq!(code(post("t", "other/a.csv")), 400);

    let elsewhere = Front::start(&setting("AWS_ENDPOINT_URL"));
    w.front().fail("2020-01-01/a.csv", Fault::Redirect(format!("{}/secret", elsewhere.url)), 1);
    assert!(answer(post("t", "t/2020-01-01/a.csv"))["message"].as_str().unwrap().contains("redirects outside"));
    assert_eq!((elsewhere.requests("").len(), w.front().requests("other/a.csv").len()), (0, 0));

    assert_eq!(answer(post("t", "t/2020-01-01/a.csv"))["outcome"], "published");
    assert_eq!(answer(watcher.post("/api/jobs/t/drops/2020-01-01"))["outcome"], "unchanged");
    assert_eq!(
        answer(watcher.post("/api/jobs/open/drops/2020-01-01").body(link(w, "other/a.csv", 0)))["outcome"],
        "published"
    );
    watcher.stop().never_says("Signature");
}
