//! What to tell the user, in this system's terms.

pub const INSTALL_LOADER: &str =
    "OpenCL.dll comes with any OpenCL driver. Install your GPU's driver, or Intel's CPU Runtime for OpenCL.";
pub const INSTALL_DRIVER: &str = "Install your GPU's driver from its maker, or Intel's CPU Runtime for OpenCL.";
pub const INSTALL_LIBRARY: &str = "Copy it beside the program, or add its folder to PATH.";
pub const DRIVER_PASSED_OVER: &str =
    "Remove any driver that fails. Run as administrator, OpenCL.dll ignores OCL_ICD_FILENAMES; an old one always does.";
pub const MEND_DRIVER: &str = "Reinstall the driver, or correct the registry value that names it.";
pub const TRY_DRIVERS_ALONE: &str = "Try the drivers and layers one at a time, under HKLM\\SOFTWARE\\Khronos\\OpenCL.";
pub const CHECK_DEVICE: &str = "Check in Device Manager that the device is present and working.";
pub const USE_LOADER: &str = "Link the program with OpenCL.lib, so that it uses OpenCL.dll. A loader that is linked \
     statically, or renamed, is recorded only if it takes layers and is not run as administrator.";
pub const TURN_OPENCL_ON: &str = "Check that its arguments turn OpenCL on.";
pub const MAKE_ROOM_FOR_AGENT: &str = "Set LOCALAPPDATA or TMP to a writable folder.";
pub const LET_AGENT_IN: &str = "Have your antivirus program or application control allow the DLLs in \
     %LOCALAPPDATA%\\clscope, or set LOCALAPPDATA to a folder that they allow.";
pub const RUN_PRIVILEGED: &str = "Run clscope itself in a terminal that was started with \"Run as administrator\".";
pub const KEEP_VARIABLES: &str =
    "Put clscope after whatever changes the environment, or pass on OPENCL_LAYERS and CLSCOPE_AGENT_*.";
pub const KEEP_LINES: &str = "Build it with /Zi and /DEBUG:FULL, and keep its .pdb beside it; with MinGW, -g.";
pub const WITHOUT_LAYERS: &str = "has no layers, so clscope hooks its exports";

/// What follows the name of a file that may not be executed, and the fix.
pub fn not_executable(file: &str) -> (&'static str, String) {
    ("is not a program or a batch file", format!("Put its interpreter before it, as in `python {}`.", quoted(file)))
}

/// A word as it would be typed into a command prompt, by the C runtime's rules.
pub fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./\\=:+~".contains(c)) {
        return word.to_owned();
    }
    // Backslashes count as escapes only before a quote.
    let escaped = |part: &str| format!("{part}{}", &part[part.trim_end_matches('\\').len()..]);
    format!("\"{}\"", Vec::from_iter(word.split('"').map(escaped)).join("\\\""))
}
