//! A part is one version of a file, read to its end, whatever the bucket does.

use crate::support::*;

on_every_database!(local: a_low_limit_on_open_files_is_kept_to_in_a_folder);
on_every_database!(bucket:
    a_cut_download_resumes_even_at_a_line_end,
    a_file_overwritten_between_two_reads_gives_only_its_new_rows,
    a_failed_page_fails_the_listing,
    oss_is_asked_by_host_name_and_pages_by_a_hundred,
    a_file_in_cold_storage_is_a_failed_part,
    a_large_staged_part_resumes_from_its_checkpoint,
    a_low_limit_on_open_files_is_kept_to,
    a_file_is_fetched_as_it_is_stored,
    a_refusal_is_shown_in_the_stores_own_words,
    a_public_bucket_needs_no_credentials,
    a_fresh_signature_is_the_same_part,
    two_links_in_one_list_are_two_parts,
    a_link_keeps_the_part_that_format_1_gave_it,
);

fn a_cut_download_resumes_even_at_a_line_end(w: &World) {
    let part = numbered(1000..2000, "a");
    let line_end = "id,name\n".len() + 500 * "1000,a\n".len();
    for (fault, date) in
        [(Fault::Cut(line_end), DAY_1), (Fault::CutCleanly(line_end), DAY_2), (Fault::Stall(line_end), DAY_3)]
    {
        w.front().fail("part-0.csv", fault, 1);
        w.front().fail("part-0.csv", Fault::Refuse(503, "SlowDown"), 1);
        w.front().fail("part-0.csv", Fault::Refuse(400, "ExpiredToken"), 1);
        w.load("append", date, &[&part], &["--timeout", "2s"]).publishes(&[("added", 1000)]);
        assert_eq!(w.front().requests(&format!("range: bytes={line_end}-")).len(), 3);
        w.front().take_downloads();
    }
    assert_eq!(w.rows("SELECT count(*), count(DISTINCT id) FROM t"), ["3000|1000"]);
}

fn a_file_overwritten_between_two_reads_gives_only_its_new_rows(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    w.deliver(DAY_1, &[&numbered(0..100_000, "old")]);
    w.front().fail("part-0.csv", Fault::Cut(800_000), 1);
    w.front().fail("range: bytes", Fault::Refuse(503, "SlowDown"), usize::MAX);
    let running = Running::start(&mut w.importing("append", DAY_1, &["--retries", "20"]));
    eventually("it tries to resume", || !w.front().requests("range: bytes").is_empty());
    w.deliver(DAY_1, &[&numbered(0..100_000, "new")]);
    w.front().heal();
    running.finish().publishes(&[("added", 100_000)]);
    assert_eq!(w.rows("SELECT name, count(*) FROM t GROUP BY name"), ["new|100000"]);
}

fn deliver_one_row_parts(w: &World, count: u32) {
    let parts: Vec<_> = (0..count).map(|id| numbered(id..id + 1, "a")).collect();
    w.deliver(DAY_1, &parts.iter().map(String::as_str).collect::<Vec<_>>());
}

fn a_failed_page_fails_the_listing(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    deliver_one_row_parts(w, 1001);
    w.front().fail("continuation-token", Fault::Refuse(500, "InternalError"), usize::MAX);
    w.import("replace", DAY_1, &["--retries", "2"]).is("failed").says(&["listing"]);
    assert_eq!(w.front().take_downloads().len(), 0);
    w.front().heal();
    w.import("replace", DAY_1, &[]).publishes(&[("added", 1001)]);
}

fn a_low_limit_on_open_files_is_kept_to(w: &World) {
    deliver_one_row_parts(w, 400);
    let source = w.source(&format!("{DAY_1}/"));
    let script = format!("ulimit -n 64 && exec \"$0\" import {source} --table t --parallel 2 --retries 1 --json -v");
    let mut shell = w.prepare(std::process::Command::new("sh"), &["-c", &script, env!("CARGO_BIN_EXE_bucketload")]);
    Running::start(&mut shell).finish().publishes(&[("added", 400)]).never_says("open files");
}

