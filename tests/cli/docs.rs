//! Keeps the manual true.

use crate::support::*;
use clap::Args;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_readmes_commands_print_what_it_shows() {
    let w = World::local(Engine::Sqlite);
    std::os::unix::fs::symlink(format!("{ROOT}/fixtures"), w.folder.path().join("fixtures")).unwrap();
    let without_time = |line: &str| line.split(' ').filter(|word| !word.ends_with("s:")).collect::<Vec<_>>().join(" ");
    let blocks =
        include_str!("../../README.md").split("```console\n").skip(1).map(|block| block.split("```").next().unwrap());
    let examples: Vec<_> = blocks
        .flat_map(|block| block.split("$ ").skip(1))
        .filter_map(|example| example.strip_prefix("cargo run -q -- "))
        .collect();
    assert!(examples.len() >= 2);
    for example in examples {
        let (arguments, shown) = example.split_once('\n').unwrap();
        let mut command = w.prepare(
            std::process::Command::new("sh"),
            &["-c", &format!("{} {arguments}", env!("CARGO_BIN_EXE_bucketload"))],
        );
        let printed = Running::start(command.env_remove("DATABASE_URL")).finish().exits(0).stdout;
        assert_eq!(
            printed.lines().map(without_time).collect::<Vec<_>>(),
            shown.lines().map(without_time).collect::<Vec<_>>()
        );
    }
    assert!(w.folder.path().join("bucketload.db").exists());
}

#[test]
fn the_settings_page_has_every_setting_and_no_other() {
    let page = include_str!("../../docs/settings.md");
    let table = page.split("## Job settings").nth(1).unwrap().split("\n## ").next().unwrap();
    let mut documented: Vec<_> = table.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    let command = bucketload::config::Settings::augment_args(clap::Command::new("job"));
    let mut real: Vec<_> = command.get_arguments().map(|argument| argument.get_id().as_str()).collect();
    documented.sort();
    real.sort();
    assert_eq!(documented, real);

    let w = World::local(Engine::Sqlite);
    std::fs::write(
        w.folder.path().join("bucketload.toml"),
        page.split("```toml").nth(1).unwrap().split("```").next().unwrap(),
    )
    .unwrap();
    w.run(&["status"]).exits(0).says(&["orders"]);
}
