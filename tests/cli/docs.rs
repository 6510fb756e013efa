//! Keeps the manual true: its commands print what it shows, its settings exist, and its links lead somewhere.

use crate::support::*;
use clap::Args;
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const BINARY: &str = env!("CARGO_BIN_EXE_bucketload");

#[test]
fn the_readmes_commands_print_what_it_shows() {
    let w = World::local(Engine::Sqlite);
    std::os::unix::fs::symlink(format!("{ROOT}/fixtures"), w.folder.path().join("fixtures")).unwrap();
    let examples = examples(include_str!("../../README.md"));
    assert!(examples.len() >= 2);
    examples.iter().for_each(|example| example.check(&w, "unset DATABASE_URL"));
    assert!(w.folder.path().join("bucketload.db").exists());
}

#[test]
#[ignore = "needs servers"]
fn the_guides_commands_print_what_it_shows() {
    let (w, page) = (World::local(Engine::MySql), include_str!("../../docs/guide.md"));
    let copy = ["-r", &format!("{ROOT}/fixtures/guide/."), "."];
    Running::start(&mut w.prepare(Command::new("cp"), &copy)).finish().exits(0);
    for (language, name) in [("toml", "bucketload.toml"), ("sql", "tables.sql")] {
        let file = std::fs::read_to_string(w.folder.path().join(name)).unwrap();
        code_blocks(page, language).for_each(|block| assert!(file.contains(block), "{name} lacks:\n{block}"));
    }

    // This stands in for the page's "Set up". The limits undo those of a server with unfriendly settings.
    let port = url::Url::parse(&w.admin_url).unwrap().port().unwrap();
    let set_up = format!(
        "sql() {{ mariadb --no-defaults -h 127.0.0.1 -P {port} -u root --default-character-set=utf8mb4 --table \
         --init-command='SET sql_select_limit = 1000, max_join_size = 1000000' {} -e \"$1\"; }}",
        w.name
    );
    Example { command: "sql 'SOURCE tables.sql'", output: "", exit_code: 0 }.check(&w, &set_up);
    examples(page).iter().for_each(|example| example.check(&w, &set_up));

    assert_eq!(
        w.rows("SELECT sku, name, price, on_sale, listed_on FROM products"),
        [
            "00101|龙井茶|108.00|1|2026-03-18",
            "00102|普洱茶饼|1280.00|1|2026-05-06",
            "00103|茉莉花茶|45.50|0|2026-06-01",
            "00201|紫砂壶|360.00|1|2026-09-10",
            "00203|竹茶盘|88.00|1|2027-01-03",
        ]
    );
    assert_eq!(w.count("products WHERE id <= 5"), 4, "the products of the first drop keep their ids");
    assert_eq!(w.count("daily_sales"), 93);
    assert_eq!(
        w.rows("SELECT sku, quantity FROM daily_sales WHERE day = '2026-12-25'"),
        ["00101|31", "00102|9", "00201|12"]
    );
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
    std::fs::write(w.folder.path().join("bucketload.toml"), code_blocks(page, "toml").next().unwrap()).unwrap();
    w.run(&["status"]).exits(0).says(&["orders"]);
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages() {
        let text = prose(&page);
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (path, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if path.is_empty() { page.clone() } else { page.parent().unwrap().join(path) };
            if !file.exists() || !(anchor.is_empty() || anchors(&file).iter().any(|known| known == anchor)) {
                broken.push(format!("{}: {target}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 50 && broken.is_empty(), "of {links} links, these lead nowhere: {broken:#?}");
}

/// A command in a page's `console` block, with what the page says that it prints.
struct Example<'a> {
    command: &'a str,
    /// A line of `...` stands for any number of lines.
    output: &'a str,
    /// 0, unless the page goes on to show another with `echo $?`.
    exit_code: i32,
}

fn examples(page: &str) -> Vec<Example<'_>> {
    let mut examples: Vec<Example> = Vec::new();
    for text in code_blocks(page, "console").flat_map(|block| block.strip_prefix("$ ").unwrap().split("\n$ ")) {
        match text.split_once('\n').unwrap_or((text, "")) {
            ("echo $?", code) => examples.last_mut().unwrap().exit_code = code.trim().parse().unwrap(),
            (command, output) => examples.push(Example { command, output, exit_code: 0 }),
        }
    }
    examples
}

impl Example<'_> {
    /// Runs the command in a shell, after the `set_up` script.
    fn check(&self, w: &World, set_up: &str) {
        const PROGRESS: [&str; 4] = ["importing into ", "loading ", "loaded ", "publishing "];
        // A page shows standard error only for a command that does not succeed, and then without the progress lines.
        let redirection = if self.exit_code == 0 { "" } else { "2>&1" };
        let command = self.command.replace("cargo run -q --", "bucketload");
        let script = format!("{set_up}\nbucketload() {{ '{BINARY}' \"$@\"; }}\n{command} {redirection}");
        let ran = Running::start(&mut w.prepare(Command::new("sh"), &["-c", &script])).finish().exits(self.exit_code);

        let printed = ran.stdout.replace(w.folder.path().to_str().unwrap(), "/tmp/guide");
        let is_shown = |line: &&str| self.exit_code == 0 || !PROGRESS.iter().any(|start| line.starts_with(start));
        let printed_lines: Vec<_> = printed.lines().filter(is_shown).map(without_what_varies).collect();
        let shown_lines: Vec<_> = self.output.lines().map(without_what_varies).collect();
        assert!(
            lines_match(&shown_lines, &printed_lines),
            "{}\nThe page shows:\n{}\nIt printed:\n{printed}",
            self.command,
            self.output
        );
    }
}

/// Masks the words that differ from run to run.
fn without_what_varies(line: &str) -> String {
    let words: Vec<_> = line.split(' ').collect();
    let is_clock_time = |word: &str| jiff::civil::Time::strptime("%T", word).is_ok();
    let mask = |(index, word): (usize, &&str)| {
        let is_duration = word.strip_suffix("s:").is_some_and(|seconds| seconds.parse::<f64>().is_ok());
        let is_version = words[..index].last() == Some(&"--if-version");
        // A row of `status` ends with a date, a time and a worker.
        let is_in_row_end = words.iter().take(index + 2).any(|word| is_clock_time(word));
        if is_duration || is_version || is_in_row_end || word.starts_with("mysql://") { "*" } else { word }.to_string()
    };
    words.iter().enumerate().map(mask).collect::<Vec<_>>().join(" ")
}

fn lines_match(shown: &[String], printed: &[String]) -> bool {
    match shown {
        [] => printed.is_empty(),
        [gap, rest @ ..] if gap == "..." => (0..=printed.len()).any(|skipped| lines_match(rest, &printed[skipped..])),
        [line, rest @ ..] => printed.first() == Some(line) && lines_match(rest, &printed[1..]),
    }
}

/// The text of each fenced block in that language.
fn code_blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The Markdown files at the top of the repository and in `docs`.
fn pages() -> Vec<PathBuf> {
    let entries = ["", "docs"].into_iter().flat_map(|folder| Path::new(ROOT).join(folder).read_dir().unwrap());
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref())).collect()
}

/// A page without its fenced blocks.
fn prose(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The anchor that GitHub gives each of a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}
