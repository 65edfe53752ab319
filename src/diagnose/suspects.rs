//! What the command line and its programs' files say, for a run too short to have been watched.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clscope_format::layout::env;

use super::start::locate;
use super::watcher::Sighting;
use crate::launch::Plan;
use crate::os::{self, Binary, Executable, Libraries, is_driver, is_loader};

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
const CHANGE_USER: [&str; 6] = ["sudo", "doas", "pkexec", "su", "runuser", "run0"];
const MAX_WORDS: usize = 32;

/// A binary that the command ran, or would have.
pub struct Suspect {
    pub path: PathBuf,
    pub binary: Binary,
    pub libraries: Libraries,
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
        None => argument.split([' ', ';']).map(str::to_owned).collect(),
    };
    arguments.flat_map(|argument| words(&argument)).filter(|word| !word.is_empty()).take(MAX_WORDS).collect()
}

pub fn suspects(file: &Path, plan: &Plan) -> Vec<Suspect> {
    let wrapped = wrapped_words(file, plan).into_iter().skip(1).filter_map(|word| locate(OsStr::new(&word), plan));
    let suspect = |path: PathBuf| {
        let Executable::Binary(binary) = Executable::read(&path) else { return None };
        let libraries = binary.libraries(&path, plan.environment.entries(), &plan.working_directory());
        Some(Suspect { path, binary, libraries })
    };
    std::iter::once(file.to_owned()).chain(wrapped).filter_map(suspect).collect()
}

/// Whether the command runs `env` in a way that drops our variables.
pub fn clears_environment(file: &Path, plan: &Plan) -> bool {
    let words = wrapped_words(file, plan);
    let mut options = words.iter().skip_while(|word| file_name(Path::new(word)) != "env").skip(1);
    options.next().is_some_and(|first| matches!(&**first, "-" | "-i" | "--ignore-environment"))
}

impl Suspect {
    pub fn sighting(&self) -> Sighting {
        let name = file_name(&self.path);
        let find =
            |is_wanted: fn(&Path) -> bool| self.libraries.found.iter().find(|library| is_wanted(library)).cloned();
        Sighting {
            loader: find(is_loader),
            driver: find(is_driver),
            is_32_bit: self.binary.is_32_bit,
            privilege: if CHANGE_USER.contains(&&*name) {
                Some("runs its command as another user")
            } else {
                os::privilege(&self.path)
            },
            lost_variable: (self.binary.imports_clearenv && self.binary.imports_opencl).then_some(env::LAYERS),
            name,
        }
    }
}
