//! A secret is never printed or stored, wherever it was typed.

use super::*;

#[test]
fn a_url_in_the_wrong_place_is_refused_without_being_shown() {
    let w = &World::local(Engine::Sqlite);
    for secret in [
        "postgresql://ann:hunter2@127.0.0.1:9/shop",
        "jdbc:mysql://127.0.0.1:9/shop?pwd=hunter2",
        "host=127.0.0.1 password=a,hunter2",
        "ann:hunter2@tcp(127.0.0.1:9)/shop",
        "s3://drops/a.csv?X-Amz-Signature=hunter2",
        "https://127.0.0.1:9/services/hunter2",
    ] {
        for arguments in [
            "URL",
            "import URL --table t",
            "import drops URL --table t",
            "import drops --table URL",
            "import drops --table=URL",
            "import drops --table t --mode URL",
            "import drops --table t --database=URL",
            "import --table t --links URL",
            "import --job URL",
            "inspect URL",
            "status URL",
            "status --config URL",
            "pause URL",
        ] {
            let arguments: Vec<_> = arguments.split(' ').map(|word| word.replace("URL", secret)).collect();
            w.run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()).exits(2).never_says("hunter2");
        }
        for key in ["table", "mode"] {
            let w = with_config(&format!("[jobs.t]\n{key} = '{secret}'"));
            w.run(&["import", "--job", "t"]).exits(2).says(&[key]).never_says("hunter2");
        }
    }
}

#[test]
fn a_password_in_a_parameter_of_the_database_url_is_not_shown() {
    let w = &World::local(Engine::Sqlite);
    for url in ["mysql://ann@127.0.0.1:9/shop?pwd=hunter2", "postgresql://ann@127.0.0.1:9/shop;password=hunter2"] {
        w.run(&["import", "drops", "--table", "t", "--to", url]).exits(2).never_says("hunter2");
    }
}

on_every_database!(local: a_printed_command_has_no_secret_and_does_the_same_again);

fn a_printed_command_has_no_secret_and_does_the_same_again(w: &World) {
    let flags = [
        ["--endpoint", "http://ann:hunter2@127.0.0.1:9"],
        ["--notify", "http://127.0.0.1:9/services/hunter2"],
        ["--to", &w.url],
        ["--nulls", "-,n/a"],
        ["--columns", "Full name=name"],
        ["--changes", "-v"],
    ]
    .concat();
    w.load("replace", DAY_1, &["id,Full name\n1,a\n2,b\n3,c\n"], &flags).is("published");
    let held = w.load("replace", DAY_2, &["id,Full name\n4,-\n"], &flags).is("held");
    let held = held.never_says("hunter2").never_says("importer-password");
    assert_eq!(w.count("bucketload_drops WHERE command LIKE '%127.0.0.1:9%' AND command NOT LIKE '%hunter2%'"), 1);

    let command = held.json()["drops"][0]["command"].as_str().unwrap().replacen("bucketload", "\"$0\"", 1);
    let mut shell = w.prepare(std::process::Command::new("sh"), &["-c", &command, env!("CARGO_BIN_EXE_bucketload")]);
    Running::start(&mut shell).finish().exits(0);
    assert_eq!((w.table(), w.count("t_changes")), (vec!["4|NULL".into()], 7));

    let inspected = w.run(&[&["inspect", "drops/{date}/", "--date", DAY_1, "--mode", "replace"], &flags[..]].concat());
    inspected.exits(0).says(&["endpoint = \"http://127.0.0.1:9\""]).never_says("hunter2");
}
