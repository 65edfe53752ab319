//! NVIDIA's profiling library, versions 12 and 13. It is no part of the driver, so it has to be found.

mod collector;
mod counts;
mod cubin;
mod sampler;
mod version;

use std::ffi::{c_char, c_void};
use std::path::Path;
use std::ptr::null;

use clscope_format::problem::Code;
use clscope_model::Problem;
pub use collector::{Collector, READINGS_AT_ONCE};
use libloading::Library;
pub use sampler::Sampler;
use version::Version;

use crate::cannot_sample;
use crate::cuda::{Cuda, Handle};
use crate::ffi::{self, Failure, functions};

pub struct Cupti {
    library: &'static Library,
    version: Version,
}

// Every other function takes a block of parameters, and goes through `Cupti::call`.
functions!(Cupti {
    cuptiGetVersion(version: *mut u32);
    cuptiGetResultString(status: i32, text: *mut *const c_char);
    cuptiGetTimestamp(ns: *mut u64);
    cuptiSubscribe(subscriber: *mut Handle, callback: cubin::Callback, data: *mut c_void);
    cuptiEnableCallback(enable: u32, subscriber: Handle, domain: u32, id: u32);
    cuptiUnsubscribe(subscriber: Handle);
});

/// A function's parameters, after the two fields with which they all start.
#[repr(C)]
struct Block<T> {
    size: usize,
    private: usize,
    fields: T,
}

/// The fields of a block that is used only once or twice.
#[repr(C)]
struct Fields<A, B, C = (), D = ()>(A, B, C, D);

/// Loads the libraries that lie beside CUPTI. It opens them by name, and crashes if the search path leads it to another
/// release's. Once its own are loaded, the names mean them.
fn load_companions(cupti: &Path) {
    for name in ["libnvperf_host.so", "libnvperf_target.so"] {
        let beside = cupti.with_file_name(name);
        // A bare name was found by the search path, and so are they.
        if beside != Path::new(name) {
            let _ = ffi::load(beside.as_os_str());
        }
    }
}

impl Cupti {
    /// Finds and loads CUPTI. `asked` is the library, or a folder that holds it.
    pub fn load(asked: Option<&Path>) -> Result<Self, Problem> {
        if cfg!(windows) {
            let message = "clscope does not use CUPTI, the library that samples NVIDIA's GPUs, on Windows.";
            return Err(Problem::warning(Code::NoCupti, message, "Record on Linux for the GPU's own counters."));
        }
        let (mut failures, mut refusals) = (Vec::new(), Vec::new());
        for candidate in crate::search::cupti(asked) {
            match ffi::load(candidate.as_os_str()).map(Self::of) {
                Ok(Ok(cupti)) => {
                    load_companions(&candidate);
                    return Ok(cupti);
                }
                Ok(Err(refusal)) => refusals.push(format!("{} {refusal}", candidate.display())),
                Err(failure) => failures.push(failure),
            }
        }
        let what = refusals.first().map_or("was not found".to_owned(), |refusal| format!("cannot be used: {refusal}"));
        Err(Problem::warning(
            Code::NoCupti,
            format!("CUPTI, the library that samples NVIDIA's GPUs, {what}."),
            "Install it by `pip install nvidia-cuda-cupti` (for drivers before 580, nvidia-cuda-cupti-cu12) or with a CUDA \
             toolkit. If it lies somewhere unusual, name it with --cupti.",
        )
        .with_evidence(refusals.into_iter().skip(1).chain(failures)))
    }

    /// Checks that a library is a supported CUPTI. The error says what is wrong with it.
    fn of(library: &'static Library) -> Result<Self, String> {
        let (unchecked, mut number) = (Self { library, version: Version(0) }, 0);
        // SAFETY: the output is a `uint32_t`.
        match unsafe { unchecked.cuptiGetVersion(&mut number) }.map(|()| Version(number)) {
            Ok(version) if version.is_supported() => Ok(Self { library, version }),
            Ok(version) => Err(format!("is CUPTI {version}, and clscope knows only the structures of 12 and 13")),
            Err(Failure(_, ffi::ABSENT)) => Err("is not CUPTI".to_owned()),
            // From 13.3, even this function fails where there is no driver.
            Err(Failure(function, status)) => Err(format!("did not start ({function} gave {status})")),
        }
    }

    /// Refuses a release before `since`, which was the first with `feature`.
    fn require(&self, since: Version, feature: &str) -> Result<(), Problem> {
        let refusal = || Problem {
            fix: format!("Install CUPTI {since} or later, and name it with --cupti if an older one is found first."),
            ..cannot_sample(format!("{feature} needs CUPTI {since}, and this is {}", self.version))
        };
        if self.version >= since { Ok(()) } else { Err(refusal()) }
    }

    /// Refuses a release that cannot read the whole GPU's counters.
    pub(crate) fn require_pm_sampling(&self) -> Result<(), Problem> {
        self.require(Version::HAS_PM_SAMPLING, "reading its counters")
    }

    /// Calls a function with a block of these fields, of which the last ends `padding` bytes before `T` does.
    ///
    /// # Safety
    /// They are the function's fields, and any pointers among them are as it needs.
    unsafe fn call<T>(&self, name: &'static str, fields: T, padding: usize) -> Result<T, Problem> {
        let mut block = Block { size: size_of::<Block<T>>() - padding, private: 0, fields };
        // SAFETY: passed on to the caller.
        let status = unsafe {
            let function = self.library.get::<unsafe extern "system" fn(*mut c_void) -> i32>(name.as_bytes());
            function.map_or(ffi::ABSENT, |function| function((&raw mut block).cast()))
        };
        if status == 0 { Ok(block.fields) } else { Err(self.problem(Failure(name, status))) }
    }

    fn problem(&self, Failure(function, status): Failure) -> Problem {
        const INSUFFICIENT_PRIVILEGES: [i32; 2] = [35, 40];
        let mut name = null();
        // SAFETY: the name is a static string, or stays null.
        let name =
            unsafe { self.cuptiGetResultString(status, &mut name).map_or(status.to_string(), |()| ffi::text(name)) };
        match status {
            _ if INSUFFICIENT_PRIVILEGES.contains(&status) => Problem::warning(
                Code::CountersForbidden,
                "This machine keeps the GPU's counters for administrators.",
                "Record as root. Or put `options nvidia NVreg_RestrictProfilingToAdminUsers=0` in a file in /etc/modprobe.d, \
                 and reboot. A container needs CAP_SYS_ADMIN.",
            )
            .with_evidence([format!("{function} gave {name}")]),
            ffi::ABSENT => cannot_sample(format!("this version of CUPTI lacks {function}")),
            _ => Problem {
                fix: "Use a CUPTI that is no newer than the driver and knows the GPU (--cupti), and stop any other profiler or \
                      monitor that holds the counters."
                    .to_owned(),
                ..cannot_sample(format!("{function} gave {name}"))
            },
        }
    }

    fn chip(&self, cuda: &Cuda) -> Result<*const c_char, Problem> {
        // SAFETY: its fields are a device, and the place for a name.
        Ok(unsafe { self.call("cuptiDeviceGetChipName", [cuda.device as usize, 0], 0) }?[1] as _)
    }

    /// Initialises CUPTI's profiler. Must follow `cuInit`, and come before anything else.
    pub fn initialize(&self) -> Result<(), Problem> {
        // SAFETY: it has no fields of its own.
        unsafe { self.call("cuptiProfilerInitialize", (), 0) }
    }
}
