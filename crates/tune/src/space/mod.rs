//! The changes that can be made to one kernel, and the build and the launches that a variant comes to.

mod launches;
mod options;
mod wording;

use std::path::Path;
use std::sync::Arc;

use clscope_format::capture::{Argument as Captured, Dispatch, Form};
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::capture::{Recipe, Replayable, Step};
use clscope_model::profile::{Outline, read_header};
use clscope_preprocess::{Input, without_options};
use clscope_replay::{Launch, Reference, preprocess_for};
pub use options::BuildOption;
use serde::{Deserialize, Serialize};

use crate::Job;
use crate::change::{Change, Variant};
use crate::defines::Macro;
use crate::source::{Argument, Edit, EditKind, Replacement, Source, required_size, rewrite, with_section_marks};

pub struct Space<'a> {
    job: &'a Job,
    reference: &'a Reference<'a>,
    /// The kernel's source and its build options, if it was built from source.
    source: Option<(Source<'a>, &'a str)>,
    pub macros: Vec<Macro<'a>>,
    pub edits: Vec<Edit>,
    pub options: Vec<BuildOption>,
    /// The group size that the unedited kernel requires.
    required: Option<Vec<u64>>,
    /// Whether the output cannot show that a change is wrong, so that only those which keep the meaning are tried.
    pub is_blind: bool,
    pub problems: Vec<Problem>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub source: String,
    pub options: String,
}

/// Of a program's parts, the one that defines the kernel, with its source.
fn own_part(replayable: &Replayable) -> Option<(&Recipe, &Arc<str>)> {
    let parts = Vec::from_iter(replayable.recipe.parts().into_iter().filter_map(|part| Some((part, part.source()?))));
    let defines =
        |text: &str| Outline::of(text).functions.iter().any(|span| span.function == replayable.capture.kernel);
    parts.iter().copied().find(|(_, text)| replayable.recipe.parts().len() == 1 || defines(text))
}

fn not_edited(cause: String) -> Problem {
    Problem::note(
        Code::NotTuned,
        format!("No edit of the kernel's source was tried: {cause}."),
        "Try your own with `clscope replay --source`.",
    )
}

impl<'a> Space<'a> {
    pub fn new(job: &'a Job, reference: &'a Reference<'a>) -> Result<Self, Problem> {
        let (main, blindness) = (&job.captures[0], reference.blindness());
        let required = reference.kernel.required_size(main.capture.original.global.len());
        let (macros, edits, options, problems) = Default::default();
        let mut space = Self {
            job,
            reference,
            source: None,
            macros,
            edits,
            options,
            required,
            is_blind: blindness.is_some(),
            problems,
        };
        space.problems.extend(blindness.map(|cause| {
            let message = format!("The output of {} cannot vouch for a variant: {cause}.", main.capture.readable_name());
            let fix = "Besides your own macros, only changes that keep its meaning were tried. For the rest, capture another dispatch: --capture NAME:1.";
            Problem::warning(Code::OutputUnchecked, message, fix)
        }));
        match own_part(main) {
            Some((part, text)) => space.read(part, text)?,
            None if job.defines.is_empty() => space.problems.push(not_edited("the trace has none".into())),
            None => {
                return Err(Problem::error(
                    Code::BadChange,
                    "--define needs the kernel's source, and the trace has none.",
                    "Record a run that builds it.",
                ));
            }
        }
        space.check_formulas()?;
        Ok(space)
    }

    fn read(&mut self, part: &'a Recipe, text: &'a str) -> Result<(), Problem> {
        let (main, device) = (&self.job.captures[0], self.reference.device());
        let Step::Source { headers, .. } = &part.step else { return Ok(()) };
        let read = |path: &Path| main.headers.get(path).cloned().or_else(|| read_header(path));
        let (marked, options) = (with_section_marks(text), &part.options);
        let input =
            Input { source: &marked, name: "<source>", options, headers, folder: &main.working_directory, read: &read };
        let unit = preprocess_for(device, &input, not_edited);
        let words = Vec::from_iter(unit.iter().flat_map(|unit| &unit.tokens).map(|token| &*token.text));
        let source = Source::new(text, &main.capture.kernel, words.iter().copied());

        match &unit {
            Err(failure) => self.problems.push(failure.clone()),
            Ok(_) if !source.has_kernel() => self.problems.push(not_edited("a macro or a header defines it".into())),
            Ok(_) => {
                let has_doubles = options.contains("double")
                    || words.windows(2).any(|it| it[0] == "typedef" && it[1].starts_with("double"));
                self.edits = source.edits(&self.arguments(), has_doubles, self.allows_swap(&source));
            }
        }
        self.options = options::for_device(device, options);
        if self.is_blind {
            self.edits.retain(|edit| matches!(edit.kind, EditKind::Swap | EditKind::Constant | EditKind::Unroll));
            self.options.retain(|option| !option.changes_rounding);
        }
        for define in &self.job.defines {
            let mut headers = main.headers.values().chain(headers.iter().map(|(_, text)| text));
            self.macros.push(Macro::find(define, &source, options, headers.any(|text| text.contains(&define.name)))?);
        }
        self.source = Some((source, options));
        Ok(())
    }

