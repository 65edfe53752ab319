//! Reads ELF files and scripts.

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::read::elf::{ElfFile, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, Object, ObjectSymbol, ReadCache, elf};

use super::files::{c_path, text_from_bytes};
use crate::{Binary, Executable, Libraries};

impl Executable {
    pub fn read(path: &Path) -> Self {
        let mut start = Vec::new();
        let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return Self::Unknown };
        let _ = (&file).take(256).read_to_end(&mut start);
        let binary = |binary: Option<Binary>| binary.map_or(Self::Unknown, Self::Binary);
        match &start[..] {
            [0x7F, b'E', b'L', b'F', 1, ..] => binary(Binary::read::<elf::FileHeader32<Endianness>>(file)),
            [0x7F, b'E', b'L', b'F', ..] => binary(Binary::read::<elf::FileHeader64<Endianness>>(file)),
            [b'#', b'!', line @ ..] => {
                let line = line.split(|&byte| byte == b'\n').next().unwrap_or_default();
                let mut words = line.split(|byte| b" \t".contains(byte)).filter(|word| !word.is_empty());
                let interpreter = text_from_bytes(words.next().unwrap_or_default()).into();
                Self::Script { interpreter, argument: String::from_utf8_lossy(words.next().unwrap_or_default()).into() }
            }
            [b'M', b'Z', ..] if start.contains(&0) => Self::Foreign("Windows"),
            [0xCF, 0xFA, 0xED, 0xFE, ..] => Self::Foreign("macOS"),
            _ if start.contains(&0) => Self::Unknown,
            _ => Self::Text,
        }
    }
}

impl Binary {
    fn read<Elf: FileHeader<Endian = Endianness>>(file: File) -> Option<Self> {
        use object::Architecture::*;
        let data = &ReadCache::new(file);
        let header = Elf::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, data).unwrap_or_default();
        let linker = segments.iter().find_map(|segment| segment.interpreter(endian, data).ok()?);
        let whole = ElfFile::<Elf, _>::parse(data).ok();
        let imports = |names: &[&str]| {
            let mut symbols = whole.iter().flat_map(|whole| whole.dynamic_symbols()).filter(ObjectSymbol::is_undefined);
            symbols.any(|symbol| symbol.name().is_ok_and(|name| names.contains(&name)))
        };
        let architecture = whole.as_ref().map_or(Unknown, Object::architecture);
        Some(Self {
            architecture: format!("{architecture:?}").to_lowercase(),
            is_32_bit: !header.is_class_64(),
            is_native: matches!(
                (std::env::consts::ARCH, architecture),
                ("x86_64", X86_64 | I386)
                    | ("x86", I386)
                    | ("aarch64", Aarch64 | Arm)
                    | ("arm", Arm)
                    | ("riscv64", Riscv64)
            ),
            dynamic_linker: linker.map(|linker| text_from_bytes(linker).into()),
            imports_opencl: imports(&["clGetPlatformIDs", "clCreateContextFromType", "clIcdGetPlatformIDsKHR"]),
            imports_amd_markers: imports(&[
                "clBeginPerfMarkerAMD",
                "amdtBeginMarker",
                "amdtStopProfiling",
                "amdtResumeProfiling",
            ]),
            imports_clearenv: imports(&["clearenv"]),
        })
    }

    /// The libraries that a program needs, by asking the dynamic linker as `ldd` does. None of the program's code runs.
    pub fn libraries(
        &self,
        path: &Path,
        environment: impl Iterator<Item = (OsString, OsString)>,
        folder: &Path,
    ) -> Libraries {
        let is_glibc =
            |linker: &&PathBuf| linker.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-linux"));
        let mut libraries = Libraries::default();
        let Some(linker) = self.dynamic_linker.as_ref().filter(is_glibc) else { return libraries };
        let mut command = Command::new(linker);
        // `$ORIGIN` is where the file really is.
        command.arg(path.canonicalize().unwrap_or_else(|_| path.to_owned())).current_dir(folder).stdin(Stdio::null());
        let Ok(output) = command.env_clear().envs(environment).env("LD_TRACE_LOADED_OBJECTS", "1").output() else {
            return libraries;
        };
        for line in String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).lines().map(str::trim) {
            if let Some(name) = line.strip_suffix(" => not found") {
                libraries.missing.push(name.to_owned());
            } else if line.contains("' not found") && !line.contains("weak version") {
                libraries.outdated.push(line.to_owned());
            } else if let Some((found, _)) = line.rsplit(" => ").next().and_then(|rest| rest.rsplit_once(" (0x")) {
                libraries.found.push(folder.join(found));
            }
        }
        libraries
    }
}

