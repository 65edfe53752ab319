//! A [`Lab`] is a folder and an environment in which to run things.

mod readers;
mod recorded;
mod running;
pub mod skips;
pub mod tools;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use readers::readers;
pub use recorded::{Recorded, number};
pub use running::{Output, Running, eventually};
use tempfile::TempDir;
pub use tools::{Loader, clscope, mock, program};

/// Ends a test that cannot run here. See [`skips::announce`].
macro_rules! skip {
    ($($reason:tt)*) => {
        return $crate::support::skips::announce(&format!($($reason)*))
    };
}

/// Unwraps something that may not be installed.
macro_rules! need {
    ($tool:expr) => {
        match $tool {
            Ok(tool) => tool,
            Err(missing) => skip!("{missing} is missing; scripts/test installs it"),
        }
    };
}

/// Unwraps the recording of a program that needs something optional of the driver.
macro_rules! supported {
    ($recorded:expr) => {
        match $recorded {
            recorded if recorded.output.status == 77 => skip!("this driver does not support it"),
            recorded => recorded,
        }
    };
}

pub const TRACE: &str = "trace.clscope";

pub struct Lab {
    folder: TempDir,
    variables: Vec<(String, String)>,
    /// What `clscope record` is run under.
    wrapper: Vec<&'static str>,
}

impl Lab {
    /// A new lab, with the driver and the loader that this run of the tests is for.
    pub fn new() -> Self {
        let lab = Self {
            folder: tempfile::Builder::new().prefix("clscope-test-").tempdir().unwrap(),
            variables: Vec::new(),
            wrapper: Vec::new(),
        };
        let lab = lab.drivers(&[&tools::driver()]).set("XDG_CACHE_HOME", &tools::work_folder("cache"));
        match std::env::var("CLSCOPE_TEST_LOADER") {
            Ok(loader) => lab.loader(&loader),
            Err(_) => lab,
        }
    }

    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn drivers(self, libraries: &[&str]) -> Self {
        let vendors = self.path("vendors/");
        let _ = fs::remove_dir_all(&vendors);
        fs::create_dir(&vendors).unwrap();
        for (index, library) in libraries.iter().enumerate() {
            fs::write(format!("{vendors}{index}.icd"), format!("{library}\n")).unwrap();
        }
        self.set("OCL_ICD_VENDORS", &vendors)
    }

    pub fn loader(self, library: &str) -> Self {
        self.set("LD_LIBRARY_PATH", library.strip_suffix("/libOpenCL.so.1").unwrap())
    }

    pub fn without_perf(self) -> Self {
        Self { wrapper: vec![tools::compile("mocks/no_perf.c", "no_perf", &[]).unwrap()], ..self }
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.path().display())
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Writes an executable file by way of `cp`: a file that this process has had open for writing may be "busy" in
    /// another test's half-started child.
    pub fn write_executable(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let draft = self.write(&format!("{name}.draft"), contents);
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        assert_eq!(self.run(&["cp", "-p", &draft, name]).status, 0);
        fs::remove_file(draft).unwrap();
        self.path(name)
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(self.folder.path());
        for name in ["OCL_ICD_FILENAMES", "OPENCL_LAYERS", "COLUMNS", "NO_COLOR", "CLICOLOR_FORCE", "CLSCOPE_LOG"] {
            command.env_remove(name);
        }
        command.env("CLSCOPE_CHECK_INVARIANTS", "1").envs(self.variables.iter().cloned());
        command
    }

    pub fn start(&self, words: &[&str]) -> Running {
        Running::start(self.command(words))
    }

    pub fn run(&self, words: &[&str]) -> Output {
        self.start(words).finish()
    }

    pub fn clscope(&self, arguments: &[&str]) -> Output {
        self.run(&[&[clscope()], arguments].concat())
    }

    pub fn start_recording(&self, options: &[&str], command: &[&str]) -> Running {
        self.start(&[&self.wrapper[..], &[clscope(), "record", "-o", TRACE], options, &["--"], command].concat())
    }

    pub fn record_with(&self, options: &[&str], command: &[&str]) -> Recorded<'_> {
        self.recorded(self.start_recording(options, command).finish())
    }

    pub fn record(&self, command: &[&str]) -> Recorded<'_> {
        self.record_with(&[], command)
    }

    pub fn recorded(&self, output: Output) -> Recorded<'_> {
        Recorded::new(self, output)
    }

    /// Records a program, and checks that its output and status are what they are without clscope.
    pub fn record_unnoticed(&self, command: &[&str]) -> Recorded<'_> {
        self.record_unnoticed_with(&[], command)
    }

    pub fn record_unnoticed_with(&self, options: &[&str], command: &[&str]) -> Recorded<'_> {
        // Clang prints its count of warnings only while the driver's cache is cold.
        let comparable = |output: Output| {
            let is_count =
                |line: &&str| line.ends_with(" warning generated.\n") || line.ends_with(" warnings generated.\n");
            Output { stderr: output.stderr.split_inclusive('\n').filter(|line| !is_count(line)).collect(), ..output }
        };
        let (alone, recorded) = (self.run(command), self.record_with(options, command));
        assert_eq!(comparable(recorded.output.programs_own()), comparable(alone), "{command:?}");
        recorded
    }

    /// The files in the trace's launcher folder that have this ending.
    pub fn trace_files(&self, ending: &str) -> Vec<PathBuf> {
        let launchers = fs::read_dir(self.path(TRACE)).unwrap().map(|entry| entry.unwrap().path());
        let files = launchers.flat_map(|launcher| fs::read_dir(launcher).unwrap()).map(|entry| entry.unwrap().path());
        files.filter(|file| file.to_string_lossy().ends_with(ending)).collect()
    }
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
