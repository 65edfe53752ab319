//! How two runs' outputs differ.

use clscope_format::capture::{Dispatch, Form};
use clscope_format::wire::little_endian;
use clscope_model::count_of;
use serde::{Deserialize, Serialize};

use crate::{Kernel, Parameter};

pub type Parameters = Vec<Option<Parameter>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    /// The first argument that leads to the object.
    pub argument: Option<usize>,
    pub name: Option<String>,
    /// The type that the object's bytes were read as.
    #[serde(rename = "type")]
    pub element: String,
    /// The parameter's type did not say what the elements are.
    pub type_is_guessed: bool,
    pub elements: u64,
    pub differing: u64,
    /// The largest absolute difference; `None` if a number became infinite or NaN, or the reverse.
    pub largest_difference: Option<f64>,
    /// The largest difference relative to the larger of its two values.
    pub largest_relative_difference: Option<f64>,
    /// The element with the largest difference.
    pub index: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Element {
    pub name: &'static str,
    pub size: usize,
    pub read: fn(u64) -> f64,
}

const ELEMENTS: [Element; 11] = [
    Element { name: "char", size: 1, read: |bits| (bits as i8).into() },
    Element { name: "short", size: 2, read: |bits| (bits as i16).into() },
    Element { name: "int", size: 4, read: |bits| (bits as i32).into() },
    Element { name: "long", size: 8, read: |bits| bits as i64 as f64 },
    Element { name: "uchar", size: 1, read: |bits| bits as f64 },
    Element { name: "ushort", size: 2, read: |bits| bits as f64 },
    Element { name: "uint", size: 4, read: |bits| bits as f64 },
    Element { name: "ulong", size: 8, read: |bits| bits as f64 },
    Element { name: "half", size: 2, read: |bits| half::f16::from_bits(bits as u16).into() },
    Element { name: "float", size: 4, read: |bits| f32::from_bits(bits as u32).into() },
    Element { name: "double", size: 8, read: f64::from_bits },
];

impl Element {
    pub fn named(name: &str) -> Option<Self> {
        let name =
            name.trim_end_matches(|c: char| c == '*' || c == ' ' || c.is_ascii_digit()).replace("unsigned ", "u");
        ELEMENTS.into_iter().find(|element| element.name == name)
    }

    fn of_channels(channel_type: u32) -> Option<Self> {
        use cl3::memory::*;
        Self::named(match channel_type {
            CL_SNORM_INT8 | CL_SIGNED_INT8 => "char",
            CL_SNORM_INT16 | CL_SIGNED_INT16 => "short",
            CL_UNORM_INT8 | CL_UNSIGNED_INT8 => "uchar",
            CL_UNORM_INT16 | CL_UNSIGNED_INT16 => "ushort",
            CL_SIGNED_INT32 => "int",
            CL_UNSIGNED_INT32 => "uint",
            CL_HALF_FLOAT => "half",
            CL_FLOAT => "float",
            _ => return None,
        })
    }

    /// Guesses the element type: floating point, if the values that differ are of a likely size as such.
    fn guess(before: &[u8], after: &[u8]) -> Self {
        let fits = |element: &Self| {
            let is_likely = |value: f64| value == 0.0 || (1e-20..1e20).contains(&value.abs());
            let values = element.differing(before, after).take(1000).flat_map(|(_, before, after)| [before, after]);
            let (likely, all) =
                values.fold((0, 0), |(likely, all), value| (likely + usize::from(is_likely(value)), all + 1));
            before.len().is_multiple_of(element.size) && likely * 10 >= all * 9
        };
        let floating = ["float", "double"].into_iter().filter_map(Self::named).find(fits);
        floating.unwrap_or(ELEMENTS[if before.len().is_multiple_of(4) { 2 } else { 4 }])
    }

    fn differing(self, before: &[u8], after: &[u8]) -> impl Iterator<Item = (u64, f64, f64)> {
        let value = move |bytes: &[u8]| (self.read)(little_endian(bytes));
        let pairs = (0..).zip(before.chunks(self.size).zip(after.chunks(self.size)));
        pairs
            .filter(|(_, (before, after))| before != after)
            .map(move |(index, (before, after))| (index, value(before), value(after)))
    }
}

pub fn parameters(dispatch: &Dispatch, kernel: &Kernel<'_>) -> Parameters {
    (0..dispatch.arguments.len()).map(|index| kernel.parameter(index)).collect()
}

