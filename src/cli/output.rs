//! Results go to standard output. Logs, progress and errors go to standard error.

use super::GlobalArgs;
use crate::import::Progress;
use crate::model::text::grouped;
use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};
use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Draws nothing unless standard error is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Writes to standard error without garbling the progress bars.
struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start_logging(global: &GlobalArgs, is_watching: bool) {
    let level = match (global.verbose, global.quiet) {
        (true, _) => Level::DEBUG,
        (_, true) => Level::WARN,
        _ => Level::INFO,
    };
    // Only our own events are logged. The libraries' would show requests and statements, with their secrets.
    let logger = tracing_subscriber::registry().with(Targets::new().with_target("bucketload", level));
    let lines = fmt::layer().with_writer(|| AboveBars).with_target(false);
    let message_alone = fmt::format::debug_fn(|out, field, value| {
        if field.name() == "message" { write!(out, "{}", printable(&format!("{value:?}"))) } else { Ok(()) }
    });
    match (is_watching, global.json) {
        (true, true) => logger.with(lines.json().flatten_event(true)).init(),
        (true, false) => logger.with(lines).init(),
        (false, _) => logger.with(lines.without_time().with_level(false).fmt_fields(message_alone)).init(),
    }
}

/// Replaces control characters, so that a file's name or contents cannot send commands to the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// Ignores write errors, because a reader such as `head` may close the pipe early.
pub fn print_raw(text: &str) {
    BARS.suspend(|| io::stdout().write_all(text.as_bytes())).ok();
}

pub fn print(line: &str) {
    print_raw(&(printable(line) + "\n"));
}

pub fn print_json(document: &serde_json::Value) {
    print_raw(&format!("{document:#}\n"));
}

pub fn print_error(line: &str) {
    writeln!(AboveBars, "{}", printable(line)).ok();
}

/// Prints rows in aligned columns, indented by two spaces.
pub fn print_table(rows: &[Vec<String>]) {
    let width = |text: &String| console::measure_text_width(text);
    let widest = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(width).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(widest).collect();
    for row in rows {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(text, widest)| format!("  {}{}", text.replace('\n', " "), " ".repeat(widest - width(text))));
        print(cells.collect::<String>().trim_end());
    }
}

/// Shows a bar while parts load, until the future is dropped.
pub async fn show_progress(progress: &Progress) -> ! {
    let style =
        ProgressStyle::with_template("{bar:28.cyan/dim} {wide_msg}").unwrap_or_else(|_| ProgressStyle::default_bar());
    let mut shown: Option<ProgressBar> = None;
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let (parts, done) = (progress.parts.get(), progress.parts_done.get());
        if parts == done || BARS.is_hidden() {
            shown = None;
            continue;
        }
        let bar = shown.get_or_insert_with(|| {
            BARS.add(ProgressBar::new(0).with_style(style.clone()).with_finish(indicatif::ProgressFinish::AndClear))
        });
        let (bytes, all) = (progress.bytes_done.get().min(progress.bytes.get()), progress.bytes.get());
        let rate = progress.rows_done.get() as f64 / (bar.elapsed().as_secs_f64() + 0.1);
        bar.set_length(all);
        bar.set_position(bytes);
        let left = indicatif::HumanDuration(bar.eta());
        bar.set_message(format!(
            "{done}/{parts} parts, {}/{}, {} rows/s, {left:#} left",
            HumanBytes(bytes),
            HumanBytes(all),
            grouped(rate as u64)
        ));
    }
}
