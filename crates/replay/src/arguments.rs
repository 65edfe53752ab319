//! A kernel's parameters, and other values for them than the captured ones.

use clscope_format::capture::{Argument, Dispatch};
use clscope_format::problem::Code;
use clscope_format::wire::little_endian;
use clscope_model::Problem;
use serde::{Deserialize, Serialize};

use crate::compare::Element;

/// What the driver says of a parameter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub type_name: String,
    /// Whether it points to memory that the kernel may only read.
    pub is_constant: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setting {
    Value(Vec<u8>),
    LocalBytes(u64),
}

impl Parameter {
    /// A value of a scalar parameter, as OpenCL C spells it exactly.
    pub fn literal(&self, bytes: &[u8]) -> Option<String> {
        let element = Element::named(&self.type_name).filter(|element| element.size == bytes.len())?;
        let (bits, value) = (little_endian(bytes), (element.read)(little_endian(bytes)));
        match element.name {
            "float" => value.is_finite().then(|| format!("{:?}f", value as f32)),
            "double" => value.is_finite().then(|| format!("{value:?}")),
            "half" => None,
            "ulong" => Some(format!("{bits}UL")),
            "long" => Some(format!("{}L", bits.cast_signed())),
            _ => Some(format!("{value}")),
        }
    }
}

impl Setting {
    /// Reads `NAME=VALUE`, where the name may be the argument's number. Returns that number too.
    pub fn parse(
        name: &str,
        value: &str,
        dispatch: &Dispatch,
        parameters: &[Option<Parameter>],
    ) -> Result<(usize, Self), Problem> {
        let refuse = |cause: &str, fix: &str| {
            Problem::error(Code::BadChange, format!("Cannot set {name} to {value}: {cause}."), fix)
        };
        let named = parameters.iter().position(|parameter| parameter.as_ref().is_some_and(|it| it.name == name));
        let Some(index) = named.or(name.parse().ok()).filter(|&index| index < dispatch.arguments.len()) else {
            let listed = parameters.iter().enumerate().filter_map(|(index, parameter)| {
                parameter.as_ref().map(|Parameter { name, type_name, .. }| format!("{index}: {type_name} {name}"))
            });
            return Err(refuse("the kernel has no such parameter", "Give its name, or its number from 0.")
                .with_evidence(listed));
        };
        let setting = match &dispatch.arguments[index] {
            Argument::Size(_) => value
                .trim()
                .parse()
                .ok()
                .filter(|&bytes| bytes > 0)
                .map(Self::LocalBytes)
                .ok_or_else(|| refuse("it is __local memory", "Give its size in bytes."))?,
            Argument::Value(old) => {
                let (cast, numbers) = value.trim().strip_prefix('(').and_then(|rest| rest.split_once(')')).unzip();
                let type_name =
                    cast.or(parameters[index].as_ref().map(|it| &*it.type_name)).filter(|it| !it.contains('*'));
                let element = type_name.and_then(Element::named).ok_or_else(|| {
                    refuse("the driver does not give it a plain type", "If it is a number, name its type: (float)1.5.")
                })?;
                let numbers = numbers.unwrap_or(value).split(',').map(|number| encoded(number.trim(), element));
                let mut bytes = numbers.collect::<Option<Vec<_>>>().unwrap_or_default().concat();
                // A vector of three is as large as one of four.
                bytes.extend(vec![0; if bytes.len() == 3 * element.size { element.size } else { 0 }]);
                let expected = format!(
                    "it takes {} of type {}",
                    clscope_model::count_of((old.len() / element.size) as u64, "number"),
                    element.name
                );
                (bytes.len() == old.len())
                    .then_some(Self::Value(bytes))
                    .ok_or_else(|| refuse(&expected, "Give what fits that type."))?
            }
            _ => {
                return Err(refuse(
                    "it is neither a number nor __local memory",
                    "Record a dispatch that has the data you want.",
                ));
            }
        };
        Ok((index, setting))
    }
}

fn encoded(number: &str, element: Element) -> Option<Vec<u8>> {
    let real = || number.parse().or_else(|_| number.trim_end_matches(['f', 'F']).parse::<f64>()).ok();
    let bits = match element.name {
        "half" => half::f16::from_f64(real()?).to_bits().into(),
        "float" => (real()? as f32).to_bits().into(),
        "double" => real()?.to_bits(),
        name => {
            let (value, span) = (clscope_preprocess::evaluate(number, &|_| None)?, 1_i128 << (8 * element.size));
            let least = if name.starts_with('u') { 0 } else { -span / 2 };
            (least..least + span).contains(&value).then_some(value as u64)?
        }
    };
    Some(bits.to_le_bytes()[..element.size].to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(type_name: &str, size: usize, value: &str) -> Option<Vec<u8>> {
        let dispatch = Dispatch { arguments: vec![Argument::Value(vec![0; size])], ..Dispatch::default() };
        let parameter = Parameter { name: "n".into(), type_name: type_name.into(), is_constant: false };
        match Setting::parse("n", value, &dispatch, &[Some(parameter)]) {
            Ok((_, Setting::Value(bytes))) => Some(bytes),
            _ => None,
        }
    }

    #[test]
    fn a_value_is_read_as_its_parameters_type_or_refused() {
        assert_eq!(set("float", 4, "2"), Some(2.0_f32.to_le_bytes().into()));
        assert_eq!(set("real", 4, "(float) 0.5f"), Some(0.5_f32.to_le_bytes().into()));
        assert_eq!(set("char3", 4, "-1, 0x10, 3"), Some(vec![255, 16, 3, 0]));
        for (type_name, size, value) in
            [("int", 4, "1.5"), ("uchar", 1, "256"), ("uint", 4, "-1"), ("real", 4, "2"), ("int2", 8, "1")]
        {
            assert_eq!(set(type_name, size, value), None, "{type_name} {value}");
        }
    }
}
