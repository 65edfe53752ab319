//! Short spellings that keep the rows of the table readable.

pub use super::Object::*;
pub use super::Role::{Build, Enqueue, Lifetime, Other, Wait};
pub use super::Scalar::{Bool, Constant, Handle, Int, Size, Uint, Ulong};
pub use super::Work;
pub use super::names::Flags;
use super::{Kind, Length, Object, Returns, Scalar};

pub const STATUS: Returns = Returns::Status;
pub const NOTHING: Returns = Returns::Nothing;

pub const fn new(object: Object) -> Returns {
    Returns::Handle(object)
}

pub const INT: Kind = Kind::Scalar(Int);
pub const UINT: Kind = Kind::Scalar(Uint);
pub const BOOL: Kind = Kind::Scalar(Bool);
pub const CONSTANT: Kind = Kind::Scalar(Constant);
pub const ULONG: Kind = Kind::Scalar(Ulong);
pub const SIZE: Kind = Kind::Scalar(Size);
pub const ADDRESS: Kind = handle(Address);
pub const TEXT: Kind = Kind::Text;
pub const ERROR_CODE: Kind = Kind::ErrorCode;
pub const NEW_EVENT: Kind = out(Handle(Event));
pub const XYZ: Kind = Kind::List(Size, Length::Exactly(3));

pub const BUFFER_REGION: Kind = Kind::Struct(&[("origin", Size), ("size", Size)]);
pub const IMAGE_FORMAT: Kind =
    Kind::Struct(&[("image_channel_order", Constant), ("image_channel_data_type", Constant)]);
pub const IMAGE_DESC: Kind = Kind::Struct(&[
    ("image_type", Constant),
    ("image_width", Size),
    ("image_height", Size),
    ("image_depth", Size),
    ("image_array_size", Size),
    ("image_row_pitch", Size),
    ("image_slice_pitch", Size),
    ("num_mip_levels", Uint),
    ("num_samples", Uint),
    ("mem_object", Handle(Memory)),
]);

pub const fn handle(object: Object) -> Kind {
    Kind::Scalar(Handle(object))
}

pub const fn bits(flags: Flags) -> Kind {
    Kind::Scalar(Scalar::Flags(flags))
}

pub const fn list(item: Scalar, length: usize) -> Kind {
    Kind::List(item, Length::Given(length))
}

pub const fn handles(object: Object, length: usize) -> Kind {
    list(Handle(object), length)
}

pub const fn per_dimension(dimensions: usize) -> Kind {
    Kind::List(Size, Length::Dimensions(dimensions))
}

pub const fn pairs(item: Scalar) -> Kind {
    Kind::List(item, Length::Pairs)
}

pub const fn partition(item: Scalar) -> Kind {
    Kind::List(item, Length::Partition)
}

/// A kernel argument's value. The limit has room for any argument that a device accepts, but not for a buffer's size
/// given by mistake.
pub const fn value(size: usize) -> Kind {
    Kind::Bytes { size, limit: 64 << 10 }
}

pub const fn code(size: usize) -> Kind {
    Kind::Bytes { size, limit: 1 << 30 }
}

pub const fn texts(count: usize) -> Kind {
    Kind::Blobs { count, lengths: None }
}

pub const fn blobs(count: usize, lengths: usize) -> Kind {
    Kind::Blobs { count, lengths: Some(lengths) }
}

pub const fn out(item: Scalar) -> Kind {
    Kind::Output(item)
}

pub const fn out_list(item: Scalar, capacity: usize) -> Kind {
    Kind::OutputList { item, capacity, count: None }
}

pub const fn out_handles(object: Object, capacity: usize, count: usize) -> Kind {
    Kind::OutputList { item: Handle(object), capacity, count: Some(count) }
}

pub const fn answer(capacity: usize, size: usize) -> Kind {
    Kind::Answer { capacity, size }
}
