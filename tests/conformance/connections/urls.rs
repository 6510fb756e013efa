//! A URL means all that it says, and never shows its secrets.

use crate::support::*;

on_every_server!(an_unknown_parameter_is_an_error_that_gives_our_spelling);

fn an_unknown_parameter_is_an_error_that_gives_our_spelling(w: &World) {
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    let mode = w.pick("write sslmode", "write ssl-mode", "");
    for (ending, advice) in [
        ("?sslMode=REQUIRED", mode),
        ("?ssl_mode=require", mode),
        ("?ssl=true", mode),
        ("?sslmode=hunter2", "write one of"),
        ("?currentSchema=sales", "--table SCHEMA.NAME"),
        ("?colour=red", "unknown parameter, colour"),
        ("?pwd=hunter2", "user:password@host"),
        ("?hunter2", "unknown parameter"),
        (";password=hunter2", "wrong place"),
        ("&password=hunter2", "wrong place"),
        ("?sslcert=a;password=hunter2", "put & between"),
    ] {
        w.import("replace", DAY_1, &["--to", &format!("{}{ending}", w.url)])
            .exits(2)
            .says(&[advice])
            .never_says("hunter2");
    }
    let in_user = w.url.replace(":importer-password", ";password=hunter2");
    w.import("replace", DAY_1, &["--to", &in_user]).exits(2).never_says("hunter2");
    assert!(w.try_records("SELECT * FROM t").is_err());
}

#[test]
fn a_url_shows_its_harmless_parameters_only() {
    let parse = bucketload::config::DatabaseUrl::parse;
    let url = parse("postgresql://u:hunter2@h/d?ssl-mode=require&password=hunter2&options=-cx.y%3Dhunter2").unwrap();
    assert_eq!((&*url.without_secrets(), url.has_secret()), ("postgresql://u@h/d?sslmode=require", true));
    assert!(parse("sqlite://a.db?password=hunter2").is_err_and(|error| !error.to_string().contains("hunter2")));
}

#[test]
#[ignore = "needs servers"]
fn root_certificates_are_checked_as_psql_checks_them() {
    let right = format!("{}/public.crt", setting("LOCALSTACK_STATE"));
    let wrong = format!("{}/unrelated.crt", setting("LOCALSTACK_STATE"));
    let w = World::local(Engine::Postgres);
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    let import = |parameters: &str, system_roots: &str| {
        let mut command = w.importing("replace", DAY_1, &["--to", &format!("{}?{parameters}", w.url)]);
        Running::start(command.env("SSL_CERT_FILE", system_roots)).finish().never_says("trying again")
    };
    import(&format!("sslmode=require&sslrootcert={wrong}"), &right).exits(1).says(&["TLS"]);
    import("sslmode=verify-ca&sslrootcert=missing.crt", &right).exits(1).says(&["missing.crt"]);
    import("sslrootcert=system", &wrong).exits(1).says(&["TLS"]);
    import("sslmode=require&sslrootcert=system", &right).exits(2).says(&["verify-full"]);
    let other_name = "host=other.invalid&hostaddr=127.0.0.1";
    import(&format!("sslmode=verify-full&{other_name}"), &right).exits(1).says(&["TLS"]);
    import(&format!("sslmode=verify-ca&{other_name}"), &right).exits(0);
    import(&format!("sslmode=require&sslrootcert={right}"), &wrong).exits(0);
    import("sslrootcert=system", &right).exits(0);
    import("sslmode=require", &wrong).exits(0);

    let w = World::local(Engine::MySql);
    let url = format!("{}?ssl-mode=required&ssl-ca={wrong}", w.url);
    w.load("replace", DAY_1, &["id,name\n1,a\n"], &["--to", &url]).exits(1).says(&["TLS"]);
}

/// The pooler asks for a password, which the server itself does not.
#[test]
#[ignore = "needs servers"]
fn variables_and_the_password_file_fill_in_what_a_url_leaves_out() {
    use std::os::unix::fs::PermissionsExt;
    let (w, port) = (World::local(Engine::Postgres), setting("LOCALSTACK_PGBOUNCER_PORT"));
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    let import = || {
        let mut command = w.importing("replace", DAY_1, &["--to", "postgresql://127.0.0.1"]);
        Running::start(command.envs([("PGPORT", &*port), ("PGUSER", "importer"), ("PGDATABASE", &w.name)])).finish()
    };
    import().exits(1).says(&["Check the user"]);
    let file = w.folder.path().join(".pgpass");
    std::fs::write(&file, format!("*:*:*:other:wrong\n127.0.0.1:{port}:*:importer:importer\\-password\n")).unwrap();
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap();
    import().is("published");
}
