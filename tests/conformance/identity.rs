//! Renames, moves, second jobs and emptied tables give the right rows or a hold.

use super::holds::lift;
use crate::support::*;

on_every_database!(local:
    a_renamed_table_is_followed_by_its_part_ids,
    a_renamed_table_without_part_ids_is_held,
    a_table_that_was_swapped_in_is_held,
    a_renamed_table_keeps_its_order_of_drops,
    the_same_files_may_fill_two_tables,
    a_jobs_moved_source_is_followed,
    copies_are_held_until_a_person_says_what_they_are,
    a_source_that_moved_and_was_corrected_is_held,
    a_file_that_moves_within_its_source_loads_once,
    a_table_that_a_consumer_empties_is_held,
    another_sheet_is_held_and_another_jobs_sheet_is_independent,
    two_jobs_upsert_their_own_columns_of_one_file,
    a_second_job_does_not_replace_the_firsts_rows,
    a_drop_that_was_undone_stays_withdrawn,
    a_missing_part_is_held_despite_a_marker,
    allow_covers_the_version_that_was_shown,
    corrected_parts_share_one_delete_and_fail_together,
    every_scope_of_an_emptied_table_is_due_again,
    a_drained_table_is_followed_through_a_rename,
    a_table_that_was_restored_gets_the_rows_it_lacks,
    a_table_that_went_missing_is_known_when_it_turns_up,
    two_tables_that_exchange_their_names_are_held,
    a_file_that_changed_as_it_moved_is_held,
    going_back_also_withdraws_the_drops_that_were_passed_over,
    shards_that_reload_in_turn_publish,
    a_rerun_with_fewer_parts_waits_for_on_change,
);

pub fn configure(w: &World, jobs: &[(&str, &str, &str)]) {
    let block =
        |(name, source, rest): &(&str, &str, &str)| format!("[jobs.{name}]\nsource = '{}'\n{rest}\n", w.source(source));
    std::fs::write(w.folder.path().join("bucketload.toml"), jobs.iter().map(block).collect::<String>()).unwrap();
}

fn run_job(w: &World, job: &str, date: &str, flags: &[&str]) -> Ran {
    w.run(&[&["import", "--job", job, "--json", "--date", date], flags].concat())
}

fn import_into(w: &World, table: &str, mode: &str, date: &str, flags: &[&str]) -> Ran {
    w.run(
        &[&["import", &w.source("{date}/"), "--table", table, "--mode", mode, "--json", "--date", date], flags]
            .concat(),
    )
}

fn append_from(w: &World, prefix: &str, flags: &[&str]) -> Ran {
    w.import_undated(&format!("{prefix}/{{date}}/"), &[&["--mode", "append", "--date", DAY_1], flags].concat())
}

fn a_renamed_table_is_followed_by_its_part_ids(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.sql("ALTER TABLE t RENAME TO u");
    w.import("append", DAY_1, &[]).is("held").says(&["is missing", "renamed"]);
    w.deliver(DAY_2, &["id,name\n2,b\n"]);
    import_into(w, "u", "append", DAY_2, &[]).publishes(&[("added", 1)]).says(&["was called"]);
    import_into(w, "u", "append", DAY_1, &[]).is("unchanged");
    w.deliver(DAY_1, &["id,name\n1,corrected\n"]);
    import_into(w, "u", "append", DAY_1, &[]).publishes(&[("added", 1), ("removed", 1)]);
    // The old name is free for a table of its own.
    w.import("append", "2027-01-01..2027-01-02", &[]).publishes(&[("added", 2)]);
    assert_eq!([w.table(), w.rows("SELECT id, name FROM u")], [["1|corrected", "2|b"]; 2]);
    import_into(w, "u", "append", "2027-01-01..2027-01-02", &[]).is("unchanged");
}

