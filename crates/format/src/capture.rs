//! A capture is one dispatch made repeatable. The launcher leaves a [`Request`]; the agent answers with a
//! [`Dispatch`] in the log, a file for each memory object's contents, and then an [`Ending`].

use crate::api::cl;
use crate::wire::{Decoder, Encoder, Extent, History, Malformed};

/// Which dispatches to capture.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// The devices on which every kernel is captured, to be measured on a replay.
    pub devices: Devices,
    /// The kernels that are captured on any device.
    pub kernels: Vec<Wanted>,
    /// The bytes that captures may take on disk, for all processes together.
    pub budget: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Devices {
    #[default]
    None = 0,
    /// All but the CPU runtimes whose kernels can be sampled live.
    Unsampled = 1,
    All = 2,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    /// A kernel's name, in which `*` stands for anything.
    pub pattern: String,
    /// The numbers of the dispatches to capture. Empty to leave the choice to the agent.
    pub numbers: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    /// Counts the process's recorded launches of kernels with this name, from 1.
    pub number: u64,
    pub global_offset: [u64; 3],
    pub arguments: Vec<Argument>,
    /// The memory objects, each once, however many arguments lead to it.
    pub objects: Vec<Memory>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Value(Vec<u8>),
    /// A size with no value: `__local` memory, or a null buffer.
    Size(u64),
    /// One of [`Dispatch::objects`]. Only a pointer to shared virtual memory has an offset.
    Memory {
        object: usize,
        offset: u64,
    },
    Sampler(Sampler),
    /// A value that holds pointers to unified shared memory, as a SYCL kernel's functor does.
    Struct {
        bytes: Vec<u8>,
        pointers: Vec<Pointer>,
    },
}

/// An address within an argument's bytes, which a replay must replace with its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// Where its [`Pointer::SIZE`] bytes start.
    pub at: usize,
    /// One of [`Dispatch::objects`].
    pub object: usize,
    pub offset: u64,
}

impl Pointer {
    pub const SIZE: usize = 8;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler {
    pub normalized: bool,
    pub addressing: u32,
    pub filter: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// The bytes captured. An image's rows have no padding, and an image over a buffer has none of its own.
    pub size: u64,
    /// The `cl_mem_flags`; for unified shared memory, what [`Memory::unified`] has put there.
    pub flags: u64,
    pub form: Form,
}

/// The kinds of `cl_intel_unified_shared_memory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unified {
    Host = 1,
    Device = 2,
    Shared = 3,
}

impl Memory {
    const KIND_SHIFT: u32 = 56;

    /// An allocation of unified shared memory. It is shared virtual memory to a device that has no such thing.
    pub fn unified(size: u64, kind: Unified) -> Self {
        Self { size, flags: cl::MEM_READ_WRITE | (kind as u64) << Self::KIND_SHIFT, form: Form::Svm }
    }

