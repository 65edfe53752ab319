//! One kernel with its arguments and sizes, ready to be launched again and again.

use std::ptr::null_mut;
use std::time::Duration;

use clscope_format::capture::Argument;
use clscope_model::Problem;

use super::{Address, Cuda, Handle, Loaded, Memory, c_string};
use crate::cannot_sample;
use crate::ptx::{Adapted, Passed, Slot, TABLE};

/// A kernel that keeps the GPU busy for `ns`, and writes how many cycles and nanoseconds that was.
const SPIN: &str = "
.entry clscope_spin(.param .u64 out, .param .u64 ns) {
    .reg .b64 address, wanted, first_cycle, cycles, first_ns, elapsed;
    .reg .pred more;
    ld.param.u64 address, [out];
    ld.param.u64 wanted, [ns];
    mov.u64 first_ns, %globaltimer;
    mov.u64 first_cycle, %clock64;
again:
    mov.u64 elapsed, %globaltimer;
    sub.u64 elapsed, elapsed, first_ns;
    setp.lt.u64 more, elapsed, wanted;
    @more bra again;
    mov.u64 cycles, %clock64;
    sub.u64 cycles, cycles, first_cycle;
    st.global.v2.u64 [address], {cycles, elapsed};
    ret;
}";
const MAX_DYNAMIC_SHARED_SIZE: i32 = 8;
/// The alignment of `__local` arguments, which is that of the widest vector.
const LOCAL_ALIGNMENT: u64 = 128;

pub struct Launch<'a> {
    memory: &'a Memory<'a>,
    kernel: Call,
    spin: Loaded,
    spin_output: Address,
    events: [Handle; 2],
}

struct Call {
    function: Handle,
    groups: [u32; 3],
    local: [u32; 3],
    shared_bytes: u32,
    parameters: Vec<Vec<u8>>,
}

impl Call {
    fn enqueue(&self, cuda: &Cuda) -> Result<(), Problem> {
        let Self { function, groups: [across, down, deep], local: [x, y, z], shared_bytes, .. } = *self;
        let parameters: Vec<_> = self.parameters.iter().map(|bytes| bytes.as_ptr()).collect();
        // SAFETY: there is a value for each parameter, of a size that OpenCL's driver has accepted for it.
        cuda.check(unsafe {
            cuda.cuLaunchKernel(
                function,
                across,
                down,
                deep,
                x,
                y,
                z,
                shared_bytes,
                null_mut(),
                parameters.as_ptr(),
                null_mut(),
            )
        })
    }
}

impl<'a> Launch<'a> {
    /// Prepares a launch. `header` is that of the kernel's PTX.
    pub fn new(
        memory: &'a Memory<'a>,
        loaded: Loaded,
        adapted: &Adapted,
        header: &str,
        global: &[u64],
        local: &[u64],
    ) -> Result<Self, Problem> {
        let (cuda, dispatch) = (memory.cuda, memory.dispatch);
        if adapted.parameters.len() != dispatch.arguments.len() {
            return Err(cannot_sample("its PTX has other parameters than its source"));
        }
        let size = |sizes: &[u64], axis: usize| sizes.get(axis).copied().unwrap_or(1).max(1);
        let groups = [0, 1, 2].map(|axis| size(global, axis) / size(local, axis));
        let value = |slot: &Slot| match *slot {
            Slot::Environment(0..=2) => Ok(0),
            Slot::Environment(number @ 3..=5) => Ok(dispatch.global_offset[number - 3]),
            Slot::Environment(number @ 6..=8) => Ok(groups[number - 6]),
            Slot::Environment(_) => Ok(global.len() as u64),
            Slot::Texture(argument, sampling) => memory.texture(argument, sampling),
            Slot::Surface(argument) => memory.surface(argument),
            Slot::Fact(argument, fact) => memory.fact(argument, fact),
        };
        let table =
            adapted.slots.iter().map(|slot| value(slot).map(u64::to_le_bytes)).collect::<Result<Vec<_>, _>>()?;

        let mut shared_bytes = 0_u64;
        let mut parameter = |(argument, passed): (&Argument, &Passed)| {
            let word = match (argument, passed) {
                (Argument::Value(bytes), _) => return bytes.clone(),
                (&Argument::Size(size), Passed::Local) => {
                    let offset = shared_bytes.next_multiple_of(LOCAL_ALIGNMENT);
                    shared_bytes = offset + size;
                    offset
                }
                (&Argument::Memory { object, offset }, _) => memory.objects[object].address + offset,
                _ => 0,
            };
            word.to_le_bytes().to_vec()
        };
        let parameters = dispatch.arguments.iter().zip(&adapted.parameters).map(&mut parameter).collect();

        let (mut table_address, mut events) = (0, [null_mut(); 2]);
        // SAFETY: each output has the room that its function needs.
        unsafe {
            if !table.is_empty() {
                cuda.check(cuda.cuModuleGetGlobal_v2(
                    &mut table_address,
                    null_mut(),
                    loaded.module,
                    c_string(TABLE)?.as_ptr(),
                ))?;
                cuda.write(table_address, table.as_flattened())?;
            }
            cuda.check(cuda.cuFuncSetAttribute(loaded.function, MAX_DYNAMIC_SHARED_SIZE, shared_bytes as i32))?;
            events.iter_mut().try_for_each(|event| cuda.check(cuda.cuEventCreate(event, 0)))?;
        }
        let (groups, local) = (groups.map(|count| count as u32), [0, 1, 2].map(|axis| size(local, axis) as u32));
        let kernel = Call { function: loaded.function, groups, local, shared_bytes: shared_bytes as u32, parameters };
        let spin = cuda.compile(&format!("{header}.visible {}", SPIN.trim_start()), "", "clscope_spin")?;
        Ok(Self { memory, kernel, spin, spin_output: cuda.allocate(16)?, events })
    }

