//! The parts of an MSBuild file that bear on its properties, in order.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use xml::common::Position;
use xml::reader::{ParserConfig, XmlEvent};

use super::MAX_FILE_BYTES;
use crate::saved_text;

const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub struct Document {
    pub entries: Vec<Entry>,
    listed_configurations: Vec<String>,
}

pub struct Entry {
    pub action: Action,
    /// The element's own conditions and its groups'. All must hold.
    pub conditions: Vec<Rc<str>>,
}

pub enum Action {
    Set { name: String, value: String },
    Import(String),
}

struct Element {
    name: String,
    conditions: Vec<Rc<str>>,
    /// In a `Choose`, the conditions that none of its branches so far applies.
    otherwise: Vec<Rc<str>>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let text = String::from_utf8(saved_text::read(path, MAX_FILE_BYTES)?).ok();
        Self::parse(text.context("it is not in UTF-8 or UTF-16; save it as UTF-8")?.trim_start())
    }

    fn parse(text: &str) -> Result<Self> {
        let config = ParserConfig::new().cdata_to_characters(true).whitespace_to_characters(true);
        let config = config.override_encoding(Some(xml::Encoding::Utf8)).ignore_invalid_encoding_declarations(true);
        let (mut reader, mut document) = (config.create_reader(text.as_bytes()), Self::default());
        let (mut open, mut content) = (Vec::<Element>::new(), String::new());
        loop {
            match reader.next().map_err(|error| anyhow::anyhow!("it is not a project in XML: at {error}"))? {
                XmlEvent::StartElement { name, attributes, .. } => {
                    let (name, line) = (name.local_name, reader.position().row + 1);
                    ensure!(!open.is_empty() || name == "Project", "it is a <{name}>, and not a <Project>");
                    let depth = open.last().map_or(0, |parent| parent.conditions.len() + parent.otherwise.len());
                    ensure!(open.len().max(depth) < MAX_DEPTH, "line {line} nests past the limit of {MAX_DEPTH}");
                    let attribute = |wanted: &str| {
                        attributes.iter().find(|found| found.name.local_name == wanted).map(|found| found.value.clone())
                    };
                    let own = attribute("Condition").filter(|condition| !condition.trim().is_empty());
                    let mut conditions = Vec::new();
                    if let Some(parent) = open.last_mut() {
                        conditions.extend(parent.conditions.iter().chain(&parent.otherwise).cloned());
                        let negated = own.iter().filter(|_| name == "When").map(|own| format!("!({own})").into());
                        parent.otherwise.extend(negated);
                    }
                    conditions.extend(own.map(Rc::from));
                    match (&*name, attribute("Project"), attribute("Include")) {
                        ("Import", Some(file), _) => document
                            .entries
                            .push(Entry { action: Action::Import(file), conditions: conditions.clone() }),
                        ("ProjectConfiguration", _, Some(listed)) => document.listed_configurations.push(listed),
                        _ => {}
                    }
                    open.push(Element { name, conditions, otherwise: Vec::new() });
                    content.clear();
                }
                XmlEvent::Characters(text) => content += &text,
                XmlEvent::EndElement { .. } => {
                    let Some(Element { name, conditions, .. }) = open.pop() else { continue };
                    // A target's properties are set only while it builds.
                    let is_property = open.last().is_some_and(|parent| parent.name == "PropertyGroup")
                        && open.iter().all(|outer| outer.name != "Target");
                    let value = std::mem::take(&mut content);
                    document
                        .entries
                        .extend(is_property.then_some(Entry { action: Action::Set { name, value }, conditions }));
                }
                XmlEvent::EndDocument => return Ok(document),
                _ => {}
            }
        }
    }

    /// The project's configurations, each as `CONFIGURATION|PLATFORM`, perhaps more than once.
    pub fn configurations(&self) -> impl Iterator<Item = &str> {
        self.listed_configurations.iter().map(String::as_str).chain(self.entries.iter().flat_map(Entry::configuration))
    }

    /// The configurations that have debugger settings.
    pub fn debugged(&self) -> impl Iterator<Item = &str> {
        let is_setting =
            |entry: &&Entry| matches!(&entry.action, Action::Set { name, .. } if name.starts_with("LocalDebugger"));
        self.entries.iter().filter(is_setting).flat_map(Entry::configuration)
    }
}

impl Entry {
    fn configuration(&self) -> Option<&str> {
        self.conditions.iter().find_map(|condition| {
            let rest = condition.trim().strip_prefix("'$(Configuration)|$(Platform)'")?.trim().strip_prefix("==")?;
            rest.trim().strip_prefix('\'')?.split('\'').next()
        })
    }
}
