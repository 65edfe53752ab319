//! What to tell the user, in this system's terms.

pub const INSTALL_LOADER: &str = "Install the OpenCL loader: sudo apt install ocl-icd-libopencl1";
pub const INSTALL_DRIVER: &str =
    "Install your device's OpenCL driver, or PoCL for the CPU: sudo apt install pocl-opencl-icd";
pub const INSTALL_LIBRARY: &str = "Install it, or name its folder: --env LD_LIBRARY_PATH=FOLDER";
pub const DRIVER_PASSED_OVER: &str = "Remove any driver that fails. NVIDIA's loader needs a / at the end of \
     OCL_ICD_VENDORS; ocl-icd 2.3.1 ignores OCL_ICD_FILENAMES.";
pub const MEND_DRIVER: &str = "Reinstall the driver, or correct the file that names it.";
pub const TRY_DRIVERS_ALONE: &str = "Try the drivers and layers one at a time, with OCL_ICD_VENDORS and OPENCL_LAYERS.";
pub const CHECK_DEVICE: &str = "Check that the device is present and that this user may open it (the render and video \
     groups, or a container's options).";
pub const USE_LOADER: &str =
    "Link the program with -lOpenCL, and register the driver with an .icd file in /etc/OpenCL/vendors.";
pub const TURN_OPENCL_ON: &str =
    "Check that its arguments turn OpenCL on. If it opens libOpenCL.so, without the .1, install ocl-icd-opencl-dev.";
pub const MAKE_ROOM_FOR_AGENT: &str = "Set XDG_CACHE_HOME to a writable folder that allows execution.";
pub const LET_AGENT_IN: &str =
    "Build clscope on this machine, and set XDG_CACHE_HOME to a folder from which the program may load libraries.";
pub const RUN_PRIVILEGED: &str = "Run clscope itself as that user: sudo clscope record -- PROGRAM";
pub const KEEP_VARIABLES: &str = "Put clscope after whatever changes the environment (env -i clscope record -- PROGRAM), or pass on \
     OPENCL_LAYERS, OCL_ICD_* and CLSCOPE_AGENT_*. Add layers of your own with --env.";
pub const KEEP_LINES: &str = "Compile it with -g.";
pub const WITHOUT_LAYERS: &str = "has no layers, so clscope records below it";

/// What follows the name of a file that may not be executed, and the fix.
pub fn not_executable(file: &str) -> (&'static str, String) {
    let fix = format!("Run `chmod +x {}`, or put its interpreter before it.", quoted(file));
    ("does not have permission to be executed", fix)
}

/// A word as it would be typed into a shell.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:,+@%".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
