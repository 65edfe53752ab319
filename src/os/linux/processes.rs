//! Looks at running processes from outside. Any of them may be gone at any moment.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::files::text_from_bytes;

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

    /// As it was when the process started: `NAME=VALUE`, each ended by a zero byte.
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