fn a_renamed_table_without_part_ids_is_held(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.sql("ALTER TABLE t RENAME TO u");
    let held = import_into(w, "u", "append", DAY_1, &[]).is("held").says(&["--renamed-from", "--allow table"]);
    lift(w, held).is("unchanged");
    import_into(w, "u", "append", DAY_1, &["--renamed-from", "other"]).exits(2).says(&["no other table named other"]);
    for _ in 0..2 {
        import_into(w, "u", "append", DAY_1, &["--renamed-from", "t"]).is("unchanged");
    }
    assert_eq!(w.count("u"), 1);
    w.run(&["status", "--check"]).exits(0);

    w.sql("DROP TABLE u; CREATE TABLE v (id int, name text); INSERT INTO v VALUES (9, 'theirs')");
    import_into(w, "v", "append", DAY_1, &[]).is("held");
    import_into(w, "v", "append", DAY_1, &["--allow", "table"]).publishes(&[("added", 1)]);
    w.deliver(DAY_2, &["id,name\n2,b\n"]);
    import_into(w, "v", "append", DAY_2, &[]).publishes(&[("added", 1)]);
}

fn a_table_that_was_swapped_in_is_held(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.deliver(DAY_2, &["id,name\n2,b\n"]);
    import_into(w, "t_new", "append", "2027-01-01..2027-01-02", &[]).publishes(&[("added", 2)]);
    w.sql("DROP TABLE t; ALTER TABLE t_new RENAME TO t");
    w.import("append", DAY_2, &[]).is("held").says(&["t_new"]);
    w.import("append", "2027-01-01..2027-01-02", &["--renamed-from", "t_new"]).is("unchanged");
    assert_eq!(w.table(), ["1|a", "2|b"]);
}

fn a_renamed_table_keeps_its_order_of_drops(w: &World) {
    w.deliver(DAY_1, &["id,name\n1,old\n"]);
    w.deliver(DAY_2, &["id,name\n1,new\n"]);
    for mode in ["replace", "upsert"] {
        let renamed = format!("{mode}_renamed");
        import_into(w, &format!("{mode}_t"), mode, DAY_2, &["--key", "id"]).is("published");
        w.sql(&format!("ALTER TABLE {mode}_t RENAME TO {renamed}"));
        import_into(w, &renamed, mode, DAY_1, &["--key", "id"]).exits(0);
        assert_eq!(w.rows(&format!("SELECT * FROM {renamed}")), ["1|new"], "{mode}");
    }
}

fn the_same_files_may_fill_two_tables(w: &World) {
    for (date, id) in [(DAY_1, 1), (DAY_2, 2)] {
        w.load("append", date, &[&numbered(id..id + 1, "a")], &[]).publishes(&[("added", 1)]);
        import_into(w, "u", "append", date, &[]).publishes(&[("added", 1)]);
    }
    w.sql("CREATE TABLE backup AS SELECT * FROM t");
    w.sql(w.pick("GRANT ALL ON backup TO importer", "DO 0", ""));
    import_into(w, "backup", "append", DAY_1, &[]).is("held").says(&["takes its place"]);
    assert_eq!(["t", "u", "backup"].map(|table| w.count(table)), [2; 3]);
}

fn a_jobs_moved_source_is_followed(w: &World) {
    let parts = ["id,name\n1,a\n", "id,name\n1,a\n", "id,name\n2,b\nragged,row,here\n"];
    let point_at = |prefix: &str| {
        configure(w, &[("j", &format!("{prefix}/{{date}}/"), "table = 't'\nmode = 'append'\nmax_rejects = 1")]);
        run_job(w, "j", DAY_1, &[])
    };
    ["old", "new"].iter().for_each(|prefix| w.deliver(&format!("{prefix}/{DAY_1}"), &parts));
    point_at("old").publishes(&[("added", 3), ("rejected", 1)]);
    w.put("new/2027-01-01/late.csv", "id,name\n3,c\n");
    point_at("new").publishes(&[("added", 1)]).says(&["followed"]);
    w.run(&["rejects", "j"]).says(&["ragged"]);
    assert_eq!(w.count("bucketload_drops"), 1);
    w.put("new/2027-01-01/part-0.csv", "id,name\n1,corrected\n");
    point_at("new").publishes(&[("added", 1), ("removed", 1)]);
    assert_eq!(w.table(), ["1|a", "1|corrected", "2|b", "3|c"]);
}

