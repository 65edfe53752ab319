//! How to make a program again.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clscope_format::provenance::MAX_DEPTH;
use serde::{Deserialize, Serialize};

use crate::{BuildId, Origin, Run};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    /// The build's id.
    pub id: String,
    pub options: String,
    pub step: Step,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// With the headers that a compile was given, by name.
    Source {
        text: Arc<str>,
        headers: Vec<(String, Arc<str>)>,
    },
    /// One for each of the program's devices.
    Binaries(Vec<Bytes>),
    /// With the values that the program gave its specialization constants as their defaults.
    Il(Bytes),
    Link(Vec<Recipe>),
}

/// Base64, in JSON.
#[derive(Clone, Debug)]
pub struct Bytes(pub Vec<u8>);

impl Recipe {
    /// `None` for a built-in kernel, or a program whose making is not in the trace. A binary is made from its source,
    /// if that is known.
    pub fn of(build: BuildId, run: &Run) -> Option<Self> {
        Some(Self { id: run.builds.get(build)?.id.clone(), ..Self::at_depth(build, run, 0)? })
    }

    fn at_depth(build: BuildId, run: &Run, depth: usize) -> Option<Self> {
        let build = run.builds.get(run.producer_of(build)).filter(|_| depth < MAX_DEPTH)?;
        let mut binaries = build.binaries.iter().cloned().map(Bytes);
        let step = match build.origin {
            Origin::Source => Step::Source { text: build.source.clone()?, headers: build.headers.clone() },
            Origin::Binary => Step::Binaries(binaries.collect()),
            Origin::Il if build.constants.is_empty() => Step::Il(binaries.next()?),
            Origin::Il => Step::Il(Bytes(build.spirv()?.specialized(&build.constants))),
            Origin::Linked => Step::Link(
                build.inputs.iter().map(|&input| Self::at_depth(input, run, depth + 1)).collect::<Option<_>>()?,
            ),
            Origin::BuiltIn | Origin::Unknown => return None,
        };
        Some(Self { id: build.id.clone(), options: build.options.clone(), step })
    }

    /// Itself, or whatever was linked to make it.
    pub fn parts(&self) -> Vec<&Self> {
        match &self.step {
            Step::Link(inputs) => inputs.iter().flat_map(Self::parts).collect(),
            _ => vec![self],
        }
    }

    pub fn parts_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self { step: Step::Link(inputs), .. } => inputs.iter_mut().flat_map(Self::parts_mut).collect(),
            part => vec![part],
        }
    }

    pub fn source(&self) -> Option<&Arc<str>> {
        if let Step::Source { text, .. } = &self.step { Some(text) } else { None }
    }
}

impl Serialize for Bytes {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}
