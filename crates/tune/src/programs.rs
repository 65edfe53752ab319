//! The unedited program and its variants, built.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use clscope_model::Problem;
use clscope_model::capture::{Bytes, Recipe, Replayable, Step};
use clscope_replay::{Kernel, Program, ReplayDevice, build_program, kernels_part};

use crate::builders::Builders;
use crate::space::Build;

const PROGRAMS_KEPT: usize = 8;
/// A builder is given up after this, and so many times what the unedited program took to build.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);
const BUILDS_WAITED_FOR: u32 = 3;

impl Build {
    pub fn make<'a>(&self, device: &'a ReplayDevice, replayable: &Replayable) -> Result<Program<'a>, Problem> {
        let mut edited = replayable.clone();
        if let Some(part) = kernels_part(&mut edited)
            && let Step::Source { text, .. } = &mut part.step
        {
            (*text, part.options) = (self.source.as_str().into(), format!("{} -w", self.options));
        }
        build_program(device, &edited)
    }
}

pub struct Programs<'a> {
    device: &'a ReplayDevice,
    replayable: &'a Replayable,
    unedited: Program<'a>,
    /// The latest variants', with the most recently used last.
    built: VecDeque<(Build, Program<'a>)>,
    builders: Option<Builders<'a>>,
}

impl<'a> Programs<'a> {
    pub fn new(device: &'a ReplayDevice, replayable: &'a Replayable) -> Result<Self, Problem> {
        let started = Instant::now();
        let unedited = build_program(device, replayable)?;
        let builders = Builders::new(device, replayable, LEAST_PATIENCE + started.elapsed() * BUILDS_WAITED_FOR);
        Ok(Self { device, replayable, unedited, built: VecDeque::new(), builders })
    }

    pub fn unedited(&self) -> Result<Kernel<'a>, Problem> {
        self.unedited.kernel(&self.replayable.capture.kernel)
    }

    /// Has the builders begin on what `coming` gives, which is told how many there are.
    pub fn build_ahead(&mut self, coming: impl FnOnce(usize) -> Vec<Build>) {
        let Some(builders) = &mut self.builders else { return };
        let mut builds = coming(builders.count());
        builds.retain(|build| self.built.iter().all(|(known, _)| known != build));
        builders.want(builds);
    }

    pub fn kernel(&mut self, build: Option<Build>) -> Result<Kernel<'a>, Problem> {
        let Some(build) = build else { return self.unedited() };
        let known = self.built.iter().position(|(known, _)| *known == build).and_then(|place| self.built.remove(place));
        let program = known.map(|(_, program)| program).or_else(|| self.load(&build));
        let program = program.map_or_else(|| build.make(self.device, self.replayable), Ok)?;
        let kernel = program.kernel(&self.replayable.capture.kernel);
        self.built.push_back((build, program));
        self.built.drain(..self.built.len().saturating_sub(PROGRAMS_KEPT));
        kernel
    }

    /// NVIDIA's binary is PTX, to which options such as the limit of registers still apply.
    fn load(&mut self, build: &Build) -> Option<Program<'a>> {
        let step = Step::Binaries(vec![Bytes(self.builders.as_mut()?.binary_of(build)?)]);
        self.device.build(&Recipe { id: String::new(), options: build.options.clone(), step }).ok()
    }
}
