//! The `Key=Value` lines that every file begins with.

use std::collections::BTreeMap;

use clscope_model::clipped;

/// The most devices that are read. Reports and pages have a line or a column for each.
pub const MOST_DEVICES: usize = 256;
/// The longest name of a counter, or property of a device. Each row gets a copy, so longer ones are clipped.
pub const LONGEST_NAME: usize = 256;
/// What a trace calls any CPU, and what a counter file does.
pub const CPU_IN_TRACES: &str = "CPU_Device";
pub const CPU_IN_TABLES: &str = "CPU";

#[derive(Debug, Default)]
pub struct Header {
    values: BTreeMap<String, String>,
    devices: BTreeMap<String, Device>,
}

#[derive(Clone, Debug, Default)]
pub struct Device {
    pub name: String,
    pub is_cpu: bool,
    pub platform: Option<String>,
    pub platform_version: Option<String>,
    pub driver: Option<String>,
    pub version: Option<String>,
}

/// A name as one field of a row.
pub fn as_word(name: &str) -> String {
    name.replace(|c: char| c.is_whitespace() || c.is_control() || c == '"', "_")
}

impl Header {
    /// Takes in a `KEY=VALUE` line. The first value of each key counts, as files that were joined repeat them.
    pub fn add(&mut self, line: &str) {
        let Some((key, value)) = line.split_once('=').map(|(key, value)| (key.trim(), value.trim())) else { return };
        match key.strip_prefix("Device ") {
            Some(key) => self.describe_device(key, value),
            None => _ = self.values.entry(key.to_owned()).or_insert_with(|| value.to_owned()),
        }
    }

    fn describe_device(&mut self, key: &str, value: &str) {
        type Setter = fn(&mut Device, String);
        const KEYS: [(&str, Setter); 5] = [
            ("Platform Name", |device, value| device.platform = Some(value)),
            ("Platform Version", |device, value| device.platform_version = Some(value)),
            ("CLDriver Version", |device, value| device.driver = Some(value)),
            ("CLRuntime Version", |device, value| device.version = Some(value)),
            ("Device Type", |device, value| device.is_cpu = value == "CPU"),
        ];
        for (ending, set) in KEYS {
            // APP Profiler leaves the space out.
            let name = key.strip_suffix(ending).or_else(|| key.strip_suffix(&ending.replace(' ', "")));
            if let Some(name) = name.map(str::trim).filter(|_| self.devices.len() <= MOST_DEVICES) {
                let new = || Device { name: clipped(name, LONGEST_NAME), ..Device::default() };
                set(self.devices.entry(as_word(name)).or_insert_with(new), clipped(value, LONGEST_NAME));
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The program's command line. The files do not say where one argument ends, so each word is taken for one.
    pub fn command(&self) -> Vec<String> {
        let arguments = self.get("ApplicationArgs").or(self.get("ApplicationArg")).unwrap_or_default();
        self.get("Application").into_iter().chain(arguments.split_whitespace()).map(str::to_owned).collect()
    }

    /// The recording's pauses. Only clscope writes them, as `START-END` for each.
    pub fn pauses(&self) -> impl Iterator<Item = (u64, u64)> {
        let pause = |(start, end): (&str, &str)| {
            Some((start.parse().ok()?, end.parse().ok()?)).filter(|(start, end)| start <= end)
        };
        self.get("Pauses").unwrap_or_default().split(' ').filter_map(move |word| pause(word.split_once('-')?))
    }

    pub fn is_clscopes(&self) -> bool {
        self.get("Writer").is_some_and(|writer| writer.starts_with("clscope"))
    }

    /// The device that rows call by this word.
    pub fn device(&self, word: &str) -> Device {
        if let Some(device) = self.devices.get(word) {
            return device.clone();
        }
        let is_cpu = word == CPU_IN_TRACES || word == CPU_IN_TABLES;
        let mut cpus = self.devices.values().filter(|device| device.is_cpu);
        match (cpus.next(), cpus.next()) {
            (Some(only), None) if is_cpu => only.clone(),
            _ => Device { name: if is_cpu { CPU_IN_TABLES } else { word }.to_owned(), is_cpu, ..Device::default() },
        }
    }

    /// The device for a word that has its number straight after its name, as in `gfx9001`.
    pub fn numbered_device(&self, word: &str) -> Device {
        let digits = word.bytes().rev().take_while(u8::is_ascii_digit).count().min(3);
        let mut names = (1..=digits).map(|digits| &word[..word.len() - digits]);
        let shortened = names.clone().next().unwrap_or(word);
        self.device(names.find(|name| self.devices.contains_key(*name)).unwrap_or(shortened))
    }
}
