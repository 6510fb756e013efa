//! Several processes share a job through the database's locks.

use crate::support::relay::Relay;
use crate::support::*;

on_every_database!(local: shards_cover_every_part_once);
on_every_database!(bucket: pause_and_ctrl_c_stop_a_load_cleanly);

fn shards_cover_every_part_once(w: &World) {
    let parts: Vec<_> = (0..7).map(|part| numbered(part * 10..part * 10 + 10, "a")).collect();
    w.deliver(DAY_1, &parts.iter().map(String::as_str).collect::<Vec<_>>());
    let shard = |shard: &str, outcome| {
        w.import("replace", DAY_1, &["--shard", shard]).is(outcome).json()["drops"][0]["parts"]["loaded"].take()
    };
    assert_eq!(shard("1/3", "loaded"), 2);
    w.run(&["status"]).says(&["missing shards: 0/3, 2/3"]);
    // A late part sorts first, and moves no other to another shard.
    w.put("2027-01-01/a-late-one.csv", numbered(70..80, "a"));
    w.put("2027-01-01/_SUCCESS", "");
    assert_eq!([shard("0/3", "loaded"), shard("2/3", "loaded")], [3, 2]);
    assert_eq!((w.count("t"), shard("1/3", "published")), (0, 1.into()));
    assert_eq!(w.rows("SELECT count(*), count(DISTINCT id) FROM t"), ["80|80"]);

    w.deliver(DAY_2, &parts.iter().map(String::as_str).collect::<Vec<_>>());
    let running: Vec<_> = (0..9)
        .map(|index| Running::start(&mut w.importing("append", DAY_2, &["--shard", &format!("{index}/9")])))
        .collect();
    running.into_iter().for_each(|running| drop(running.finish().exits(0)));
    assert_eq!((w.count("t"), w.status()["drops"][0]["state"].as_str()), (150, Some("published")));
}

fn pause_and_ctrl_c_stop_a_load_cleanly(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    w.deliver(DAY_1, &[&numbered(0..1000, "a")]);
    let stalled = || {
        w.front().take_downloads();
        w.front().fail("part-0.csv", Fault::Stall(100), 1);
        let running = Running::start(&mut w.importing("append", DAY_1, &[]));
        eventually("the download starts", || !w.front().requests("part-0.csv").is_empty());
        running
    };
    let running = stalled();
    running.signal(libc::SIGINT);
    running.finish().is("stopped");
    assert_eq!(w.status()["drops"][0]["parts"][0]["state"], "pending");

    let running = stalled();
    w.run(&["pause", "t"]).exits(0);
    w.front().heal();
    running.finish().is("paused").says(&["bucketload resume t"]);
    w.import("append", DAY_1, &[]).is("paused");
    assert_eq!(w.count("t"), 0);
    w.run(&["resume", "t"]).exits(0);
    w.import("append", DAY_1, &[]).publishes(&[("added", 1000)]);
}

fn on_each_server(case: fn(&World)) {
    [Engine::Postgres, Engine::MySql, Engine::MariaDb].into_iter().for_each(|engine| case(&World::bucket(engine)));
}

/// Starts a worker, and waits until it is in the middle of a part, with rows written and not committed.
fn worker_stalled_in(w: &World, part: &str, flags: &[&str]) -> Running {
    w.front().fail(part, Fault::Stall(2_500_000), 1);
    let worker =
        Running::start(&mut w.importing("append", DAY_1, &[&["--parallel", "1", "--timeout", "5s"], flags].concat()));
    eventually("it has the part", || !w.front().requests(part).is_empty());
    worker
}

#[test]
#[ignore = "needs servers"]
fn of_three_workers_one_is_killed_and_one_frozen_and_woken() {
    on_each_server(|w| {
        w.sql("CREATE TABLE t (id int PRIMARY KEY, name text)");
        let parts: Vec<_> = (0..3).map(|part| numbered(part * 30_000..(part + 1) * 30_000, &"x".repeat(100))).collect();
        w.deliver(DAY_1, &parts.iter().map(String::as_str).collect::<Vec<_>>());
        let frozen = worker_stalled_in(w, "part-0.csv", &[]);
        let killed = worker_stalled_in(w, "part-1.csv", &[]);
        frozen.signal(libc::SIGSTOP);
        drop(killed);
        w.import("append", DAY_1, &["--timeout", "5s"]).publishes(&[("added", 90_000)]);
        w.front().heal();
        frozen.signal(libc::SIGCONT);
        assert_eq!(frozen.finish().exits(0).json()["rows"]["added"], 0);
        assert_eq!(w.count("t"), 90_000);
    });
}

#[test]
#[ignore = "needs servers"]
fn a_connection_that_goes_silent_is_given_up() {
    on_each_server(|w| {
        w.sql("CREATE TABLE t (id int, name text)");
        w.deliver(DAY_1, &[&numbered(0..30_000, &"x".repeat(100))]);
        let relay = Relay::start(&w.url);
        let worker = worker_stalled_in(w, "part-0.csv", &["--to", &relay.url]);
        relay.silence();
        w.front().heal();
        worker.finish().publishes(&[("added", 30_000)]).says(&["trying again"]);
        assert_eq!(w.count("t"), 30_000);
    });
}
