//! The program that `clscope demo` records: real OpenCL, written badly on purpose.

use std::ptr::null_mut;

use anyhow::{Context as _, Result, anyhow, ensure};
use clscope_format::api::cl;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

pub const FAULTS: [&str; 4] = [
    "brighten_by_columns does the same work as brighten_by_rows, but walks memory across the grain.",
    "The same picture is written to the device for every frame.",
    "The same program is built again for every frame.",
    "sum_row is launched with one work-item per row, and each sum is read back alone.",
];

const SOURCE: &str = include_str!("kernels.cl");
const SIDE: usize = 2048;
const GAIN: f32 = 2.0;
const FRAMES: usize = 8;
const ROWS_SUMMED: usize = 250;

pub fn run() -> Result<()> {
    let devices: Vec<_> = clscope_record::probe::devices().into_iter().map(|(_, device)| device).collect();
    let is_gpu = |device: &&Device| device.dev_type().is_ok_and(|kind| kind & cl::DEVICE_TYPE_GPU != 0);
    let device = devices.iter().find(is_gpu).or(devices.first()).context("the demo found no OpenCL device")?;
    let context = Context::from_device(device)?;
    let queue = CommandQueue::create_default(&context, 0)?;

    let picture = vec![0.25_f32; SIDE * SIDE];
    // SAFETY: no host memory is involved.
    let buffer = |floats| unsafe { Buffer::<f32>::create(&context, CL_MEM_READ_WRITE, floats, null_mut()) };
    let (mut input, output, sums) = (buffer(picture.len())?, buffer(picture.len())?, buffer(SIDE)?);

    for _ in 0..FRAMES {
        let options = format!("-DSIDE={SIDE} -DGAIN={GAIN:?}f");
        let program = Program::create_and_build_from_source(&context, SOURCE, &options).map_err(|log| anyhow!(log))?;
        let sum_row = Kernel::create(&program, "sum_row")?;
        // SAFETY: the arguments match the kernels', the buffers hold every index, and transfers block.
        unsafe {
            queue.enqueue_write_buffer(&mut input, CL_BLOCKING, 0, &picture, &[])?;
            for name in ["brighten_by_rows", "brighten_by_columns"] {
                let kernel = Kernel::create(&program, name)?;
                ExecuteKernel::new(&kernel)
                    .set_arg(&input)
                    .set_arg(&output)
                    .set_global_work_sizes(&[SIDE, SIDE])
                    .enqueue_nd_range(&queue)?;
            }
            for row in 0..ROWS_SUMMED {
                let mut sum = [0.0];
                sum_row.set_arg(0, &output).and(sum_row.set_arg(1, &sums)).and(sum_row.set_arg(2, &(row as u32)))?;
                queue.enqueue_nd_range_kernel(sum_row.get(), 1, std::ptr::null(), &1, std::ptr::null(), &[])?;
                queue.enqueue_read_buffer(&sums, CL_BLOCKING, row * size_of::<f32>(), &mut sum, &[])?;
                ensure!(sum[0] == picture[0] * GAIN * SIDE as f32, "the device gave a wrong sum, {}", sum[0]);
            }
        }
    }
    Ok(())
}
