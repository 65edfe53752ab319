//! Which launches to capture: a few of each kernel and shape, ever more rarely, or those asked for by number.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clscope_format::api::Function::*;
use clscope_format::api::{Object, cl, param};
use clscope_format::capture::{Devices, Request};
use clscope_format::pattern;

use super::{kernel_of, queue_of, state};
use crate::call::Call;
use crate::driver::Live;
use crate::lines;
use crate::process::lock;

/// The shapes told apart for a kernel. Some programs launch with another size every time, so the rest count as one.
const SHAPES_KEPT: usize = 8;
/// The bytes that may be in flight to the host before a capture that only replaces an earlier one is put off.
const ROOM_FOR_REPEATS: u64 = 64 << 20;

#[derive(Default)]
pub struct Choice {
    by_name: BTreeMap<Arc<str>, Launches>,
    /// Whether each device's kernels can be sampled live.
    sampled: BTreeMap<u64, bool>,
    /// For each slot, the bytes in its latest capture.
    slots: Vec<u64>,
}

#[derive(Default)]
struct Launches {
    count: u64,
    /// The shapes that the kernel was launched with, by build and device.
    shapes: BTreeMap<(u64, u64), Vec<Shape>>,
}

struct Shape {
    sizes: Vec<u64>,
    count: u64,
    slot: u32,
    /// Whether a capture of this shape has been put off.
    is_overdue: bool,
}

/// The kernel that a kernel object is an instance of.
#[derive(Clone)]
pub struct Identity {
    name: Arc<str>,
    build: u64,
}

pub struct Counted {
    pub number: u64,
    name: Arc<str>,
    variant: (u64, u64),
    shape: usize,
}

#[derive(Clone, Copy)]
pub struct Chosen {
    /// The slot whose earlier capture this one replaces. One that was asked for by number has none.
    pub slot: Option<u32>,
}

/// Counts a launch, and decides whether to capture it. `None` if no launch of this kernel is wanted.
pub fn count(call: &Call<'_>, request: &Request) -> Option<(Counted, Option<Chosen>)> {
    let device = queue_of(call).its(Object::Device).ok()?;
    let Identity { name, build } = identify(kernel_of(call))?;
    let wanted = || request.kernels.iter().filter(|wanted| pattern::may_match(&wanted.pattern, &name));
    let takes_a_few = wanted().any(|wanted| wanted.numbers.is_empty())
        || request.devices == Devices::All
        || request.devices == Devices::Unsampled && !is_sampled(device);
    if !takes_a_few && wanted().next().is_none() {
        return None;
    }

    let (sizes, variant) = (sizes(call), (build, device.handle()));
    let Choice { by_name, slots, .. } = &mut *lock(&state().choice);
    let launches = by_name.entry(name.clone()).or_default();
    let shapes = launches.shapes.entry(variant).or_default();
    let shape = shapes.iter().position(|shape| shape.sizes == sizes).unwrap_or(shapes.len().min(SHAPES_KEPT));
    if shape == shapes.len() {
        shapes.push(Shape { sizes, count: 0, slot: slots.len() as u32, is_overdue: false });
        slots.push(0);
    }
    launches.count += 1;
    shapes[shape].count += 1;

    let number = launches.count;
    let chosen = if wanted().any(|wanted| wanted.numbers.contains(&number)) {
        Some(Chosen { slot: None })
    } else {
        let Shape { count, slot, is_overdue, .. } = &mut shapes[shape];
        let (under_way, bytes) = (state().pending_bytes.load(Relaxed), slots[*slot as usize]);
        let has_room = bytes == 0 || under_way == 0 || under_way + bytes <= ROOM_FOR_REPEATS;
        let is_wanted = takes_a_few && (*is_overdue || is_due(*count));
        *is_overdue = is_wanted && !has_room;
        (is_wanted && has_room).then_some(Chosen { slot: Some(*slot) })
    };
    Some((Counted { number, name: name.clone(), variant, shape }, chosen))
}

impl Choice {
    pub fn note_size(&mut self, chosen: Chosen, bytes: u64) {
        chosen.slot.and_then(|slot| self.slots.get_mut(slot as usize)).into_iter().for_each(|size| *size = bytes);
    }

    /// Undoes the count of a launch that failed, and so has no number.
    pub fn take_back(&mut self, counted: &Counted) -> Option<()> {
        let launches = self.by_name.get_mut(&counted.name)?;
        launches.count -= 1;
        launches.shapes.get_mut(&counted.variant)?.get_mut(counted.shape)?.count -= 1;
        Some(())
    }
}

/// Whether a shape's launch of this number is captured: the 1st, 2nd, 4th and 8th, and then the 64th, the 512th and so
/// on.
fn is_due(count: u64) -> bool {
    count.is_power_of_two() && (count <= 8 || count.trailing_zeros().is_multiple_of(3))
}

fn sizes(call: &Call<'_>) -> Vec<u64> {
    use param::clEnqueueNDRangeKernel::{global_work_size, local_work_size, work_dim};
    let dimensions = if call.function == clEnqueueTask { return Vec::new() } else { call.args[work_dim].min(3) };
    std::iter::once(dimensions).chain(call.items(global_work_size)).chain(call.items(local_work_size)).collect()
}

fn is_sampled(device: Live<'_>) -> bool {
    let known = lock(&state().choice).sampled.get(&device.handle()).copied();
    known.unwrap_or_else(|| {
        let is_sampled = lines::Runtime::of(device).is_some();
        lock(&state().choice).sampled.insert(device.handle(), is_sampled);
        is_sampled
    })
}

fn identify(kernel: Live<'_>) -> Option<Identity> {
    let known = lock(&state().objects).kernels.get(&kernel.handle())?.identity.clone();
    known.or_else(|| {
        let name = kernel.bytes(cl::KERNEL_FUNCTION_NAME).ok()?;
        let name = String::from_utf8_lossy(name.strip_suffix(b"\0").unwrap_or(&name)).into();
        let program = kernel.its(Object::Program).ok()?;
        let known = lock(&state().objects).builds.get(&program.handle()).copied();
        let identity = Identity { name, build: known.unwrap_or_else(|| hash_build(program)) };
        let mut objects = lock(&state().objects);
        objects.builds.insert(program.handle(), identity.build);
        objects.kernels.get_mut(&kernel.handle())?.identity = Some(identity.clone());
        Some(identity)
    })
}

/// A hash that is the same for a program that is built again and again from one source.
fn hash_build(program: Live<'_>) -> u64 {
    static WITHOUT_SOURCE: AtomicU64 = AtomicU64::new(0);
    let source = program.bytes(cl::PROGRAM_SOURCE).unwrap_or_default();
    if source.len() <= 1 {
        return WITHOUT_SOURCE.fetch_add(1, Relaxed);
    }
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    for device in program.devices() {
        program.bytes_for(device, cl::PROGRAM_BUILD_OPTIONS).hash(&mut hasher);
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    #[test]
    fn captures_grow_rare() {
        assert_eq!((1..10_000).filter(|&count| super::is_due(count)).collect::<Vec<_>>(), [1, 2, 4, 8, 64, 512, 4096]);
    }
}