    pub fn groups(&self) -> u64 {
        self.kernel.groups.iter().map(|&count| u64::from(count)).product()
    }

    /// The kernel's occupancy by the driver's own calculation, for groups of this size.
    pub fn occupancy(&self, size: u64) -> Result<f64, Problem> {
        let (cuda, Call { function, shared_bytes, .. }, mut groups) = (self.memory.cuda, &self.kernel, 0);
        // SAFETY: the output is an `int`.
        cuda.check(unsafe {
            cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut groups,
                *function,
                size as i32,
                *shared_bytes as usize,
            )
        })?;
        Ok((groups as u64 * size.next_multiple_of(32)) as f64 / cuda.threads_per_multiprocessor() as f64)
    }

    /// Enqueues the kernel, on restored inputs.
    pub fn enqueue(&self) -> Result<(), Problem> {
        self.memory.restore().and_then(|()| self.fire())
    }

    /// Enqueues the kernel, on whatever its memory holds.
    pub fn fire(&self) -> Result<(), Problem> {
        self.kernel.enqueue(self.memory.cuda)
    }

    fn spin(&self, ns: u64) -> Result<(), Problem> {
        let parameters = [self.spin_output, ns].map(|word| word.to_le_bytes().to_vec()).to_vec();
        Call { function: self.spin.function, groups: [1; 3], local: [1; 3], shared_bytes: 0, parameters }
            .enqueue(self.memory.cuda)
    }

    /// Times one launch, after a `rest`. Under a steady load the GPU may lower its clock, and take half as long again.
    pub fn time(&self, rest: Duration) -> Result<u64, Problem> {
        /// How long the GPU spins first, so that the host gets ahead and its own time is not counted.
        const HEAD_START_NS: u64 = 50_000;
        let (cuda, [start, end], mut milliseconds) = (self.memory.cuda, self.events, 0.0);
        std::thread::sleep(rest);
        self.memory.restore()?;
        self.spin(HEAD_START_NS)?;
        // SAFETY: the events are ours, and the output is a `float`.
        unsafe {
            cuda.check(cuda.cuEventRecord(start, null_mut()))?;
            self.kernel.enqueue(cuda)?;
            cuda.check(cuda.cuEventRecord(end, null_mut()))?;
            cuda.finish()?;
            cuda.check(cuda.cuEventElapsedTime(&mut milliseconds, start, end))?;
        }
        Ok((f64::from(milliseconds) * 1e6) as u64)
    }

    /// The multiprocessors' clock rate after a rest, by their own counter.
    pub fn cycles_per_ns(&self, rest: Duration) -> Result<f64, Problem> {
        std::thread::sleep(rest);
        self.spin(1_000_000)?;
        let mut words = [0; 16];
        self.memory.cuda.read(self.spin_output, &mut words)?;
        let word = |index: usize| u64::from_le_bytes(words.as_chunks().0[index]) as f64;
        Ok(word(0) / word(1))
    }
}
