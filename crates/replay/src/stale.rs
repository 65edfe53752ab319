//! Finds the objects that already hold the kernel's output when it starts.
//!
//! A program that repeats a launch leaves them so. A changed kernel that wrote nothing would then seem to give the right
//! output, so they are emptied before any comparison.

use std::time::{Duration, Instant};

use clscope_format::api::cl;
use clscope_format::capture::Argument;
use clscope_model::Problem;
use clscope_model::capture::Replayable;
use serde::{Deserialize, Serialize};

use crate::{DeviceChoice, Reference, ReplayBuffers, ReplayDevice};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StaleOutputs {
    /// The arguments that lead to them.
    pub arguments: Vec<usize>,
    /// How many of the arguments have been looked at.
    pub tested: usize,
    /// How long it took to build the unedited kernel, and to run it a few times.
    pub setup: Duration,
}

impl StaleOutputs {
    /// A capture's inputs, with these objects emptied.
    pub fn inputs(&self, replayable: &Replayable) -> Result<Vec<Vec<u8>>, Problem> {
        let mut inputs = replayable.contents()?;
        for &argument in &self.arguments {
            if let Some(&Argument::Memory { object, .. }) = replayable.capture.dispatch.arguments.get(argument) {
                inputs[object].fill(0);
            }
        }
        Ok(inputs)
    }

    /// Looks at the arguments that remain. An emptied input may take the process down, so `tell` is first given each
    /// as done.
    pub fn find(&mut self, replayable: &Replayable, tell: &mut dyn FnMut(&Self)) -> Result<(), Problem> {
        let (started, dispatch) = (Instant::now(), &replayable.capture.dispatch);
        let device = ReplayDevice::open(&DeviceChoice::Recorded(replayable.capture.device.clone()))?;
        let inputs = replayable.contents()?;
        let buffers = ReplayBuffers::new(&device, dispatch, &inputs)?;
        let reference = Reference::run(&buffers, replayable)?;
        self.setup = self.setup.max(started.elapsed());
        for (index, argument) in dispatch.arguments.iter().enumerate().skip(self.tested) {
            self.tested = index + 1;
            let &Argument::Memory { object, .. } = argument else { continue };
            let is_input = dispatch.objects[object].flags & cl::MEM_READ_ONLY != 0
                || reference.parameters[index].as_ref().is_some_and(|parameter| parameter.is_constant);
            if !is_input && reference.is_steady(object) && is_much_kept(&inputs[object], &reference.outputs[object]) {
                tell(self);
                self.arguments.extend(is_only_written(object, &reference)?.then_some(index));
            }
        }
        Ok(())
    }
}

/// Whether the run leaves so much of an object's data as it was that a missing write could go unnoticed.
fn is_much_kept(input: &[u8], output: &[u8]) -> bool {
    const PIECE: usize = 256;
    const ONE_PART_IN: usize = 20;
    let pieces =
        || input.chunks(PIECE).zip(output.chunks(PIECE)).filter(|(_, output)| **output != [0; PIECE][..output.len()]);
    pieces().filter(|(input, output)| input == output).count() * ONE_PART_IN > pieces().count()
}

/// Whether the kernel writes the same to an object that is emptied first, and to all others.
fn is_only_written(object: usize, reference: &Reference<'_>) -> Result<bool, Problem> {
    let mut inputs = reference.buffers.inputs.to_vec();
    inputs[object].fill(0);
    let buffers = ReplayBuffers::new(reference.device(), reference.buffers.dispatch, &inputs)?;
    let outputs = crate::Runner::new(&buffers, &reference.kernel, &reference.replayable.capture.original).output()?;
    let is_alike = |(index, (output, expected)): (usize, (&Vec<u8>, &Vec<u8>))| match index == object {
        true => {
            *output != inputs[object]
                && output.iter().zip(expected).all(|(byte, expected)| byte == expected || *byte == 0)
        }
        false => output == expected || !reference.is_steady(index),
    };
    Ok(outputs.iter().zip(&reference.outputs).enumerate().all(is_alike))
}
