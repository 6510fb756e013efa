//! Another `member` of a zip means other rows of the same file.

use crate::support::*;

on_every_database!(local: two_jobs_on_one_zip_are_independent, another_member_is_not_unchanged);

fn put_bill(w: &World) {
    w.put("bill.zip", zip(&[("orders.csv", b"id,name\n1,a\n"), ("refunds.csv", b"id,name\n2,b\n")]));
}

fn two_jobs_on_one_zip_are_independent(w: &World) {
    for settings in ["mode = 'append'", "mode = 'upsert'\nkey = 'id'"] {
        let w = &World::local(w.engine);
        put_bill(w);
        let job = |(name, member)| {
            format!(
                "[jobs.{name}]\nsource = '{}'\ntable = 't'\nmember = '{member}'\n{settings}\n",
                w.source("bill.zip")
            )
        };
        let jobs = [("a", "*order*"), ("b", "*refund*"), ("all", "*.csv")].map(job).concat();
        std::fs::write(w.folder.path().join("bucketload.toml"), jobs).unwrap();
        let run = |job| w.run(&["import", "--job", job, "--json"]);
        run("a").publishes(&[("added", 1)]);
        run("b").publishes(&[("added", 1)]);
        run("a").is("unchanged");
        run("b").is("unchanged");
        if settings.contains("append") {
            run("all").is("failed").says(&["orders.csv", "*order*", "--on-change add"]);
        }
        assert_eq!(w.table(), ["1|a", "2|b"]);
    }
}

fn another_member_is_not_unchanged(w: &World) {
    put_bill(w);
    let import = |member| w.import_undated("bill.zip", &["--mode", "replace", "--member", member]);
    import("orders.csv").is("published");
    import("refunds.csv").publishes(&[("added", 1), ("removed", 1)]);
    import("orders.csv").is("published");
    assert_eq!(w.table(), ["1|a"]);
}
