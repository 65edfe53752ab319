//! The names of the signals and exceptions that end a process.
//!
//! Windows ends a crashed program with its exception's code. No status on Linux is negative, so none is mistaken.

/// Signals by Linux's numbers, which is how traces store them.
const SIGNALS: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM",
    "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO",
    "PWR", "SYS",
];

pub fn signal_name(signal: i32) -> String {
    let name = usize::try_from(signal).ok().and_then(|signal| SIGNALS.get(signal.checked_sub(1)?));
    name.map_or_else(|| format!("signal {signal}"), |name| format!("SIG{name}"))
}

pub const ACCESS_VIOLATION: &str = "STATUS_ACCESS_VIOLATION (0xC0000005)";

const CRASHES: [(u32, &str); 15] = [
    (0x8000_0002, "STATUS_DATATYPE_MISALIGNMENT"),
    (0x8000_0003, "STATUS_BREAKPOINT"),
    (0xC000_0005, "STATUS_ACCESS_VIOLATION"),
    (0xC000_0006, "STATUS_IN_PAGE_ERROR"),
    (0xC000_0017, "STATUS_NO_MEMORY"),
    (0xC000_001D, "STATUS_ILLEGAL_INSTRUCTION"),
    (0xC000_008E, "STATUS_FLOAT_DIVIDE_BY_ZERO"),
    (0xC000_0094, "STATUS_INTEGER_DIVIDE_BY_ZERO"),
    (0xC000_0095, "STATUS_INTEGER_OVERFLOW"),
    (0xC000_00FD, "STATUS_STACK_OVERFLOW"),
    (0xC000_0374, "STATUS_HEAP_CORRUPTION"),
    (0xC000_0409, "STATUS_STACK_BUFFER_OVERRUN"),
    (0xC000_0602, "STATUS_FAIL_FAST_EXCEPTION"),
    (0xE043_4352, "an uncaught .NET exception"),
    (0xE06D_7363, "an uncaught C++ exception"),
];
const FAILED_STARTS: [(u32, &str); 4] = [
    (0xC000_007B, "STATUS_INVALID_IMAGE_FORMAT"),
    (0xC000_0135, "STATUS_DLL_NOT_FOUND"),
    (0xC000_0139, "STATUS_ENTRYPOINT_NOT_FOUND"),
    (0xC000_0142, "STATUS_DLL_INIT_FAILED"),
];
const CTRL_C: (u32, &str) = (0xC000_013A, "Ctrl-C");

pub fn exception_name(exit_code: i32) -> Option<String> {
    let code = exit_code as u32;
    let known = CRASHES.into_iter().chain(FAILED_STARTS).chain([CTRL_C]).find(|&(known, _)| known == code);
    let name = known.map(|(_, name)| name).or((code >> 16 == 0xC000).then_some("an exception"))?;
    Some(format!("{name} ({code:#010X})"))
}

pub fn is_ctrl_c(exit_code: i32) -> bool {
    exit_code as u32 == CTRL_C.0
}

pub fn is_failed_start(exit_code: i32) -> bool {
    FAILED_STARTS.iter().any(|&(known, _)| known == exit_code as u32)
}
