//! The stable codes of everything that can go wrong. `docs/troubleshooting.md` explains each.

macro_rules! codes {
    ($($name:ident = $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code { $($name),* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$name => $text),* }
            }
        }
    };
}

codes! {
    // The program could not start.
    ProgramNotFound = "program-not-found",
    NotExecutable = "not-executable",
    MissingLibrary = "missing-library",
    MissingInterpreter = "missing-interpreter",
    WrongArchitecture = "wrong-architecture",
    MissingWorkingDirectory = "missing-working-directory",

    // It ran, but nothing was recorded.
    NoOpenclCalls = "no-opencl-calls",
    NoPlatform = "no-platform",
    Program32Bit = "32-bit-program",
    EnvironmentCleared = "environment-cleared",
    PrivilegedProgram = "privileged-program",
    NoLoader = "no-loader",
    LoaderTooOld = "loader-too-old",
    AgentNotLoaded = "agent-not-loaded",
    NothingInWindow = "nothing-in-window",
    DriverFailed = "driver-failed",
    WrongAnswer = "wrong-answer",
    LayerFailed = "layer-failed",

    // It was recorded, and failed.
    Crashed = "crashed",
    Interrupted = "interrupted",
    BuildFailed = "build-failed",
    CallFailed = "call-failed",
    NoDispatches = "no-dispatches",
    WrongWorkingDirectory = "wrong-working-directory",

    // clscope could not write.
    OutputNotWritable = "output-not-writable",
    RecordingStopped = "recording-stopped",

    // Line costs that are missing or doubtful.
    LinesNotRecorded = "lines-not-recorded",
    NoLineMethod = "no-line-method",
    NoKernelSource = "no-kernel-source",
    NoLineTable = "no-line-table",
    UnknownRuntime = "unknown-runtime",
    FewSamples = "few-samples",
    UnplacedSamples = "unplaced-samples",
    BorrowedLines = "borrowed-lines",
    SlowedByLineTable = "slowed-by-line-table",
    SourceChanged = "source-changed",
    SampledByTimers = "sampled-by-timers",
    LostSamples = "lost-samples",
    LinesCounted = "lines-counted",

    // Captures.
    CapturedData = "captured-data",
    CaptureUnsupported = "capture-unsupported",
    CaptureTooLarge = "capture-too-large",
    CaptureFailed = "capture-failed",
    NotCaptured = "not-captured",
    UntrustedTrace = "untrusted-trace",

    // Replays.
    NotReplayed = "not-replayed",
    NoSuchDevice = "no-such-device",
    ReplayFailed = "replay-failed",
    ReplayCrashed = "replay-crashed",
    ReplayHung = "replay-hung",
    ReplayDiffers = "replay-differs",
    ReplayTimeDiffers = "replay-time-differs",
    RoundsDifferently = "rounds-differently",
    NotRepeatable = "not-repeatable",
    BadChange = "bad-change",
    OutputUnchecked = "output-unchecked",
    NotTuned = "not-tuned",
    TuningCutShort = "tuning-cut-short",
    SourceFileNotFound = "source-file-not-found",
    NoCupti = "no-cupti",
    CountersForbidden = "counters-forbidden",
    CannotSample = "cannot-sample",
    CannotCount = "cannot-count",
    NoAccessPatterns = "no-access-patterns",
    NoInstructionCounts = "no-instruction-counts",
    NoMachineCode = "no-machine-code",
    NoMachineLines = "no-machine-lines",
    NoCounters = "no-counters",
    NoSavings = "no-savings",

    // AMD's files and command line.
    Imported = "imported",
    FileCut = "file-cut",
    RowsSkipped = "rows-skipped",
    FileNotJoined = "file-not-joined",
    OptionNotHonoured = "option-not-honoured",
    NothingToWrite = "nothing-to-write",

    // Gaps in a trace.
    UnfinishedCalls = "unfinished-calls",
    UnfinishedCommands = "unfinished-commands",
    FailedCommands = "failed-commands",
    UntimedCommands = "untimed-commands",
    BadDeviceTimes = "bad-device-times",
    EstimatedTimes = "estimated-times",
    Overhead = "overhead",
    ClockAdjusted = "clock-adjusted",
    CommandBuffers = "command-buffers",
    UnknownFunction = "unknown-function",
    NotHooked = "not-hooked",
    LayerlessLoader = "layerless-loader",
    PartialRecording = "partial-recording",
    NoCallSites = "no-call-sites",
    NoPythonFrames = "no-python-frames",
    StillRecording = "still-recording",
    LauncherDied = "launcher-died",
    TraceDamaged = "trace-damaged",
    UnendedRanges = "unended-ranges",
    TooManyRanges = "too-many-ranges",
    MissingRanks = "missing-ranks",
    ClocksUnaligned = "clocks-unaligned",
    EarlierRunLeft = "earlier-run-left",
    UploadsMayRepeat = "uploads-may-repeat",
    RecordingInterrupted = "recording-interrupted",
    DriverSerialises = "driver-serialises",
    DriverShiftsTimes = "driver-shifts-times",
    UnrecordedProcess = "unrecorded-process",
    MachineDisturbed = "machine-disturbed",
}

/// Codes whose notes ask nothing of the user, and do not change how the figures in `record`'s summary are read.
/// The report has them, and the summary does not.
pub const REPORT_ONLY_NOTES: &[Code] = &[
    Code::BadDeviceTimes,
    Code::BorrowedLines,
    Code::ClockAdjusted,
    Code::ClocksUnaligned,
    Code::EarlierRunLeft,
    Code::LayerlessLoader,
    Code::NoAccessPatterns,
    Code::NoInstructionCounts,
    Code::NoMachineCode,
    Code::NoMachineLines,
    Code::NoSavings,
    Code::NotRepeatable,
    Code::RoundsDifferently,
    Code::UnknownFunction,
    Code::UntimedCommands,
    Code::UploadsMayRepeat,
];
