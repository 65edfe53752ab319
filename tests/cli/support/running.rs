use std::fs;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

/// The wait after which a hang becomes a failure. It is not a speed test.
const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// The exit status, as a shell gives it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn programs_own(&self) -> Self {
        let stderr = self.stderr.split_inclusive('\n').filter(|line| !line.starts_with("clscope:")).collect();
        Self { stderr, ..self.clone() }
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting");
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// A command in a process group of its own, as a shell would start it.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command
            .stdin(Stdio::piped())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .process_group(0);
        Self { child: command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")), stdout, stderr }
    }

    /// Sends a line, and returns the line that comes back.
    pub fn ask(&mut self, line: &str) -> String {
        let before = text_of(&self.stdout).len();
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        eventually(|| text_of(&self.stdout)[before..].ends_with('\n'));
        text_of(&self.stdout)[before..].trim_end().to_owned()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: takes no pointer.
        unsafe { libc::kill(self.child.id() as i32, signal) };
    }

    /// Signals the whole process group, as Ctrl-C does.
    pub fn signal_group(&self, signal: i32) {
        // SAFETY: takes no pointer.
        unsafe { libc::killpg(self.child.id() as i32, signal) };
    }

    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    pub fn wait(&mut self) -> Output {
        eventually(|| self.child.try_wait().unwrap().is_some());
        let status = self.child.try_wait().unwrap().unwrap();
        let status = status.code().unwrap_or_else(|| 128 + status.signal().unwrap());
        let output = Output { status, stdout: text_of(&self.stdout), stderr: text_of(&self.stderr) };
        assert!(!output.stderr.contains("broken invariant"), "{}", output.stderr);
        output
    }

    pub fn finish(mut self) -> Output {
        self.close_input();
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.signal_group(libc::SIGKILL);
        }
    }
}
