//! The back end for Intel's GPUs. It reads a kernel's machine code and lines from the program's binary.

mod binary;
mod iga;
mod isa;

use clscope_backend::{Backend, Disassembler};
use clscope_disassembly::rebuild;
use clscope_model::{Device, Origin};

pub struct IntelGpu;

impl Backend for IntelGpu {
    fn name(&self) -> &'static str {
        "intel"
    }

    fn devices(&self) -> &'static str {
        "Intel's GPUs"
    }

    fn serves(&self, device: &Device) -> bool {
        device.is_intel_gpu()
    }

    fn accepts(&self, _: Origin) -> bool {
        false
    }

    fn disassembler(&self) -> Option<Disassembler> {
        Some(Disassembler {
            reads: |platform| platform.starts_with("Intel(R) OpenCL"),
            run: |request, _| rebuild::<binary::IntelBinary<'_>>(request),
        })
    }
}
