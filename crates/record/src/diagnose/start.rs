//! Finds the program as a shell would, and says why it will not start.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_os::wording::quoted;
use clscope_os::{self as os, Executable, wording};

use crate::launch::Plan;
use crate::status::{CANNOT_RUN, NOT_FOUND, RECORD_FAILED};

const ELEVATION_REQUIRED: i32 = 740;

/// A problem, and the exit status that goes with it.
type Refusal = (Problem, u8);

pub fn find_program(plan: &Plan) -> Result<PathBuf, Refusal> {
    if let Some(folder) = &plan.folder {
        folder.join(".").metadata().map_err(|error| {
            let message = format!("Cannot run the program in {}: {error}.", folder.display());
            (Problem::error(Code::MissingWorkingDirectory, message, "Check the folder given to --cwd."), RECORD_FAILED)
        })?;
    }
    locate(&plan.command[0], plan).ok_or_else(|| (not_found(&plan.command[0], plan), NOT_FOUND))
}

/// Finds a program's file. A relative path counts from where the user typed it, and failing that from `--cwd`.
pub(super) fn locate(name: &OsStr, plan: &Plan) -> Option<PathBuf> {
    let path = Path::new(name);
    if is_path(name) {
        let present = |path: PathBuf| os::spellings(path).into_iter().find(|path| !is_absent(path));
        let Some(folder) = &plan.folder else { return present(path.to_owned()) };
        return std::path::absolute(present(path.to_owned()).or_else(|| present(folder.join(path)))?).ok();
    }
    let (search, here) = (plan.environment.get("PATH").unwrap_or("/bin:/usr/bin".as_ref()), plan.working_directory());
    // As a command prompt does.
    let current = std::env::current_dir().into_iter().chain([here.clone()]).filter(|_| cfg!(windows));
    let files: Vec<_> = (current.chain(std::env::split_paths(search)))
        .flat_map(|folder| os::spellings(here.join(folder).join(path)))
        .filter(|file| file.is_file())
        .collect();
    files.iter().find(|file| os::may_execute(file)).or(files.first()).cloned()
}

fn is_path(name: &OsStr) -> bool {
    name.to_string_lossy().contains(std::path::is_separator)
}

fn is_absent(path: &Path) -> bool {
    path.metadata().is_err_and(|error| error.kind() != io::ErrorKind::PermissionDenied)
}

fn not_found(name: &OsStr, plan: &Plan) -> Problem {
    let (path, shown) = (Path::new(name), name.to_string_lossy());
    let first_word = shown.split_once(' ').map(|(word, _)| word).filter(|word| locate(word.as_ref(), plan).is_some());
    let (message, fix) = if !is_path(name) && (path.is_file() || plan.working_directory().join(path).is_file()) {
        (
            format!("{shown} is in the current folder, but not on PATH."),
            format!("Run it as {}.", quoted(&format!("./{shown}"))),
        )
    } else if let Ok(target) = path.read_link() {
        (
            format!("{shown} is a link to {}, which does not exist.", target.display()),
            "Build it, or mend the link.".to_owned(),
        )
    } else if let Some(word) = first_word {
        (
            format!("There is no program named {shown:?}, though there is {word}."),
            "Pass the arguments as separate words, without the quotes.".to_owned(),
        )
    } else if is_path(name) {
        (
            format!("There is no file {shown} (seen from {}).", plan.working_directory().display()),
            "Check the path, and that it has been built.".to_owned(),
        )
    } else {
        (format!("There is no program named {shown:?} on PATH."), "Check the spelling, or give its path.".to_owned())
    };
    Problem::error(Code::ProgramNotFound, message, fix)
}

pub fn why_not_started(file: &Path, plan: &Plan, error: &io::Error) -> Refusal {
    let name = file.display();
    let cannot_run = |code, message: String, fix: &str| (Problem::error(code, message, fix), CANNOT_RUN);
    let not_found = |code, message: String, fix: &str| (Problem::error(code, message, fix), NOT_FOUND);
    let is_missing = |path: &Path| !plan.working_directory().join(path).exists();
    match Executable::read(file) {
        _ if file.is_dir() => {
            cannot_run(Code::NotExecutable, format!("{name} is a folder."), "Name the program in it.")
        }
        _ if os::is_on_noexec_mount(file) => cannot_run(
            Code::NotExecutable,
            format!("{name} is on a file system that is mounted noexec."),
            "Copy it elsewhere.",
        ),
        Executable::Foreign(system) => {
            cannot_run(Code::WrongArchitecture, format!("{name} is a {system} program."), "Build it for this system.")
        }
        _ if file.is_file() && !os::may_execute(file) => {
            let (finding, fix) = wording::not_executable(&file.to_string_lossy());
            cannot_run(Code::NotExecutable, format!("{name} {finding}."), &fix)
        }
        _ if cfg!(windows) && error.raw_os_error() == Some(ELEVATION_REQUIRED) => cannot_run(
            Code::PrivilegedProgram,
            format!("{name} must be run as administrator."),
            wording::RUN_PRIVILEGED,
        ),
        Executable::Binary(binary) if !binary.is_native => cannot_run(
            Code::WrongArchitecture,
            format!("{name} is built for {}, and this machine is {}.", binary.architecture, std::env::consts::ARCH),
            "Build it for this machine.",
        ),
        Executable::Binary(os::Binary { dynamic_linker: Some(linker), is_32_bit, .. }) if is_missing(&linker) => {
            not_found(
                Code::MissingInterpreter,
                format!("{name} needs the dynamic linker {}, which does not exist.", linker.display()),
                if is_32_bit {
                    "It is a 32-bit program. Build it as 64-bit."
                } else {
                    "It was built for another C library. Build it here."
                },
            )
        }
        Executable::Script { interpreter, .. } if interpreter.to_string_lossy().ends_with('\r') => not_found(
            Code::MissingInterpreter,
            format!("{name} has Windows line endings, so its #! line names the interpreter {interpreter:?}."),
            "Convert it with dos2unix.",
        ),
        Executable::Script { interpreter, .. } if is_missing(&interpreter) => not_found(
            Code::MissingInterpreter,
            format!("{name} is a script for {}, which does not exist.", interpreter.display()),
            "Install that interpreter, or correct the #! line.",
        ),
        _ => cannot_run(
            Code::NotExecutable,
            format!("The system would not run {name}: {error}."),
            "Check that it runs without clscope.",
        ),
    }
}
