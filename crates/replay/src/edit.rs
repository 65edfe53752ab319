//! Changes to a capture's source and build options.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use clscope_model::capture::{Recipe, Replayable, Step};
use clscope_model::profile::Outline;

use crate::{include_option, included_headers};

pub struct Edit {
    /// Takes the place of the kernel's source. Its headers are then read as they are on the disk now.
    pub source: Option<Arc<str>>,
    /// One more folder to search for headers: that of the new source's file.
    pub source_folder: Option<PathBuf>,
    /// Build options to add.
    pub options: Option<String>,
    /// Whether to leave out the program's own build options.
    pub clears_options: bool,
}

/// The error of replacing the source of a linked program, none of whose parts is seen to define the kernel.
#[derive(Debug)]
pub struct UnknownPart;

impl fmt::Display for UnknownPart {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("cannot tell which of the linked programs defines the kernel")
    }
}

impl std::error::Error for UnknownPart {}

impl Edit {
    /// The edited capture; `None` if this edit changes nothing.
    pub fn apply(self, original: &Replayable) -> Result<Option<Replayable>, UnknownPart> {
        if self.source.is_none() && self.options.is_none() && !self.clears_options {
            return Ok(None);
        }
        let mut edited = original.clone();
        if let Some(text) = self.source.clone() {
            match &mut kernels_part(&mut edited).ok_or(UnknownPart)?.step {
                Step::Source { text: old, .. } => *old = text,
                other => *other = Step::Source { text, headers: Vec::new() },
            }
        }
        for part in edited.recipe.parts_mut() {
            let own = if self.clears_options { "" } else { &part.options };
            let includes = part.source().is_some_and(|source| source.contains("#include"));
            let beside = self.source_folder.as_deref().filter(|_| includes).map(include_option).unwrap_or_default();
            part.options = format!("{own} {} {beside}", self.options.as_deref().unwrap_or_default());
        }
        for (path, text) in included_headers(&edited.recipe, &edited.working_directory) {
            if self.source.is_some() || !edited.headers.contains_key(&path) {
                edited.headers.insert(path, text);
            }
        }
        Ok(Some(edited))
    }
}

/// The source that an [`Edit`] would replace; `None` if the kernel was not built from source.
pub fn kernel_source(mut replayable: Replayable) -> Option<Arc<str>> {
    kernels_part(&mut replayable)?.source().cloned()
}

/// Of a linked program's parts, the one that defines the kernel.
pub fn kernels_part(replayable: &mut Replayable) -> Option<&mut Recipe> {
    let (name, mut parts) = (&replayable.capture.kernel, replayable.recipe.parts_mut());
    let defines = |source: &str| Outline::of(source).functions.iter().any(|span| span.function == *name);
    let position = parts.iter().position(|part| part.source().is_some_and(|source| defines(source)));
    position.or((parts.len() == 1).then_some(0)).map(|position| parts.swap_remove(position))
}