fn copies_are_held_until_a_person_says_what_they_are(w: &World) {
    ["eu", "moved", "us"].iter().for_each(|prefix| w.deliver(&format!("{prefix}/{DAY_1}"), &["id,name\n1,a\n"]));
    append_from(w, "eu", &[]).is("published");
    let held = append_from(w, "moved", &["--on-change", "add"]).is("held").says(&["exact copies", "--allow copies"]);
    lift(w, held).exits(0);
    assert_eq!(w.count("t"), 1);
    append_from(w, "eu", &["--allow", "copies"]).publishes(&[("added", 1)]);
    // Each copy has rows of its own, so a correction of one leaves the other's.
    w.deliver("eu/2027-01-01", &["id,name\n1,corrected\n"]);
    append_from(w, "eu", &[]).publishes(&[("added", 1), ("removed", 1)]);

    // Other bytes of the same size, and the same bytes on another date, are no copies.
    w.deliver("us/2027-01-01", &["id,name\n2,b\n"]);
    append_from(w, "us", &[]).publishes(&[("added", 1)]);
    w.load("append", DAY_2, &["id,name\n2,b\n"], &[]).publishes(&[("added", 1)]);
}

fn a_source_that_moved_and_was_corrected_is_held(w: &World) {
    w.deliver("old/2027-01-01", &["id,name\n1,a\n"]);
    w.deliver("new/2027-01-01", &["id,name\n1,corrected\n"]);
    let point_at = |source| configure(w, &[("j", source, "table = 't'\nmode = 'append'")]);
    point_at("old/{date}/");
    run_job(w, "j", DAY_1, &[]).is("published");
    point_at("new/{date}/");
    run_job(w, "j", DAY_1, &[]).is("held").says(&["earlier versions"]);
    point_at("old/{date}/");
    run_job(w, "j", DAY_1, &[]).is("unchanged");
    w.run(&["status", "--check"]).exits(0);
    point_at("new/{date}/");
    run_job(w, "j", DAY_1, &["--allow", "moved"]).publishes(&[("added", 1), ("removed", 1)]);
    assert_eq!(w.table(), ["1|corrected"]);
}

fn a_file_that_moves_within_its_source_loads_once(w: &World) {
    let rename = |old: &str, new: &str| {
        w.remove(old);
        w.put(new, "id,name\n1,a\n");
        w.import_undated("in", &["--on-change", "add"])
    };
    w.put("in/a.csv", "id,name\n1,a\n");
    w.import_undated("in", &[]).is("published");
    rename("in/a.csv", "in/archive/a.csv").exits(0);
    rename("in/archive/a.csv", "in/b.csv").is("held").says(&["--allow moved"]);
    assert_eq!(w.count("t"), 1);
}

fn a_table_that_a_consumer_empties_is_held(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.sql("DELETE FROM t");
    w.import("append", DAY_1, &[]).is("held").says(&["is empty", "--reload", "--allow emptied"]);
    w.load("append", DAY_2, &["id,name\n2,b\n"], &[]).is("held");
    w.run(&["status", "--check"]).exits(1);
    w.import("append", DAY_1, &["--reload"]).publishes(&[("added", 1)]);

    configure(w, &[("t", "{date}/", "table = 't'\nmode = 'append'\nallow = ['emptied']")]);
    for expected in [&["2|b"][..], &[]] {
        w.sql("DELETE FROM t");
        run_job(w, "t", "2027-01-01..2027-01-02", &[]).exits(0);
        assert_eq!(w.table(), expected);
    }
    w.run(&["status", "--check"]).exits(0);
}