pub fn differences(
    dispatch: &Dispatch,
    parameters: &Parameters,
    before: &[Vec<u8>],
    after: &[Vec<u8>],
) -> Vec<Difference> {
    let differing = (0..before.len()).filter(|&object| before[object] != after[object]);
    differing.map(|object| difference(dispatch, parameters, object, [&before[object], &after[object]])).collect()
}

pub fn difference(
    dispatch: &Dispatch,
    parameters: &Parameters,
    object: usize,
    [before, after]: [&[u8]; 2],
) -> Difference {
    let argument = dispatch.argument_leading_to(object);
    let parameter = argument.and_then(|argument| parameters[argument].as_ref());
    let stated = match dispatch.objects[object].form {
        Form::Image(image) => Element::of_channels(image.channel_type),
        // A struct's type says nothing of what its pointers lead to.
        _ if dispatch.argument_of(object).is_none() => None,
        _ => parameter.and_then(|parameter| Element::named(&parameter.type_name)),
    };
    Difference { argument, name: parameter.map(|parameter| parameter.name.clone()), ..measure(stated, before, after) }
}

impl Difference {
    /// What a tolerance is held against: the largest error of an element, as a share of its value. `before` and `after`
    /// are the object's contents.
    ///
    /// Where terms cancel, a value's own size says nothing, so it counts as no less than a tenth of the object's median.
    /// Integers of 8 and 16 bits are taken for pixels, and go by their range. Wider ones may be indexes, and must be equal.
    pub(crate) fn error(&self, before: &[u8], after: &[u8]) -> f64 {
        const SAMPLED: usize = 4096;
        let (Some(element), Some(gap)) = (Element::named(&self.element), self.largest_difference) else {
            return f64::INFINITY;
        };
        match (element.name, element.size) {
            ("half" | "float" | "double", _) => {}
            (_, size @ (1 | 2)) => return gap / f64::from((1 << (8 * size)) - 1),
            _ => return f64::INFINITY,
        }
        let sample = before.chunks(element.size).step_by((self.elements as usize / SAMPLED) | 1);
        let mut sizes = Vec::from_iter(
            sample.map(|bytes| (element.read)(little_endian(bytes)).abs()).filter(|size| size.is_normal()),
        );
        sizes.sort_by(f64::total_cmp);
        let floor = sizes.get(sizes.len() / 2).map_or(0.0, |median| median / 10.0);
        let errors =
            element.differing(before, after).map(|(_, before, after)| (before - after).abs() / before.abs().max(floor));
        // A zero of the other sign, or another NaN, is not the same bit for bit.
        errors.fold(f64::EPSILON, f64::max)
    }

    /// Whether another rounding can account for it, as when a compiler fuses other multiplications and additions.
    /// `before` and `after` are the object's contents.
    pub(crate) fn is_rounding(&self, before: &[u8], after: &[u8]) -> bool {
        /// Each value may be off by this share of itself. Where terms cancel, it may be off by a tenth of that share of
        /// the object's usual value.
        const TOLERANCE: f64 = 1e-4;
        const HALF_TOLERANCE: f64 = 4e-3;
        /// Pixels that are rounded from floats may be off by one, in this share of them.
        const PIXELS_OFF: f64 = 0.01;
        let (Some(element), Some(gap)) = (Element::named(&self.element), self.largest_difference) else { return false };
        let tolerance = match (element.name, element.size) {
            ("half", _) => HALF_TOLERANCE,
            ("float" | "double", _) => TOLERANCE,
            (_, 1 | 2) => return gap <= 1.0 && self.differing as f64 <= self.elements as f64 * PIXELS_OFF,
            _ => return false,
        };
        let values = || element.differing(before, after).map(|(_, before, after)| (before, after));
        let usual = values().map(|(before, _)| before.abs()).filter(|value| value.is_finite()).sum::<f64>()
            / self.differing as f64;
        values().all(|(before, after)| {
            before.is_nan() || (before - after).abs() <= tolerance * before.abs().max(usual / 10.0)
        })
    }
}

fn measure(stated: Option<Element>, before: &[u8], after: &[u8]) -> Difference {
    let element = stated.unwrap_or_else(|| Element::guess(before, after));
    let (mut differing, mut largest, mut relative) = (0, None::<(f64, u64)>, 0.0_f64);
    for (index, before, after) in element.differing(before, after) {
        let gap = match (before - after).abs() {
            _ if before.is_nan() && after.is_nan() => 0.0,
            gap if gap.is_nan() => f64::INFINITY,
            gap => gap,
        };
        differing += 1;
        largest = largest.filter(|&(largest, _)| largest >= gap).or(Some((gap, index)));
        relative = relative.max(gap / before.abs().max(after.abs()));
    }
    let (gap, index) = largest.unwrap_or_default();
    Difference {
        argument: None,
        name: None,
        element: element.name.to_owned(),
        type_is_guessed: stated.is_none(),
        elements: before.len().div_ceil(element.size) as u64,
        differing,
        largest_difference: gap.is_finite().then_some(gap),
        largest_relative_difference: gap.is_finite().then_some(relative),
        index,
    }
}