    /// The kind that [`Memory::unified`] was given, if it made this.
    pub fn unified_kind(&self) -> Option<Unified> {
        let is_own = |&kind: &Unified| self.form == Form::Svm && kind as u64 == self.flags >> Self::KIND_SHIFT;
        [Unified::Host, Unified::Device, Unified::Shared].into_iter().find(is_own)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A buffer or a sub-buffer. Those that lie in one allocation have one `family`, which is the index of the first of
    /// them.
    Buffer {
        family: usize,
        origin: u64,
    },
    /// Memory that a kernel is given by its address: shared virtual memory, or unified shared memory.
    Svm,
    Image(Image),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    /// A `cl_mem_object_type`.
    pub kind: u32,
    pub channel_order: u32,
    pub channel_type: u32,
    /// The image's size, as `clEnqueueReadImage` takes it: an array's length follows the last dimension.
    pub region: [u64; 3],
    /// The object that holds its pixels, and the bytes in one of its rows.
    pub over_buffer: Option<(usize, u64)>,
}

/// What came of a capture. A stored one may end once more, as superseded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The capture was stored, with the time that it cost the program, and the number of each object's file.
    Stored { cost_ns: u64, files: Vec<u64> },
    /// A later dispatch of the same shape took its place.
    Superseded,
    /// The dispatch was not captured, with a number that the refusal explains.
    Refused(Refusal, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    /// The dispatch's shared virtual memory holds pointers, or it reaches some that no argument names. Where a pointer
    /// was found, the number is from [`StrayPointer::detail`], and otherwise 0.
    SvmGraph = 0,
    /// The argument is the system's or an extension's. The number is from [`Foreign::detail`].
    ForeignPointer = 1,
    /// The argument is a pipe.
    Pipe = 2,
    /// The argument is a queue.
    DeviceQueue = 3,
    /// The argument's memory object had been released.
    Released = 4,
    /// The bytes that the capture needs are more than the budget had left.
    OverBudget = 5,
    /// The bytes that the capture needs could not be allocated on the host.
    HostMemory = 6,
    /// The driver gave this error, negated, when asked for a copy.
    Driver = 7,
    /// Writing gave this `errno`.
    Disk = 8,
}

impl Refusal {
    const ALL: [Self; 9] = [
        Self::SvmGraph,
        Self::ForeignPointer,
        Self::Pipe,
        Self::DeviceQueue,
        Self::Released,
        Self::OverBudget,
        Self::HostMemory,
        Self::Driver,
        Self::Disk,
    ];
}

/// What an argument is that was refused as a [`Refusal::ForeignPointer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Foreign {
    /// A pointer to memory that is neither from `clSVMAlloc` nor unified shared memory.
    Pointer = 0,
    /// The handle of an object whose creation or retention the agent did not see.
    Object = 1,
    /// An argument that was set by a function that the agent does not see.
    Unseen = 2,
}

impl Foreign {
    /// The number that explains the refusal of an argument of this kind.
    pub fn detail(self, argument: u64) -> u64 {
        (self as u64) << 32 | argument
    }

    /// The kind and the argument that [`Foreign::detail`] was given.
    pub fn from_detail(detail: u64) -> (Self, u64) {
        let kind = [Self::Object, Self::Unseen].into_iter().find(|&kind| kind as u64 == detail >> 32);
        (kind.unwrap_or(Self::Pointer), detail & u64::from(u32::MAX))
    }
}

/// Where a pointer lay that made a capture a [`Refusal::SvmGraph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StrayPointer {
    /// The first argument that leads to the memory that holds it.
    pub argument: u64,
    /// Its place in that memory.
    pub byte: u64,
}

impl StrayPointer {
    const BYTE_BITS: u32 = 48;

    pub fn detail(self) -> u64 {
        (self.argument + 1) << Self::BYTE_BITS | self.byte
    }

    pub fn from_detail(detail: u64) -> Option<Self> {
        Some(Self { argument: (detail >> Self::BYTE_BITS).checked_sub(1)?, byte: detail % (1 << Self::BYTE_BITS) })
    }
}

impl Dispatch {
    /// The first argument that is an object, or an image over it.
    pub fn argument_of(&self, wanted: usize) -> Option<usize> {
        self.arguments.iter().position(|argument| {
            let Argument::Memory { object, .. } = *argument else { return false };
            let is_over = |image: Image| image.over_buffer.is_some_and(|(buffer, _)| buffer == wanted);
            object == wanted || matches!(self.objects[object].form, Form::Image(image) if is_over(image))
        })
    }

    /// The first argument that holds a pointer to an object, and where in it that pointer is.
    pub fn field_of(&self, wanted: usize) -> Option<(usize, usize)> {
        self.arguments.iter().enumerate().find_map(|(index, argument)| {
            let Argument::Struct { pointers, .. } = argument else { return None };
            Some((index, pointers.iter().find(|pointer| pointer.object == wanted)?.at))
        })
    }

