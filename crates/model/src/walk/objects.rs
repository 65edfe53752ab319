//! One process's OpenCL objects. Drivers reuse handles at once, so each creation starts a new entry.

use clscope_format::api::Function::*;
use clscope_format::api::{Kind, Object, Returns, Role, Scalar, cl, param};
use clscope_format::arguments::Arguments;
use rustc_hash::FxHashMap;

use super::OpenCall;
use super::catalog::{Catalog, push};
use super::kernels::{self, KernelArgument, KernelState};
use super::programs::{self, Program};
use crate::{Device, DeviceId, Finish, Kernel, KernelId, Queue, QueueId, Visitor};

#[derive(Debug)]
pub struct Entry {
    /// Numbers the objects of one kind in one process, from 1.
    pub number: u64,
    pub detail: Detail,
}

#[derive(Debug)]
pub enum Detail {
    None,
    /// An index into the process's own devices.
    Device(usize),
    Queue {
        id: QueueId,
        device: usize,
    },
    Memory {
        size: Option<u64>,
        pixel_size: Option<u64>,
    },
    Program(Box<Program>),
    Kernel(KernelState),
    CommandBuffer {
        queue: u64,
    },
}

#[derive(Debug, Default)]
pub(crate) struct LocalDevice {
    pub description: Device,
    position: usize,
    /// The parent, and this one's number among the process's sub-devices.
    part_of: Option<(usize, usize)>,
    id: Option<DeviceId>,
    clock: Option<usize>,
}

/// The object that a handle stands for from one moment of a walk on, as far as naming it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    pub process: usize,
    pub object: Object,
    pub handle: u64,
    /// [`Entry::number`].
    pub number: u64,
    pub kernel: Option<KernelId>,
    /// The binding holds for a call whose end and [index](crate::Call::index) are these or later. An event's are its
    /// creator's.
    pub since: (u64, u64),
}

#[derive(Default)]
pub struct Objects {
    /// For each kind of object, each handle's place in `entries`. A hash table's spare room would double their size.
    places: [FxHashMap<u64, usize>; Object::COUNT],
    entries: Vec<Entry>,
    created: [u64; Object::COUNT],
    pub(crate) devices: Vec<LocalDevice>,
    sub_devices: usize,
    /// The lowest handle that any memory object has had.
    lowest_memory: Option<u64>,
    /// The latest handle that [`Objects::locate_queue`] was given, and its answer.
    latest_queue: (Option<u64>, (QueueId, DeviceId, usize)),
    /// The handle and the place of the kernel whose argument was set last. A handle never changes its place.
    latest_kernel: Option<(u64, usize)>,
    revision: u64,
    /// The handles whose bindings the visitor has yet to be shown, if it wants them.
    rebound: Option<Vec<(Object, u64)>>,
}

impl Objects {
    pub(super) fn new(notes_bindings: bool) -> Self {
        Self { rebound: notes_bindings.then(Vec::new), ..Self::default() }
    }

    /// Objects that have only their numbers, and kernels their names.
    pub fn from_bindings(bindings: impl IntoIterator<Item = Binding>) -> Self {
        let mut objects = Self::default();
        for Binding { object, handle, number, kernel, .. } in bindings {
            let detail = kernel
                .map_or(Detail::None, |id| Detail::Kernel(KernelState { id: Some(id), ..KernelState::default() }));
            objects.insert(object, handle, Entry { number, detail });
        }
        objects
    }

    #[inline]
    pub fn get(&self, object: Object, handle: u64) -> Option<&Entry> {
        self.places[object as usize].get(&handle).map(|&place| &self.entries[place])
    }

    pub(super) fn note_rebound(&mut self, object: Object, handle: u64) {
        self.rebound.iter_mut().for_each(|rebound| rebound.push((object, handle)));
    }