impl std::fmt::Display for Difference {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let guess = if self.type_is_guessed { " (a guess)" } else { "" };
        let (differing, elements) = (count_of(self.differing, ""), count_of(self.elements, "element"));
        write!(
            out,
            "argument {}{name}, read as {}{guess}: {differing} of {elements} changed, ",
            self.argument.unwrap_or(0),
            self.element
        )?;
        match self.largest_difference.zip(self.largest_relative_difference) {
            Some((gap, relative)) if (1e-3..1e6).contains(&gap) => {
                write!(out, "by up to {} (at [{}]), or {relative:.1e} of the value", gap as f32, self.index)
            }
            Some((gap, relative)) => {
                write!(out, "by up to {gap:.2e} (at [{}]), or {relative:.1e} of the value", self.index)
            }
            None => write!(out, "and [{}] is infinite or NaN in only one", self.index),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(values: &[f32]) -> Vec<u8> {
        values.iter().flat_map(|value| value.to_le_bytes()).collect()
    }

    #[test]
    fn the_largest_difference_is_found_in_the_stated_type() {
        let found = measure(Element::named("float4*"), &floats(&[1.0, 8.0, 3.0]), &floats(&[1.5, 10.0, 3.0]));
        assert_eq!((found.differing, found.elements, found.index, found.largest_difference), (2, 3, 1, Some(2.0)));
        assert_eq!((found.largest_relative_difference, found.type_is_guessed), (Some(0.5 / 1.5), false));
        assert_eq!(measure(Element::named("unsigned char*"), &[255], &[1]).largest_difference, Some(254.0));
    }

    #[test]
    fn only_small_differences_in_floats_or_pixels_are_rounding() {
        let is_rounding =
            |name, before: &[u8], after: &[u8]| measure(Element::named(name), before, after).is_rounding(before, after);
        let of_floats = |after: [f32; 2]| is_rounding("float*", &floats(&[100.0, 1e-6]), &floats(&after));
        assert!(of_floats([100.00001, 1e-6]) && of_floats([100.00001, -2e-6]));
        assert!(!of_floats([100.1, 1e-6]) && !of_floats([100.0, 2e-6]) && !of_floats([f32::NAN, 1e-6]));
        let pixels = |changed: &[u8]| [changed, &[7; 300][changed.len()..]].concat();
        assert_eq!(
            [&[8, 6][..], &[9], &[8; 4]].map(|changed| is_rounding("uchar*", &[7; 300], &pixels(changed))),
            [true, false, false]
        );
        assert!(!is_rounding("int*", &[7; 4000], &[&[8][..], &[7; 3999]].concat()));
    }

    #[test]
    fn an_error_is_relative_to_the_value_unless_that_has_cancelled() {
        let error =
            |name, before: &[u8], after: &[u8]| measure(Element::named(name), before, after).error(before, after);
        let of_floats = |after: [f32; 3]| error("float*", &floats(&[80.0, 80.0, 0.0]), &floats(&after));
        assert_eq!([[90.0, 80.0, 0.0], [80.0, 80.0, 2.0]].map(of_floats), [0.125, 0.25]);
        assert_eq!([[80.0, 80.0, -0.0], [80.0, f32::NAN, 0.0]].map(of_floats), [f64::EPSILON, f64::INFINITY]);
        assert_eq!(error("uchar*", &[1, 9], &[2, 9]), 1.0 / 255.0);
        assert_eq!(error("int*", &[0, 0, 0, 9], &[1, 0, 0, 9]), f64::INFINITY);
    }

    #[test]
    fn a_new_nan_has_no_size() {
        assert_eq!(
            measure(Element::named("float*"), &floats(&[1.0, 1.0]), &floats(&[9.0, f32::NAN])).largest_difference,
            None
        );
    }

    #[test]
    fn an_unknown_type_is_guessed_from_the_values() {
        assert_eq!(measure(Element::named("real*"), &floats(&[1.0]), &floats(&[1.25])).element, "float");
        assert_eq!(measure(None, &0.1_f64.to_le_bytes(), &(0.1_f64 + 1e-16).to_le_bytes()).element, "double");
        assert_eq!(measure(None, &7_i32.to_le_bytes(), &9_i32.to_le_bytes()).element, "int");
    }
}
