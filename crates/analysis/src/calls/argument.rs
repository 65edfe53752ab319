//! An argument as people read it: objects by number, constants by name.

use std::fmt::{self, Display, Formatter};

use clscope_format::api::{Function, Kind, Length, Object, Scalar, names};
use clscope_format::arguments::Value;
use clscope_format::wire::little_endian;
use clscope_model::{Call, Objects, count_of};
use serde::ser::{Serialize, SerializeMap, Serializer};

/// The most characters of an argument that are shown as text. JSON has it whole.
const TEXT_SHOWN: usize = 72;
const ITEMS_SHOWN: usize = 12;

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(type = "unknown"))]
pub enum Argument {
    Null,
    /// Unreadable, or an output that was never written.
    Unknown,
    Bool(bool),
    Integer(i128),
    /// A constant, flags, an object or an address.
    Name(String),
    Text(String),
    List(Vec<Self>),
    Struct(Vec<(&'static str, Self)>),
    /// A kernel's argument or a pattern, whose type OpenCL is not told; with the object that it names.
    Untyped(Vec<u8>, Option<String>),
    /// A binary or IL, by its size.
    Code(usize),
}

impl Argument {
    pub fn all(call: &Call<'_>) -> Vec<(&'static str, Self)> {
        let params = call.function.params().iter().enumerate();
        params.map(|(position, param)| (param.name, Self::new(call, param.kind, call.argument(position)))).collect()
    }

    fn new(call: &Call<'_>, kind: Kind, value: Value<'_>) -> Self {
        let item = |position, number| Self::scalar(call.objects, kind.item(position).unwrap_or(Scalar::Ulong), number);
        match (kind, value) {
            (_, Value::Null) => Self::Null,
            (_, Value::Unknown) => Self::Unknown,
            (_, Value::Number(number)) | (Kind::Output(_), Value::Numbers(&[number])) => item(0, number),
            (Kind::Struct(fields), Value::Numbers(numbers)) => Self::Struct(
                fields.iter().zip(numbers).zip(0..).map(|((field, &n), at)| (field.0, item(at, n))).collect(),
            ),
            (Kind::List(_, Length::Pairs), Value::Numbers(numbers)) => Self::properties(call.objects, numbers),
            (_, Value::Numbers(numbers)) => Self::List(numbers.iter().map(|&number| item(0, number)).collect()),
            (_, Value::Blobs(blobs)) => Self::List(blobs.iter().map(|blob| Self::new(call, kind, blob)).collect()),
            (Kind::Answer { .. }, Value::Bytes(bytes)) => Self::answer(bytes),
            (_, Value::Bytes(bytes)) if takes_code(call.function) => Self::Code(bytes.len()),
            (Kind::Bytes { .. }, Value::Bytes(bytes)) => {
                let handle = as_word(bytes).filter(|_| call.function == Function::clSetKernelArg);
                let kinds = [Object::Memory, Object::Sampler, Object::Queue];
                let object =
                    handle.and_then(|handle| kinds.into_iter().find_map(|kind| label(call.objects, kind, handle)));
                Self::Untyped(bytes.to_vec(), object)
            }
            (_, Value::Bytes(bytes)) => Self::Text(String::from_utf8_lossy(bytes).into_owned()),
        }
    }

    pub fn scalar(objects: &Objects, scalar: Scalar, value: u64) -> Self {
        match scalar {
            Scalar::Int => Self::Integer((value as i32).into()),
            Scalar::Uint | Scalar::Ulong | Scalar::Size => Self::Integer(value.into()),
            Scalar::Bool => Self::Bool(value != 0),
            Scalar::Constant => {
                names::constant(value).map_or(Self::Integer(value.into()), |name| Self::Name(name.into()))
            }
            Scalar::Flags(flags) => Self::Name(flags.describe(value)),
            Scalar::Handle(_) if value == 0 => Self::Null,
            Scalar::Handle(object) => {
                Self::Name(label(objects, object, value).unwrap_or_else(|| format!("{value:#x}")))
            }
        }
    }

    fn properties(objects: &Objects, numbers: &[u64]) -> Self {
        let key =
            |pair: &[u64]| Self::scalar(objects, if pair[0] == 0 { Scalar::Ulong } else { Scalar::Constant }, pair[0]);
        let value = |pair: &[u64]| {
            let scalar = match names::constant(pair[0]) {
                Some("CL_CONTEXT_PLATFORM") => Scalar::Handle(Object::Platform),
                Some("CL_QUEUE_PROPERTIES") => Scalar::Flags(names::Flags::Queue),
                _ => Scalar::Ulong,
            };
            Some(Self::scalar(objects, scalar, *pair.get(1)?))
        };
        Self::List(numbers.chunks(2).flat_map(|pair| [Some(key(pair)), value(pair)]).flatten().collect())
    }

    /// A query's answer has no type on record, so this goes by its looks.
    fn answer(bytes: &[u8]) -> Self {
        let text = bytes.strip_suffix(b"\0").unwrap_or(bytes);
        let is_text = text.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        match as_word(bytes) {
            Some(number) if !is_text || text.len() == bytes.len() => Self::Integer(number.into()),
            _ if is_text => Self::Text(String::from_utf8_lossy(text).into_owned()),
            _ => Self::Untyped(bytes.to_vec(), None),
        }
    }
}

fn takes_code(function: Function) -> bool {
    use Function::*;
    matches!(function, clCreateProgramWithBinary | clCreateProgramWithIL | clCreateProgramWithILKHR)
}

fn label(objects: &Objects, object: Object, handle: u64) -> Option<String> {
    Some(format!("{}#{}", object.name(), objects.get(object, handle)?.number))
}

fn as_word(bytes: &[u8]) -> Option<u64> {
    matches!(bytes.len(), 4 | 8).then(|| little_endian(bytes))
}

/// Untyped bytes, read as a signed integer and as a float, where they have the size of one.
fn readings(bytes: &[u8]) -> (Option<i64>, Option<f64>) {
    match *bytes {
        [a] => (Some(i8::from_le_bytes([a]).into()), None),
        [a, b] => (Some(i16::from_le_bytes([a, b]).into()), None),
        // By way of its shortest decimal, so that 0.1f is not shown as 0.10000000149.
        [a, b, c, d] => {
            (Some(i32::from_le_bytes([a, b, c, d]).into()), f32::from_le_bytes([a, b, c, d]).to_string().parse().ok())
        }
        _ => bytes
            .try_into()
            .map_or((None, None), |bytes| (Some(i64::from_le_bytes(bytes)), Some(f64::from_le_bytes(bytes)))),
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

impl Serialize for Argument {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null | Self::Unknown => serializer.serialize_none(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Integer(value) => serializer.serialize_i128(*value),
            Self::Name(text) | Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Struct(fields) => serializer.collect_map(fields.iter().map(|(name, value)| (name, value))),
            Self::Code(size) => serializer.collect_map([("size", size)]),
            Self::Untyped(bytes, object) => {
                let (int, float) = if object.is_some() { (None, None) } else { readings(bytes) };
                let mut map = serializer.serialize_map(Some(4))?;
                map.serialize_entry("bytes", &hex(bytes))?;
                map.serialize_entry("object", object)?;
                map.serialize_entry("int", &int)?;
                map.serialize_entry("float", &float.filter(|float| float.is_finite()))?;
                map.end()
            }
        }
    }
}

impl Display for Argument {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("NULL"),
            Self::Unknown => out.write_str("?"),
            Self::Bool(value) => value.fmt(out),
            Self::Integer(value) => value.fmt(out),
            Self::Name(name) | Self::Untyped(_, Some(name)) => out.write_str(name),
            Self::Text(text) => match text.char_indices().nth(TEXT_SHOWN) {
                Some((end, _)) => write!(out, "{:?}…", &text[..end]),
                None => write!(out, "{text:?}"),
            },
            Self::List(items) => {
                let shown = items.iter().take(ITEMS_SHOWN).map(Self::to_string);
                let more = (items.len() > ITEMS_SHOWN).then(|| format!("… {} more", items.len() - ITEMS_SHOWN));
                write!(out, "[{}]", Vec::from_iter(shown.chain(more)).join(", "))
            }
            Self::Struct(fields) => write!(out, "{{{}}}", Fields(fields)),
            Self::Code(size) => write!(out, "<{}>", count_of(*size as u64, "byte")),
            Self::Untyped(bytes, None) => match readings(bytes) {
                (Some(int), Some(float)) if (1e-20..1e20).contains(&float.abs()) => write!(out, "{float:?} or {int}"),
                (Some(int), _) => int.fmt(out),
                _ if bytes.len() > TEXT_SHOWN / 2 => write!(out, "<{}…>", hex(&bytes[..TEXT_SHOWN / 2])),
                _ => write!(out, "<{}>", hex(bytes)),
            },
        }
    }
}

/// `name=value, name=value`.
pub(super) struct Fields<'a>(pub &'a [(&'static str, Argument)]);

impl Display for Fields<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(index, (name, value))| write!(out, "{}{name}={value}", if index == 0 { "" } else { ", " }))
    }
}
