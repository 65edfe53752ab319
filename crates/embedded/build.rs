//! Compiles the agent to a shared library, for the binary to embed: `cargo install` delivers only
//! executables, and stable cargo cannot depend on another package's `cdylib`.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

struct Target {
    name: String,
    linker: Option<String>,
    flags: Vec<String>,
}

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let own = Target {
        name: env::var("TARGET").expect("cargo sets TARGET"),
        linker: env::var("RUSTC_LINKER").ok(),
        flags: flags.split('\x1f').filter(|flag| !flag.is_empty()).map(str::to_owned).collect(),
    };
    let agent = own.build_agent(&out.join("own")).unwrap_or_else(|failure| panic!("{failure}"));

    let narrow = own.for_32_bit_programs();
    println!("cargo::rustc-env=CLSCOPE_32_BIT_TARGET={}", narrow.as_ref().map_or("", |target| &target.name));
    let narrow_agent = narrow.filter(Target::is_installed).and_then(|target| {
        // The target may be there with no linker or C library to go with it.
        let warn = |failure: &String| println!("cargo::warning=32-bit programs will not be recorded: {failure}");
        target.build_agent(&out.join("32")).inspect_err(warn).ok()
    });

    let (agents, mut hasher) = ([agent, narrow_agent.unwrap_or_default()], DefaultHasher::new());
    agents.hash(&mut hasher);
    println!("cargo::rustc-env=CLSCOPE_AGENT_HASH={:016x}", hasher.finish());
    for (name, bytes) in ["agent", "agent-32"].into_iter().zip(agents) {
        fs::write(out.join(name), bytes).expect("OUT_DIR is writable");
    }
}

impl Target {
    fn for_32_bit_programs(&self) -> Option<Self> {
        let name = format!("i686-{}", self.name.strip_prefix("x86_64-")?);
        let setting = |key| {
            let variable = format!("CARGO_TARGET_{}_{key}", name.to_uppercase().replace('-', "_"));
            println!("cargo::rerun-if-env-changed={variable}");
            env::var(variable).ok()
        };
        let flags = setting("RUSTFLAGS").unwrap_or_default().split_whitespace().map(str::to_owned).collect();
        Some(Self { linker: setting("LINKER"), flags, name })
    }

    fn is_installed(&self) -> bool {
        let Ok(answer) = self.rustc().args(["--print", "target-libdir"]).output() else { return false };
        let libraries = PathBuf::from(String::from_utf8_lossy(&answer.stdout).trim());
        // rustup lists its targets there, so adding one brings this script to run again.
        let list = libraries.ancestors().nth(2).map(|rustlib| rustlib.join("components"));
        list.filter(|list| list.exists()).inspect(|list| println!("cargo::rerun-if-changed={}", list.display()));
        libraries.is_dir()
    }

    fn build_agent(&self, folder: &Path) -> Result<Vec<u8>, String> {
        let is_windows = self.name.contains("windows");
        let format = folder.join("libclscope_format.rlib");
        let agent = folder.join(if is_windows { "clscope-agent.dll" } else { "agent" });
        fs::create_dir_all(folder).map_err(|error| error.to_string())?;
        run(self.compile("clscope_format", clscope_format::SOURCE_DIR, &format).arg("--crate-type=rlib"))?;

        let mut command = self.compile("clscope_agent", clscope_agent::SOURCE_DIR, &agent);
        command.args(["--crate-type=cdylib", "-Clto", "-Cstrip=debuginfo", "--extern"]);
        command.arg(OsString::from_iter(["clscope_format=".as_ref(), format.as_os_str()]));
        run(command.arg(match is_windows {
            // The program may bring an older C runtime, or none.
            true => "-Ctarget-feature=+crt-static",
            // Loaders close a driver that offers no platform, while other drivers' tables point into it.
            false => "-Clink-arg=-Wl,-z,nodelete",
        }))?;
        fs::read(&agent).map_err(|error| error.to_string())
    }

    fn rustc(&self) -> Command {
        let mut command = Command::new(env::var_os("RUSTC").expect("cargo sets RUSTC"));
        command.args(["--target", &self.name]).args(self.linker.iter().map(|linker| format!("-Clinker={linker}")));
        command.args(&self.flags);
        command
    }

    fn compile(&self, name: &str, source: &str, output: &Path) -> Command {
        let source = Path::new(source).join("src");
        println!("cargo::rerun-if-changed={}", source.display());

        let mut command = self.rustc();
        command.arg(source.join("lib.rs")).arg("-o").arg(output).args(["--crate-name", name]);
        // Optimised in every profile, and always unwinding: an abort would take the program with it.
        command.args(["--edition=2024", "--cfg=embedded", "-Copt-level=3", "-Cpanic=unwind"]);
        command
    }
}

fn run(command: &mut Command) -> Result<(), String> {
    let status = command.status().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed")) }
}
