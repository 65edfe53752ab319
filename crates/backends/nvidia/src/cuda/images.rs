//! OpenCL's images as CUDA's arrays, textures and surfaces.

use std::ptr::null_mut;

use clscope_format::api::{cl, names};
use clscope_format::capture::{Argument, Form, Image, Sampler};
use clscope_model::Problem;

use super::{Address, Cuda, Handle, Memory};
use crate::cannot_sample;
use crate::ptx::{ImageFact, Sampling};

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[repr(C)]
pub struct ArrayDescription {
    size: [usize; 3],
    format: u32,
    channels: u32,
    flags: u32,
}

/// `CUDA_MEMCPY3D`
#[repr(C)]
pub struct Copy3d {
    source: Side,
    target: Side,
    row_bytes: usize,
    rows: usize,
    slices: usize,
}

#[repr(C)]
#[derive(Default)]
struct Side {
    origin: [usize; 4],
    memory_type: u32,
    host: usize,
    device: Address,
    array: usize,
    reserved: usize,
    pitch: usize,
    height: usize,
}

/// `CUDA_RESOURCE_DESC`, with the widest member of its union.
#[repr(C)]
#[derive(Default)]
pub struct Resource {
    kind: u32,
    array_or_address: u64,
    format: u32,
    channels: u32,
    sizes: [usize; 3],
    rest: [u64; 12],
}

/// `CUDA_TEXTURE_DESC`
#[repr(C)]
#[derive(Default)]
pub struct Texture {
    addressing: [u32; 3],
    filter: u32,
    flags: u32,
    rest: [u32; 21],
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<Copy3d>() == 200 && size_of::<Resource>() == 144 && size_of::<Texture>() == 104);

struct Pixel {
    format: u32,
    channels: u32,
    bytes: usize,
    is_integer: bool,
}

impl Pixel {
    fn of(image: Image) -> Result<Self, Problem> {
        let name = |constant: u32| names::constant(constant.into()).unwrap_or("an unknown format");
        let unsupported = |constant| cannot_sample(format!("CUDA has no images of {}", name(constant)));
        let (channels, variant) = match name(image.channel_order) {
            "CL_R" => (1, 0),
            "CL_RG" => (2, 1),
            "CL_RGBA" => (4, 2),
            _ => return Err(unsupported(image.channel_order)),
        };
        let (format, bytes) = match name(image.channel_type) {
            "CL_UNSIGNED_INT8" => (0x01, 1),
            "CL_UNSIGNED_INT16" => (0x02, 2),
            "CL_UNSIGNED_INT32" => (0x03, 4),
            "CL_SIGNED_INT8" => (0x08, 1),
            "CL_SIGNED_INT16" => (0x09, 2),
            "CL_SIGNED_INT32" => (0x0A, 4),
            "CL_HALF_FLOAT" => (0x10, 2),
            "CL_FLOAT" => (0x20, 4),
            "CL_UNORM_INT8" => (0xC0 + variant, 1),
            "CL_UNORM_INT16" => (0xC3 + variant, 2),
            "CL_SNORM_INT8" => (0xC6 + variant, 1),
            "CL_SNORM_INT16" => (0xC9 + variant, 2),
            _ => return Err(unsupported(image.channel_type)),
        };
        Ok(Self { format, channels, bytes: bytes * channels as usize, is_integer: format < 0x10 })
    }
}

pub struct Array {
    handle: Handle,
    row_bytes: usize,
    rows: usize,
    slices: usize,
}

impl Array {
    pub fn new(cuda: &Cuda, image: Image) -> Result<Self, Problem> {
        const LAYERED: u32 = 1;
        const SURFACE: u32 = 2;
        let (Pixel { format, channels, bytes, .. }, [width, second, third]) =
            (Pixel::of(image)?, image.region.map(|size| size as usize));
        let (size, flags) = match image.kind {
            cl::MEM_OBJECT_IMAGE1D_ARRAY => ([width, 0, second], LAYERED),
            cl::MEM_OBJECT_IMAGE2D => ([width, second, 0], 0),
            cl::MEM_OBJECT_IMAGE2D_ARRAY => ([width, second, third], LAYERED),
            cl::MEM_OBJECT_IMAGE3D => ([width, second, third], 0),
            _ => ([width, 0, 0], 0),
        };
        let (description, mut handle) =
            (ArrayDescription { size, format, channels, flags: flags | SURFACE }, null_mut());
        // SAFETY: the description has the driver's layout.
        cuda.check(unsafe { cuda.cuArray3DCreate_v2(&mut handle, &description) })?;
        Ok(Self { handle, row_bytes: width * bytes, rows: size[1].max(1), slices: size[2].max(1) })
    }

