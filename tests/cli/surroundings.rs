//! Each of these works, or fails at once with the cause and the remedy.

use crate::support::*;

on_every_database!(local: a_full_temporary_disk_is_named);

const SERVERS: [Engine; 3] = [Engine::Postgres, Engine::MySql, Engine::MariaDb];

#[test]
#[ignore = "needs servers"]
fn a_missing_privilege_or_a_wrong_password_is_named() {
    for w in SERVERS.map(World::local) {
        w.sql("CREATE TABLE t (id int, name text)");
        w.sql(w.pick(
            "REVOKE INSERT ON t FROM importer",
            &format!("REVOKE CREATE ON {}.* FROM importer@'127.0.0.1'", w.name),
            "",
        ));
        w.load("replace", DAY_1, &["id,name\n1,a\n"], &[])
            .is("failed")
            .says(&["denied", "Grant"])
            .never_says("trying again");
        let wrong = w.url.replace("importer:importer-password", "nobody:hunter2");
        w.import("replace", DAY_1, &["--to", &wrong, "-v"])
            .is("failed")
            .says(&["Check the user"])
            .never_says("hunter2");
        w.import("replace", DAY_1, &["--to", &wrong.replace("hunter2", "12/hunter2")]).exits(2).never_says("hunter2");
    }
}

#[test]
#[ignore = "needs servers"]
fn a_read_only_database_is_named_and_still_shows_status() {
    let w = World::local(Engine::Postgres);
    w.load("replace", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.sql(&format!("ALTER DATABASE {} SET default_transaction_read_only = on", w.name));
    w.load("replace", DAY_2, &["id,name\n2,b\n"], &[])
        .is("failed")
        .says(&["read-only", "primary"])
        .never_says("trying again");
    assert_eq!(w.status()["drops"][0]["date"], DAY_1);
}

#[test]
#[ignore = "needs servers"]
fn a_transaction_pooler_carries_every_mode() {
    let mut w = World::local(Engine::Postgres);
    let mut pooled = url::Url::parse(&w.url).unwrap();
    pooled.set_port(setting("LOCALSTACK_PGBOUNCER_PORT").parse().ok()).unwrap();
    w.url = pooled.into();
    w.load("append", DAY_1, &[&numbered(0..9, "a"), &numbered(9..20, "a")], &[]).publishes(&[("added", 20)]);
    w.load("upsert", DAY_2, &[&numbered(19..21, "b")], &["--key", "id", "--select", "SELECT * FROM {rows}"])
        .publishes(&[("added", 1), ("updated", 1)]);
    w.load("replace", DAY_3, &[&numbered(0..15, "a")], &["--changes"]).publishes(&[("unchanged", 15), ("removed", 6)]);
}

#[test]
#[ignore = "needs servers"]
fn tls_is_checked_to_the_database_and_the_bucket() {
    let certificate = format!("{}/public.crt", setting("LOCALSTACK_STATE"));
    let w = World::local(Engine::Postgres);
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    w.import("replace", DAY_1, &["--to", &format!("{}?sslmode=verify-full", w.url)]).is("failed").says(&["TLS"]);
    w.import("replace", DAY_1, &["--to", &format!("{}?sslmode=verify-full&sslrootcert={certificate}", w.url)])
        .is("published");
    let w = World::local(Engine::MySql);
    w.load("replace", DAY_1, &["id,name\n1,a\n"], &["--to", &format!("{}?ssl-mode=REQUIRED", w.url)]).is("published");

    // Only a request that got through the handshake can learn that the bucket is missing.
    let import = || {
        w.command(&[
            "import",
            "s3://no-such/x/",
            "--table",
            "t",
            "--retries",
            "1",
            "--endpoint",
            &setting("LOCALSTACK_MINIO_TLS"),
        ])
    };
    Running::start(&mut import()).finish().exits(1).says(&["certificate"]);
    Running::start(import().env("SSL_CERT_FILE", &certificate)).finish().exits(1).says(&["NoSuchBucket"]);
}

#[test]
#[ignore = "needs servers"]
fn a_wrong_key_region_or_endpoint_is_named() {
    let w = World::bucket(Engine::Sqlite);
    let with = |name: &str, value: &str| {
        Running::start(w.importing("replace", DAY_1, &["--retries", "2", "-v"]).env(name, value)).finish().is("failed")
    };
    with("AWS_SECRET_ACCESS_KEY", "hunter2")
        .says(&["SignatureDoesNotMatch", "AWS_SECRET_ACCESS_KEY"])
        .never_says("hunter2");
    with("AWS_ACCESS_KEY_ID", "").says(&["no credentials"]);
    assert_eq!(w.front().requests("").len(), 2);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    with("AWS_ENDPOINT_URL", &format!("http://{closed}")).says(&["refused", "Check the endpoint"]);
    w.front().fail("list-type", Fault::Refuse(400, "AuthorizationHeaderMalformed"), 1);
    with("AWS_REGION", "eu-west-1").says(&["--region"]);
    w.front().fail("list-type", Fault::Refuse(403, "AccessDenied"), 1);
    with("AWS_REGION", "us-east-1").says(&["s3:ListBucket"]);
}

/// A folder that takes no files fails the same write as a full one.
fn a_full_temporary_disk_is_named(w: &World) {
    w.load("replace", DAY_1, &[&numbered(0..9, "a")], &[]).is("published");
    let mut random = fastrand::Rng::with_seed(1);
    w.deliver(
        DAY_2,
        &[&(0..40_000).fold("id,name\n".to_string(), |rows, id| rows + &format!("{id},{:x}z\n", random.u128(..)))],
    );
    Running::start(w.importing("replace", DAY_2, &[]).env("TMPDIR", "/dev/full"))
        .finish()
        .is("failed")
        .says(&["temporary folder", "TMPDIR"]);
    assert_eq!(w.count("t"), 9);
    w.import("replace", DAY_2, &[]).is("published");
}
