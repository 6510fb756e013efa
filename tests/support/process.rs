//! The real binary, run to its end or left running.

use serde_json::Value;
use std::io::{Read, Seek};
use std::process::{Child, Command, Stdio};

pub struct Running {
    child: Child,
    stdout: std::fs::File,
    stderr: tempfile::NamedTempFile,
}

#[derive(Debug)]
pub struct Ran {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::NamedTempFile::new().unwrap());
        let child = command
            .stdin(Stdio::null())
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        Running { child, stdout, stderr }
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: kill takes two integers, and the child has not been reaped, so its id is still its own.
        unsafe { libc::kill(self.child.id() as i32, signal) };
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.stderr.path()).unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(120);
        while !self.has_ended() {
            assert!(std::time::Instant::now() < deadline, "it hangs: {}", self.log());
            std::thread::sleep(std::time::Duration::from_millis(3));
        }
        let mut stdout = String::new();
        self.stdout.rewind().and_then(|()| self.stdout.read_to_string(&mut stdout)).unwrap();
        Ran { code: self.child.wait().unwrap().code(), stdout, stderr: self.log() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
        if std::thread::panicking() {
            eprintln!("its log:\n{}", self.log());
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        let all = format!("{}\n{}", self.stderr, self.stdout);
        words.iter().for_each(|word| assert!(all.contains(word), "{word:?} is not in:\n{all}"));
        self
    }

    #[track_caller]
    pub fn never_says(self, word: &str) -> Self {
        assert!(
            !self.stderr.contains(word) && !self.stdout.contains(word),
            "{word:?} is in:\n{}\n{}",
            self.stderr,
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Checks the outcome of an import, and the exit code that goes with it.
    #[track_caller]
    pub fn is(self, outcome: &str) -> Self {
        assert_eq!(self.json()["outcome"], outcome, "{}\n{}", self.stderr, self.stdout);
        self.exits(match outcome {
            "failed" => 1,
            "absent" | "incomplete" | "paused" | "stopped" => 3,
            "held" => 4,
            _ => 0,
        })
    }

    /// Checks that it published, with exactly these counts besides `read` and `loaded`, and that the counts add up.
    #[track_caller]
    pub fn publishes(self, expected: &[(&str, u64)]) -> Self {
        let (rows, mut accounted) = (self.json()["rows"].clone(), 0);
        let ran = self.is("published");
        for name in ["added", "updated", "unchanged", "duplicate", "filtered", "rejected", "removed"] {
            let count = expected.iter().find(|(expected, _)| *expected == name).map_or(0, |(_, count)| *count);
            assert_eq!(rows[name], count, "{name} in {rows}");
            accounted += if name == "removed" { 0 } else { count };
        }
        assert_eq!(rows["read"], accounted, "{rows}");
        ran
    }
}