fn a_low_limit_on_open_files_is_kept_to_in_a_folder(w: &World) {
    a_low_limit_on_open_files_is_kept_to(w);
}

fn oss_is_asked_by_host_name_and_pages_by_a_hundred(w: &World) {
    deliver_one_row_parts(w, 101);
    w.store().make_public();
    w.front().act_as_oss();
    w.front().fail("part-7.csv", Fault::Cut(9), 1);
    w.front().fail("part-7.csv", Fault::IgnoreRange, 1);
    let source = format!("oss://{}/{{date}}/", w.name);
    // The front is the proxy, so the name is never looked up.
    let mut command = w.command(&[
        "import",
        &source,
        "--endpoint",
        "http://oss-cn-hangzhou.test",
        "--date",
        DAY_1,
        "--table",
        "t",
        "--mode",
        "append",
        "--json",
    ]);
    Running::start(command.env("HTTP_PROXY", &w.front().url)).finish().publishes(&[("added", 101)]);
    assert_eq!(
        w.front().requests("").len(),
        w.front().requests(&format!("GET http://{}.oss-cn-hangzhou.test/", w.name)).len()
    );
    assert_eq!(
        (w.front().requests("list-type").len(), w.rows("SELECT name FROM t WHERE id = 7")),
        (2, vec!["a".into()])
    );

    // The same files, with their ETags in lower case.
    let mut direct = w.importing("append", DAY_1, &[]);
    Running::start(direct.env("AWS_ENDPOINT_URL", setting("AWS_ENDPOINT_URL"))).finish().is("unchanged");
}

fn a_file_in_cold_storage_is_a_failed_part(w: &World) {
    w.front().fail("part-1.csv", Fault::Refuse(403, "InvalidObjectState"), usize::MAX);
    w.load("append", DAY_1, &["id,name\n1,a\n", "id,name\n2,b\n"], &[])
        .is("failed")
        .says(&["part-1.csv", "cold storage"]);
    assert_eq!((w.table(), w.front().requests("part-1.csv").len()), (vec!["1|a".into()], 1));
    assert!(w.status()["drops"][0]["parts"][0]["error"].as_str().unwrap().contains("cold storage"));
}

fn a_large_staged_part_resumes_from_its_checkpoint(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    let mut random = fastrand::Rng::with_seed(1);
    let rows: String = (0..20_000)
        .map(|id| {
            format!("{},\"{:x}\r\n王\"\r\n", if id % 5000 == 7 { "x".into() } else { id.to_string() }, random.u64(..))
        })
        .collect();
    let plain = format!("\u{feff}id,name\r\n{rows}").into_bytes();
    for (date, bytes, resumes_by_range) in [(DAY_1, gzip(&plain), false), (DAY_2, plain, true)] {
        w.put(&format!("{date}/part"), &bytes);
        w.put(&format!("{date}/_SUCCESS"), "");
        w.front().fail("/part?", Fault::Cut(bytes.len() * 3 / 4), 1);
        let flags = ["--checkpoint", "64KiB", "--retries", "1", "--max-rejects", "4"];
        w.import("replace", date, &flags).is("failed");
        let kept = w.status()["drops"][0]["parts"][0]["rows_read"].as_u64().unwrap();
        assert!((10_000..15_500).contains(&kept), "{kept} rows were kept");
        w.import("replace", date, &flags)
            .publishes(&[("rejected", 4), (if resumes_by_range { "unchanged" } else { "added" }, 19_996)]);
        assert_eq!(w.front().requests("range: bytes").len(), usize::from(resumes_by_range));
        let rejects = w.run(&["rejects", "t", "--json"]).json();
        assert_eq!(
            rejects["rejects"]
                .as_array()
                .unwrap()
                .iter()
                .map(|reject| reject["row"].as_u64().unwrap())
                .collect::<Vec<_>>(),
            [9, 5009, 10_009, 15_009]
        );
    }
}

