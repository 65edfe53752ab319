//! Reads PE files, and finds the DLLs that they need as Windows would.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use object::read::pe::{ImageNtHeaders, Import, PeFile};
use object::{Architecture, FileKind, LittleEndian, Object, ReadCache, pe};
use windows_sys::Win32::Foundation::{STATUS_DLL_NOT_FOUND, STATUS_ENTRYPOINT_NOT_FOUND, STATUS_INVALID_IMAGE_FORMAT};

use crate::{Binary, Executable, Libraries};

/// The extensions of programs, in the order in which a command prompt tries them.
const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];

struct Image {
    architecture: Architecture,
    is_32_bit: bool,
    /// Each library, with the functions that are taken from it.
    imports: Vec<(String, Vec<String>)>,
    exports: BTreeSet<String>,
}

impl Image {
    fn read(path: &Path) -> Option<Self> {
        let data = &ReadCache::new(File::open(path).ok()?);
        match FileKind::parse(data).ok()? {
            FileKind::Pe32 => Self::parse::<pe::ImageNtHeaders32>(data),
            FileKind::Pe64 => Self::parse::<pe::ImageNtHeaders64>(data),
            _ => None,
        }
    }

    fn parse<Pe: ImageNtHeaders>(data: &ReadCache<File>) -> Option<Self> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (file, mut imports) = (PeFile::<Pe, _>::parse(data).ok()?, Vec::new());
        if let Ok(Some(table)) = file.import_table() {
            for library in table.descriptors().into_iter().flatten().map_while(Result::ok) {
                let mut thunks = table.thunks(library.original_first_thunk.get(LittleEndian)).ok();
                let thunks = std::iter::from_fn(|| thunks.as_mut()?.next::<Pe>().ok()?);
                let functions = thunks.filter_map(|thunk| match table.import::<Pe>(thunk) {
                    Ok(Import::Name(_, name)) => Some(text(name)),
                    _ => None,
                });
                imports
                    .extend(table.name(library.name.get(LittleEndian)).map(|name| (text(name), functions.collect())));
            }
        }
        let exports = file.export_table().ok().flatten();
        let exports =
            exports.iter().flat_map(|table| table.name_iter().flat_map(|(name, _)| table.name_from_pointer(name)));
        // A .NET program for any processor has 32-bit headers, and runs as 64-bit.
        let is_managed = file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR).is_some();
        Some(Self {
            architecture: file.architecture(),
            is_32_bit: !file.is_64() && !is_managed,
            imports,
            exports: exports.map(text).collect(),
        })
    }
}

impl Executable {
    pub fn read(path: &Path) -> Self {
        let mut start = Vec::new();
        let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return Self::Unknown };
        let _ = file.take(256).read_to_end(&mut start);
        match &start[..] {
            [b'M', b'Z', ..] if start.contains(&0) => {
                Image::read(path).map_or(Self::Unknown, |image| Self::Binary(image.into()))
            }
            [0x7F, b'E', b'L', b'F', ..] => Self::Foreign("Linux"),
            [0xCF, 0xFA, 0xED, 0xFE, ..] => Self::Foreign("macOS"),
            _ if start.contains(&0) => Self::Unknown,
            _ => Self::Text,
        }
    }
}

impl From<Image> for Binary {
    fn from(image: Image) -> Self {
        let mut functions = image.imports.iter().flat_map(|(_, functions)| functions);
        Self {
            architecture: format!("{:?}", image.architecture).to_lowercase(),
            is_32_bit: image.is_32_bit,
            is_native: matches!(image.architecture, Architecture::X86_64 | Architecture::I386)
                || cfg!(target_arch = "aarch64"),
            dynamic_linker: None,
            imports_opencl: functions.any(|name| name == "clGetPlatformIDs" || name == "clCreateContextFromType"),
            imports_clearenv: false,
            // The agent finds AMD's libraries by itself.
            imports_amd_markers: false,
        }
    }
}

