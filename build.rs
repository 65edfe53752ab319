//! Compiles the agent to a shared library, for the binary to embed: `cargo install` delivers only
//! executables, and stable cargo cannot depend on another package's `cdylib`.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let format = out.join("libclscope_format.rlib");
    let agent = out.join("agent");

    run(rustc("clscope_format", clscope_format::SOURCE_DIR, &format).arg("--crate-type=rlib"));

    let mut command = rustc("clscope_agent", clscope_agent::SOURCE_DIR, &agent);
    command.args(["--crate-type=cdylib", "-Clto", "-Cstrip=debuginfo", "--extern"]);
    command.arg(OsString::from_iter(["clscope_format=".as_ref(), format.as_os_str()]));
    // Loaders close a driver that offers no platform, while other drivers' tables point into it.
    run(command.arg("-Clink-arg=-Wl,-z,nodelete"));

    println!("cargo::rustc-env=CLSCOPE_AGENT={}", agent.display());
    let mut hasher = DefaultHasher::new();
    hasher.write(&fs::read(&agent).expect("rustc has just written the agent"));
    println!("cargo::rustc-env=CLSCOPE_AGENT_HASH={:016x}", hasher.finish());
}

fn rustc(name: &str, source: &str, output: &Path) -> Command {
    let source = Path::new(source).join("src");
    println!("cargo::rerun-if-changed={}", source.display());

    let mut command = Command::new(env::var_os("RUSTC").expect("cargo sets RUSTC"));
    command.arg(source.join("lib.rs")).arg("-o").arg(output).args(["--crate-name", name]);
    command.args(["--target", &env::var("TARGET").expect("cargo sets TARGET")]);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        command.arg(format!("-Clinker={linker}"));
    }
    let user_flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    command.args(user_flags.split('\x1f').filter(|flag| !flag.is_empty()));
    // Optimised in every profile, and always unwinding: an abort would take the program with it.
    command.args(["--edition=2024", "--cfg=embedded", "-Copt-level=3", "-Cpanic=unwind"]);
    command
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}