    pub fn copy_from(&self, cuda: &Cuda, source: Address) -> Result<(), Problem> {
        self.copy(cuda, self.linear_side(source), self.own_side())
    }

    pub fn copy_to(&self, cuda: &Cuda, target: Address) -> Result<(), Problem> {
        self.copy(cuda, self.own_side(), self.linear_side(target))
    }

    fn linear_side(&self, device: Address) -> Side {
        Side { memory_type: 2, device, pitch: self.row_bytes, height: self.rows, ..Side::default() }
    }

    fn own_side(&self) -> Side {
        Side { memory_type: 3, array: self.handle as usize, ..Side::default() }
    }

    fn copy(&self, cuda: &Cuda, source: Side, target: Side) -> Result<(), Problem> {
        let copy = Copy3d { source, target, row_bytes: self.row_bytes, rows: self.rows, slices: self.slices };
        // SAFETY: both sides are on the device.
        cuda.check(unsafe { cuda.cuMemcpy3DAsync_v2(&copy, null_mut()) })
    }
}

impl Memory<'_> {
    fn image(&self, argument: usize) -> Result<(Image, Resource), Problem> {
        let object = match self.dispatch.arguments.get(argument) {
            Some(&Argument::Memory { object, .. }) => Some((object, self.dispatch.objects[object].form)),
            _ => None,
        };
        let Some((object, Form::Image(image))) = object else {
            return Err(cannot_sample(format!("argument {argument} is no image")));
        };
        let resource = match (&self.objects[object].array, image.over_buffer) {
            (Some(array), _) => Resource { array_or_address: array.handle as u64, ..Resource::default() },
            (None, over_buffer) => {
                let (Pixel { format, channels, bytes, .. }, [width, height, _]) =
                    (Pixel::of(image)?, image.region.map(|size| size as usize));
                let (buffer, pitch) = over_buffer.unwrap_or_default();
                let is_flat = image.kind == cl::MEM_OBJECT_IMAGE1D_BUFFER;
                let (kind, sizes) =
                    if is_flat { (2, [width * bytes, 0, 0]) } else { (3, [width, height, pitch as usize]) };
                Resource {
                    kind,
                    array_or_address: self.objects[buffer].address,
                    format,
                    channels,
                    sizes,
                    rest: [0; 12],
                }
            }
        };
        Ok((image, resource))
    }

    pub(super) fn texture(&self, argument: usize, sampling: Sampling) -> Result<u64, Problem> {
        const READ_AS_INTEGER: u32 = 1;
        const NORMALIZED_COORDINATES: u32 = 2;
        let sampler: Sampler = match sampling {
            Sampling::Fixed(sampler) => sampler,
            Sampling::Argument(index) => match self.dispatch.arguments.get(index) {
                Some(&Argument::Sampler(sampler)) => sampler,
                _ => return Err(cannot_sample(format!("argument {index} is no sampler"))),
            },
        };
        let ((image, resource), (addressing, filter)) = (self.image(argument)?, Sampling::modes(sampler));
        let flags = if Pixel::of(image)?.is_integer { READ_AS_INTEGER } else { 0 }
            | if sampler.normalized { NORMALIZED_COORDINATES } else { 0 };
        let (description, mut texture) =
            (Texture { addressing: [addressing; 3], filter, flags, ..Texture::default() }, 0);
        // SAFETY: the descriptions have the driver's layout.
        self.cuda
            .check(unsafe { self.cuda.cuTexObjectCreate(&mut texture, &resource, &description, null_mut()) })
            .map(|()| texture)
    }

    pub(super) fn surface(&self, argument: usize) -> Result<u64, Problem> {
        let ((image, resource), mut surface) = (self.image(argument)?, 0);
        if image.over_buffer.is_some() {
            return Err(cannot_sample("CUDA cannot write to an image over a buffer"));
        }
        // SAFETY: as in `texture`.
        self.cuda.check(unsafe { self.cuda.cuSurfObjectCreate(&mut surface, &resource) }).map(|()| surface)
    }

    pub(super) fn fact(&self, argument: usize, fact: ImageFact) -> Result<u64, Problem> {
        let (image, _) = self.image(argument)?;
        Ok(match fact {
            ImageFact::Width => image.region[0],
            ImageFact::Height => image.region[1],
            ImageFact::Layers if image.kind == cl::MEM_OBJECT_IMAGE1D_ARRAY => image.region[1],
            ImageFact::Depth | ImageFact::Layers => image.region[2],
            ImageFact::ChannelOrder => image.channel_order.into(),
            ImageFact::ChannelType => image.channel_type.into(),
        })
    }
}
