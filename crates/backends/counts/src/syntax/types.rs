//! As much of a value's type as bears on its cost, and on where it flows.

use crate::flow::{Cell, Cells};
use crate::plan::Number;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Space {
    #[default]
    Private,
    Local,
    Global,
    Constant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// A scalar or a vector.
    #[default]
    Number,
    Void,
    /// A structure or a union, by its place in the table of them.
    Structure(u32),
    /// An image, or any other type of the compiler's own.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// The shape of the innermost element.
    pub shape: Shape,
    pub number: Number,
    /// The size of each lane.
    pub bytes: u8,
    pub width: u8,
    /// How many outer levels are arrays. The inner ones are pointers.
    pub arrays: u8,
    pub pointers: u8,
    /// The address space of the innermost element.
    pub space: Space,
}

impl Default for Type {
    fn default() -> Self {
        let (shape, number, space) = Default::default();
        Self { shape, number, bytes: 4, width: 1, arrays: 0, pointers: 0, space }
    }
}

impl Type {
    pub fn of_shape(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }

    /// The language's own type of this name.
    pub fn named(name: &str) -> Option<Self> {
        let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let width = match &name[scalar.len()..] {
            "" => 1,
            lanes @ ("2" | "3" | "4" | "8" | "16") => lanes.parse().ok()?,
            _ => return None,
        };
        let (number, bytes) = match scalar {
            "char" | "uchar" | "bool" | "_Bool" => (Number::Integer, 1),
            "short" | "ushort" => (Number::Integer, 2),
            "int" | "uint" | "cl_mem_fence_flags" | "memory_order" | "memory_scope" => (Number::Integer, 4),
            "long" | "ulong" | "size_t" | "ptrdiff_t" | "intptr_t" | "uintptr_t" => (Number::Integer, 8),
            "half" => (Number::Float, 2),
            "float" => (Number::Float, 4),
            "double" => (Number::Double, 8),
            "void" => return Some(Self::of_shape(Shape::Void)),
            "sampler_t" | "event_t" | "atomic_flag" => return Some(Self::of_shape(Shape::Opaque)),
            _ if name.starts_with("image") && name.ends_with("_t") => return Some(Self::of_shape(Shape::Opaque)),
            _ => return Self::named(name.strip_prefix("atomic_")?),
        };
        Some(Self { number, bytes, width, ..Self::default() })
    }

    pub fn is_address(self) -> bool {
        self.arrays > 0 || self.pointers > 0
    }

    pub fn arithmetic(self) -> Number {
        if self.is_address() { Number::Integer } else { self.number }
    }

    pub fn lanes(self) -> u8 {
        if self.is_address() { 1 } else { self.width }
    }

    pub fn size(self) -> u64 {
        if self.is_address() { 8 } else { u64::from(self.bytes) * u64::from(self.width) }
    }

    /// The type that this one points to, or holds. For a vector, a lane.
    pub fn element(self) -> Self {
        match self {
            Self { arrays: 1.., .. } => Self { arrays: self.arrays - 1, ..self },
            Self { pointers: 1.., .. } => Self { pointers: self.pointers - 1, ..self },
            _ => Self { width: 1, ..self },
        }
    }

    /// The type of an operator's result, given those of its operands.
    pub fn with(self, other: Self) -> Self {
        match (self.is_address(), other.is_address()) {
            (true, _) => self,
            (_, true) => other,
            _ if self.shape != Shape::Number => self,
            _ => Self { number: self.number.max(other.number), width: self.width.max(other.width), ..Self::default() },
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    pub kind: Type,
    /// How many loops deep the value still changes.
    pub level: usize,
    /// The compiler will know the value.
    pub is_known: bool,
    /// A product, which an addition can join.
    pub is_product: bool,
    /// The memory that it points to, should it be or hold a pointer.
    pub root: Option<Cell>,
}

impl Value {
    pub fn of(kind: Type, level: usize) -> Self {
        Self { kind, level, ..Self::default() }
    }

    pub fn known(kind: Type) -> Self {
        Self { kind, is_known: true, ..Self::default() }
    }

    /// A value that is worked out from both.
    pub fn with(self, other: Self) -> Self {
        let (kind, level) = (self.kind.with(other.kind), self.level.max(other.level));
        let root = if other.kind.is_address() { other.root.or(self.root) } else { self.root.or(other.root) };
        Self { kind, level, is_known: self.is_known && other.is_known, is_product: false, root }
    }

    /// Notes that both may point to the same memory.
    pub fn alias(&self, other: &Self, cells: &mut Cells) {
        if let Some((one, another)) = self.root.zip(other.root) {
            cells.unite(one, another);
            cells.traits_mut(one).is_punned |= self.kind.shape != other.kind.shape;
        }
    }

    pub fn cast(self, kind: Type) -> Self {
        Self { kind, ..self }
    }
}