    #[inline(always)]
    pub(super) fn show_bindings<V: Visitor>(&mut self, visitor: &mut V, process: usize, since: (u64, u64)) {
        if !V::SEES_BINDINGS {
            return;
        }
        for (object, handle) in self.rebound.iter_mut().flat_map(|rebound| rebound.drain(..)) {
            let Entry { number, ref detail } = self.entries[self.places[object as usize][&handle]];
            let kernel = if let Detail::Kernel(kernel) = detail { kernel.id } else { None };
            visitor.binding(&Binding { process, object, handle, number, kernel, since });
        }
    }

    /// Most of the numbers that kernels are given are too small to be handles, and need no look-up.
    #[inline(always)]
    fn is_memory(&self, word: u64) -> bool {
        self.lowest_memory.is_some_and(|lowest| word >= lowest) && self.get(Object::Memory, word).is_some()
    }

    /// An argument's [digest](KernelArgument::digest), without the handles that differ from run to run.
    #[inline]
    pub(super) fn argument_value(&self, digest: u64) -> u64 {
        match self.is_memory(digest).then(|| self.get(Object::Memory, digest)).flatten() {
            Some(Entry { detail: Detail::Memory { size, .. }, .. }) => size.unwrap_or(0),
            _ if [Object::Sampler, Object::Queue].iter().any(|&kind| self.get(kind, digest).is_some()) => 0,
            _ => digest,
        }
    }

