//! What a binary was built from. The launcher keeps a [`Provenance`] in the user's cache for each binary that a program
//! fetches, and the agent copies it into the log of any program that loads those very bytes.

use std::sync::Arc;

use crate::capture::{Wire, read_bytes};
use crate::sha256::{Digest, sha256};
use crate::wire::{Decoder, Encoder, Malformed};

/// Links of libraries of libraries go no deeper.
pub const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Provenance {
    pub recipe: Arc<Recipe>,
    /// The files on disk that the sources include, by absolute path.
    pub headers: Vec<(String, Digest)>,
    /// The working folder of the build, if another would lead to other headers. Otherwise empty.
    pub folder: String,
}

/// The source, options and steps that made a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub options: Vec<u8>,
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Build {
        source: Vec<u8>,
    },
    /// A `clCompileProgram`, with each header's name and source.
    Compile {
        source: Vec<u8>,
        headers: Vec<(Vec<u8>, Vec<u8>)>,
    },
    Link {
        inputs: Vec<Arc<Recipe>>,
    },
}

/// What the agent found out about a binary that a program has loaded. The numbers are on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// The cache has its [`Provenance`].
    Found = 0,
    /// The driver was given a build of this [`Provenance`] with line tables, in the binary's place.
    Replaced = 1,
    /// The header at this path is no longer the one that went into the binary.
    HeaderChanged = 2,
    /// The binary's headers were found from this other working folder.
    OtherFolder = 3,
}

impl Lookup {
    pub const ALL: [Self; 4] = [Self::Found, Self::Replaced, Self::HeaderChanged, Self::OtherFolder];
}

impl Provenance {
    /// The name of a binary's file in the cache.
    pub fn file_name(binary: &Digest) -> String {
        binary.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// The contents of that file. They start with a hash that ties them to the binary.
    pub fn to_file(&self, binary: &Digest) -> Vec<u8> {
        let bytes = self.to_bytes();
        [&sha256(&[binary, &bytes[..]].concat()), &bytes[..]].concat()
    }

    /// `None` if the file is damaged, or is another binary's.
    pub fn from_file(contents: &[u8], binary: &Digest) -> Option<Self> {
        let (check, bytes) = contents.split_first_chunk()?;
        (*check == sha256(&[binary, bytes].concat())).then(|| Self::from_bytes(bytes).ok())?
    }
}

fn read_text(decoder: &mut Decoder) -> Result<String, Malformed> {
    String::from_utf8(read_bytes(decoder)?).map_err(|_| Malformed)
}

fn read_list<T>(
    decoder: &mut Decoder,
    item: impl Fn(&mut Decoder) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    (0..decoder.number()?).map(|_| item(decoder)).collect()
}

impl Wire for Provenance {
    fn write(&self, encoder: &mut Encoder<'_>) {
        self.recipe.write(encoder);
        encoder.number(self.headers.len() as u64);
        for (path, digest) in &self.headers {
            encoder.bytes(path.as_bytes());
            encoder.bytes(digest);
        }
        encoder.bytes(self.folder.as_bytes());
    }

    fn read(decoder: &mut Decoder) -> Result<Self, Malformed> {
        let header =
            |decoder: &mut Decoder| Ok((read_text(decoder)?, read_bytes(decoder)?.try_into().map_err(|_| Malformed)?));
        Ok(Self {
            recipe: Recipe::read(decoder, 0)?,
            headers: read_list(decoder, header)?,
            folder: read_text(decoder)?,
        })
    }
}

impl Recipe {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.bytes(&self.options);
        match &self.step {
            Step::Build { source } => {
                encoder.number(0);
                encoder.bytes(source);
            }
            Step::Compile { source, headers } => {
                encoder.number(1);
                encoder.bytes(source);
                encoder.number(headers.len() as u64);
                headers.iter().flat_map(|(name, source)| [name, source]).for_each(|text| encoder.bytes(text));
            }
            Step::Link { inputs } => {
                encoder.number(2);
                encoder.number(inputs.len() as u64);
                inputs.iter().for_each(|input| input.write(encoder));
            }
        }
    }

    fn read(decoder: &mut Decoder, depth: usize) -> Result<Arc<Self>, Malformed> {
        let header = |decoder: &mut Decoder| Ok((read_bytes(decoder)?, read_bytes(decoder)?));
        let options = read_bytes(decoder)?;
        let step = match decoder.number()? {
            0 => Step::Build { source: read_bytes(decoder)? },
            1 => Step::Compile { source: read_bytes(decoder)?, headers: read_list(decoder, header)? },
            2 if depth < MAX_DEPTH => {
                Step::Link { inputs: read_list(decoder, |decoder| Self::read(decoder, depth + 1))? }
            }
            _ => return Err(Malformed),
        };
        Ok(Arc::new(Self { options, step }))
    }

    /// The sources of all its parts, without their headers.
    pub fn sources(&self) -> Vec<&[u8]> {
        match &self.step {
            Step::Build { source } | Step::Compile { source, .. } => vec![source],
            Step::Link { inputs } => inputs.iter().flat_map(|input| input.sources()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linked(depth: usize) -> Provenance {
        let step = Step::Compile { source: b"int x;".into(), headers: vec![(b"a.h".into(), b"#define A".into())] };
        let link = |input, _| Arc::new(Recipe { options: Vec::new(), step: Step::Link { inputs: vec![input] } });
        let recipe = (0..depth).fold(Arc::new(Recipe { options: b"-DN=1".into(), step }), link);
        Provenance { recipe, headers: vec![("/b.h".into(), [3; 32])], folder: "/app".into() }
    }

    #[test]
    fn a_file_is_read_only_whole_and_for_its_own_binary() {
        let file = linked(2).to_file(&[1; 32]);
        assert_eq!(Provenance::from_file(&file, &[1; 32]), Some(linked(2)));
        assert_eq!(Provenance::from_file(&file, &[2; 32]), None);
        for at in 0..file.len() {
            let mut damaged = file.clone();
            damaged[at] ^= 1;
            assert_eq!([&damaged, &file[..at]].map(|file| Provenance::from_file(file, &[1; 32])), [None, None]);
        }
    }

    #[test]
    fn links_cannot_nest_without_end() {
        assert!(Provenance::from_bytes(&linked(MAX_DEPTH + 1).to_bytes()).is_err());
    }
}