impl Binary {
    /// The DLLs that a program needs, found by the usual search order. None of the program's code runs.
    pub fn libraries(
        &self,
        path: &Path,
        mut environment: impl Iterator<Item = (OsString, OsString)>,
        folder: &Path,
    ) -> Libraries {
        let windows = PathBuf::from(std::env::var_os("SystemRoot").unwrap_or_else(|| r"C:\Windows".into()));
        let system = [windows.join("SysWOW64"), windows.join("System32")];
        let search = environment.find(|(name, _)| name.eq_ignore_ascii_case("PATH")).unwrap_or_default().1;
        let folders =
            [path.with_file_name("")].into_iter().chain(system.into_iter().skip(usize::from(!self.is_32_bit)));
        let folders =
            Vec::from_iter(folders.chain([windows.clone(), folder.into()]).chain(std::env::split_paths(&search)));

        let (mut libraries, mut seen) = (Libraries::default(), BTreeSet::new());
        let mut pending = Image::read(path).map_or_else(Vec::new, |image| image.imports);
        while let Some((name, functions)) = pending.pop() {
            let key = name.to_lowercase();
            // Windows maps these names to its own libraries.
            if key.starts_with("api-ms-") || key.starts_with("ext-ms-") || !seen.insert(key) {
                continue;
            }
            let files = folders.iter().map(|folder| folder.join(&name));
            let mut images = files.filter_map(|file| Some((Image::read(&file)?, file))).peekable();
            let first = images.peek().map(|(_, file)| file.clone());
            let Some((image, file)) = images.find(|(image, _)| image.is_32_bit == self.is_32_bit) else {
                let bits = if self.is_32_bit { 64 } else { 32 };
                libraries.outdated.extend(first.map(|file| format!("{} is {bits}-bit", file.display())));
                libraries.missing.push(name);
                continue;
            };
            let lacking = functions.iter().filter(|function| !image.exports.contains(*function));
            libraries.outdated.extend(lacking.map(|function| format!("{} lacks {function}", file.display())));
            if !file.starts_with(&windows) {
                pending.extend(image.imports);
            }
            libraries.found.push(file);
        }
        libraries
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

pub(super) fn is_batch_file(path: &Path) -> bool {
    has_extension(path, &EXTENSIONS[2..])
}

pub fn may_execute(path: &Path) -> bool {
    path.is_file() && (has_extension(path, &EXTENSIONS) || matches!(Executable::read(path), Executable::Binary(_)))
}

/// Always `None`: a program that asks for elevation does not start at all.
pub fn privilege(_path: &Path) -> Option<&'static str> {
    None
}

/// The files that a command's name may stand for.
pub fn spellings(name: PathBuf) -> Vec<PathBuf> {
    let extensions = if has_extension(&name, &EXTENSIONS) { &[][..] } else { &EXTENSIONS };
    extensions.iter().map(|extension| name.with_added_extension(extension)).chain([name.clone()]).collect()
}

/// Whether a program that ended with this exit code may have lacked a library.
pub fn may_not_have_started(exit_code: Option<i32>) -> bool {
    matches!(exit_code, Some(STATUS_DLL_NOT_FOUND | STATUS_ENTRYPOINT_NOT_FOUND | STATUS_INVALID_IMAGE_FORMAT))
}

/// The reason that a library did not load. Windows' `error` says only that some module was not found.
pub fn why_not_loaded(library: &Path, error: String) -> String {
    let Executable::Binary(binary) = Executable::read(library) else { return error };
    match &binary.libraries(library, std::env::vars_os(), Path::new(".")).missing[..] {
        [] => error,
        missing => format!("it needs {}, which cannot be found", missing.join(" and ")),
    }
}

/// Always false: on Windows, drivers are recognised only by their names.
pub fn exports_driver(_library: &Path) -> bool {
    false
}
