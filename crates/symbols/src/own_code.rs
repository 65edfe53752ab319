//! Tells the user's own code from that of libraries, system headers and installed packages.

use std::path::Path;

use clscope_model::manifest::Site;
use wildmatch::WildMatch;

/// What the user has said, as patterns that a frame's file, library or function may contain. `*` stands for anything.
#[derive(Clone, Debug, Default)]
pub struct OwnCode {
    /// These win over `libraries`.
    pub own: Vec<String>,
    pub libraries: Vec<String>,
}

/// Parts of the paths of installed code, in lower case.
const PACKAGES: [&str; 2] = ["/site-packages/", "/dist-packages/"];
const SYSTEM_FOLDERS: [&str; 10] = [
    "/usr/lib",
    "/lib/",
    "/lib64/",
    "/usr/local/lib",
    "/usr/local/cuda",
    "/usr/local/nvidia/",
    "/opt/rocm",
    "/opt/amdgpu",
    "/opt/intel/",
    "/nix/store/",
];
const INSTALLED: [&str; 9] = [
    "/usr/include/",
    "/usr/local/include/",
    "/.cargo/registry/",
    "/_deps/",
    "/vcpkg_installed/",
    "/microsoft visual studio/",
    "/vctools/",
    "/windows kits/",
    ":/windows/",
];

fn normalized(path: &str) -> String {
    path.replace('\\', "/").to_lowercase()
}

/// Whether a frame lies in a binding of OpenCL's or in a standard library, even where that was compiled into the program.
pub fn is_wrapper(site: &Site) -> bool {
    const FILES: [&str; 5] = ["/CL/", "/include/boost/", "/boost/compute/", "/include/c++/", "/rustc/"];
    const NAMESPACES: [&str; 6] = ["cl::", "boost::", "std::", "sycl::", "cl3::", "opencl3::"];
    let name = site.function.as_deref().map(qualified_name).unwrap_or_default();
    NAMESPACES.iter().any(|namespace| name.starts_with(namespace))
        || site.file.as_ref().is_some_and(|file| FILES.iter().any(|part| file.replace('\\', "/").contains(part)))
}

/// A C++ function's name, without the return type that a template's symbol has before it.
fn qualified_name(signature: &str) -> &str {
    let (mut depth, mut start) = (0, 0);
    for (at, character) in signature.char_indices() {
        match character {
            '<' => depth += 1,
            '>' => depth -= 1,
            ' ' if depth == 0 && !signature[..at].ends_with("operator") => start = at + 1,
            '(' if depth == 0 => break,
            _ => {}
        }
    }
    &signature[start..]
}

/// Whether a file belongs to a Python installation or a conda environment: it lies in a `lib` folder of one.
fn is_in_installation(path: &str) -> bool {
    Path::new(path).ancestors().skip(1).any(|folder| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_standard_library = name == "lib" || name.starts_with("python3");
        is_standard_library && folder.join("os.py").is_file()
            || matches!(&*name, "lib" | "include" | "library" | "dlls") && folder.with_file_name("conda-meta").is_dir()
    })
}

impl OwnCode {
    pub fn contains(&self, frame: &Site) -> bool {
        let texts = [frame.file.as_deref(), Some(&*frame.module), frame.function.as_deref()];
        let texts = Vec::from_iter(texts.into_iter().flatten().map(|text| text.replace('\\', "/")));
        let is_named = |patterns: &[String]| {
            let mut patterns =
                patterns.iter().map(|pattern| WildMatch::new(&format!("*{}*", pattern.replace('\\', "/"))));
            patterns.any(|pattern| texts.iter().any(|text| pattern.matches(text)))
        };
        is_named(&self.own) || !is_named(&self.libraries) && !is_library(frame)
    }
}

/// Whether a kernel's file is one of SYCL's headers, wherever those are, or of any installed library's.
pub fn is_librarys_header(path: &Path) -> bool {
    let file = path.to_string_lossy().into_owned();
    let is_sycls = ["/include/sycl/", "/include/oneapi/"].iter().any(|folder| file.contains(folder));
    is_sycls || is_library(&Site { file: Some(file), ..Site::default() })
}

fn is_library(frame: &Site) -> bool {
    let is_installed = |path: &str| {
        let lower = normalized(path);
        PACKAGES.iter().chain(&INSTALLED).any(|part| lower.contains(part))
            || SYSTEM_FOLDERS.iter().any(|folder| lower.starts_with(folder))
            || is_in_installation(path)
    };
    // Python names code that has no file in angle brackets. Only what was typed at a prompt is the user's.
    let is_generated =
        |file: &str| file.starts_with('<') && !file.starts_with("<stdin") && !file.contains("python-input");
    is_wrapper(frame)
        || is_installed(&frame.module)
        || frame.file.as_deref().is_some_and(|file| is_generated(file) || is_installed(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(module: &str, file: Option<&str>, function: &str) -> Site {
        let (file, function) = (file.map(str::to_owned), Some(function.to_owned()));
        Site { line: file.as_ref().map(|_| 1), file, function, module: module.to_owned(), address: 0 }
    }

    #[test]
    fn installed_code_is_not_the_users() {
        let template = "std::vector<int, std::allocator<int> > smooth<float>(boost::compute::vector<float>&)";
        for (frame, is_own) in [
            (frame("", Some("/home/u/train.py"), "step"), true),
            (frame("", Some("<ipython-input-3-ab>"), "<module>"), true),
            (frame("/usr/bin/clpeak", None, "main"), true),
            (frame("/home/u/app", None, template), true),
            (frame("/home/u/app", None, "boost::compute::event boost::compute::copy<float*>(float*)"), false),
            (frame("/home/u/app", Some("/usr/include/boost/compute/kernel.hpp"), "run"), false),
            (frame("/usr/lib/x86_64-linux-gnu/libffi.so.8", None, "ffi_call"), false),
            (frame("", Some(r"C:\Py\Lib\Site-Packages\pyopencl\array.py"), "get"), false),
            (frame("", Some("<pyopencl invoker for 'add'>"), "enqueue_knl_add"), false),
        ] {
            assert_eq!(OwnCode::default().contains(&frame), is_own, "{frame:?}");
        }
    }

    #[test]
    fn the_users_patterns_win() {
        let told = OwnCode { own: vec!["site-packages/mine/".into()], libraries: vec!["util*.py".into()] };
        assert!(told.contains(&frame("", Some("/v/site-packages/mine/utils.py"), "f")));
        assert!(!told.contains(&frame("", Some("/home/u/utils.py"), "f")));
    }
}
