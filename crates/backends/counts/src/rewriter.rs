//! A kernel's source, read once, from which copies with any instruments are built and run.

use clscope_model::Problem;
use clscope_model::capture::Step;
use clscope_model::profile::Frame;
use clscope_replay::{Buffer, Kernel, Reference};

use crate::cannot_count;
use crate::plan::{Change, Edit, Plan};
use crate::rewrite::{self, Instruments};
use crate::source::Sources;
use crate::syntax::{self, Code};

/// A GPU has registers for a work-group of this size, whatever the kernel.
const ALWAYS_FITS: u64 = 256;

pub struct Rewriter<'a> {
    pub sources: &'a Sources,
    pub plan: Plan,
    units: Vec<Code<'a>>,
    edits: Vec<Vec<Edit>>,
}

/// A rewritten kernel, with the buffer that it writes its own findings to.
pub struct Instrumented<'a> {
    pub kernel: Kernel<'a>,
    buffer: Buffer,
    words: usize,
    /// The place of the buffer among the arguments.
    argument: usize,
}

impl<'a> Rewriter<'a> {
    pub fn new(sources: &'a Sources, kernel: &str) -> Result<Self, Problem> {
        let read = || {
            let units = sources.units.iter().map(Code::new).collect::<Result<Vec<_>, _>>()?;
            let (plan, edits) = syntax::read(&units, kernel)?;
            Ok(Self { sources, plan, units, edits })
        };
        read().map_err(|error| explain(error, sources))
    }

    pub fn has_conditional_barriers(&self) -> bool {
        self.edits.iter().flatten().any(|edit| matches!(edit.change, Change::CloseBarrierArm))
    }

    /// Builds a copy whose buffer has this many words.
    pub fn build<'b>(
        &self,
        reference: &Reference<'b>,
        instruments: Instruments<'_>,
        words: usize,
    ) -> Result<Instrumented<'b>, Problem> {
        let (device, capture) = (reference.device(), &reference.replayable.capture);
        // A timed copy is left as near to the original as it can be.
        let is_bulky = (instruments.counts || instruments.log.is_some()) && !device.is_cpu();
        let local =
            capture.original.local.as_ref().filter(|local| is_bulky && local.iter().product::<u64>() > ALWAYS_FITS);
        let group = local.map(|local| std::array::from_fn(|axis| local.get(axis).copied().unwrap_or(1)));
        let instruments = Instruments { group, ..instruments };
        let mut recipe = reference.replayable.recipe.clone();
        for (unit, part) in recipe.parts_mut().into_iter().filter(|part| part.source().is_some()).enumerate() {
            let text = rewrite::print(&self.units[unit], &self.edits[unit], &self.plan, instruments, unit);
            log::trace!("a copy of {}:\n{text}", capture.kernel);
            part.step = Step::Source { text: text.into(), headers: Vec::new() };
            part.options = format!("{} -w", self.sources.units[unit].options);
        }
        let program = device
            .build(&recipe)
            .map_err(|failure| cannot_count("its rewritten copy does not build").with_evidence(failure.evidence))?;
        let (kernel, buffer) = (program.kernel(&capture.kernel)?, device.buffer(&vec![0; words * 4])?);
        let argument = capture.dispatch.arguments.len();
        kernel.set_buffer(argument, &buffer)?;
        Ok(Instrumented { kernel, buffer, words, argument })
    }
}

impl Instrumented<'_> {
    /// What the launches since the last call have left in the buffer.
    pub fn take_words(&mut self, reference: &Reference<'_>) -> Result<Vec<u32>, Problem> {
        let device = reference.device();
        let words = device.read(&self.buffer)?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        self.buffer = device.buffer(&vec![0; self.words * 4])?;
        self.kernel.set_buffer(self.argument, &self.buffer).map(|()| words)
    }

    /// Sets which parts are off, in a copy that has switches.
    pub fn switch_off(&self, switches: u32) -> Result<(), Problem> {
        self.kernel.set_bytes(self.argument + 1, &switches.to_ne_bytes())
    }
}

impl Sources {
    pub fn place(&self, frame: Frame) -> String {
        format!("line {} of {}", frame.line, self.files[frame.file].name)
    }
}

fn explain(error: syntax::Error, sources: &Sources) -> Problem {
    let (what, frame) = match error {
        syntax::Error::NoKernel => {
            return cannot_count("its definition is not in the source, as far as clscope reads it");
        }
        syntax::Error::Unbalanced(frame) => ("a bracket has no partner".to_owned(), frame),
        syntax::Error::TooDeep(frame) => (format!("it nests deeper than the limit of {}", syntax::MAX_DEPTH), frame),
        syntax::Error::Unexpected(frame, text) => {
            (format!("`{}` is not understood", clscope_model::clipped(&text, 40)), frame)
        }
        syntax::Error::Unsupported(frame, what) => {
            let fix = "Write it in plain OpenCL C. On a CPU or an NVIDIA GPU, plain --lines samples it as it is.";
            let problem = cannot_count(format!("it uses {what}, at {}", sources.place(frame)));
            return Problem { fix: fix.to_owned(), ..problem };
        }
    };
    cannot_count(format!("{what}, at {}", sources.place(frame)))
}
