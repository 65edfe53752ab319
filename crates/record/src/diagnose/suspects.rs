//! What the command line and its programs' files say, for a run too short to have been watched.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clscope_format::layout::env;
use clscope_os::{self as os, Binary, Executable, Libraries, is_driver, is_loader};

use super::start::locate;
use super::watcher::Observation;
use crate::launch::Plan;

/// Programs that run another, which is named among their arguments.
const WRAPPERS: [&str; 19] = [
    "env",
    "nice",
    "nohup",
    "numactl",
    "stdbuf",
    "taskset",
    "time",
    "timeout",
    "setsid",
    "sh",
    "bash",
    "dash",
    "zsh",
    "mpirun",
    "mpiexec",
    "oclgrind",
    "cmd.exe",
    "mpiexec.exe",
    "powershell.exe",
];
/// Wrappers that may never get as far as a program that their arguments name.
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "cmd.exe", "powershell.exe"];
const CHANGE_USER: [&str; 6] = ["sudo", "doas", "pkexec", "su", "runuser", "run0"];
const MAX_WORDS: usize = 32;

/// A binary that the command line names.
pub struct Suspect {
    pub path: PathBuf,
    pub binary: Binary,
    pub libraries: Libraries,
    /// The command does not end without trying to run this binary.
    pub is_certain: bool,
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn is_interpreter(path: &Path) -> bool {
    let name = file_name(path);
    ["python", "julia", "ruby", "perl", "node"].iter().any(|start| name.starts_with(start)) || name.ends_with("sh")
}

/// The command's words, with those inside `sh -c '...'`, if it runs another program.
fn wrapped_words(file: &Path, plan: &Plan) -> Vec<String> {
    let is_wrapper = WRAPPERS.contains(&&*file_name(file));
    let arguments = plan.command.iter().filter(|_| is_wrapper).map(|word| word.to_string_lossy());
    let words = |argument: &str| match locate(argument.as_ref(), plan) {
        Some(_) => vec![argument.to_owned()],
        None => argument.split([' ', ';', '\n']).map(str::to_owned).collect(),
    };
    arguments.flat_map(|argument| words(&argument)).filter(|word| !word.is_empty()).take(MAX_WORDS).collect()
}

pub fn suspects(file: &Path, plan: &Plan) -> Vec<Suspect> {
    let words = wrapped_words(file, plan);
    // Libraries would be looked for in other places than the wrapped program's are.
    let sets_search_path = words.iter().any(|word| word.contains("LD_LIBRARY_PATH") || word.contains("LD_PRELOAD"));
    let wrapped = words.iter().skip(1).filter_map(|word| locate(OsStr::new(word), plan));
    let (mut suspects, mut is_certain) = (Vec::new(), true);
    for (index, path) in std::iter::once(file.to_owned()).chain(wrapped).enumerate() {
        let name = file_name(&path);
        if let Executable::Binary(binary) = Executable::read(&path) {
            let libraries = match index > 0 && sets_search_path {
                true => Libraries::default(),
                false => binary.libraries(&path, plan.environment.entries(), &plan.working_directory()),
            };
            suspects.push(Suspect { path, binary, libraries, is_certain });
        }
        is_certain &= WRAPPERS.contains(&&*name) && !SHELLS.contains(&&*name);
    }
    suspects
}

/// The programs that the command line gives straight to `env -i`, with no list of layers.
pub fn run_with_cleared_environment(plan: &Plan) -> Vec<PathBuf> {
    let words = wrapped_words(plan.command[0].as_ref(), plan);
    let after_env = words.split(|word| file_name(Path::new(word)) == "env").skip(1);
    let program = |words: &[String]| {
        let (option, rest) = words.split_first()?;
        let (assignments, command) = rest.split_at(rest.iter().position(|word| !word.contains('='))?);
        let clears = matches!(&**option, "-" | "-i" | "--ignore-environment")
            && !assignments.iter().any(|word| word.starts_with(env::LAYERS));
        dunce::canonicalize(locate(command[0].as_ref(), plan).filter(|_| clears)?).ok()
    };
    after_env.filter_map(program).collect()
}

impl Suspect {
    pub fn is(&self, observation: &Observation) -> bool {
        observation.executable.is_some() && dunce::canonicalize(&self.path).ok() == observation.executable
    }

    /// What the watcher would have seen of this binary as it started.
    pub fn observation(&self, plan: &Plan) -> Observation {
        let executable = dunce::canonicalize(&self.path).ok();
        let is_cleared = executable.as_ref().is_some_and(|file| run_with_cleared_environment(plan).contains(file));
        let name = file_name(&self.path);
        let find =
            |is_wanted: fn(&Path) -> bool| self.libraries.found.iter().find(|library| is_wanted(library)).cloned();
        Observation {
            loader: find(is_loader),
            driver: find(is_driver),
            is_32_bit: self.binary.is_32_bit,
            privilege: if CHANGE_USER.contains(&&*name) {
                Some("runs its command as another user")
            } else {
                os::privilege(&self.path)
            },
            lost_variable: is_cleared.then_some(env::LAYERS),
            executable,
            name,
            ..Observation::default()
        }
    }
}