    fn arguments(&self) -> Vec<Argument> {
        let dispatches = || self.job.captures.iter().map(|it| &it.capture.dispatch);
        let has_aliases = self.job.usage.has_aliases || dispatches().any(has_aliases);
        let described = self.reference.buffers.dispatch.arguments.iter().enumerate().filter_map(|(index, argument)| {
            let parameter = self.reference.parameters[index].as_ref()?;
            let is_set = self
                .job
                .formulas
                .arguments
                .iter()
                .any(|(name, _)| *name == parameter.name || *name == index.to_string());
            let is_steady = !self.job.usage.varying.contains(&index)
                && dispatches().all(|it| it.arguments.get(index) == Some(argument));
            match argument {
                Captured::Memory { .. } if !has_aliases => Some(Argument::Unaliased { name: parameter.name.clone() }),
                Captured::Value(bytes) if is_steady && !is_set => {
                    Some(Argument::Steady { name: parameter.name.clone(), literal: parameter.literal(bytes)? })
                }
                _ => None,
            }
        });
        described.collect()
    }

    fn allows_swap(&self, source: &Source<'_>) -> bool {
        let is_plain = |it: &Replayable| it.capture.dispatch.global_offset == [0; 3];
        let has_two =
            self.job.usage.sizes.iter().all(|sizes| sizes.global.len() >= 2) && self.own_launch().global.len() >= 2;
        let is_free = self.required.as_ref().is_none_or(|size| required_size(source, size).is_some());
        has_two && is_free && self.job.captures.iter().all(is_plain)
    }

    pub fn own_launch(&self) -> Launch {
        Launch::of(&self.job.captures[0].capture.original)
    }

    fn has_edit(&self, variant: &Variant, kind: EditKind) -> bool {
        variant
            .changes()
            .iter()
            .any(|change| matches!(change, Change::Edit { edit, .. } if self.edits[*edit].kind == kind))
    }

    /// Whether a change may do other arithmetic. The user's macros may do anything.
    pub fn may_round(&self, change: &Change) -> bool {
        match change {
            Change::Define { .. } => true,
            Change::Edit { edit, .. } => {
                matches!(self.edits[*edit].kind, EditKind::Power | EditKind::Floats | EditKind::Native)
            }
            Change::Option { option, .. } => self.options[*option].changes_rounding,
            Change::Local { .. } | Change::Global(_) | Change::RequiredSize => false,
        }
    }

    /// `None` if the variant has the program's own build.
    pub fn build(&self, variant: &Variant) -> Option<Build> {
        let (source, own_options) = self.source.as_ref()?;
        let (mut replacements, mut options) = (Vec::new(), (*own_options).to_owned());
        let mut set_option = |is_unwanted: &dyn Fn(&str) -> bool, added: &str| {
            options = format!("{} {added}", without_options(&options, is_unwanted))
        };
        for change in variant.changes() {
            match change {
                Change::Define { define, value, .. } => match &self.macros[*define] {
                    Macro { bytes: Some(bytes), .. } => replacements.push(Replacement::new(bytes.clone(), value)),
                    Macro { define, .. } => {
                        let flag = format!("-D{}", define.name);
                        set_option(&|word| word.split('=').next() == Some(&flag), &format!("{flag}={value}"));
                    }
                },
                Change::Edit { edit, form } => replacements.extend_from_slice(&self.edits[*edit].forms[*form].1),
                Change::Option { option, form } => {
                    let option = &self.options[*option];
                    set_option(
                        &|word| option.replaces.is_some_and(|start| word.starts_with(start)),
                        option.forms[*form],
                    );
                }
                Change::Local { .. } | Change::Global(_) | Change::RequiredSize => {}
            }
        }
        let local = self.main_launch(variant).and_then(|launch| launch.local);
        let is_required =
            variant.changes().contains(&Change::RequiredSize) || self.required.is_some() && local != self.required;
        replacements.extend(local.filter(|_| is_required).and_then(|size| required_size(source, &size)));
        let is_changed = !replacements.is_empty() || options != *own_options;
        is_changed.then(|| Build { source: rewrite(source.text, &replacements), options })
    }

    /// The variant's source, if that is not the program's.
    pub fn edited_source(&self, variant: &Variant) -> Option<String> {
        let own = self.source.as_ref()?.0.text;
        Some(self.build(variant)?.source).filter(|source| !source.lines().eq(own.lines()))
    }
}

/// Whether two arguments lead into one allocation.
fn has_aliases(dispatch: &Dispatch) -> bool {
    let allocation = |argument: &Captured| match *argument {
        Captured::Memory { object, .. } => Some(match dispatch.objects[object].form {
            Form::Buffer { family, .. } => family,
            _ => object,
        }),
        _ => None,
    };
    let mut seen = std::collections::BTreeSet::new();
    !dispatch.arguments.iter().filter_map(allocation).all(|allocation| seen.insert(allocation))
}