    /// The argument that leads to an object in either way.
    pub fn argument_leading_to(&self, object: usize) -> Option<usize> {
        self.argument_of(object).or_else(|| Some(self.field_of(object)?.0))
    }
}

impl Wanted {
    /// Whether the pattern fits a name as it is spelled here, without demangling.
    pub fn matches(&self, name: &str) -> bool {
        crate::pattern::matches(&self.pattern, name)
    }
}

/// Something that is stored as a run of the log's numbers.
pub trait Wire: Sized {
    fn write(&self, encoder: &mut Encoder<'_>);
    fn read(decoder: &mut Decoder) -> Result<Self, Malformed>;

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        loop {
            let mut history = History::default();
            let mut encoder = Encoder::new(&mut bytes, &mut history);
            self.write(&mut encoder);
            match encoder.finish() {
                Ok(length) => return bytes[..length].to_vec(),
                Err(enough) => bytes.resize(enough, 0),
            }
        }
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, Malformed> {
        Self::read(&mut Decoder::new(bytes.to_vec(), 0))
    }
}

fn write_numbers<const N: usize>(encoder: &mut Encoder<'_>, numbers: [u64; N]) {
    numbers.into_iter().for_each(|number| encoder.number(number));
}

fn read_numbers<const N: usize>(decoder: &mut Decoder) -> Result<[u64; N], Malformed> {
    let mut numbers = [0; N];
    numbers.iter_mut().try_for_each(|number| decoder.number().map(|read| *number = read))?;
    Ok(numbers)
}

pub(crate) fn read_bytes(decoder: &mut Decoder) -> Result<Vec<u8>, Malformed> {
    let Extent::Items(length) = decoder.extent()? else { return Err(Malformed) };
    Ok(decoder.take(length)?.to_vec())
}

impl Wire for u64 {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.number(*self);
    }

    fn read(decoder: &mut Decoder) -> Result<Self, Malformed> {
        decoder.number()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.extent(Extent::Items(self.len()));
        self.iter().for_each(|item| item.write(encoder));
    }

    fn read(decoder: &mut Decoder) -> Result<Self, Malformed> {
        let Extent::Items(count) = decoder.extent()? else { return Err(Malformed) };
        (0..count).map(|_| T::read(decoder)).collect()
    }
}

impl Wire for Request {
    fn write(&self, encoder: &mut Encoder<'_>) {
        write_numbers(encoder, [self.devices as u64, self.budget]);
        self.kernels.write(encoder);
    }

    fn read(decoder: &mut Decoder) -> Result<Self, Malformed> {
        let [devices, budget] = read_numbers(decoder)?;
        let devices = *[Devices::None, Devices::Unsampled, Devices::All].get(devices as usize).ok_or(Malformed)?;
        Ok(Self { devices, budget, kernels: Wire::read(decoder)? })
    }
}

impl Wire for Wanted {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.bytes(self.pattern.as_bytes());
        self.numbers.write(encoder);
    }

    fn read(decoder: &mut Decoder) -> Result<Self, Malformed> {
        let pattern = String::from_utf8(read_bytes(decoder)?).map_err(|_| Malformed)?;
        Ok(Self { pattern, numbers: Wire::read(decoder)? })
    }
}