fn months() -> Vec<u8> {
    let mut book = rust_xlsxwriter::Workbook::new();
    for (id, month) in [(1, "Jan"), (2, "Feb"), (3, "Mar")] {
        let sheet = book.add_worksheet().set_name(month).unwrap();
        sheet.write_row(0, 0, ["id", "name"]).and_then(|sheet| sheet.write(1, 0, id)?.write(1, 1, month)).unwrap();
    }
    book.save_to_buffer().unwrap()
}

fn another_sheet_is_held_and_another_jobs_sheet_is_independent(w: &World) {
    w.put("book.xlsx", months());
    let sheet = |sheet: &str, flags: &[&str]| w.import_undated("book.xlsx", &[&["--sheet", sheet], flags].concat());
    sheet("Jan", &[]).is("published");
    sheet("Feb", &[]).is("held").says(&["another sheet", "--on-change"]);
    sheet("Feb", &["--reload"]).is("held");
    sheet("Feb", &["--on-change", "replace"]).publishes(&[("added", 1), ("removed", 1)]);
    sheet("Jan", &["--on-change", "add"]).publishes(&[("added", 1)]);
    sheet("feb", &[]).is("unchanged");
    sheet("Jan", &["--reload"]).publishes(&[("added", 1), ("removed", 1)]);
    assert_eq!(w.table(), ["1|Jan", "2|Feb"]);

    let jobs = [
        ("march", "book.xlsx", "table = 't'\nsheet = 'Mar'"),
        ("january", "book.xlsx", "table = 't'\nsheet = 'Jan'"),
        ("first", "book.xlsx", "table = 't'\nsheet = '1'"),
    ];
    configure(w, &jobs);
    for (job, outcome) in [("march", "published"), ("march", "unchanged"), ("january", "unchanged"), ("first", "held")]
    {
        w.run(&["import", "--job", job, "--json"]).is(outcome);
    }
    assert_eq!(w.table(), ["1|Jan", "2|Feb", "3|Mar"]);

    for month in ["Mar", "Jan", "Mar"] {
        sheet(month, &["--mode", "replace", "--allow", "shrink,job"]).is("published");
        assert_eq!(w.rows("SELECT name FROM t"), [month]);
    }
}

fn two_jobs_upsert_their_own_columns_of_one_file(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, stock int, price int)");
    w.deliver(DAY_1, &["id,stock,price\n1,5,70\n"]);
    let job = |column| format!("table = 't'\nmode = 'upsert'\nselect = 'SELECT id, {column} FROM {{rows}}'");
    configure(w, &[("stock", "{date}/", &job("stock")), ("price", "{date}/", &job("price"))]);
    for outcome in ["published", "unchanged"] {
        ["stock", "price"].into_iter().for_each(|job| drop(run_job(w, job, DAY_1, &[]).is(outcome)));
    }
    assert_eq!(w.rows("SELECT * FROM t"), ["1|5|70"]);
}

fn a_second_job_does_not_replace_the_firsts_rows(w: &World) {
    w.sql("CREATE TABLE t (id int, name text, region text)");
    w.deliver("eu/2027-01-01", &["id,name\n1,eu\n"]);
    w.deliver("us/2027-01-01", &["id,name\n2,us\n"]);
    let (plain, scoped) = ("table = 't'\nmode = 'replace'", "table = 't'\nmode = 'replace'\nscope = { region = 'us' }");
    configure(
        w,
        &[
            ("eu", "eu/{date}/", plain),
            ("renamed", "eu/{date}/", plain),
            ("us", "us/{date}/", plain),
            ("some", "eu/{date}/", "table = 't'\nmode = 'replace'\nfiles = 'part-*'"),
            ("scoped", "us/{date}/", scoped),
        ],
    );
    run_job(w, "eu", DAY_1, &[]).is("published");
    run_job(w, "renamed", DAY_1, &[]).is("unchanged");
    run_job(w, "us", DAY_1, &[]).is("held").says(&["another job", "--allow job"]);
    run_job(w, "some", DAY_1, &[]).is("held").says(&["another job"]);
    run_job(w, "scoped", DAY_1, &[]).publishes(&[("added", 1)]);
    assert_eq!(w.table(), ["1|eu", "2|us"]);
}

