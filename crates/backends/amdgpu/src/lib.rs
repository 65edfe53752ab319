//! The back end for AMD's GPUs. It reads a kernel's registers, memory and machine code from the program's binary.

mod code_object;
mod comgr;
mod isa;

use clscope_analysis::occupancy::resources_from_code_object;
use clscope_backend::{Backend, Disassembler, FindResources};
use clscope_disassembly::rebuild;
use clscope_model::capture::Replayable;
use clscope_model::counters::Compiled;
use clscope_model::{Device, Origin, Problem};
use clscope_replay::with_reference;

pub struct AmdGpu;

impl Backend for AmdGpu {
    fn name(&self) -> &'static str {
        "amdgpu"
    }

    fn devices(&self) -> &'static str {
        "AMD's GPUs"
    }

    /// Several platforms drive AMD's GPUs. Only the binary tells: any other vendor's gives no resources.
    fn serves(&self, device: &Device) -> bool {
        !device.is_cpu() && !device.is_nvidia()
    }

    fn accepts(&self, _: Origin) -> bool {
        false
    }

    fn disassembler(&self) -> Option<Disassembler> {
        Some(Disassembler {
            reads: |platform| platform.starts_with("AMD"),
            run: |request, _| rebuild::<code_object::AmdCodeObject>(request),
        })
    }

    fn resources(&self) -> Option<FindResources> {
        Some(resources)
    }
}

fn resources(replayable: &Replayable) -> Result<Compiled, Problem> {
    let Replayable { recipe, headers, working_directory, capture, .. } = replayable;
    with_reference(replayable, |reference| {
        let binary = reference.device().build_with(recipe, headers, working_directory)?.binary()?;
        Ok(Compiled { resources: resources_from_code_object(&binary, &capture.kernel), chosen_group_size: None })
    })
}
