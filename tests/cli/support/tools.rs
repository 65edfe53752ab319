//! Finds what the tests run, and compiles their C. Paths count from the repository's root.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

/// The tool's path, or its name if it is missing.
pub type Tool = Result<String, String>;

pub fn in_repository(path: &str) -> String {
    std::path::absolute(path).unwrap().display().to_string()
}

pub fn clscope() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        in_repository(&std::env::var("CLSCOPE_TEST_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_clscope").into()))
    });
    &PATH
}

pub fn work_folder(name: &str) -> String {
    let folder = in_repository(&format!("target/tmp/{name}"));
    fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn driver() -> String {
    std::env::var("CLSCOPE_TEST_DRIVER").unwrap_or_else(|_| "libpocl.so.2".to_owned())
}

pub fn file(path: &str) -> Tool {
    if Path::new(path).exists() { Ok(in_repository(path)) } else { Err(path.to_owned()) }
}

pub fn on_path(name: &str) -> Tool {
    let search = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&search)
        .find_map(|folder| file(folder.join(name).to_str()?).ok())
        .ok_or_else(|| name.to_owned())
}

/// The Python that has PyPI's pyopencl and OpenCV.
pub fn wheel_python() -> Tool {
    file("target/tools/bin/python")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loader {
    OclIcd,
    Khronos,
    Nvidia,
}

impl Loader {
    pub const ALL: [Self; 3] = [Self::OclIcd, Self::Khronos, Self::Nvidia];

    pub fn path(self) -> Tool {
        match self {
            Self::OclIcd => file(&format!("/usr/lib/{}-linux-gnu/libOpenCL.so.1", std::env::consts::ARCH)),
            Self::Khronos => file("target/tools/lib/libOpenCL.so.1"),
            Self::Nvidia => {
                let mut pythons =
                    fs::read_dir("target/tools/lib").into_iter().flatten().flatten().map(|entry| entry.path());
                let loader =
                    |python: &Path| file(python.join("site-packages/nvidia/cu13/lib/libOpenCL.so.1").to_str()?).ok();
                pythons.find_map(|python| loader(&python)).ok_or_else(|| "NVIDIA's loader".to_owned())
            }
        }
    }
}

/// Compiles one of `tests/programs`, and returns its path.
pub fn program(name: &str) -> &'static str {
    compile(&format!("programs/{name}.c"), name, &["-lOpenCL"]).unwrap()
}

/// Compiles one of `tests/mocks` as a library, and returns its path.
pub fn mock(name: &str, flags: &[&str]) -> &'static str {
    let flags = [&["-shared", "-fPIC", "-Wl,-Bsymbolic,-z,relro,-z,now"], flags].concat();
    compile(&format!("mocks/{name}.c"), &format!("lib{name}.so"), &flags).unwrap()
}

pub fn compile(source: &str, name: &str, flags: &[&str]) -> Result<&'static str, String> {
    compile_with(if source.ends_with(".cpp") { "c++" } else { "cc" }, source, name, flags)
}

/// Compiles a file of `tests`, once in each run of the tests.
pub fn compile_with(compiler: &str, source: &str, name: &str, flags: &[&str]) -> Result<&'static str, String> {
    static BUILT: Mutex<BTreeMap<String, Result<&str, String>>> = Mutex::new(BTreeMap::new());
    let mut hasher = DefaultHasher::new();
    (compiler, source, flags).hash(&mut hasher);
    let output = format!("{}/{name}", work_folder(&format!("programs/{:x}", hasher.finish())));
    let build = |output: &String| {
        let draft = format!("{output}.{}", std::process::id());
        let mut command = Command::new(compiler);
        command.args([
            "-g",
            "-pthread",
            "-Wall",
            "-Wno-unused-variable",
            "-Werror",
            "-o",
            &draft,
            &in_repository(&format!("tests/{source}")),
        ]);
        let result = command.args(flags).output().map_err(|_| compiler.to_owned())?;
        fs::rename(draft, output)
            .map_err(|_| format!("what {source} needs ({})", String::from_utf8_lossy(&result.stderr)))?;
        Ok(&*output.clone().leak())
    };
    BUILT.lock().unwrap().entry(output).or_insert_with_key(build).clone()
}