fn a_drop_that_was_undone_stays_withdrawn(w: &World) {
    let cron = || w.import("replace", "2027-01-01..2027-01-03", &[]).exits(0);
    for (date, name) in [(DAY_1, "good"), (DAY_2, "bad"), (DAY_3, "worse")] {
        w.deliver(date, &[&numbered(1..2, name)]);
    }
    cron();
    w.import("replace", DAY_1, &["--allow", "older"]).is("published");
    assert_eq!(w.status()["drops"][0]["state"], "withdrawn");
    w.deliver(DAY_2, &[&numbered(1..2, "bad")]);
    cron();
    w.import("replace", DAY_3, &["--reload"]).is("withdrawn");
    w.deliver("copy/2027-01-03", &[&numbered(1..2, "worse")]);
    w.import_undated("copy/{date}/", &["--mode", "replace", "--date", DAY_3]).is("withdrawn");
    assert_eq!(w.table(), ["1|good"]);
    w.run(&["status", "--check"]).exits(0);

    w.deliver(DAY_2, &[&numbered(1..2, "mended")]);
    cron();
    assert_eq!(w.table(), ["1|mended"]);
    lift(w, w.import("replace", DAY_3, &[]).is("withdrawn").says(&["--allow withdrawn"])).is("published");
    assert_eq!(w.table(), ["1|worse"]);
}

fn a_missing_part_is_held_despite_a_marker(w: &World) {
    let deliver = |date: &str, parts: &[(u32, std::ops::Range<u32>)]| {
        parts.iter().for_each(|(number, ids)| w.put(&format!("{date}/part-{number}.csv"), numbered(ids.clone(), "a")));
        w.load("replace", date, &[], &[])
    };
    deliver(DAY_1, &[(1, 0..10), (2, 10..20), (3, 20..30)]).is("published");
    deliver(DAY_2, &[(1, 0..10), (3, 20..30)]).is("held").says(&["2 parts with 20 rows", "--allow parts"]);
    assert_eq!(w.count("t"), 30);
    deliver(DAY_3, &[(1, 0..15), (3, 15..29)]).publishes(&[("unchanged", 29), ("removed", 1)]);
}

fn allow_covers_the_version_that_was_shown(w: &World) {
    w.load("replace", DAY_1, &[&numbered(0..1000, "a")], &[]).is("published");
    let held = w.load("replace", DAY_2, &[&numbered(0..450, "a")], &[]).is("held");
    w.deliver(DAY_2, &[&numbered(0..2, "a")]);
    let held = lift(w, held).is("held").says(&["to 2", "have changed"]);
    assert_eq!(w.count("t"), 1000);
    lift(w, held).publishes(&[("unchanged", 2), ("removed", 998)]);
}

fn corrected_parts_share_one_delete_and_fail_together(w: &World) {
    let deliver = |name: &str, bad: &[u32]| {
        let part = |index: u32| numbered(index..index + 1, name) + if bad.contains(&index) { "x,y,z\n" } else { "" };
        let parts: Vec<_> = (0..30).map(part).collect();
        w.load("append", DAY_1, &parts.iter().map(String::as_str).collect::<Vec<_>>(), &[])
    };
    deliver("first", &[]).is("published");
    deliver("second", &[3, 20]).is("failed").says(&["part-3.csv", "part-20.csv"]);
    assert_eq!((w.count("t WHERE name = 'first'"), w.count("t")), (30, 30));
    if w.engine == Engine::Postgres {
        w.sql(
            "CREATE TABLE deletes (n int); CREATE FUNCTION count_delete() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO deletes VALUES (1); RETURN NULL; END';
             CREATE TRIGGER counted AFTER DELETE ON t FOR EACH STATEMENT EXECUTE FUNCTION count_delete()",
        );
    }
    deliver("the third", &[]).publishes(&[("added", 30), ("removed", 30)]);
    assert_eq!(w.count("deletes"), u64::from(w.engine == Engine::Postgres));
}

