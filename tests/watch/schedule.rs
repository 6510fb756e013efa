//! Running for months with nobody looking.

use super::*;
use crate::support::{front::read_head, relay::Relay};
use std::io::{BufReader, Read, Write};
use std::sync::{Arc, Mutex};

on_every_database!(local: it_catches_up_in_order_and_leaves_a_step_back_alone, a_broken_manifest_fails_only_its_own_date);
on_every_database!(bucket: jobs_and_requests_share_one_limit, a_stalled_job_leaves_room_for_the_others);

fn a_broken_manifest_fails_only_its_own_date(w: &World) {
    let manifest = format!("t/{}/manifest.json", days_ago(3));
    w.put(&format!("t/{}/a.csv", days_ago(3)), "id,name\n3,late\n");
    w.put(&manifest, "{ broken");
    [2, 1].iter().for_each(|back| w.deliver(&format!("t/{}", days_ago(*back)), &[&format!("id,name\n{back},a\n")]));
    let settings = format!("start = {}\nschedule = '200ms'\nlookback = 1", days_ago(3));
    let watcher = Watcher::start(w, &job(w, "t", "append", &settings));
    eventually("the later dates load", || w.count("t") == 2);
    eventually("the failure shows", || code(watcher.get("/api/status?check")) == 503);
    w.run(&["status", "--check"]).exits(1).says(&[&format!("{}: manifest.json", days_ago(3)), "not JSON"]);

    w.put(&manifest, r#"["a.csv"]"#);
    eventually("the mended date loads", || w.count("t") == 3);
    eventually("the failure is gone", || code(watcher.get("/api/status?check")) == 200);
}

fn jobs_and_requests_share_one_limit(w: &World) {
    let names = ["a", "b", "c", "d", "e", "f"];
    let config = names.iter().fold("[watch]\nparallel = 2\n".to_string(), |config, name| {
        w.deliver(&format!("{name}/{}", days_ago(0)), &["id,name\n1,a\n", "id,name\n2,b\n"]);
        w.deliver(&format!("{name}/2020-01-01"), &["id,name\n3,c\n"]);
        config + &job(w, name, "append", "parallel = 8")
    });
    w.front().fail("/part-", Fault::Stall(1), usize::MAX);
    let watcher = Watcher::start(w, &config);
    let jobs_downloading = || {
        let downloads = w.front().requests("/part-");
        downloads.iter().filter_map(|head| head.split('/').nth(2)).collect::<std::collections::HashSet<_>>().len()
    };
    eventually("two jobs are loading", || jobs_downloading() >= 2);
    for name in names {
        assert_eq!(code(watcher.post(&format!("/api/jobs/{name}/drops/2020-01-01?wait=0"))), 202);
    }
    assert_eq!(code(watcher.post("/api/jobs/f/drops/2020-01-01?wait=1")), 202);
    assert_eq!((code(watcher.get("/api/status")), jobs_downloading()), (200, 2));
    w.front().heal();
    eventually("every job has had its turns", || names.iter().all(|name| w.count(name) == 3));
}

fn a_stalled_job_leaves_room_for_the_others(w: &World) {
    w.deliver(&format!("slow/{}", days_ago(0)), &["id,name\n1,a\n"]);
    w.front().fail(&format!("/slow/{}/part-", days_ago(0)), Fault::Stall(1), usize::MAX);
    let jobs = job(w, "slow", "append", "parallel = 8\ntimeout = '10m'") + &job(w, "t", "append", "schedule = '200ms'");
    let _watcher = Watcher::start(w, &format!("[watch]\nparallel = 2\n{jobs}"));
    eventually("one job is stalled", || !w.front().requests("/part-").is_empty());
    w.deliver(&format!("t/{}", days_ago(0)), &["id,name\n1,a\n"]);
    eventually("the other loads", || w.count("t") == 1);
    assert_eq!(w.count("slow"), 0);
}

fn it_catches_up_in_order_and_leaves_a_step_back_alone(w: &World) {
    [5, 3, 2]
        .iter()
        .for_each(|back| w.deliver(&format!("t/{}", days_ago(*back)), &[&numbered(0..2, &format!("day {back}"))]));
    w.deliver(&format!("t/{}", days_ago(9)), &["id,name\n9,before the start\n"]);
    w.deliver(&format!("bad/{}", days_ago(0)), &["\"broken"]);
    let config = job(w, "t", "replace", &format!("start = {}\nschedule = '200ms'\nchanges = true", days_ago(6)))
        + &job(w, "bad", "append", "schedule = '200ms'");
    let watcher = Watcher::start(w, &config);
    eventually("it has caught up", || w.count("t WHERE name = 'day 2'") == 2);
    assert_eq!(
        w.try_records("SELECT name FROM t_changes WHERE _change = 'added' AND id = 0 ORDER BY _published_at")
            .unwrap()
            .concat(),
        [5, 3, 2].map(|back| Some(format!("day {back}")))
    );

    w.run(&["import", "--job", "t", "--date", &days_ago(3), "--allow", "older"]).exits(0);
    let log = watcher.stop();
    assert_eq!(log.stderr.matches("never closes").count(), 1, "{}", log.stderr);
    let watcher = Watcher::start(w, &config);
    assert_eq!(w.run(&["status", "bad", "--json"]).json()["jobs"][0]["drops"][0]["attempts"], 1);
    w.deliver(&format!("bad/{}", days_ago(0)), &["id,name\n1,mended\n"]);
    eventually("the new version loads", || w.count("bad") == 1);
    assert_eq!(w.count("t WHERE name = 'day 3'"), 2);
    w.deliver(&format!("t/{}", days_ago(0)), &[&numbered(0..2, "today")]);
    eventually("something new arrives", || w.count("t WHERE name = 'today'") == 2);
    w.run(&["status", "--check"]).exits(0);
    watcher.stop();
}

#[test]
fn a_cron_line_keeps_to_the_wall_clock_when_it_changes() {
    let next = |line: &str, after: &str| {
        let schedule: bucketload::config::Schedule = line.parse().unwrap();
        schedule.next_after(&format!("{after}[Europe/Berlin]").parse().unwrap()).unwrap().to_string()
    };
    assert_eq!(next("0 9 * * *", "2027-03-27T09:00+01:00"), "2027-03-28T07:00:00Z");
    assert_eq!(next("30 2 * * *", "2027-03-28T01:00+01:00"), "2027-03-28T01:00:00Z");
    assert_eq!(next("30 2 * * *", "2027-10-31T02:30+02:00"), "2027-11-01T01:30:00Z");
    assert_eq!(next("*/30 * * * *", "2027-10-31T02:45+02:00"), "2027-10-31T01:00:00Z");
}

#[test]
#[ignore = "needs servers"]
fn it_outlives_outages_and_stops_cleanly_in_mid_part() {
    let mut w = World::bucket(Engine::Postgres);
    let relay = Relay::start(&w.url);
    w.url = relay.url.clone();
    w.deliver(&format!("t/{}", days_ago(0)), &["id,name\n1,a\n"]);
    relay.set_down(true);
    w.front().fail("list-type", Fault::Refuse(503, "SlowDown"), 2);
    w.front().fail("part-0.csv", Fault::Refuse(500, "InternalError"), 1);
    write_config(&w, &job(&w, "t", "append", "schedule = '300ms'\nretries = 1"));
    let watcher = Watcher::of(w.command(&["watch", "--listen", "127.0.0.1:0", "--json"]));
    eventually("it finds the database down", || watcher.process.log().contains("\"ERROR\""));
    assert_eq!((code(watcher.get("/healthz")), code(watcher.get("/api/status"))), (200, 503));
    relay.set_down(false);
    eventually("the failed part is tried again", || w.count("t") == 1);

    w.front().fail("part-1.csv", Fault::Stall(10), 1);
    w.put(&format!("t/{}/part-1.csv", days_ago(0)), "id,name\n2,b\n3,c\n");
    eventually("it is in mid-part", || !w.front().requests("part-1.csv").is_empty());
    assert!(watcher.stop().stderr.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    assert_eq!(w.count("t"), 1);
    let _watcher = Watcher::of(w.command(&["watch", "--listen", "127.0.0.1:0"]));
    eventually("the next start goes on", || w.count("t") == 3);
}

type PathsAndBodies = Arc<Mutex<Vec<(String, Value)>>>;

/// Keeps each request, and refuses the first.
fn receiver() -> (String, PathsAndBodies) {
    let (listener, received) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let (url, kept) = (format!("http://{}", listener.local_addr().unwrap()), received.clone());
    std::thread::spawn(move || {
        for (index, stream) in listener.incoming().enumerate() {
            let mut stream = BufReader::new(stream.unwrap());
            let head = read_head(&mut stream).unwrap();
            let mut body =
                vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap()];
            stream.read_exact(&mut body).unwrap();
            kept.lock().unwrap().extend(
                (index > 0)
                    .then(|| (head.split(' ').nth(1).unwrap().to_string(), serde_json::from_slice(&body).unwrap())),
            );
            write!(
                stream.get_mut(),
                "HTTP/1.1 {} X\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
                if index > 0 { 200 } else { 500 }
            )
            .unwrap();
        }
    });
    (url, received)
}

#[test]
fn each_change_of_state_is_told_once_in_the_services_own_form() {
    let (w, (url, received)) = (&World::local(Engine::Sqlite), receiver());
    let told = |path: &str| {
        received
            .lock()
            .unwrap()
            .iter()
            .filter(|(other, _)| other.starts_with(path))
            .map(|(_, body)| body.clone())
            .collect::<Vec<_>>()
    };
    let notified =
        |name, path| job(w, name, "replace", &format!("schedule = '200ms'\ndue = '00:00'\nnotify = '{url}{path}'"));
    let config = notified("t", "/services/hunter2")
        + &notified("ding", "/robot/send?access_token=hunter2")
        + &notified("feishu", "/open-apis/bot/v2/hook/hunter2");
    let watchers = [Watcher::start(w, &config), Watcher::start(w, &config)];
    for (count, part) in [(1, "id,name\n1,a\n<!channel>\n"), (2, "id,name\n"), (3, "id,name\n1,a\n")] {
        eventually("the last change is told", || told("/services").len() == count);
        w.deliver(&format!("t/{}", days_ago(0)), &[part]);
    }
    eventually("all is told", || received.lock().unwrap().len() >= 6);
    watchers.into_iter().for_each(|watcher| drop(watcher.stop().never_says("hunter2")));

    let slack = told("/services");
    assert_eq!(
        slack.iter().map(|body| body["state"].as_str().unwrap()).collect::<Vec<_>>(),
        ["late", "failed", "held", "published"]
    );
    assert!(slack[1]["text"].as_str().unwrap().contains("&lt;!channel&gt;"));
    let late = |name| format!("bucketload: {name} {} late: it is past due and not published", days_ago(0));
    assert_eq!(told("/robot"), [serde_json::json!({"msgtype": "text", "text": {"content": late("ding")}})]);
    assert_eq!(told("/open-apis"), [serde_json::json!({"msg_type": "text", "content": {"text": late("feishu")}})]);
}
