//! Why a dispatch was not captured, in words.

use clscope_format::api::{cl, names};
use clscope_format::capture::{Ending, Foreign, Refusal, StrayPointer};
use clscope_format::problem::Code;

use crate::kernel_name::readable;
use crate::{Problem, count_of};

const USE_BUFFERS: &str = "Only a kernel that takes buffers, images, or shared virtual or unified memory without pointers \
                           in it can be replayed. On a CPU runtime, --lines needs no capture.";
const UNKNOWN_FUNCTION: &str = "If the report names a function that clscope does not know, ask for it to be added. On a CPU \
                                runtime, --lines needs no capture.";
const LESS_DATA: &str = "Run the program on less data, or capture fewer kernels.";

/// A stored capture comes here only if its program cannot be made again.
pub fn problem(kernel: &str, number: u64, ending: Option<Ending>) -> Problem {
    let unsupported = |cause: String| (Code::CaptureUnsupported, cause, USE_BUFFERS.to_owned());
    let failed = |cause: String, fix: &str| (Code::CaptureFailed, cause, fix.to_owned());
    let (code, cause, fix) = match ending {
        None => failed(
            "the process ended before its data had been copied".into(),
            "Have the program wait for the kernel, by clFinish or a blocking read.",
        ),
        Some(Ending::Stored { .. } | Ending::Superseded) => {
            let cause = "it is built into the driver, or its program was made before the process forked";
            (Code::CaptureUnsupported, cause.into(), "None: it cannot be built again.".into())
        }
        Some(Ending::Refused(refusal, detail)) => match refusal {
            Refusal::SvmGraph => match StrayPointer::from_detail(detail) {
                Some(StrayPointer { argument, byte }) => (
                    Code::CaptureUnsupported,
                    format!(
                        "it may follow pointers, since the memory of argument {argument} has an allocation's address at \
                         byte {byte}"
                    ),
                    format!("If that memory was never written, clear it first. {USE_BUFFERS}"),
                ),
                None => unsupported("it follows pointers that are stored in shared virtual memory".into()),
            },
            Refusal::ForeignPointer => {
                let unseen = |cause| (Code::CaptureUnsupported, cause, UNKNOWN_FUNCTION.to_owned());
                match Foreign::from_detail(detail) {
                    (Foreign::Object, index) => unseen(format!(
                        "argument {index} is an OpenCL object that clscope did not see made, or that the program had released"
                    )),
                    (Foreign::Unseen, index) => {
                        unseen(format!("argument {index} was set by a call that clscope did not see"))
                    }
                    (_, index) => unsupported(format!(
                        "argument {index} points to memory that is not from clSVMAlloc, nor unified shared memory"
                    )),
                }
            }
            Refusal::Pipe => unsupported(format!("argument {detail} is a pipe")),
            Refusal::DeviceQueue => unsupported(format!("argument {detail} is a queue")),
            Refusal::Released => failed(
                format!("the program had released argument {detail} before the launch"),
                "Keep a kernel's memory objects until it has been enqueued: setting an argument does not retain it.",
            ),
            Refusal::OverBudget => (
                Code::CaptureTooLarge,
                format!("its {} do not fit in what is left of the budget", count_of(detail, "byte")),
                "Raise --capture-budget, and record to a disk with room. Or run the program on less data.".into(),
            ),
            Refusal::HostMemory => (
                Code::CaptureTooLarge,
                format!("there was no room in memory for {}, beside the copies under way", count_of(detail, "byte")),
                "Raise --capture-budget, which bounds those too. Or run the program on less data.".into(),
            ),
            Refusal::Driver => match (detail as i32).wrapping_neg() {
                status @ (cl::MEM_OBJECT_ALLOCATION_FAILURE | cl::OUT_OF_RESOURCES | cl::OUT_OF_HOST_MEMORY) => failed(
                    format!("the device was short of memory for a copy of its data ({})", names::status(status)),
                    LESS_DATA,
                ),
                status => failed(
                    format!("copying its data ended with {}", names::status(status)),
                    "If an event that it waited for failed, that is the cause. Otherwise please report this.",
                ),
            },
            Refusal::Disk => failed(
                format!("its data could not be written: {}", std::io::Error::from_raw_os_error(detail as i32)),
                "Record to a disk with room (-o).",
            ),
        },
    };
    not_captured(kernel, number, code, &cause, &fix)
}

pub fn of_variable(kernel: &str, number: u64, variable: &str) -> Problem {
    let cause = format!("it uses the device_global {}, which a capture does not hold", readable(variable));
    not_captured(kernel, number, Code::CaptureUnsupported, &cause, "Pass that data in an argument instead.")
}

fn not_captured(kernel: &str, number: u64, code: Code, cause: &str, fix: &str) -> Problem {
    Problem::warning(code, format!("Dispatch {number} of {kernel} was not captured: {cause}."), fix)
}