fn a_rerun_with_fewer_parts_waits_for_on_change(w: &World) {
    for (date, is_seen_halfway) in [(DAY_1, false), (DAY_2, true)] {
        w.load("append", date, &["id,name\n1,a\n", "id,name\n2,b\n"], &[]).is("published");
        // A file's time may be a few milliseconds behind the clock.
        std::thread::sleep(std::time::Duration::from_millis(20));
        w.deliver(date, &["id,name\n1,a\n2,b\n"]);
        if is_seen_halfway {
            w.import("append", date, &[]).is("published");
        }
        w.remove(&format!("{date}/part-1.csv"));
        w.import("append", date, &[]).is("held").says(&["part-1.csv vanished", "--on-change"]);
        w.import("append", date, &["--on-change", "replace"]).is("published");
        w.import("append", date, &[]).is("unchanged");
    }
    assert_eq!(w.table(), ["1|a", "1|a", "2|b", "2|b"]);
}

fn shards_that_reload_in_turn_publish(w: &World) {
    w.load("replace", DAY_1, &["id,name\n1,NA\n", "id,name\n2,NA\n"], &[]).is("published");
    for (shard, outcome) in [("0/2", "loaded"), ("1/2", "published")] {
        w.import("replace", DAY_1, &["--reload", "--nulls", "NA", "--shard", shard]).is(outcome);
    }
    assert_eq!(w.table(), ["1|NULL", "2|NULL"]);
}

fn going_back_also_withdraws_the_drops_that_were_passed_over(w: &World) {
    for (date, outcome) in [(DAY_1, "published"), (DAY_3, "published"), (DAY_2, "superseded")] {
        w.load("replace", date, &[&numbered(1..2, &format!("of {date}"))], &[]).is(outcome);
    }
    w.import("replace", DAY_1, &["--allow", "older"]).is("published");
    for _ in 0..2 {
        w.import("replace", "2027-01-01..2027-01-03", &[]).is("unchanged");
    }
    w.load("replace", DAY_2, &["id,name\n1,mended\n"], &[]).is("published");
}

fn a_file_that_changed_as_it_moved_is_held(w: &World) {
    for (source, rows, outcome) in [("old/a.csv", 1, "published"), ("new/a.csv", 2, "held")] {
        w.put(source, numbered(0..rows, "a"));
        configure(w, &[("j", source, "table = 'undated'")]);
        w.run(&["import", "--job", "j", "--json"]).is(outcome);
    }
    w.run(&["import", "--job", "j", "--allow", "moved", "--on-change", "replace"]).exits(0);
    assert_eq!(w.count("undated"), 2);

    w.put("plain/2027-01-01/a.csv", "id,name\n1,a\n");
    append_from(w, "plain", &[]).is("published");
    w.remove("plain/2027-01-01/a.csv");
    w.put("packed/2027-01-01/a.csv.gz", gzip("id,name\n1,a\n"));
    append_from(w, "packed", &[]).is("held").says(&["--allow moved"]);
    append_from(w, "packed", &["--allow", "moved", "--on-change", "replace"]).is("published");
    assert_eq!(w.table(), ["1|a"]);
}

fn two_tables_that_exchange_their_names_are_held(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.deliver(DAY_2, &["id,name\n2,b\n"]);
    import_into(w, "u", "append", DAY_2, &[]).is("published");
    w.sql("ALTER TABLE t RENAME TO x; ALTER TABLE u RENAME TO t; ALTER TABLE x RENAME TO u");
    lift(w, w.import("append", DAY_2, &[]).is("held").says(&["--renamed-from"])).is("unchanged");
    w.import("append", DAY_2, &["--renamed-from", "u"]).is("unchanged");
    import_into(w, "u", "append", DAY_1, &["--renamed-from", "t"]).is("unchanged");
    assert_eq!([w.table(), w.rows("SELECT id, name FROM u")], [["2|b"], ["1|a"]]);
}

