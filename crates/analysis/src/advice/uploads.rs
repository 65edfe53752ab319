//! `redundant-transfer`: bytes that the host gives to a buffer for nothing, since nothing uses them or it has them already.

use std::collections::BTreeMap;
use std::ops::Range;

use clscope_format::api::Function::*;
use clscope_format::api::{Object, Role, Work, cl};
use clscope_format::problem::Code;
use clscope_model::profile::read_only_parameters;
use clscope_model::{Call, KernelArgument, KernelId, Problem, Run, count_of, units};
use rustc_hash::FxHashMap;

use super::transfers::Transfers;
use super::{Figure, Finding, Rule, Scale};
use crate::lru_map::LruMap;
use crate::memory::{Effects, Life, all_of};
use crate::place::{CallLocation, Tally};

/// Past these limits, the oldest is forgotten, and so never found redundant.
const BUFFERS_KEPT: usize = 1 << 12;
const UPLOADS_KEPT: usize = 8;
const READS_KEPT: usize = 16;

#[derive(Clone)]
struct Upload {
    location: CallLocation,
    /// The time of the call, if that made the buffer. A write is priced by the run's timed ones.
    creation_ns: Option<u64>,
    bytes: Range<u64>,
    address: u64,
    hash: Option<u64>,
    is_used: bool,
    /// Whether it has been counted as a repeat.
    is_repeat: bool,
}

#[derive(Default)]
struct Buffer {
    /// The uploads that nothing has overwritten, or may have.
    intact: Vec<Upload>,
    /// What the latest upload took the place of, until its hash says whether that was the same.
    replaced: Option<Upload>,
    is_read_only: bool,
    /// Whether it can be used without being named: through a view, a command buffer, or the host's own memory.
    is_untracked: bool,
}

/// Uploads, with their bytes: by the logarithm of their size, or with their time if they made their buffers.
#[derive(Default)]
struct Waste {
    writes: BTreeMap<u32, Tally>,
    creations: Tally,
    bytes: u64,
}

#[derive(Default)]
pub struct Uploads {
    /// By process and handle.
    buffers: LruMap<(usize, u64), Buffer, BUFFERS_KEPT>,
    /// By process and size, the last upload of a whole buffer that was released with it intact.
    released: LruMap<(usize, u64), Option<Upload>, BUFFERS_KEPT>,
    /// The host's memory that reads which do not block have been given, where a later write's bytes may not yet be.
    reads: Vec<(usize, Range<u64>)>,
    read_only_parameters: FxHashMap<KernelId, Vec<bool>>,
    /// By kernel, the version of the arguments that it was launched with, if there has been no upload since.
    launched: FxHashMap<KernelId, (u64, u64)>,
    has_hashes: bool,
    unused: Waste,
    same_bytes: Waste,
    /// Those that look like repeats, without their hashes.
    same_address: Waste,
}

impl Waste {
    fn add(&mut self, upload: &Upload) {
        let size = upload.bytes.end - upload.bytes.start;
        self.bytes = self.bytes.saturating_add(size);
        match upload.creation_ns {
            Some(ns) => self.creations.add(upload.location, ns),
            None => self.writes.entry(size.max(1).ilog2()).or_default().add(upload.location, size),
        }
    }

    fn time(&self, transfers: &Transfers) -> Tally {
        let mut time = self.creations.clone();
        for (&size_class, bytes) in &self.writes {
            let ns = |bytes: u64| (bytes as f64 * transfers.ns_per_written_byte(size_class).unwrap_or(0.0)) as u64;
            bytes.locations().for_each(|(location, count, bytes)| time.add_many(location, count, ns(bytes)));
            time.largest = time.largest.max(ns(bytes.largest));
        }
        time
    }
}