impl Wire for Dispatch {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.number(self.number);
        write_numbers(encoder, self.global_offset);
        self.arguments.write(encoder);
        self.objects.write(encoder);
    }

    /// Reads a dispatch, and checks that every index in it is in range.
    fn read(decoder: &mut Decoder) -> Result<Self, Malformed> {
        let (number, global_offset) = (decoder.number()?, read_numbers(decoder)?);
        let (arguments, objects): (Vec<Argument>, Vec<Memory>) = (Wire::read(decoder)?, Wire::read(decoder)?);
        let is_buffer = |index: usize| matches!(objects[index].form, Form::Buffer { .. });
        let objects_are_sound = objects.iter().enumerate().all(|(index, object)| match object.form {
            Form::Buffer { family, origin } => {
                family <= index && is_buffer(family) && origin.checked_add(object.size).is_some()
            }
            Form::Image(Image { over_buffer: Some((buffer, _)), .. }) => buffer < index && is_buffer(buffer),
            _ => true,
        });
        let arguments_are_sound = arguments.iter().all(|argument| match *argument {
            Argument::Memory { object, offset } => objects.get(object).is_some_and(|object| offset <= object.size),
            Argument::Struct { ref bytes, ref pointers } => pointers.iter().all(|&Pointer { at, object, offset }| {
                bytes.len().checked_sub(Pointer::SIZE).is_some_and(|last| at <= last)
                    && objects.get(object).is_some_and(|object| object.form == Form::Svm && offset <= object.size)
            }),
            _ => true,
        });
        let dispatch = Self { number, global_offset, arguments, objects };
        (objects_are_sound && arguments_are_sound).then_some(dispatch).ok_or(Malformed)
    }
}

impl Wire for Argument {
    fn write(&self, encoder: &mut Encoder<'_>) {
        match *self {
            Self::Value(ref bytes) => {
                encoder.number(0);
                encoder.bytes(bytes);
            }
            Self::Size(size) => write_numbers(encoder, [1, size]),
            Self::Memory { object, offset } => write_numbers(encoder, [2, object as u64, offset]),
            Self::Sampler(Sampler { normalized, addressing, filter }) => {
                write_numbers(encoder, [3, normalized.into(), addressing.into(), filter.into()]);
            }
            Self::Struct { ref bytes, ref pointers } => {
                encoder.number(4);
                encoder.bytes(bytes);
                pointers.write(encoder);
            }
        }
    }

    fn read(decoder: &mut Decoder) -> Result<Self, Malformed> {
        match decoder.number()? {
            0 => read_bytes(decoder).map(Self::Value),
            1 => decoder.number().map(Self::Size),
            2 => read_numbers(decoder).map(|[object, offset]| Self::Memory { object: object as usize, offset }),
            3 => read_numbers(decoder).map(|[normalized, addressing, filter]| {
                Self::Sampler(Sampler {
                    normalized: normalized != 0,
                    addressing: addressing as u32,
                    filter: filter as u32,
                })
            }),
            4 => Ok(Self::Struct { bytes: read_bytes(decoder)?, pointers: Wire::read(decoder)? }),
            _ => Err(Malformed),
        }
    }
}

impl Wire for Pointer {
    fn write(&self, encoder: &mut Encoder<'_>) {
        write_numbers(encoder, [self.at as u64, self.object as u64, self.offset]);
    }

    fn read(decoder: &mut Decoder) -> Result<Self, Malformed> {
        read_numbers(decoder).map(|[at, object, offset]| Self { at: at as usize, object: object as usize, offset })
    }
}

impl Wire for Memory {
    fn write(&self, encoder: &mut Encoder<'_>) {
        write_numbers(encoder, [self.size, self.flags]);
        match self.form {
            Form::Buffer { family, origin } => write_numbers(encoder, [0, family as u64, origin]),
            Form::Svm => encoder.number(1),
            Form::Image(Image { kind, channel_order, channel_type, region, over_buffer }) => {
                let (buffer, row_pitch) = over_buffer.map_or((0, 0), |(buffer, pitch)| (buffer as u64 + 1, pitch));
                write_numbers(encoder, [2, kind.into(), channel_order.into(), channel_type.into(), buffer, row_pitch]);
                write_numbers(encoder, region);
            }
        }
    }