fn a_table_that_went_missing_is_known_when_it_turns_up(w: &World) {
    w.deliver(DAY_1, &["id,name\n1,old\n"]);
    w.load("append", DAY_2, &["id,name\n1,new\n"], &[]).is("published");
    w.import("append", DAY_1, &[]).is("published");
    w.sql("ALTER TABLE t RENAME TO away");
    w.import("append", DAY_2, &["--reload"]).publishes(&[("added", 1)]);
    w.sql("DROP TABLE t; ALTER TABLE away RENAME TO t");
    lift(w, w.import("append", DAY_1, &[]).is("held").says(&["t~missing"])).is("unchanged");
    assert_eq!(w.count("t"), 2);

    import_into(w, "keyed", "upsert", DAY_2, &["--key", "id"]).is("published");
    w.sql("ALTER TABLE keyed RENAME TO renamed");
    import_into(w, "keyed", "upsert", DAY_2, &["--key", "id"]).is("published");
    import_into(w, "renamed", "upsert", DAY_1, &[]).publishes(&[("duplicate", 1)]);
}

fn a_table_that_was_restored_gets_the_rows_it_lacks(w: &World) {
    for (mode, flags, expected) in [("append", &["--reload"][..], 2), ("replace", &[], 1)] {
        let (table, backup) = (format!("{mode}_t"), format!("{mode}_backup"));
        w.deliver(DAY_1, &["id,name\n1,a\n"]);
        w.deliver(DAY_2, &["id,name\n2,b\n"]);
        import_into(w, &table, mode, DAY_1, &[]).is("published");
        // MySQL knows a table by the second in which it was made.
        std::thread::sleep(std::time::Duration::from_millis(if w.engine.is_mysql() { 1100 } else { 0 }));
        w.sql(&format!("CREATE TABLE {backup} AS SELECT * FROM {table}"));
        import_into(w, &table, mode, DAY_2, &[]).is("published");
        w.sql(&format!("DROP TABLE {table}; ALTER TABLE {backup} RENAME TO {table}"));
        if mode == "append" {
            import_into(w, &table, mode, DAY_2, &[]).is("held").says(&["appended last", "2027-01-02/part-0.csv"]);
        }
        import_into(w, &table, mode, DAY_2, flags).is("published");
        import_into(w, &table, mode, "2027-01-01..2027-01-02", &[]).is("unchanged");
        assert_eq!((w.count(&table), w.count(&format!("{table} WHERE id = 2"))), (expected, 1));
    }
}

fn a_drained_table_is_followed_through_a_rename(w: &World) {
    let drained = ["--allow", "emptied"];
    w.load("append", DAY_1, &["id,name\n1,a\n"], &drained).is("published");
    w.sql("DELETE FROM t");
    w.import("append", DAY_1, &drained).is("unchanged");
    w.sql("ALTER TABLE t RENAME TO u");
    import_into(w, "u", "append", DAY_1, &drained).is("unchanged");
}

fn every_scope_of_an_emptied_table_is_due_again(w: &World) {
    let scoped = ["--scope", "dt={date}"];
    [DAY_1, DAY_2].iter().for_each(|date| drop(w.load("replace", date, &["id,name\n1,a\n"], &scoped).is("published")));
    w.sql("DELETE FROM t");
    w.import("replace", DAY_2, &scoped).is("published");
    assert_eq!(w.status()["drops"][1]["state"], "incomplete");
}