fn overlaps(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Uploads {
    #[inline]
    pub fn call(&mut self, call: &Call<'_>, run: &Run) {
        let effects = Effects::of(call.function);
        let is_about_memory = matches!(effects.life, Life::Creates(Object::Memory) | Life::Releases(Object::Memory));
        if (is_about_memory || effects.launches || !effects.objects.is_empty()) && call.succeeded() {
            self.follow(call, effects, run);
        }
    }

    fn follow(&mut self, call: &Call<'_>, effects: &Effects, run: &Run) {
        let (process, named) = (call.process, |name| call.named(name).number().unwrap_or(0));
        let span = |start: u64| start..start.saturating_add(named("size"));
        match (effects.life, call.function) {
            (Life::Creates(Object::Memory), _) => self.create(call),
            (Life::Releases(_), _) => {
                if let Some(Buffer { intact, .. }) = self.buffers.get((process, named("memobj")))
                    && let [whole @ Upload { is_used: true, bytes: Range { start: 0, end }, .. }] = &intact[..]
                {
                    *self.released.entry((process, *end)) = Some(whole.clone());
                }
            }
            (_, clEnqueueWriteBuffer) => self.upload(call, named("buffer"), span(named("offset")), named("ptr")),
            _ => {
                let is_recorded = !matches!(call.function.spec().role, Role::Enqueue(_));
                let only_reads = call.function.spec().role == Role::Enqueue(Work::Read);
                for &at in &effects.objects {
                    let may_write = !only_reads && !call.function.spec().params[at].name.starts_with("src_");
                    all_of(call.argument(at)).for_each(|handle| self.used(process, handle, may_write, is_recorded));
                }
                if let Some(kernel) = call.kernel().filter(|_| effects.launches) {
                    self.pass(process, kernel.id, &kernel.arguments, is_recorded, run);
                }
                if only_reads && !call.blocks() {
                    let (start, size) = (named("ptr"), call.named("size").number().unwrap_or(u64::MAX));
                    self.reads.retain(|known| (known.0, known.1.start) != (process, start));
                    self.reads.insert(0, (process, start..start.saturating_add(size)));
                    self.reads.truncate(READS_KEPT);
                }
            }
        }
    }

    fn create(&mut self, call: &Call<'_>) {
        let (handle, named) =
            (call.finish.map_or(0, |finish| finish.returned), |name| call.named(name).number().unwrap_or(0));
        let (flags, is_plain) =
            (named("flags"), matches!(call.function, clCreateBuffer | clCreateBufferWithProperties));
        let viewed = [named("buffer"), call.named("image_desc").numbers().last().copied().unwrap_or(0)];
        viewed.into_iter().filter(|&parent| parent != 0).for_each(|parent| self.used(call.process, parent, true, true));
        let (is_read_only, is_untracked) =
            (flags & cl::MEM_READ_ONLY != 0, !is_plain || flags & cl::MEM_USE_HOST_PTR != 0);
        let new = Buffer { is_read_only, is_untracked, ..Buffer::default() };
        // The handle's last owner has gone.
        let earlier = std::mem::replace(self.buffers.entry((call.process, handle)), new);
        earlier.intact.iter().filter(|it| !it.is_used && !it.is_repeat).for_each(|upload| self.unused.add(upload));
        if flags & cl::MEM_COPY_HOST_PTR != 0 {
            self.upload(call, handle, 0..named("size"), named("host_ptr"));
        }
    }

    fn upload(&mut self, call: &Call<'_>, handle: u64, bytes: Range<u64>, address: u64) {
        let (buffer, size) = (self.buffers.entry((call.process, handle)), bytes.end - bytes.start);
        if buffer.is_untracked {
            return;
        }
        self.launched.clear();
        let is_fresh = buffer.intact.is_empty() && bytes.start == 0 && buffer.replaced.is_none();
        buffer.replaced = is_fresh.then(|| self.released.entry((call.process, size)).take()).flatten();
        for old in buffer.intact.extract_if(.., |old| overlaps(&old.bytes, &bytes)) {
            if !old.is_used && !old.is_repeat && bytes.start <= old.bytes.start && old.bytes.end <= bytes.end {
                self.unused.add(&old);
            } else if old.bytes == bytes {
                buffer.replaced = Some(old);
            }
        }
        let host = address..address.saturating_add(size);
        let may_be_stale = !call.blocks()
            && self.reads.iter().any(|(process, read)| *process == call.process && overlaps(read, &host));
        buffer.replaced.take_if(|_| may_be_stale || call.hidden);
        let creation_ns = call.duration_ns().filter(|_| call.function != clEnqueueWriteBuffer);
        let upload = Upload {
            location: CallLocation::of(call),
            creation_ns,
            bytes,
            address,
            hash: None,
            is_used: call.hidden,
            is_repeat: false,
        };
        if buffer.replaced.as_ref().is_some_and(|old| old.address == address) {
            self.same_address.add(&upload);
        }
        buffer.intact.drain(..buffer.intact.len().saturating_sub(UPLOADS_KEPT - 1));
        buffer.intact.push(upload);
    }

    pub fn hashed(&mut self, process: usize, handle: u64, hash: u64) {
        let buffer = self.buffers.entry((process, handle));
        self.has_hashes = true;
        if let Some(upload) = buffer.intact.last_mut().filter(|upload| upload.hash.is_none()) {
            (upload.hash, upload.is_repeat) =
                (Some(hash), buffer.replaced.take().is_some_and(|old| old.hash == Some(hash)));
            if upload.is_repeat {
                self.same_bytes.add(upload);
            }
        }
    }

    fn used(&mut self, process: usize, handle: u64, may_write: bool, hides_uses: bool) {
        let buffer = self.buffers.entry((process, handle));
        buffer.is_untracked |= hides_uses;
        buffer.intact.iter_mut().for_each(|upload| upload.is_used = true);
        buffer.intact.retain(|_| !may_write && !hides_uses);
    }

    #[inline(always)]
    pub fn launch(&mut self, process: usize, kernel: Option<KernelId>, launch: &clscope_model::Launch<'_>, run: &Run) {
        if kernel.is_none_or(|kernel| self.launched.insert(kernel, launch.version) != Some(launch.version)) {
            self.pass(process, kernel, launch.arguments, false, run);
        }
    }

    fn pass(
        &mut self,
        process: usize,
        kernel: Option<KernelId>,
        arguments: &[KernelArgument],
        hides_uses: bool,
        run: &Run,
    ) {
        for (index, argument) in arguments.iter().enumerate() {
            if let KernelArgument::Memory(handle) = *argument
                && let Some(buffer) =
                    self.buffers.get((process, handle)).filter(|it| hides_uses || !it.intact.is_empty())
            {
                let only_reads = buffer.is_read_only
                    || kernel.is_some_and(|kernel| self.only_reads(kernel, index, arguments.len(), run));
                self.used(process, handle, !only_reads, hides_uses);
            }
        }
    }

    fn only_reads(&mut self, kernel: KernelId, parameter: usize, parameters: usize, run: &Run) -> bool {
        let find = || {
            let parts = run.kernels[kernel].build.map(|build| run.compiled_parts(build)).unwrap_or_default();
            parts
                .iter()
                .find_map(|part| read_only_parameters(part.source.as_ref()?, &run.kernels[kernel].name))
                .unwrap_or_default()
        };
        let found = self.read_only_parameters.entry(kernel).or_insert_with(find);
        found.len() == parameters && found[parameter]
    }

    /// Also returns a note, if there is a reason to record again with hashes. The trace must have every use of every buffer.
    pub fn findings(
        mut self,
        scale: Scale,
        transfers: &Transfers,
        has_ended: bool,
        run: &Run,
    ) -> (Vec<Finding>, Option<Problem>) {
        let left = self
            .buffers
            .iter()
            .flat_map(|(_, buffer)| &buffer.intact)
            .filter(|it| has_ended && !it.is_used && !it.is_repeat);
        left.for_each(|upload| self.unused.add(upload));
        let finding = |waste: &Waste, what: &str, fix| {
            let time = Some(waste.time(transfers)).filter(|time| scale.is_waste(time))?;
            let message = format!("{} {what}.", count_of(time.count, "upload"));
            Some(
                Finding::of(Rule::RedundantTransfer, &time, run, message, fix)
                    .with("moved", Figure::Bytes(waste.bytes)),
            )
        };
        let unused = "went to a buffer that nothing used before it was overwritten or released";
        let findings = [
            finding(&self.unused, unused, "Leave them out, unless they are there to time the bus."),
            finding(
                &self.same_bytes,
                "sent the same bytes as the one before, which no command had changed",
                "Upload once, outside the loop, and keep the buffer.",
            ),
        ];
        let note = Some(self.same_address.time(transfers)).filter(|time| !self.has_hashes && scale.is_waste(time));
        let note = note.map(|time| {
            let message = format!(
                "{}, which took {}, came from the same address as the one before, to a buffer that no command had changed.",
                count_of(time.count, "upload"),
                units::time(time.amount)
            );
            Problem::note(Code::UploadsMayRepeat, message, "Record with --hash-transfers, to see whether their bytes are the same.")
        });
        (findings.into_iter().flatten().collect(), note)
    }
}
