//! A [`Lab`] is a folder in which to run things. Its name has a space, and letters from outside any one code page.

#[path = "../cli/support/recorded.rs"]
#[allow(dead_code, reason = "the tests on Linux use the rest")]
mod recorded;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

pub use recorded::{Recorded, number};
use tempfile::{NamedTempFile, TempDir};

pub const TRACE: &str = "trace.clscope";
/// The wait after which a hang becomes a failure. It is not a speed test.
const PATIENCE: Duration = Duration::from_secs(180);

/// Guards the registry, which every test reads and one changes.
pub static REGISTRY: RwLock<()> = RwLock::new(());

/// Ends a test that cannot run without this variable, and says so where the test runner does not hide it.
macro_rules! need {
    ($variable:literal) => {
        if std::env::var_os($variable).is_none() {
            assert!(std::env::var_os("CLSCOPE_TEST_STRICT").is_none(), "{} is not set", $variable);
            let name = std::thread::current().name().unwrap_or_default().to_owned();
            let line = format!("SKIPPED {name}: {} is not set; scripts/test-windows sets it\n", $variable);
            return std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
        }
    };
}

macro_rules! lab {
    () => {{
        need!("CLSCOPE_TEST_PROGRAMS");
        crate::support::Lab::new()
    }};
}

/// A path made absolute. Cargo's paths are those of the system that built the tests, and count from the current drive
/// here.
pub fn absolute(path: &str) -> String {
    std::path::absolute(path).unwrap().display().to_string()
}

pub fn clscope() -> String {
    absolute(env!("CARGO_BIN_EXE_clscope"))
}

pub fn program(name: &str) -> String {
    format!(r"{}\{name}", std::env::var("CLSCOPE_TEST_PROGRAMS").unwrap())
}

pub struct Lab {
    folder: TempDir,
    _registry: Option<RwLockReadGuard<'static, ()>>,
}

impl Lab {
    pub fn new() -> Self {
        Self { _registry: Some(REGISTRY.read().unwrap_or_else(PoisonError::into_inner)), ..Self::owning_registry() }
    }

    pub fn owning_registry() -> Self {
        Self { folder: TempDir::with_prefix("clscope é漢я ").unwrap(), _registry: None }
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn copy(&self, from: &str, name: &str) -> String {
        self.write(name, fs::read(from).unwrap())
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(self.folder.path()).env("CLSCOPE_CHECK_INVARIANTS", "1");
        command
    }

    pub fn recorder(&self, options: &[&str], command: &[&str]) -> Command {
        self.command(&[&[&clscope(), "record", "-o", TRACE], options, &["--"], command].concat())
    }

    pub fn run(&self, words: &[&str]) -> Output {
        Running::start(&mut self.command(words)).finish()
    }

    pub fn clscope(&self, arguments: &[&str]) -> Output {
        self.run(&[&[&*clscope()], arguments].concat())
    }

    pub fn record_by(&self, recorder: &mut Command) -> Recorded<'_> {
        Recorded::new(self, Running::start(recorder).finish())
    }

    pub fn record(&self, command: &[&str]) -> Recorded<'_> {
        self.record_by(&mut self.recorder(&[], command))
    }

    /// Records a program, and checks that its output and status are what they are without clscope.
    pub fn record_unnoticed(&self, command: &[&str]) -> Recorded<'_> {
        let (alone, recorded) = (self.run(command), self.record(command));
        let stderr =
            recorded.output.stderr.split_inclusive('\n').filter(|line| !line.starts_with("clscope:")).collect();
        assert_eq!(Output { stderr, ..recorded.output.clone() }, alone, "{command:?}");
        recorded
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).replace("\r\n", "\n")
}

#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let [out, errors] = [&stdout, &stderr].map(|file| file.as_file().try_clone().unwrap());
        let child = command.stdin(Stdio::piped()).stdout(out).stderr(errors).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("{command:?}: {error}")), stdout, stderr }
    }

    /// Waits for the line of this number, from 0.
    pub fn line(&self, number: usize) -> String {
        eventually(|| text_of(&self.stdout).matches('\n').count() > number);
        text_of(&self.stdout).lines().nth(number).unwrap().to_owned()
    }

    pub fn send_line(&self) {
        writeln!(self.child.stdin.as_ref().unwrap()).unwrap();
    }

    pub fn finish(mut self) -> Output {
        self.child.stdin = None;
        eventually(|| self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap().code().unwrap();
        Output { status, stdout: text_of(&self.stdout), stderr: text_of(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
