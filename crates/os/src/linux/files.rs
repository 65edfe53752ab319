//! File systems, and the names that the system gives to things.

use std::borrow::Cow;
use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

pub(super) fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap_or_default()
}

pub fn text_from_bytes(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

/// A key that is the same for all spellings of one variable's name.
pub fn variable_key(name: &OsStr) -> Cow<'_, OsStr> {
    name.into()
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// Whether files in this folder can safely be mapped. On network and copy-on-write file systems, a store to a mapped
/// file can stall, or raise SIGBUS on a full disk although its blocks were allocated.
pub fn suits_mappings(folder: &Path) -> bool {
    const UNSUITED: [(&str, u32); 13] = [
        ("NFS", 0x6969),
        ("CIFS", 0xFF53_4D42),
        ("SMB2", 0xFE53_4D42),
        ("Lustre", 0x0BD0_0BD0),
        ("GPFS", 0x4750_4653),
        ("BeeGFS", 0x1983_0326),
        ("Ceph", 0x00C3_6400),
        ("AFS", 0x5346_414F),
        ("9P", 0x0102_1997),
        ("FUSE", 0x6573_5546),
        ("Btrfs", 0x9123_683E),
        ("ZFS", 0x2FC1_2FC1),
        ("bcachefs", 0xCA45_1A4E),
    ];
    let mut statistics = MaybeUninit::<libc::statfs>::zeroed();
    // SAFETY: `statistics` is valid for writing, and zeros are a valid `statfs`.
    let kind = unsafe {
        libc::statfs(c_path(folder).as_ptr(), statistics.as_mut_ptr());
        statistics.assume_init().f_type as u32
    };
    let unsuited = UNSUITED.iter().find(|(_, magic)| *magic == kind);
    unsuited.inspect(|(name, _)| log::info!("the trace is on {name}")).is_none()
}

fn file_system(path: &Path) -> Option<libc::statvfs> {
    let mut statistics = MaybeUninit::<libc::statvfs>::zeroed();
    // SAFETY: as in `suits_mappings`.
    unsafe { (libc::statvfs(c_path(path).as_ptr(), statistics.as_mut_ptr()) == 0).then(|| statistics.assume_init()) }
}

pub fn is_on_noexec_mount(path: &Path) -> bool {
    file_system(path).is_some_and(|statistics| statistics.f_flag & libc::ST_NOEXEC != 0)
}

/// The free space on a path's file system. `None` where that keeps no count.
pub fn free_bytes(path: &Path) -> Option<u64> {
    file_system(path)
        .filter(|statistics| statistics.f_blocks > 0)
        .map(|statistics| statistics.f_bavail.saturating_mul(statistics.f_frsize))
}

/// Folders on local storage, the best first.
pub fn scratch_folders() -> [PathBuf; 2] {
    ["/dev/shm".into(), std::env::temp_dir()]
}

/// clscope's cache folder, created if need be, for this user alone.
pub fn cache_folder() -> io::Result<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let folder = base.ok_or_else(|| io::Error::other("HOME is not set"))?.join("clscope");
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    Ok(folder)
}

/// The agent's path within the cache folder. Two versions of clscope may share that, so it holds a hash of the bytes.
pub fn agent_name(hash: &str, is_32_bit: bool) -> PathBuf {
    format!("libclscope-agent-{hash}{}.so", if is_32_bit { "-32" } else { "" }).into()
}

pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(c"clscope-agent".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and has no other owner.
        fd => Ok(unsafe { File::from_raw_fd(fd) }),
    }
}

/// A path by which other processes can open a file while this `holder` has it open, under the same number as we do.
pub fn path_of_open_file(holder: u32, file: &File) -> PathBuf {
    format!("/proc/{holder}/fd/{}", file.as_raw_fd()).into()
}

pub fn host_name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// The wall clock's largest error, by the account of whatever synchronises it. `None` if nothing does.
pub fn wall_clock_error_ns() -> Option<u64> {
    // SAFETY: zeros are a valid `timex`, and ask for no change.
    let (state, clock) = unsafe {
        let mut clock: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut clock), clock)
    };
    (state >= 0 && state != libc::TIME_ERROR).then(|| (clock.maxerror as u64).saturating_mul(1000))
}

/// The distribution, the kernel and the architecture.
pub fn system_name() -> String {
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let name = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME=")).unwrap_or("Linux").trim_matches('"');
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    format!("{name}, kernel {}, {}", kernel.trim(), std::env::consts::ARCH)
}
