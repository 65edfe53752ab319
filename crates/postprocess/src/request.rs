//! What the user has asked to be measured.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use clscope_backend::{LineMethod, Settings};
use clscope_format::capture::{self, Devices, Wanted, Wire};
use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::{Problem, Severity};
use clscope_os as os;
use clscope_symbols::OwnCode;

use crate::backends;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Whether every call gets a stack.
    pub call_sites: bool,
    /// Whether some calls do.
    pub samples_stacks: bool,
    pub own_code: OwnCode,
    /// Whether the log has a hash of what each write gives to a buffer.
    pub hashes_uploads: bool,
    pub lines: Option<LineChoice>,
    /// Whether `lines` come with savings, which need a replay on any device.
    pub savings: bool,
    /// Whether the program runs already, so that it cannot be sampled, and all line costs come from replays.
    pub is_attached: bool,
    /// Samples a second, on each core.
    pub sample_rate: Option<u32>,
    pub counters: bool,
    /// The dispatches whose captures the trace is to keep.
    pub wanted: Vec<Wanted>,
    /// The most bytes that captures may take up.
    pub capture_budget: u64,
    pub replays: ReplayLimits,
    /// NVIDIA's CUPTI library, or a folder that holds it.
    pub cupti: Option<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct ReplayLimits {
    /// How many kernels to replay, those with most time first.
    pub kernels: usize,
    /// The time limit of each replay; `None` for one that suits the kernel.
    pub time: Option<Duration>,
    /// Replays only for a GPU's counters and registers, which is all that `sprofile` can show.
    pub gpus_only: bool,
}

/// Which methods may measure line costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineChoice {
    /// The best that each device allows.
    Auto,
    Only(LineMethod),
}

impl LineChoice {
    /// Whether any back end samples on this operating system.
    pub fn can_sample() -> bool {
        backends::all().any(|backend| backend.line_method().is_some_and(|method| method != LineMethod::Counts))
    }

    pub(crate) fn allows(self, method: LineMethod) -> bool {
        self == Self::Auto || self == Self::Only(method)
    }
}

impl Request {
    /// The line-cost methods to use: those requested, or counts on a system that cannot sample.
    pub(crate) fn line_choice(&self) -> Option<LineChoice> {
        self.lines.map(|asked| if LineChoice::can_sample() { asked } else { LineChoice::Only(LineMethod::Counts) })
    }

    /// Tells the user if [`Request::line_choice`] is not what was requested.
    pub(crate) fn line_substitution(&self) -> Option<Problem> {
        let severity = if self.lines == Some(LineChoice::Auto) { Severity::Note } else { Severity::Warning };
        let message =
            "clscope does not sample on Windows, so lines were counted on a replay. Their cycles are estimates.";
        let fix = "For sampled cycles, record on Linux. --lines=counts drops this message.";
        (self.line_choice() != self.lines).then(|| Problem::new(severity, Code::LinesCounted, message, fix))
    }

    pub(crate) fn settings(&self) -> Settings {
        Settings { cupti: self.cupti.clone(), cache: os::cache_folder().ok(), savings: false }
    }

    pub fn needs_captures(&self) -> bool {
        !self.wanted.is_empty() || self.replayed_devices() != Devices::None
    }

    fn replayed_devices(&self) -> Devices {
        match self.line_choice() {
            _ if self.counters => Devices::All,
            None | Some(LineChoice::Only(LineMethod::CpuSamples)) => Devices::None,
            Some(_) if self.is_attached => Devices::All,
            Some(LineChoice::Auto) if self.savings => Devices::All,
            Some(LineChoice::Auto | LineChoice::Only(LineMethod::GpuSamples)) => Devices::Unsampled,
            Some(LineChoice::Only(LineMethod::Counts)) => Devices::All,
        }
    }

    /// Leaves a file in the launcher's folder that tells agents which dispatches to capture.
    pub fn ask_for_captures(&self, launcher: &Path) -> io::Result<()> {
        // The log must not be the one to find the disk full.
        let budget = os::free_bytes(launcher).map_or(u64::MAX, |free| free / 4 * 3).min(self.capture_budget);
        let request = capture::Request { devices: self.replayed_devices(), kernels: self.wanted.clone(), budget };
        fs::write(launcher.join(layout::CAPTURE_REQUEST), request.to_bytes())
    }
}
