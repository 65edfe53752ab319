//! The program that is recorded, in a worker process.

use anyhow::{Context as _, Result, anyhow};
use clscope_record::probe::devices;
use clscope_worker::{Channel, Job};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::program::Program;
use serde::{Deserialize, Serialize};

pub const SOURCE: &str = include_str!("kernels.cl");
pub const GROUP_SIZE: usize = 64;
pub const TRIPS: [i32; 2] = [3000, 1000];

#[derive(Serialize, Deserialize)]
pub struct RunKnownKernels {
    /// A place in the loader's list.
    pub device: usize,
    pub work_items: usize,
}

impl Job for RunKnownKernels {
    const NAME: &'static str = "known-answers";
    type Answer = Result<(), String>;

    fn run(self, _: &Channel<Self::Answer>) -> Self::Answer {
        self.launch().map_err(|error| format!("{error:#}"))
    }
}

impl RunKnownKernels {
    /// Launches `known` from source, and `tabled` from the binary that the driver made of it.
    fn launch(&self) -> Result<()> {
        let (_, device) = *devices().get(self.device).context("the device has gone")?;
        let context = Context::from_device(&device).context("creating a context")?;
        let queue = CommandQueue::create_default(&context, 0).context("creating a queue")?;
        let built =
            Program::create_and_build_from_source(&context, SOURCE, "").map_err(|log| anyhow!("building: {log}"))?;
        let binary = built.get_binaries().context("fetching the binary")?.concat();
        let loaded = Program::create_and_build_from_binary(&context, &[&binary], "").context("loading the binary")?;
        let mut zeros = vec![0_i32; self.work_items];
        // SAFETY: each buffer has a word for each work-item, and is copied during the call.
        unsafe {
            let mut buffer =
                || Buffer::<i32>::create(&context, CL_MEM_COPY_HOST_PTR, zeros.len(), zeros.as_mut_ptr().cast());
            let (out, input) = (buffer().context("creating a buffer")?, buffer().context("creating a buffer")?);
            for (program, name, trips) in [(&built, "known", TRIPS), (&loaded, "tabled", [16, 0])] {
                let kernel = Kernel::create(program, name).context("creating a kernel")?;
                for _ in 0..4 {
                    let mut launch = ExecuteKernel::new(&kernel);
                    launch.set_arg(&out).set_arg(&input).set_arg(&trips[0]).set_arg(&trips[1]);
                    launch.set_global_work_size(self.work_items).set_local_work_size(GROUP_SIZE);
                    launch.enqueue_nd_range(&queue).context("launching")?;
                    queue.finish().context("waiting")?;
                }
            }
        }
        Ok(())
    }
}
