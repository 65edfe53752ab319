//! A program's sources, preprocessed.

use std::path::Path;

use clscope_model::Problem;
use clscope_model::capture::{Recipe, Replayable, Step};
use clscope_model::profile::{SourceFile, read_header, source_name};
use clscope_preprocess::{Input, Unit};
use clscope_replay::{ReplayDevice, preprocess_for};

use crate::cannot_count;

pub struct Sources {
    /// A unit for each part of the recipe that has source. Their tokens' files are indexes into `files`.
    pub units: Vec<Unit>,
    pub files: Vec<SourceFile>,
}

impl Sources {
    pub fn of(replayable: &Replayable, device: &ReplayDevice) -> Result<Self, Problem> {
        let (parts, mut sources) = (replayable.recipe.parts(), Self { units: Vec::new(), files: Vec::new() });
        let read = |path: &Path| replayable.headers.get(path).cloned().or_else(|| read_header(path));
        for Recipe { id, options, step } in &parts {
            let Step::Source { text, headers } = step else { continue };
            let (name, folder) = (source_name(id, parts.len()), &replayable.working_directory);
            let input = Input { source: text, name: &name, options, headers, folder, read: &read };
            sources.add(preprocess_for(device, &input, cannot_count)?);
        }
        Ok(sources)
    }

    pub fn add(&mut self, mut unit: Unit) {
        let mut numbers = Vec::new();
        for file in &unit.files {
            let file = SourceFile::new(file.name.clone(), file.text.clone());
            let known = self.files.iter().position(|known| known.name == file.name && known.text == file.text);
            numbers.push(known.unwrap_or(self.files.len()) as u32);
            self.files.extend(known.is_none().then_some(file));
        }
        unit.tokens.iter_mut().for_each(|token| token.file = numbers[token.file as usize]);
        self.units.push(unit);
    }
}