/// Gives the URL of a second way into the world's database, whose own tables lie elsewhere, and the table's full name.
fn second_home(w: &World, can_read_first: bool) -> (String, String) {
    let (other, first) = (format!("{}_b", w.name), &w.name);
    let url = w.url.replace("importer:", &format!("{}:", &other[20..]));
    let user = &other[20..];
    if w.engine == Engine::Postgres {
        let readable = if can_read_first {
            "GRANT USAGE ON SCHEMA importer TO PUBLIC; GRANT SELECT ON ALL TABLES IN SCHEMA importer TO PUBLIC"
        } else {
            ""
        };
        w.sql(&format!(
            "CREATE ROLE \"{user}\" LOGIN PASSWORD 'importer-password'; CREATE SCHEMA AUTHORIZATION \"{user}\";
             GRANT ALL ON public.t TO \"{user}\"; {readable}"
        ));
        return (url, "public.t".into());
    }
    let (rights, tables) = ("SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER", if can_read_first { "*" } else { "t" });
    w.sql(&format!(
        "CREATE DATABASE {other}; CREATE USER '{user}'@'127.0.0.1' IDENTIFIED BY 'importer-password';
         GRANT {rights}, CREATE TEMPORARY TABLES ON {other}.* TO '{user}'@'127.0.0.1';
         GRANT {rights} ON {first}.{tables} TO '{user}'@'127.0.0.1'"
    ));
    (format!("{url}_b"), format!("{first}.t"))
}

#[test]
#[ignore = "needs servers"]
fn one_table_has_one_ledger() {
    for engine in [Engine::Postgres, Engine::MySql, Engine::MariaDb] {
        for can_read_first in [true, false] {
            let w = &World::local(engine);
            w.sql(w.pick("CREATE SCHEMA AUTHORIZATION importer", "DO 0", ""));
            w.sql("CREATE TABLE t (id int, name text)");
            w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
            let (url, table) = second_home(w, can_read_first);
            import_into(w, &table, "append", DAY_1, &["--to", &url])
                .is("held")
                .says(&["two ledgers", "--allow ledger"]);
            w.load("append", DAY_2, &["id,name\n2,b\n"], &[]).publishes(&[("added", 1)]);
            w.deliver(DAY_3, &["id,name\n3,c\n"]);
            import_into(w, &table, "append", DAY_3, &["--to", &url, "--allow", "ledger"]).publishes(&[("added", 1)]);
            assert_eq!(w.count("t"), 3);
        }
    }
}

#[test]
#[ignore = "needs servers"]
fn a_ledger_that_the_tables_own_user_cannot_see_is_noticed() {
    for engine in [Engine::Postgres, Engine::MySql, Engine::MariaDb] {
        let w = &World::local(engine);
        w.sql("CREATE TABLE t (id int, name text)");
        w.deliver(DAY_1, &["id,name\n1,a\n"]);
        w.sql(w.pick("CREATE SCHEMA AUTHORIZATION importer", "DO 0", ""));
        let (url, table) = second_home(w, true);
        import_into(w, &table, "append", DAY_1, &["--to", &url]).is("published");
        w.import("append", DAY_1, &[]).is("held").says(&["two ledgers"]);
    }
}

#[test]
fn rows_of_a_ledger_that_was_lost_are_not_appended_again() {
    let w = &World::local(Engine::Sqlite);
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.sql("DELETE FROM bucketload_drops; DELETE FROM bucketload_parts");
    w.import("append", DAY_1, &[]).is("held").says(&["no record of"]);
}

#[test]
#[ignore = "needs servers"]
fn a_wait_for_another_process_is_logged_and_ends() {
    for (engine, locked, reason) in [
        (Engine::Postgres, "bucketload_tables", "another process is publishing"),
        (Engine::MariaDb, "bucketload_parts", "another process is at work"),
    ] {
        let w = &World::local(engine);
        w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
        let mut other = w.connect();
        block_on(async { other.begin().await.and(other.query(&format!("SELECT 1 FROM {locked} FOR UPDATE")).await) })
            .unwrap();
        w.load("append", DAY_1, &["id,name\n1,corrected\n"], &["--timeout", "1s"])
            .is("failed")
            .says(&[&format!("waiting: {reason}"), "without progress"]);
        block_on(other.rollback());
        w.import("append", DAY_1, &[]).publishes(&[("added", 1), ("removed", 1)]);
    }
}
