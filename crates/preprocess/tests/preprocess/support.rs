use std::path::Path;
use std::sync::Arc;

use clscope_preprocess::{Cause, DeviceMacros, Error, Input, Unit, preprocess};
use proptest::test_runner::{Config, RngSeed};

/// What surrounds a source. The working directory is `/app`.
#[derive(Default)]
pub struct Build<'a> {
    pub options: &'a str,
    pub disk: &'a [(&'a str, &'a str)],
    pub embedded: &'a [(&'a str, &'a str)],
    pub device: &'a [(&'a str, Option<&'a str>)],
}

impl Build<'_> {
    pub fn with_input<T>(&self, source: &str, action: impl FnOnce(&Input<'_>) -> T) -> T {
        let headers: Vec<_> = self.embedded.iter().map(|&(name, text)| (name.into(), text.into())).collect();
        let read = |path: &Path| self.disk.iter().find(|file| path.as_os_str() == file.0).map(|file| Arc::from(file.1));
        let folder = Path::new("/app");
        action(&Input { source, name: "<source>", options: self.options, headers: &headers, folder, read: &read })
    }

    pub fn run(&self, source: &str) -> Result<Unit, Error> {
        let device: DeviceMacros =
            self.device.iter().map(|&(name, text)| (name.into(), text.map(Into::into))).collect();
        self.with_input(source, |input| preprocess(input, &device))
    }

    pub fn printed(&self, source: &str) -> String {
        texts(&self.run(source).unwrap()).join(" ")
    }

    pub fn unknown(&self, source: &str) -> Vec<String> {
        self.run(source).map_or_else(|error| error.unknown, |unit| unit.unknown).into_iter().collect()
    }
}

pub fn texts(unit: &Unit) -> Vec<&str> {
    unit.tokens.iter().map(|token| &*token.text).collect()
}

pub fn run(source: &str) -> Result<Unit, Error> {
    Build::default().run(source)
}

pub fn printed(source: &str) -> String {
    Build::default().printed(source)
}

pub fn cause(source: &str) -> Cause {
    run(source).unwrap_err().cause
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
