//! Logs a hash of the bytes that the host gives to a buffer, so that a report can find the same ones again.

use std::hash::{BuildHasher, DefaultHasher, Hasher, RandomState};
use std::sync::LazyLock;
use std::time::Instant;

use clscope_format::api::Function::{self, clCreateBuffer, clCreateBufferWithProperties, clEnqueueWriteBuffer};
use clscope_format::api::{cl, param};
use clscope_format::record::Topic;

use crate::call::Call;
use crate::{memory, os};

#[inline(always)]
pub fn concerns(function: Function) -> bool {
    matches!(function, clEnqueueWriteBuffer | clCreateBuffer | clCreateBufferWithProperties)
}

/// The key is random and stays in this process, so a trace cannot be used to test a guess at the data.
fn keyed_hasher() -> DefaultHasher {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.build_hasher()
}

/// Follows a call that has succeeded, so that its size is known to be right.
#[cold]
pub fn after(call: &Call<'_>) {
    let (started, args) = (Instant::now(), &call.args);
    let created = |flags: usize, address: usize, size: usize| {
        (args[flags] & cl::MEM_COPY_HOST_PTR != 0).then_some((call.returned, args[address], args[size]))
    };
    let upload = match call.function {
        clEnqueueWriteBuffer => {
            use param::clEnqueueWriteBuffer::{buffer, ptr, size};
            Some((args[buffer], args[ptr], args[size]))
        }
        clCreateBuffer => {
            use param::clCreateBuffer::{flags, host_ptr, size};
            created(flags, host_ptr, size)
        }
        _ => {
            use param::clCreateBufferWithProperties::{flags, host_ptr, size};
            created(flags, host_ptr, size)
        }
    };
    let Some((buffer, address, size)) = upload else { return };
    // Intel's driver also takes an address on the device, where not even the first page can be read.
    // SAFETY: the range is the call's.
    let read = || os::page_is_readable(address as usize).then(|| unsafe { memory::bytes(address, size as usize) })?;
    if let Some(bytes) = os::unnoticed(read) {
        let mut hasher = keyed_hasher();
        hasher.write(bytes);
        call.thread.note(Topic::UploadHashed, buffer, hasher.finish(), b"");
        call.thread.note(Topic::HeldUp, 0, started.elapsed().as_nanos() as u64, b"");
    }
}
