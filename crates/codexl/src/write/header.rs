//! What each file says of the run, before its rows.

use clscope_model::{Device, Trace};

pub type Pairs = Vec<(String, String)>;

/// The parts of a file's header that only the command line knows.
#[derive(Clone, Debug, Default)]
pub struct Session {
    pub name: String,
    pub system: String,
}

pub fn on_one_line(text: &str) -> String {
    let is_break = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    text.chars().map(|c| if is_break(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn pair(key: &str, value: impl ToString) -> (String, String) {
    (key.to_owned(), on_one_line(&value.to_string()))
}

/// The header's entries about the program. `ProfilerVersion` is that of the last of AMD's, whose formats these are.
pub fn program(trace: &Trace) -> Pairs {
    let manifest = &trace.launchers[0].manifest;
    let (program, arguments) = manifest.command.split_first().map_or(("", &[][..]), |(first, rest)| (first, rest));
    vec![
        pair("ProfilerVersion", "5.6.0"),
        pair("Writer", concat!("clscope ", env!("CARGO_PKG_VERSION"))),
        pair("Application", program),
        pair("ApplicationArgs", arguments.join(" ")),
        pair("WorkingDirectory", &manifest.working_directory),
    ]
}

impl Session {
    pub(super) fn pairs(&self) -> Pairs {
        vec![pair("OS Version", &self.system), pair("DisplayName", &self.name)]
    }
}

/// A device's name, such that it cannot end a key or a cell early.
pub fn label(device: &Device, separator: char) -> String {
    on_one_line(&device.label).replace(['=', '"', '{', '}', separator], "_")
}

pub fn devices<'a>(devices: impl Iterator<Item = &'a Device>, separator: char) -> Pairs {
    let pairs = devices.flat_map(|device| {
        let properties = [
            ("Platform Name", device.platform.clone()),
            ("Platform Version", device.platform_version.clone()),
            ("CLDriver Version", device.driver.clone()),
            ("CLRuntime Version", device.version.clone()),
            ("Device Type", device.kind.map(str::to_uppercase)),
        ];
        properties
            .into_iter()
            .filter_map(move |(key, value)| Some(pair(&format!("Device {} {key}", label(device, separator)), value?)))
    });
    pairs.collect()
}

/// A table's comment. A space after each separator keeps a spreadsheet from taking what follows for a formula.
pub fn comment(start: &str, (key, value): &(String, String)) -> String {
    let mut line = String::from(start);
    for character in key.chars().chain(['=']).chain(value.chars()) {
        if "=+-@\"".contains(character) && line.ends_with([',', ';']) {
            line.push(' ');
        }
        line.push(character);
    }
    line
}
