//! What the whole trace says of a captured kernel: how it was launched, and where its time can be saved.

use std::collections::{BTreeMap, BTreeSet};

use clscope_format::api::{Function, param};
use clscope_model::capture::{Capture, Original};
use clscope_model::profile::Saving;
use clscope_model::{Call, Command, KernelArgument, KernelId, Run, Shape, Trace, Visitor};
use clscope_tune::{Hint, Usage};

struct Watcher<'a> {
    capture: &'a Capture,
    usage: Usage,
    shapes: BTreeSet<Shape>,
    first_values: BTreeMap<usize, Vec<u8>>,
}

impl Watcher<'_> {
    fn is_watched(&self, kernel: Option<KernelId>, run: &Run) -> bool {
        let kernel = kernel.map(|kernel| &run.kernels[kernel]);
        kernel.is_some_and(|it| {
            it.name == self.capture.kernel && it.build.is_some_and(|build| run.builds[build].id == self.capture.build)
        })
    }
}

impl Visitor for Watcher<'_> {
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        let Some(kernel) = call.kernel().filter(|kernel| call.succeeded() && self.is_watched(kernel.id, run)) else {
            return;
        };
        if call.function == Function::clSetKernelArg {
            use param::clSetKernelArg::{arg_index, arg_value};
            let (index, value) = (call.number(arg_index).unwrap_or(0) as usize, call.argument(arg_value).bytes());
            if self.first_values.entry(index).or_insert_with(|| value.to_vec()) != value {
                self.usage.varying.insert(index);
            }
        } else if call.function.spec().queue.is_some() {
            let mut objects = kernel.arguments.iter().filter_map(|argument| match argument {
                KernelArgument::Memory(object @ 1..) | KernelArgument::Pointer(object @ 1..) => Some(object),
                _ => None,
            });
            let mut seen = BTreeSet::new();
            self.usage.has_aliases |= !objects.all(|object| seen.insert(object));
        }
    }

    fn command(&mut self, command: &Command, run: &Run) {
        if self.is_watched(command.kernel, run) {
            self.usage.launches += 1;
            self.shapes.extend(command.shape);
        }
    }
}

pub fn of(trace: &Trace, capture: &Capture) -> (Run, Usage) {
    let mut watcher =
        Watcher { capture, usage: Usage::default(), shapes: BTreeSet::new(), first_values: BTreeMap::new() };
    let run = trace.walk(&mut watcher, &|_| ());
    let sizes = |shape: &Shape| Original {
        global: shape.global().into(),
        local: shape.local().map(Into::into),
        ..Original::default()
    };
    (run, Usage { sizes: watcher.shapes.iter().map(sizes).collect(), ..watcher.usage })
}

/// The savings that `--lines` has measured, by the lines of the source that the driver was given.
pub fn hints(trace: &Trace, capture: &Capture) -> Vec<Hint> {
    let kernels = clscope_analysis::profile::of(trace).kernels;
    let Some(kernel) = kernels.iter().find(|it| it.name == capture.kernel && it.build.as_ref() == Some(&capture.build))
    else {
        return Vec::new();
    };
    let hint = |saving: &Saving| {
        let line = kernel.lines.iter().find(|line| line.file == saving.file && line.line == saving.first_line)?;
        let first = line.source_line.or((line.file == "<source>").then_some(line.line))?;
        let lines = first..=first + saving.last_line.saturating_sub(saving.first_line);
        Some(Hint {
            what: saving.what,
            lines,
            text: saving.text.clone(),
            share: saving.share? + saving.error.unwrap_or(0.0),
        })
    };
    kernel.savings.iter().filter_map(hint).collect()
}
