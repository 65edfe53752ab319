//! File systems, and the names that the system gives to things.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::windows::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf, Prefix};
use std::ptr::null_mut;

use clscope_format::layout;
use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;
use windows_sys::Win32::System::SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW};
use winreg::RegKey;
use winreg::enums::HKEY_LOCAL_MACHINE;

pub fn text_from_bytes(bytes: &[u8]) -> Cow<'_, OsStr> {
    OsString::from(&*String::from_utf8_lossy(bytes)).into()
}

/// A key that is the same for all spellings of one variable's name.
pub fn variable_key(name: &OsStr) -> Cow<'_, OsStr> {
    name.to_ascii_uppercase().into()
}

pub fn write_at(mut file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

/// Whether files in this folder can safely be mapped. On a network share, a mapping does not see what is written to its
/// file, and a store can fault.
pub fn suits_mappings(folder: &Path) -> bool {
    // This also turns a mapped drive's letter into its share.
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    !matches!(
        folder.components().next(),
        Some(Component::Prefix(prefix)) if matches!(prefix.kind(), Prefix::UNC(..) | Prefix::VerbatimUNC(..))
    )
}

/// Always false: Windows has no noexec mounts.
pub fn is_on_noexec_mount(_path: &Path) -> bool {
    false
}

pub fn free_bytes(folder: &Path) -> Option<u64> {
    let (folder, mut free) = (Vec::from_iter(folder.join("").as_os_str().encode_wide().chain([0])), 0);
    // SAFETY: the path ends with a zero, and the other outputs are optional.
    (unsafe { GetDiskFreeSpaceExW(folder.as_ptr(), &mut free, null_mut(), null_mut()) } != 0).then_some(free)
}

/// Folders on local storage, the best first.
pub fn scratch_folders() -> [PathBuf; 1] {
    [std::env::temp_dir()]
}

/// clscope's cache folder, created if need be, in the user's own profile.
pub fn cache_folder() -> io::Result<PathBuf> {
    let base = std::env::var_os("LOCALAPPDATA").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = base.ok_or_else(|| io::Error::other("LOCALAPPDATA is not set"))?.join("clscope");
    fs::create_dir_all(&folder).map(|()| folder)
}

/// The agent's path within the cache folder. Two versions of clscope may share that, so it holds a hash of the bytes.
pub fn agent_name(hash: &str, is_32_bit: bool) -> PathBuf {
    Path::new(&format!("clscope-agent-{hash}")).join(layout::windows_agent(is_32_bit || size_of::<usize>() == 4))
}

pub fn host_name() -> String {
    let (mut name, mut length) = ([0; 256], 256);
    // SAFETY: the length is that of `name`.
    let is_known = unsafe { GetComputerNameExW(ComputerNameDnsHostname, name.as_mut_ptr(), &mut length) } != 0;
    String::from_utf16_lossy(&name[..if is_known { length as usize } else { 0 }])
}

/// Always `None`: Windows' time service tells the wall clock's error only to administrators.
pub fn wall_clock_error_ns() -> Option<u64> {
    None
}

/// The release, its build and the architecture.
pub fn system_name() -> String {
    const FIRST_BUILD_OF_11: u32 = 22_000;
    let key = RegKey::predef(HKEY_LOCAL_MACHINE).open_subkey(r"SOFTWARE\Microsoft\Windows NT\CurrentVersion");
    let value = |name| key.as_ref().ok()?.get_value::<String, _>(name).ok();
    let (mut name, build) =
        (value("ProductName").unwrap_or("Windows".into()), value("CurrentBuildNumber").unwrap_or_default());
    // Windows 11 still calls itself 10 there.
    if build.parse().is_ok_and(|build: u32| build >= FIRST_BUILD_OF_11) {
        name = name.replace("Windows 10", "Windows 11");
    }
    format!("{name}, build {build}, {}", std::env::consts::ARCH)
}