/// Imports unsigned links to a public bucket, each a key with a query.
fn import_links(w: &World, date: &str, links: &[&str]) -> Ran {
    w.store().make_public();
    let links: String = links.iter().map(|link| format!("{}/{}/{link}\n", w.front().url, w.name)).collect();
    std::fs::write(w.folder.path().join("links"), links).unwrap();
    w.run(&["import", "--links", "links", "--table", "t", "--date", date, "--json"])
}

fn a_file_is_fetched_as_it_is_stored(w: &World) {
    w.put("in/stored.csv", gzip(numbered(0..1000, "a")));
    w.put("in/plain.csv", numbered(1000..2000, "a"));
    w.front().fail("stored.csv", Fault::Unpack, usize::MAX);
    w.front().fail("plain.csv", Fault::Pack, usize::MAX);
    w.import_undated("in/", &[]).publishes(&[("added", 2000)]);
    // GCS changes the header on its way, so it must not be signed.
    assert_eq!(w.front().requests("SignedHeaders=accept-encoding").len(), 0);

    w.put("linked/stored.csv", gzip(numbered(2000..3000, "a")));
    w.put("linked/plain.csv", numbered(3000..4000, "a"));
    import_links(w, DAY_1, &["linked/stored.csv", "linked/plain.csv"]).publishes(&[("added", 2000)]);
    assert_eq!(w.count("(SELECT DISTINCT id FROM t) AS ids"), 4000);
}

fn a_refusal_is_shown_in_the_stores_own_words(w: &World) {
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    w.front().fail("list-type", Fault::Deny("PathStyleDomainForbidden", "Use virtual-styled domains"), 1);
    w.import("append", DAY_1, &[]).is("failed").says(&["virtual-styled", "--path-style=false"]).never_says("s3:List");
    let reason = "User: ann is not authorized to perform: kms:Decrypt on resource: key/1";
    w.front().fail("part-0.csv", Fault::Deny("AccessDenied", reason), usize::MAX);
    w.import("append", DAY_1, &[]).is("failed").says(&[reason, "credentials kms:Decrypt"]).never_says("s3:GetObject");
}

fn a_public_bucket_needs_no_credentials(w: &World) {
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    let import = || {
        let mut command = w.importing("append", DAY_1, &[]);
        Running::start(command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY")).finish()
    };
    import().is("failed").says(&["no credentials", "not public"]);
    w.store().make_public();
    import().publishes(&[("added", 1)]);
}

fn a_fresh_signature_is_the_same_part(w: &World) {
    w.put("a.csv", "id,name\n1,a\n");
    w.put("b.csv", "id,name\n2,b\n");
    let signed = |time: u32| {
        [format!("a.csv?X-Tos-Date={time}&X-Tos-Signature={time}"), format!("b.csv?e=180000000{time}&token=key:{time}")]
    };
    let ([a1, b1], [a2, b2]) = (signed(1), signed(2));
    import_links(w, DAY_1, &[&a1, &b1]).publishes(&[("added", 2)]);
    import_links(w, DAY_1, &[&b2, &a2, &a1]).is("unchanged");
}

fn a_link_keeps_the_part_that_format_1_gave_it(w: &World) {
    w.put("a.csv", "id,name\n1,a\n");
    // Without its token, the link is recorded as format 1 recorded it with one.
    import_links(w, DAY_1, &["a.csv?e=1800000001"]).publishes(&[("added", 1)]);
    import_links(w, DAY_2, &["a.csv?e=1800000001&token=key:1"]).exits(0);
    import_links(w, DAY_1, &["a.csv?e=1800000002&token=key:2"]).is("unchanged");
    assert_eq!(w.table(), ["1|a"]);
}

fn two_links_in_one_list_are_two_parts(w: &World) {
    w.put("get", "id,name\n1,a\n");
    import_links(w, DAY_1, &["get?token=1", "get?token=2", "get?token=1"]).publishes(&[("added", 2)]);
    import_links(w, DAY_1, &["get?token=4", "get?token=3"]).is("unchanged");
    assert_eq!(w.table(), ["1|a", "1|a"]);
}
