//! The real binary: its output, its exit codes, and what it says when its surroundings are wrong.

mod docs;
mod inspect;
mod layers;
mod ledger_format;
mod secrets;
mod surroundings;

use crate::support::*;

fn with_config(text: &str) -> World {
    let w = World::local(Engine::Sqlite);
    std::fs::write(w.folder.path().join("bucketload.toml"), text).unwrap();
    w
}

#[test]
fn wrong_usage_exits_with_2_and_says_what_to_do() {
    let w = &World::local(Engine::Sqlite);
    for (arguments, words) in [
        ("import s3://b/{date}/ --table t", "--mode"),
        ("import s3://b/{day}/ --table t", "{date}"),
        ("import drops", "--table"),
        ("import drops --table t --date 2027-01-01", "{date}"),
        ("import drops --table t --date 2027-02-30", "2027-02-30"),
        ("import drops --table t --key id", "upsert"),
        ("import drops --table t --shard 3/3", "I from 0"),
        ("import drops --table t --to oracle://x", "postgresql://"),
        ("import drops --table t --to=", "empty"),
        ("import drops --table t --columns zip=text", ":text"),
        ("import drops --table bucketload_parts", "ledger"),
        ("import --job nothing", "no job nothing"),
        ("pause nothing", "no job nothing"),
        ("watch", "needs a job"),
    ] {
        w.run(&arguments.split(' ').collect::<Vec<_>>()).exits(2).says(&[words]);
    }
}

#[test]
fn the_config_file_is_checked_and_flags_override_it() {
    let job = "[jobs.orders]\nsource = 'drops/{date}/'\ntable = 't'\nmode = 'replace'\n";
    with_config(&format!("{job}max_reject = 1"))
        .run(&["import", "--job", "orders"])
        .exits(2)
        .says(&["jobs.orders.max_reject", "did you mean max_rejects"]);
    with_config(&format!("{job}parallel = 0")).run(&["import", "--job", "orders"]).exits(2).says(&["parallel"]);
    with_config(&format!("{job}region = '${{NO_SUCH}}'"))
        .run(&["import", "--job", "orders"])
        .exits(2)
        .says(&["NO_SUCH", "unset"]);
    with_config("database = \"postgresql://u:hunter2@h/d\n")
        .run(&["status"])
        .exits(2)
        .says(&["line 1"])
        .never_says("hunter2");

    let w = with_config(&format!(
        "{job}max_rejects = 1\nchanges = true\nkey = ['id']\nscope = {{ origin = 'bi' }}\ncolumns = {{ Nr = {{ name = 'id', type = 'integer' }} }}\nallow = ['empty']"
    ));
    w.deliver(DAY_1, &["Nr,name\n1,a\nx,b\n"]);
    w.run(&["import", "--job", "orders", "--date", DAY_1, "--max-rejects", "0"]).exits(1);
    w.run(&["import", "--job", "orders", "--date", DAY_1]).exits(0).says(&[
        "orders 2027-01-01 published",
        "2 rows read: 1 added, 1 rejected",
        "test.db",
    ]);
    assert_eq!(w.rows("SELECT _change, id, origin FROM t_changes"), ["added|1|bi"]);
    w.deliver(DAY_2, &["Nr,name\n"]);
    let quiet = w.run(&["import", "--job", "orders", "--date", DAY_2, "--allow", "parts", "-q"]).exits(0);
    assert_eq!((&*quiet.stdout, &*quiet.stderr, w.count("t")), ("", "", 0));
}

#[test]
fn a_range_goes_on_past_absent_and_failed_drops() {
    let w = &World::local(Engine::Sqlite);
    w.deliver(DAY_1, &["id,name\n\"broken"]);
    w.deliver(DAY_3, &["id,name\n3,c\n"]);
    let document = w.import("append", "2027-01-01..2027-01-03", &[]).is("failed").json();
    assert_eq!(
        document["drops"].as_array().unwrap().iter().map(|drop| drop["outcome"].as_str().unwrap()).collect::<Vec<_>>(),
        ["failed", "absent", "published"]
    );
    w.run(&["status", "t", "--date", DAY_1]).exits(0).says(&["part-0.csv", "failed", "never closes"]).never_says(DAY_3);
}

#[test]
fn inspect_shows_a_job_that_works_and_changes_nothing() {
    let w = &World::local(Engine::Sqlite);
    w.deliver("orders/2027-01-01", &["Report\nOrder ID;Price;Day\n007;1,50;01/02/2027\n008;2,50;01/02/2027\n"]);
    w.run(&["inspect", "drops/orders/{date}/", "--date", DAY_1]).exits(1).says(&["column day", "--date-format"]);
    let ran =
        w.run(&["inspect", "drops/orders/{date}/", "--date", DAY_1, "--date-format", "dmy", "--table", "t"]).exits(0);
    let ran = ran.says(&[
        "part-0.csv",
        "Complete: its marker",
        "delimiter ';'",
        "Order ID  text",
        "decimal(15,2)",
        "007",
        "took row 2",
    ]);
    assert!(!w.folder.path().join("test.db").exists());
    std::fs::write(w.folder.path().join("bucketload.toml"), &ran.stdout[ran.stdout.find("[jobs.").unwrap()..]).unwrap();
    w.run(&["import", "--job", "t", "--date", DAY_1]).exits(0);
    assert_eq!(w.rows("SELECT * FROM t")[0], "007|1.5|2027-02-01");
}

#[test]
fn status_check_fails_for_a_late_drop_and_a_silent_watcher() {
    let w = with_config("[jobs.t]\nsource = 'drops/{date}/'\ntable = 't'\nmode = 'replace'\ndue = '00:00'");
    let today = jiff::Timestamp::now().strftime("%F").to_string();
    w.run(&["status", "--check"]).exits(1).says(&[&format!("{today} is late")]);
    w.load("replace", &today, &["id,name\n1,a\n"], &[]).is("published");
    w.run(&["status", "--check"]).exits(0);
    w.sql("UPDATE bucketload_jobs SET watched_at = 1000");
    w.run(&["status", "--check"]).exits(1).says(&["silent"]);
}

#[test]
fn completions_and_the_man_page_have_the_settings() {
    let w = World::local(Engine::Sqlite);
    w.run(&["completions", "bash"]).exits(0).says(&["--max-rejects"]);
    w.run(&["man"]).exits(0).says(&[".TH bucketload", ".SH IMPORT", r"\-\-max\-rejects"]);
    w.run(&["--help"]).exits(0).says(&["Examples:", "Exit codes"]);
}
