//! Finds headers, and reads and lexes each file once.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::lexeme::Symbols;
use crate::lexer::{Lexed, lex};
use crate::limits::Budget;
use crate::{File, Input, Limit};

/// Looking for a file costs about as much as this many steps of other work.
const WORK_PER_LOOKUP: usize = 64;

pub struct HeaderName {
    pub name: String,
    /// Written as `<name>`.
    pub is_angled: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Location {
    Embedded(PathBuf),
    Disk(PathBuf),
}

struct Entry {
    file: File,
    /// Where the file was found; `None` for the source.
    location: Option<Location>,
    lexed: Option<Rc<Lexed>>,
    is_once: bool,
}

pub struct Files<'a> {
    input: Input<'a>,
    embedded: FxHashMap<PathBuf, &'a (String, Arc<str>)>,
    /// The folders to search: those of `-I`, then the working directory.
    folders: Vec<PathBuf>,
    entries: Vec<Entry>,
    looked_up: FxHashMap<Location, Option<u32>>,
    bytes: Budget,
    tokens: Budget,
}

impl<'a> Files<'a> {
    pub fn new(input: &Input<'a>, include_folders: &[String]) -> Self {
        let file = File { name: input.name.into(), text: input.source.into() };
        Self {
            input: *input,
            // Reversed, since of two with one name the first counts.
            embedded: input.headers.iter().rev().map(|header| (normalized(Path::new(&header.0)), header)).collect(),
            folders: include_folders.iter().map(|name| input.folder.join(name)).chain([input.folder.into()]).collect(),
            entries: vec![Entry { file, location: None, lexed: None, is_once: false }],
            looked_up: FxHashMap::default(),
            bytes: Budget::new(Limit::InputBytes),
            tokens: Budget::new(Limit::Tokens),
        }
    }

    pub fn count(&self) -> u32 {
        self.entries.len() as u32
    }

    pub fn name(&self, id: u32) -> &str {
        &self.entries[id as usize].file.name
    }

    pub fn mark_once(&mut self, id: u32) {
        self.entries[id as usize].is_once = true;
    }

    pub fn is_once(&self, id: u32) -> bool {
        self.entries[id as usize].is_once
    }

    pub fn lexed(&mut self, id: u32, symbols: &mut Symbols) -> Result<Rc<Lexed>, Limit> {
        let entry = &mut self.entries[id as usize];
        if let Some(lexed) = &entry.lexed {
            return Ok(lexed.clone());
        }
        // Headers were counted when they were read.
        if entry.location.is_none() {
            self.bytes.spend(entry.file.text.len() + self.input.options.len())?;
        }
        let lexed = lex(&entry.file.text, id, symbols)?;
        self.tokens.spend(lexed.lexemes.len())?;
        Ok(entry.lexed.insert(Rc::new(lexed)).clone())
    }

    pub fn find(&mut self, header: &HeaderName, includer: u32, work: &mut Budget) -> Result<Option<u32>, Limit> {
        let name = Path::new(&header.name);
        let sibling = |path: &Path| normalized(&path.parent().unwrap_or(path).join(name));
        let beside_includer = match &self.entries[includer as usize].location {
            _ if header.is_angled => None,
            Some(Location::Embedded(path)) => Some(Location::Embedded(sibling(path))),
            Some(Location::Disk(path)) => Some(Location::Disk(sibling(path))),
            None => Some(Location::Disk(normalized(&self.input.folder.join(name)))),
        };
        for location in [Location::Embedded(normalized(name))].into_iter().chain(beside_includer) {
            if let Some(id) = self.look_up(location, work)? {
                return Ok(Some(id));
            }
        }
        for index in 0..self.folders.len() {
            work.spend(self.folders[index].as_os_str().len())?;
            if let Some(id) = self.look_up(Location::Disk(normalized(&self.folders[index].join(name))), work)? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    fn look_up(&mut self, location: Location, work: &mut Budget) -> Result<Option<u32>, Limit> {
        let (Location::Embedded(path) | Location::Disk(path)) = &location;
        work.spend(WORK_PER_LOOKUP + path.as_os_str().len())?;
        if let Some(&id) = self.looked_up.get(&location) {
            return Ok(id);
        }
        let file = match &location {
            Location::Embedded(_) => self.embedded.get(path).map(|&header| header.clone()),
            Location::Disk(_) => (self.input.read)(path).map(|text| (path.to_string_lossy().into_owned(), text)),
        };
        let id = file.is_some().then_some(self.count());
        if let Some((name, text)) = file {
            self.bytes.spend(text.len())?;
            let location = Some(location.clone());
            self.entries.push(Entry { file: File { name, text }, location, lexed: None, is_once: false });
        }
        self.looked_up.insert(location, id);
        Ok(id)
    }

    pub fn into_all(self) -> Vec<File> {
        self.entries.into_iter().map(|entry| entry.file).collect()
    }

    pub fn into_those_on_disk(self) -> BTreeMap<PathBuf, Arc<str>> {
        let on_disk = |entry: Entry| match entry.location? {
            Location::Disk(path) => Some((path, entry.file.text)),
            Location::Embedded(_) => None,
        };
        self.entries.into_iter().filter_map(on_disk).collect()
    }
}

/// Resolves `.` and `..` without looking at the disk.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.has_root() || normal.file_name().is_some() => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}
