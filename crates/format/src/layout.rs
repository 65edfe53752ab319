//! Names that the launcher, the agent and the readers must agree on.

use std::path::{Path, PathBuf};

#[allow(deprecated)]
pub use crate::deprecated::{LANES, TURNS, lane_file};

/// The start of the name of each launcher's folder in a trace.
pub const LAUNCHER_PREFIX: &str = "launcher-";
/// After the name of a launcher's folder, names an empty file that marks it as replaced, though it could not be removed.
pub const REPLACED_SUFFIX: &str = ".replaced";
pub const MANIFEST: &str = "manifest.json";
/// clscope's own log, as text.
pub const DIAGNOSTICS: &str = "clscope.txt";
/// A file that is locked by the launcher for as long as it lives.
pub const LAUNCHER_LOCK: &str = "lock";
/// A file that is locked for as long as a process that outlives the launcher may still bring in tails.
pub const KEEPER_LOCK: &str = "keeper-lock";
/// The control page: see [`crate::control`].
pub const CONTROL: &str = "control";
/// The file of the calls' stacks, as functions and lines.
pub const STACKS: &str = "stacks.json";
/// Up to format 2, the file that says where in the host code the recorded return addresses lie.
pub const CALL_SITES: &str = "call-sites.json";
/// A file that holds `pause` or `resume`, left for the launcher by another terminal.
pub const REQUEST: &str = "request";
/// The file with a [`crate::control::PauseEvent`] for each time that the recording was paused or resumed.
pub const PAUSE_EVENTS: &str = "turns";
/// The traces of other launchers that the program ran, which took over the recording.
pub const INNER_TRACES: &str = "inner-traces.txt";
/// The ring of timer samples: see [`crate::samples`].
pub const SAMPLE_RING: &str = "samples";
/// The file of what `--lines` found.
pub const PROFILE: &str = "profile.json";
/// The file of the stacks that `--lines` sampled in the host code.
pub const HOST_SAMPLES: &str = "host-samples.json";
/// The file of what `--counters` found.
pub const COUNTERS: &str = "counters.json";
/// The file of what `tune` found.
pub const TUNINGS: &str = "tunings.json";
/// The file of what timing a command costs on the host's drivers.
pub const CALIBRATION: &str = "calibration.json";
/// The file that holds a [`crate::capture::Request`].
pub const CAPTURE_REQUEST: &str = "capture-request";
/// The file that lists the captures that were kept, with all that it takes to build their kernels.
pub const CAPTURES: &str = "captures.json";
/// An empty file, by which an agent tells the launcher that a binary was fetched, so that the log is worth a scan.
pub const BINARIES_FETCHED: &str = "binaries-fetched";
pub const CAPTURE_EXTENSION: &str = "capture";
pub const LOG_EXTENSION: &str = "log";
pub const TAIL_EXTENSION: &str = "tail";
/// The extension of a recent copy of the frames in a tail that lies outside the trace, finalized as in a log.
pub const MIRROR_EXTENSION: &str = "mirror";
/// The most shards, or files, that one log is spread over. A system lets one thread at a time write to a file.
pub const SHARDS: usize = 32;

/// The path of a shard of a log. Shard 0 is the log itself, and the others exist only once they are used.
pub fn shard_file(log: &Path, shard: usize) -> PathBuf {
    if shard == 0 { log.to_owned() } else { log.with_extension(format!("{shard}.lane")) }
}

/// The name of one of the files in which the process with this log keeps captured memory.
pub fn capture_file(log: &str, number: u64) -> String {
    format!("{}-{number}.{CAPTURE_EXTENSION}", log.split('.').next().unwrap_or(log))
}

/// Whether a library is a kernel of PoCL's, which loads `KERNEL/SIZES/KERNEL.so`. The agent copies such files, and the
/// sampler looks in them.
pub fn is_pocl_kernel(path: &Path) -> bool {
    path.ancestors().nth(2).and_then(Path::file_name).is_some_and(|name| Some(name) == path.file_stem())
}

/// The agent's file on Windows, in a folder for its version. `clscope.h` knows it by this name.
pub fn windows_agent(is_32_bit: bool) -> &'static str {
    if is_32_bit { "clscope-agent32.dll" } else { "clscope-agent64.dll" }
}

/// The variables through which the launcher instructs the agent.
pub mod env {
    /// The absolute path of the folder for logs.
    pub const LOGS: &str = "CLSCOPE_AGENT_LOGS";
    /// The absolute path of the folder for mapped files: the tails and the control page.
    pub const MAPPINGS: &str = "CLSCOPE_AGENT_MAPPINGS";
    /// The absolute path of the cache of binaries' sources, unless that is switched off.
    pub const SOURCES: &str = "CLSCOPE_AGENT_SOURCES";

    /// The agent's own path. `clscope.h` looks for it.
    pub const AGENT: &str = "CLSCOPE_AGENT_PATH";

    /// The variable that names the temporary folder.
    pub const TEMPORARY: &str = if cfg!(windows) { "TMP" } else { "TMPDIR" };

    pub const LAYERS: &str = "OPENCL_LAYERS";
    /// What ocl-icd 2.2.14 and the Khronos loader of 2020 call it.
    pub const OLD_LAYERS: &str = "OCL_ICD_LAYERS";
    pub const DRIVERS: &str = "OCL_ICD_FILENAMES";
    pub const VENDORS: &str = "OCL_ICD_VENDORS";
    /// Lists that some loaders cut up in place, each with the name of its untouched copy.
    pub const SAVED_LISTS: [(&str, &str); 3] = [
        (OLD_LAYERS, "CLSCOPE_AGENT_OLD_LAYERS"),
        (LAYERS, "CLSCOPE_AGENT_LAYERS"),
        (DRIVERS, "CLSCOPE_AGENT_DRIVERS"),
    ];
}
