//! A capture's memory objects under CUDA.

use std::ptr::null_mut;

use clscope_format::capture::{Dispatch, Form};
use clscope_model::Problem;
use clscope_replay::{EVICTING_BYTES, ReplayBuffers, allocations};

use super::images::Array;
use super::{Address, Cuda};

pub struct Memory<'a> {
    pub(super) cuda: &'a Cuda,
    pub(super) dispatch: &'a Dispatch,
    pub(super) objects: Vec<Object>,
    /// Memory to go through, if the caches are to be cold.
    evicting: Option<Address>,
}

pub(super) struct Object {
    /// The object's address; for an image that is an array, where its contents pass through.
    pub address: Address,
    pub array: Option<Array>,
    size: usize,
    /// A copy of the object's input, if the kernel changes it.
    pristine: Option<Address>,
}

impl Cuda {
    pub(super) fn allocate(&self, size: usize) -> Result<Address, Problem> {
        let mut address = 0;
        // SAFETY: the output is an address.
        self.check(unsafe { self.cuMemAlloc_v2(&mut address, size.max(1)) }).map(|()| address)
    }

    /// Copies bytes to the device. `target` has the room.
    pub(super) fn write(&self, target: Address, bytes: &[u8]) -> Result<(), Problem> {
        // SAFETY: the driver checks the device's side.
        self.check(unsafe { self.cuMemcpyHtoD_v2(target, bytes.as_ptr(), bytes.len()) })
    }

    pub(super) fn read(&self, source: Address, bytes: &mut [u8]) -> Result<(), Problem> {
        // SAFETY: as in `write`.
        self.check(unsafe { self.cuMemcpyDtoH_v2(bytes.as_mut_ptr(), source, bytes.len()) })
    }
}

impl<'a> Memory<'a> {
    /// Puts a capture's memory on the GPU. `outputs` are an unedited replay's, which show what has to be restored
    /// between launches.
    pub fn new(cuda: &'a Cuda, buffers: &ReplayBuffers<'a>, outputs: &[Vec<u8>]) -> Result<Self, Problem> {
        let (dispatch, inputs) = (buffers.dispatch, buffers.inputs);
        let evicting = buffers.has_cold_caches().then(|| cuda.allocate(EVICTING_BYTES)).transpose()?;
        // Where each family's first byte would be, had it been allocated whole.
        let base = |allocation: Option<clscope_replay::Allocation>| match allocation {
            Some(allocation) => Ok(cuda.allocate(allocation.size as usize)?.wrapping_sub(allocation.start)),
            None => Ok(0),
        };
        let bases = allocations(dispatch).into_iter().map(base).collect::<Result<Vec<Address>, Problem>>()?;
        let mut memory = Self { cuda, dispatch, objects: Vec::new(), evicting };
        for ((object, input), output) in dispatch.objects.iter().zip(inputs).zip(outputs) {
            let (address, array) = match object.form {
                Form::Buffer { family, origin } => (bases[family].wrapping_add(origin), None),
                Form::Image(image) if image.over_buffer.is_none() => {
                    (cuda.allocate(input.len())?, Some(Array::new(cuda, image)?))
                }
                _ => (cuda.allocate(input.len())?, None),
            };
            let pristine = (input != output).then(|| cuda.allocate(input.len())).transpose()?;
            std::iter::once(address).chain(pristine).try_for_each(|target| cuda.write(target, input))?;
            array.iter().try_for_each(|array| array.copy_from(cuda, address))?;
            memory.objects.push(Object { address, array, size: input.len(), pristine });
        }
        Ok(memory)
    }

    /// Enqueues copies that put the inputs back.
    pub fn restore(&self) -> Result<(), Problem> {
        const HALF: usize = EVICTING_BYTES / 2;
        // SAFETY: both are on the device.
        let copy =
            |to, from, size| self.cuda.check(unsafe { self.cuda.cuMemcpyDtoDAsync_v2(to, from, size, null_mut()) });
        self.objects.iter().try_for_each(|object| match (object.pristine, &object.array) {
            (None, _) => Ok(()),
            (Some(pristine), Some(array)) => array.copy_from(self.cuda, pristine),
            (Some(pristine), None) => copy(object.address, pristine, object.size),
        })?;
        self.evicting.iter().try_for_each(|&start| copy(start, start + HALF as u64, HALF))
    }

    /// Reads what every object holds into `outputs`, which have their sizes.
    pub fn read_into(&self, outputs: &mut [Vec<u8>]) -> Result<(), Problem> {
        self.objects.iter().zip(outputs).try_for_each(|(object, output)| {
            object.array.iter().try_for_each(|array| array.copy_to(self.cuda, object.address))?;
            self.cuda.read(object.address, &mut output[..object.size])
        })
    }
}