/// Whether a library has the entry points of an installable driver, whatever its name.
pub fn exports_driver(library: &Path) -> bool {
    let Some(file) = library.is_file().then(|| File::open(library).ok()).flatten() else { return false };
    let data = &ReadCache::new(file);
    let names = exported_opencl::<elf::FileHeader64<Endianness>>(data)
        .or_else(|| exported_opencl::<elf::FileHeader32<Endianness>>(data))
        .unwrap_or_default();
    // A loader has the second too, but with all the rest of OpenCL.
    names.contains(&"clIcdGetPlatformIDsKHR")
        || names.contains(&"clGetExtensionFunctionAddress") && !names.contains(&"clEnqueueNDRangeKernel")
}

fn exported_opencl<Elf: FileHeader<Endian = Endianness>>(data: &ReadCache<File>) -> Option<Vec<&str>> {
    let header = Elf::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, data).ok()?;
    let symbols = sections.symbols(endian, data, elf::SHT_DYNSYM).ok()?;
    // In one read: a large library has a hundred thousand names.
    let names = sections.section(symbols.string_section()).ok()?.data(endian, data).ok()?;
    let defined = symbols.iter().filter(|symbol| !symbol.is_undefined(endian));
    let starts = defined.filter_map(|symbol| names.get(symbol.st_name(endian) as usize..));
    let opencl = starts.filter(|start| start.starts_with(b"cl"));
    Some(opencl.filter_map(|start| CStr::from_bytes_until_nul(start).ok()?.to_str().ok()).collect())
}

pub fn may_execute(path: &Path) -> bool {
    // SAFETY: the path is a C string.
    path.is_file() && unsafe { libc::access(c_path(path).as_ptr(), libc::X_OK) } == 0
}

/// What makes a program run with other rights than its caller's.
pub fn privilege(path: &Path) -> Option<&'static str> {
    let file = path.metadata().ok()?;
    // SAFETY: the strings are C strings, and with no room given nothing is written.
    let (user, group, capabilities) = unsafe {
        let capabilities =
            libc::getxattr(c_path(path).as_ptr(), c"security.capability".as_ptr(), std::ptr::null_mut(), 0);
        (libc::getuid(), libc::getgid(), capabilities)
    };
    match file.mode() {
        mode if mode & libc::S_ISUID != 0 && file.uid() != user => Some("is setuid"),
        mode if mode & libc::S_ISGID != 0 && file.gid() != group => Some("is setgid"),
        _ => (capabilities > 0 && user != 0).then_some("has file capabilities"),
    }
}

/// The files that a command's name may stand for.
pub fn spellings(name: PathBuf) -> Vec<PathBuf> {
    vec![name]
}

/// Whether a program that ended with this exit code may have lacked a library.
pub fn may_not_have_started(exit_code: Option<i32>) -> bool {
    // The dynamic linker's statuses for a library that is absent, and for one that is too old.
    matches!(exit_code, Some(127 | 1))
}

/// The reason that a library did not load. The dynamic linker's `error` already names whatever is missing.
pub fn why_not_loaded(_library: &Path, error: String) -> String {
    error
}
