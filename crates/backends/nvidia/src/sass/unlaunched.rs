//! The SASS of kernels that are not sampled, compiled as it would be for sampling.

use clscope_backend::Settings;
use clscope_disassembly::{Listings, Request, no_machine_code};
use clscope_model::Problem;
use clscope_replay::Marked;

use crate::attribute::Attribution;
use crate::cuda::Cuda;
use crate::machine_lines::MachineLines;
use crate::measure::{DEVICE_UUID, all_options};
use crate::ptx::Module;
use crate::{Cupti, line_info};

pub fn listings(request: &Request<'_>, settings: &Settings) -> Result<Listings, Problem> {
    super::nvdisasm()?;
    let cupti = Cupti::load(settings.cupti.as_deref())?;
    let mut marked = Marked::of(request.recipe, request.headers);
    let ptx = line_info::ptx(request, &mut marked)?;
    let (module, cuda) = (Module::parse(&ptx), Cuda::device(&request.device.bytes(DEVICE_UUID))?.with_context()?);
    cupti.initialize()?;
    let list = |kernel: &str| {
        let unable = |cause| no_machine_code(cause, "Please report this.");
        let adapted = module.adapt(kernel).map_err(|cause| unable(cause.to_string()))?;
        let cubin =
            cupti.cubin_loaded_by(|| cuda.compile(&adapted.text, &all_options(request.recipe), kernel).map(drop))?;
        let machine = MachineLines::read(&cubin).ok_or_else(|| unable("its cubin has no line table".to_owned()))?;
        Ok(Attribution::new(&module, &machine, &marked).sass(kernel, &super::disassemble(&cubin)?))
    };
    let wanted = module.functions.iter().filter(|function| function.is_kernel && request.wants(function.name));
    let kernels = wanted.map(|function| (function.name.to_owned(), list(function.name))).collect();
    Ok(Listings { files: marked.files, kernels })
}