    fn read(decoder: &mut Decoder) -> Result<Self, Malformed> {
        let [size, flags, tag] = read_numbers(decoder)?;
        let form = match tag {
            0 => read_numbers(decoder).map(|[family, origin]| Form::Buffer { family: family as usize, origin })?,
            1 => Form::Svm,
            2 => {
                let [kind, order, channel_type, buffer, row_pitch] = read_numbers(decoder)?;
                Form::Image(Image {
                    kind: kind as u32,
                    channel_order: order as u32,
                    channel_type: channel_type as u32,
                    region: read_numbers(decoder)?,
                    over_buffer: buffer.checked_sub(1).map(|buffer| (buffer as usize, row_pitch)),
                })
            }
            _ => return Err(Malformed),
        };
        Ok(Self { size, flags, form })
    }
}

impl Wire for Ending {
    fn write(&self, encoder: &mut Encoder<'_>) {
        match self {
            Self::Stored { cost_ns, files } => {
                write_numbers(encoder, [0, *cost_ns]);
                files.write(encoder);
            }
            Self::Superseded => encoder.number(1),
            Self::Refused(refusal, detail) => write_numbers(encoder, [2, *refusal as u64, *detail]),
        }
    }

    fn read(decoder: &mut Decoder) -> Result<Self, Malformed> {
        match decoder.number()? {
            0 => Ok(Self::Stored { cost_ns: decoder.number()?, files: Wire::read(decoder)? }),
            1 => Ok(Self::Superseded),
            2 => {
                let [refusal, detail] = read_numbers(decoder)?;
                Ok(Self::Refused(*Refusal::ALL.get(refusal as usize).ok_or(Malformed)?, detail))
            }
            _ => Err(Malformed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dispatch() -> Dispatch {
        let image =
            Image { kind: 0x10F1, channel_order: 1, channel_type: 2, region: [4, 5, 1], over_buffer: Some((0, 16)) };
        Dispatch {
            number: 8,
            global_offset: [1, 2, 3],
            arguments: vec![
                Argument::Value(vec![7; 300]),
                Argument::Size(64),
                Argument::Memory { object: 2, offset: 4 },
                Argument::Sampler(Sampler { normalized: true, addressing: 5, filter: 6 }),
                Argument::Struct { bytes: vec![9; 24], pointers: vec![Pointer { at: 16, object: 2, offset: 8 }] },
            ],
            objects: vec![
                Memory { size: 80, flags: 1, form: Form::Buffer { family: 0, origin: 128 } },
                Memory { size: 0, flags: 4, form: Form::Image(image) },
                Memory { size: 8, flags: 1, form: Form::Svm },
            ],
        }
    }

    #[test]
    fn a_dispatch_comes_back_whole_or_not_at_all() {
        let bytes = dispatch().to_bytes();
        assert_eq!(Dispatch::from_bytes(&bytes), Ok(dispatch()));
        assert!((0..bytes.len()).all(|length| Dispatch::from_bytes(&bytes[..length]).is_err()));
    }

    #[test]
    fn an_index_that_leads_nowhere_is_refused() {
        let mut cut = dispatch();
        cut.objects.pop();
        assert_eq!(Dispatch::from_bytes(&cut.to_bytes()), Err(Malformed));
        for (at, object, offset) in [(17, 2, 0), (usize::MAX, 2, 0), (0, 0, 0), (0, 2, 9)] {
            let mut astray = dispatch();
            astray.arguments[4] =
                Argument::Struct { bytes: vec![9; 24], pointers: vec![Pointer { at, object, offset }] };
            assert_eq!(Dispatch::from_bytes(&astray.to_bytes()), Err(Malformed));
        }
    }

    #[test]
    fn a_star_stands_for_anything() {
        let matches = |pattern: &str, name| Wanted { pattern: pattern.into(), numbers: Vec::new() }.matches(name);
        assert!(matches("gemm", "gemm") && matches("*", "") && matches("X*mm*", "Xgemm") && matches("*mm", "gemm"));
        assert!(!matches("gemm", "gemm2") && !matches("ab*ba", "aba") && !matches("*x*", "gemm"));
    }
}
