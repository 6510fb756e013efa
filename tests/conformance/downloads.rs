//! A part is one version of a file, read to its end, whatever the bucket does.

use crate::support::*;

on_every_database!(bucket:
    a_cut_download_resumes_even_at_a_line_end,
    a_file_overwritten_between_two_reads_gives_only_its_new_rows,
    a_failed_page_fails_the_listing,
    oss_is_asked_by_host_name_and_pages_by_a_hundred,
    a_file_in_cold_storage_is_a_failed_part,
    a_large_staged_part_resumes_from_its_checkpoint,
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