    pub fn device_of_queue(&self, queue: u64) -> Option<&Device> {
        match self.get(Object::Queue, queue)?.detail {
            Detail::Queue { device, .. } => Some(&self.devices[device].description),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn detail(&mut self, object: Object, handle: u64) -> Option<&mut Detail> {
        self.places[object as usize].get(&handle).map(|&place| &mut self.entries[place].detail)
    }

    #[inline(always)]
    pub fn kernel(&self, handle: u64) -> Option<&KernelState> {
        match &self.entries[self.kernel_place(handle)?].detail {
            Detail::Kernel(state) => Some(state),
            _ => None,
        }
    }

    #[inline(always)]
    fn kernel_place(&self, handle: u64) -> Option<usize> {
        match self.latest_kernel {
            Some((latest, place)) if latest == handle => Some(place),
            _ => self.places[Object::Kernel as usize].get(&handle).copied(),
        }
    }

    /// Sets an argument, and returns the kernel's id. A [`KernelArgument::Memory`] that is no object's handle is plain.
    #[inline(always)]
    pub(super) fn set_argument(&mut self, kernel: u64, index: u64, argument: KernelArgument) -> Option<KernelId> {
        let place = self.kernel_place(kernel)?;
        self.latest_kernel = Some((kernel, place));
        let Detail::Kernel(state) = &self.entries[place].detail else { return None };
        let (id, known) = (state.id, usize::try_from(index).ok().and_then(|index| state.arguments.get(index)).copied());
        if known != Some(argument) {
            let is_plain = matches!(argument, KernelArgument::Memory(word) if !self.is_memory(word));
            let argument = if is_plain { KernelArgument::Plain } else { argument };
            if let Detail::Kernel(state) = &mut self.entries[place].detail
                && known != Some(argument)
            {
                state.set(index, argument);
                self.revision += 1;
            }
        }
        id
    }

    /// A number that stays the same for as long as every kernel's arguments do.
    #[inline(always)]
    pub(super) fn revision(&self) -> u64 {
        self.revision
    }

    pub(crate) fn create(&mut self, object: Object, handle: u64, detail: Detail) {
        if object == Object::Memory {
            self.lowest_memory = Some(self.lowest_memory.map_or(handle, |lowest| lowest.min(handle)));
        }
        self.created[object as usize] += 1;
        self.revision += u64::from(object == Object::Kernel);
        self.insert(object, handle, Entry { number: self.created[object as usize], detail });
        self.note_rebound(object, handle);
    }

    #[inline]
    fn insert(&mut self, object: Object, handle: u64, entry: Entry) {
        let place = *self.places[object as usize].entry(handle).or_insert(self.entries.len());
        match self.entries.get_mut(place) {
            Some(earlier) => *earlier = entry,
            None => self.entries.push(entry),
        }
    }

    /// The index of a device among the process's own, which gains it if it is new.
    pub(crate) fn local_device(&mut self, handle: u64) -> usize {
        match self.detail(Object::Device, handle) {
            Some(Detail::Device(index)) => *index,
            _ => self.create_device(handle, LocalDevice::default()),
        }
    }

    fn create_device(&mut self, handle: u64, device: LocalDevice) -> usize {
        let index = push(&mut self.devices, device);
        self.create(Object::Device, handle, Detail::Device(index));
        index
    }

    /// A queue's id, its device's, and the index of the device's clock.
    #[inline(always)]
    pub(crate) fn locate_queue(
        &mut self,
        handle: u64,
        process: usize,
        catalog: &mut Catalog,
    ) -> (QueueId, DeviceId, usize) {
        if self.latest_queue.0 != Some(handle) {
            self.latest_queue = (Some(handle), self.find_queue(handle, process, catalog));
        }
        self.latest_queue.1
    }

    fn find_queue(&mut self, handle: u64, process: usize, catalog: &mut Catalog) -> (QueueId, DeviceId, usize) {
        let (queue, device) = match self.detail(Object::Queue, handle) {
            Some(&mut Detail::Queue { id, device }) => (id, device),
            _ => self.create_queue(handle, 0, 0, process, catalog),
        };
        let root = self.devices[device].part_of.map_or(device, |(root, _)| root);
        let clock = *self.devices[root].clock.get_or_insert_with(|| catalog.new_clock());
        (queue, self.devices[device].id(process, catalog), clock)
    }

    pub(crate) fn catalog_devices(&mut self, process: usize, catalog: &mut Catalog) {
        for device in self.devices.iter_mut().filter(|device| device.description.name.is_some()) {
            device.id(process, catalog);
        }
    }

    fn create_queue(
        &mut self,
        handle: u64,
        device: u64,
        flags: u64,
        process: usize,
        catalog: &mut Catalog,
    ) -> (QueueId, usize) {
        self.latest_queue.0 = None;
        let out_of_order = flags & cl::QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
        let number = self.created[Object::Queue as usize] + 1;
        let is_profiled = flags & cl::QUEUE_PROFILING_ENABLE != 0;
        let (id, device) = (
            push(&mut catalog.run.queues, Queue { process, number, out_of_order, is_profiled }),
            self.local_device(device),
        );
        self.create(Object::Queue, handle, Detail::Queue { id, device });
        (id, device)
    }

    /// Brings the objects up to date with a call that has returned.
    #[inline]
    pub(super) fn apply(&mut self, call: &mut OpenCall, finish: Finish, process: usize, catalog: &mut Catalog) {
        let (spec, arguments) = (call.function.spec(), &call.arguments);
        match call.function {
            _ if spec.role == Role::Build => programs::end_build(call, finish, self, catalog),
            _ if finish.status != cl::SUCCESS => {}
            clSetKernelArg
            | clSetKernelArgSVMPointer
            | clSetKernelArgSVMPointerARM
            | clSetKernelArgMemPointerINTEL
            | clSetKernelArgDevicePointerEXT => kernels::set_argument(call, self),
            clSetProgramSpecializationConstant if !catalog.ignores_constants => programs::set_constant(arguments, self),
            _ => {
                if let Some(event) = spec.event.and_then(|event| arguments.number(event)) {
                    self.create(Object::Event, event, Detail::None);
                }
                let may_create = spec.has_outputs || matches!(spec.returns, Returns::Handle(_));
                if spec.role == Role::Lifetime && may_create
                    || matches!(call.function, clGetPlatformIDs | clGetDeviceIDs)
                {
                    self.apply_creation(call, finish.returned, process, catalog);
                }
            }
        }
    }

    fn apply_creation(&mut self, call: &OpenCall, returned: u64, process: usize, catalog: &mut Catalog) {
        let (function, arguments) = (call.function, &call.arguments);
        let named = |name| function.position(name).and_then(|position| arguments.recorded(position).number());
        for (position, param) in function.params().iter().enumerate() {
            if let Kind::OutputList { item: Scalar::Handle(object), .. } = param.kind {
                self.create_listed(call, object, arguments.recorded(position).numbers());
            }
        }
        let Returns::Handle(object) = function.spec().returns else { return };
        let detail = match object {
            _ if returned == 0 => return,
            Object::Address => return,
            Object::Queue => {
                let properties = arguments.recorded(param::clCreateCommandQueue::properties);
                let pair = properties.numbers().chunks_exact(2).find(|pair| pair[0] == u64::from(cl::QUEUE_PROPERTIES));
                let takes_flags = matches!(function, clCreateCommandQueue | clCreatePerfCountersCommandQueueINTEL);
                let flags = if takes_flags { properties.number() } else { pair.map(|pair| pair[1]) };
                self.create_queue(returned, named("device").unwrap_or(0), flags.unwrap_or(0), process, catalog);
                return;
            }
            Object::Memory => {
                let region = function.position("buffer_create_info").map(|region| arguments.recorded(region).numbers());
                Detail::Memory { size: named("size").or_else(|| region?.get(1).copied()), pixel_size: None }
            }
            Object::Program => Detail::Program(Box::new(Program::created_by(function, arguments, catalog))),
            Object::Kernel if function == clCloneKernel => match self.detail(Object::Kernel, number(arguments, 0)) {
                Some(Detail::Kernel(original)) => Detail::Kernel(original.clone()),
                _ => Detail::Kernel(KernelState::default()),
            },
            Object::Kernel => {
                let mut kernel = self.new_kernel(number(arguments, param::clCreateKernel::program));
                let name = String::from_utf8_lossy(arguments.recorded(param::clCreateKernel::kernel_name).bytes());
                kernel.id = Some(catalog.kernel(Kernel { name: name.into_owned(), build: kernel.build }));
                Detail::Kernel(kernel)
            }
            Object::CommandBuffer => Detail::CommandBuffer { queue: named("queues").unwrap_or(0) },
            _ => Detail::None,
        };
        self.create(object, returned, detail);
    }

    fn create_listed(&mut self, call: &OpenCall, object: Object, handles: &[u64]) {
        let owner = number(&call.arguments, 0);
        for (position, &handle) in handles.iter().enumerate() {
            match (object, call.function) {
                (Object::Kernel, _) => {
                    let kernel = self.new_kernel(owner);
                    self.create(object, handle, Detail::Kernel(kernel));
                }
                (Object::Device, clCreateSubDevices | clCreateSubDevicesEXT) => {
                    let parent = self.local_device(owner);
                    let root = self.devices[parent].part_of.map_or(parent, |(root, _)| root);
                    self.sub_devices += 1;
                    let (position, part_of) = (self.devices[root].position, Some((root, self.sub_devices)));
                    self.create_device(handle, LocalDevice { position, part_of, ..LocalDevice::default() });
                }
                _ if self.get(object, handle).is_some() => {}
                (Object::Device, _) => {
                    _ = self.create_device(handle, LocalDevice { position, ..LocalDevice::default() })
                }
                (Object::Platform, _) => self.create(object, handle, Detail::None),
                _ => {}
            }
        }
    }

    fn new_kernel(&self, program: u64) -> KernelState {
        KernelState::of(
            programs::get(self, program).filter(|program| !program.is_opaque).and_then(|program| program.build),
        )
    }
}

impl LocalDevice {
    #[inline]
    pub(super) fn id(&mut self, process: usize, catalog: &mut Catalog) -> DeviceId {
        *self.id.get_or_insert_with(|| {
            let name = self.description.name.as_deref().unwrap_or("unknown device");
            let label = self.part_of.map_or_else(|| name.to_owned(), |(_, part)| format!("{name} (sub-device {part})"));
            catalog.device(process, &self.description, label, self.position)
        })
    }
}

#[inline(always)]
pub(super) fn number(arguments: &Arguments, position: usize) -> u64 {
    arguments.recorded_number(position).unwrap_or(0)
}
