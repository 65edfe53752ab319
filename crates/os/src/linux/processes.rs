//! Looks at running processes from outside. Any of them may be gone at any moment.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::files::text_from_bytes;
use crate::ImageId;

/// Fields of `/proc/PID/stat`, as its manual numbers them.
const PARENT: usize = 4;
const FLAGS: usize = 9;
const THREADS: usize = 20;
const START_TIME: usize = 22;
const CODE_START: usize = 26;
const STACK_START: usize = 28;
const FLAG_EXITING: u64 = 0x4;
const FLAG_FORKED_WITHOUT_EXEC: u64 = 0x40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(pub u32);

impl Process {
    pub fn this() -> Self {
        Self(std::process::id())
    }

    fn read(self, file: &str) -> Option<Vec<u8>> {
        fs::read(format!("/proc/{}/{file}", self.0)).ok()
    }

    fn status(self, field: &str) -> Option<String> {
        let status = self.read("status")?;
        String::from_utf8_lossy(&status).lines().find_map(|line| Some(line.strip_prefix(field)?.trim().to_owned()))
    }

    /// Fields of the process's `stat` file. `None` once it has ended, even if it has not been reaped.
    fn fields<const N: usize>(self, numbers: [usize; N]) -> Option<[u64; N]> {
        let stat = self.read("stat")?;
        let after_name = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
        let fields = Vec::from_iter(after_name.split_whitespace());
        let field = |number: usize| fields.get(number - 3).and_then(|field| field.parse().ok()).unwrap_or(0);
        let has_ended = matches!(*fields.first()?, "Z" | "X") && field(THREADS) <= 1;
        (!has_ended).then(|| numbers.map(field))
    }

    /// The process's start time, in the system's own units, if it is still running.
    pub fn started(self) -> Option<u64> {
        self.fields([START_TIME]).map(|[time]| time)
    }

    /// Identifies the program that the process is running. `None` once it has begun to exit.
    pub fn image(self) -> Option<ImageId> {
        let [flags, id @ ..] = self.fields([FLAGS, START_TIME, CODE_START, STACK_START])?;
        (flags & FLAG_EXITING == 0).then_some(ImageId(id))
    }

    /// The process's parent, unless the process has run another program since the fork.
    pub fn forked_from(self) -> Option<Self> {
        let [flags, parent] = self.fields([FLAGS, PARENT])?;
        (flags & FLAG_FORKED_WITHOUT_EXEC != 0).then_some(Self(parent as u32))
    }

    /// The id that the process knows itself by, which differs in another pid namespace.
    pub fn own_id(self) -> u32 {
        self.status("NSpid:").and_then(|ids| ids.split_whitespace().last()?.parse().ok()).unwrap_or(self.0)
    }

    pub fn descendants(self) -> Vec<Self> {
        let mut found = vec![self];
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            for thread in fs::read_dir(format!("/proc/{}/task", parent.0)).into_iter().flatten().flatten() {
                let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
                found.extend(children.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Self));
            }
            next += 1;
        }
        found.split_off(1)
    }

    pub fn name(self) -> Option<String> {
        self.status("Name:")
    }

    pub fn executable(self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/exe", self.0)).ok()
    }

    pub fn mapped_files(self) -> BTreeSet<PathBuf> {
        let maps = self.read("maps").unwrap_or_default();
        let path = |line: &[u8]| Some(text_from_bytes(&line[memchr::memchr(b'/', line)?..]).into());
        maps.split(|&byte| byte == b'\n').filter_map(path).collect()
    }

    /// The process's initial environment: `NAME=VALUE` entries, each ended by a zero byte.
    pub fn environment(self) -> Option<Vec<u8>> {
        self.read("environ")
    }

    pub fn is_another_users(self) -> bool {
        self.status("Uid:").is_some_and(|users| Some(users) != Self::this().status("Uid:"))
    }

    pub(super) fn has_pending(self, signal: i32) -> Option<bool> {
        Some(u64::from_str_radix(&self.status("ShdPnd:")?, 16).ok()? >> (signal - 1) & 1 == 1)
    }
}

/// The processors that this process may run on, as a list such as `0-3,8`.
pub(super) fn allowed_processors() -> String {
    Process::this().status("Cpus_allowed_list:").unwrap_or_default()
}
