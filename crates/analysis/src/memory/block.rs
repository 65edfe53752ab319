//! One memory object, or one block of shared virtual memory.

use std::num::NonZeroU64;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::api::names::Flags;
use clscope_format::api::{Function, Object, cl};
use clscope_model::{Call, KernelId, Run};
use clscope_store::{Decoder, Encoder};
use serde::Serialize;
use smallvec::SmallVec;

use super::coverage::Coverage;
use crate::place::{CallLocation, Place};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename_all = "kebab-case"))]
#[serde(into = "&str")]
pub enum BlockKind {
    Buffer,
    SubBuffer,
    Image,
    Pipe,
    Svm,
    /// An object that belongs to OpenGL or another API.
    Foreign,
}

impl From<BlockKind> for &'static str {
    fn from(kind: BlockKind) -> Self {
        match kind {
            BlockKind::Buffer => "buffer",
            BlockKind::SubBuffer => "sub-buffer",
            BlockKind::Image => "image",
            BlockKind::Pipe => "pipe",
            BlockKind::Svm => "svm",
            BlockKind::Foreign => "foreign",
        }
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct BlockRow {
    pub process: u64,
    /// The object's name as `clscope calls` has it: `mem#3`, or an address.
    pub name: String,
    pub kind: BlockKind,
    pub context: Option<u64>,
    pub bytes: Option<u64>,
    /// The object whose storage this one is a view of. Its bytes count only there.
    pub parent: Option<String>,
    pub flags: Option<String>,
    pub creator: Place,
    pub created_ns: u64,
    /// When its last reference, and its last view, went.
    pub released_ns: Option<u64>,
    pub leaked: Option<bool>,
    /// The commands that used it, or a view of it.
    pub uses: Option<u64>,
    pub kernels: Vec<String>,
}

/// A program may hold millions, so the fields are narrow.
#[derive(Clone, Debug)]
pub struct Block {
    process: u32,
    /// The object's number among the process's memory objects; for SVM, its address.
    pub number: u64,
    pub kind: BlockKind,
    /// Numbers the process's contexts.
    pub context: Option<NonZeroU64>,
    pub size: Size,
    /// The handle and the number of the object that it is a view of.
    pub parent: Option<Box<(u64, u64)>>,
    pub flags: Option<u64>,
    pub creator: CallLocation,
    pub created_ns: u64,
    pub released_ns: Option<u64>,
    /// The program's references, and the views of it.
    pub holders: u32,
    pub uses: u64,
    /// The ids of the kernels that used it, sorted.
    kernels: SmallVec<[u32; 4]>,
    /// A released block could have served instead.
    pub is_churn: bool,
    /// Counts the allocations up to this one.
    pub serial: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Size {
    Unknown,
    /// An image's, until the size of a pixel is known.
    Pixels(u64),
    Bytes(u64),
}

impl Block {
    pub fn created_by(call: &Call<'_>, handle: u64, end_ns: u64) -> Self {
        let named = |name| call.named(name).number();
        let numbered = |object, handle| call.objects.get(object, handle).map(|entry| entry.number);
        let (mut bytes, mut pixels, mut parent) = (named("size"), None, None);
        let kind = match call.function {
            Function::clCreateSubBuffer => {
                (bytes, parent) = (call.named("buffer_create_info").numbers().get(1).copied(), named("buffer"));
                BlockKind::SubBuffer
            }
            Function::clCreatePipe => {
                bytes = named("pipe_packet_size")
                    .zip(named("pipe_max_packets"))
                    .map(|(size, count)| size.saturating_mul(count));
                BlockKind::Pipe
            }
            Function::clConvertImageAMD => {
                parent = named("image");
                BlockKind::Image
            }
            Function::clCreateBufferFromImageAMD => {
                parent = named("image");
                BlockKind::Buffer
            }
            function if function.name().starts_with("clCreateImage") => {
                (pixels, parent) = image(call);
                BlockKind::Image
            }
            function if function.name().contains("Alloc") => BlockKind::Svm,
            _ if bytes.is_some() => BlockKind::Buffer,
            _ => BlockKind::Foreign,
        };
        Self {
            process: call.process as u32,
            number: numbered(Object::Memory, handle).filter(|_| kind != BlockKind::Svm).unwrap_or(handle),
            kind,
            context: named("context").and_then(|context| numbered(Object::Context, context)).and_then(NonZeroU64::new),
            size: bytes.map(Size::Bytes).or(pixels.map(Size::Pixels)).unwrap_or(Size::Unknown),
            parent: parent
                .filter(|&parent| parent != handle)
                .and_then(|parent| Some(Box::new((parent, numbered(Object::Memory, parent)?)))),
            flags: named("flags"),
            creator: CallLocation::of(call),
            created_ns: end_ns,
            released_ns: None,
            holders: 1,
            uses: 0,
            kernels: SmallVec::new(),
            is_churn: false,
            serial: 0,
        }
    }

    #[inline]
    pub fn process(&self) -> usize {
        self.process as usize
    }

    #[inline]
    pub fn bytes(&self) -> Option<u64> {
        if let Size::Bytes(bytes) = self.size { Some(bytes) } else { None }
    }

    #[inline]
    pub fn parent_handle(&self) -> Option<u64> {
        self.parent.as_ref().map(|parent| parent.0)
    }

    /// A view has no bytes of its own.
    #[inline]
    pub fn own_bytes(&self) -> u64 {
        self.bytes().filter(|_| self.parent.is_none()).unwrap_or(0)
    }

    #[inline]
    pub fn has(&self, flag: u64) -> bool {
        self.flags.is_some_and(|flags| flags & flag != 0)
    }

    /// At the first use of a churned block, puts its creator in `fresh`, unless that has one.
    #[inline]
    pub fn note_use(&mut self, kernel: Option<KernelId>, count: u64, fresh: &mut Option<CallLocation>) {
        self.uses += count;
        if let Some(kernel) = kernel.map(|kernel| kernel as u32)
            && let Err(at) = self.kernels.binary_search(&kernel)
        {
            self.kernels.insert(at, kernel);
        }
        if self.is_churn && self.uses == 1 {
            fresh.get_or_insert(self.creator);
        }
    }

    pub fn forget_uses(&mut self) {
        (self.uses, self.kernels) = Default::default();
    }

    /// The host can use SVM, and the other API a foreign object, with no call.
    pub fn was_never_used(&self) -> bool {
        self.uses == 0 && !matches!(self.kind, BlockKind::Svm | BlockKind::Foreign)
    }

    pub fn row(&self, run: &Run, coverage: Coverage) -> BlockRow {
        let name = |number| format!("{}#{number}", Object::Memory.name());
        let is_released = self.released_ns.is_some();
        BlockRow {
            process: run.processes[self.process()].pid,
            name: if self.kind == BlockKind::Svm { format!("{:#x}", self.number) } else { name(self.number) },
            kind: self.kind,
            context: self.context.map(u64::from),
            bytes: self.bytes(),
            parent: self.parent.as_ref().map(|parent| name(parent.1)),
            flags: self.flags.map(|flags| Flags::Memory.describe(flags)),
            creator: self.creator.place(run),
            created_ns: self.created_ns,
            released_ns: self.released_ns,
            leaked: (is_released || coverage.releases_unknown.or(coverage.leaks_unknown).is_none())
                .then_some(!is_released),
            uses: coverage.uses_unknown.is_none().then_some(self.uses),
            kernels: self.kernels.iter().map(|&kernel| run.kernels[kernel as usize].name.clone()).collect(),
        }
    }

    /// Writes what [`Block::row`] needs.
    pub fn write(&self, out: &mut Encoder) {
        let CallLocation { function, site, ns } = self.creator;
        let (context, parent) = (self.context.map_or(0, u64::from), self.parent.as_ref().map(|parent| parent.1));
        let numbers = [
            self.process.into(),
            self.number,
            self.kind as u64,
            context,
            function as u64,
            ns,
            self.created_ns,
            self.uses,
        ];
        numbers.into_iter().for_each(|number| out.number(number));
        for optional in [self.bytes(), parent, self.flags, site.map(|site| site as u64), self.released_ns] {
            out.number(optional.is_some().into());
            optional.into_iter().for_each(|number| out.number(number));
        }
        self.kernels.iter().for_each(|&kernel| out.number(kernel.into()));
    }

    /// `input` holds one block.
    pub fn read(input: &mut Decoder) -> Option<Self> {
        let [process, number, kind, context, function, ns, created_ns, uses] = [(); 8].map(|()| input.number());
        let [bytes, parent, flags, site, released_ns] = [(); 5].map(|()| (input.number() != 0).then(|| input.number()));
        Some(Self {
            process: process as u32,
            number,
            kind: borsh::from_slice(&[kind as u8]).ok()?,
            context: NonZeroU64::new(context),
            size: bytes.map_or(Size::Unknown, Size::Bytes),
            parent: parent.map(|number| Box::new((0, number))),
            flags,
            creator: CallLocation { function: Function::from_id(function)?, site: site.map(|site| site as usize), ns },
            created_ns,
            released_ns,
            holders: 0,
            uses,
            kernels: std::iter::from_fn(|| (!input.is_at_end()).then(|| input.number() as u32)).collect(),
            is_churn: false,
            serial: 0,
        })
    }
}

/// The count of a new image's pixels, and the object that it is a view of.
fn image(call: &Call<'_>) -> (Option<u64>, Option<u64>) {
    let product = |sizes: &[u64]| sizes.iter().copied().fold(1, u64::saturating_mul);
    let &[kind, width, height, depth, layers, .., parent] = call.named("image_desc").numbers() else {
        let size = |name| call.named(name).number();
        let sizes = size("image_width").zip(size("image_height"));
        return (sizes.map(|(width, height)| product(&[width, height, size("image_depth").unwrap_or(1)])), None);
    };
    // The sizes that a type lacks may hold anything.
    let pixels = match kind as u32 {
        cl::MEM_OBJECT_IMAGE1D_ARRAY => product(&[width, layers]),
        cl::MEM_OBJECT_IMAGE2D => product(&[width, height]),
        cl::MEM_OBJECT_IMAGE2D_ARRAY => product(&[width, height, layers]),
        cl::MEM_OBJECT_IMAGE3D => product(&[width, height, depth]),
        _ => width,
    };
    (Some(pixels), Some(parent))
}
