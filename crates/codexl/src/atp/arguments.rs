//! From the text of a call's arguments to values, as the table of functions directs.

use clscope_format::api::{Function, Kind, Returns};

use super::CallRow;
use crate::symbols;

/// The status of a call that returned no object, and was given nowhere to say why.
pub const UNKNOWN_ERROR: i32 = i32::MIN;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Null,
    Unknown,
    Number(u64),
    Numbers(Vec<u64>),
    Bytes(Vec<u8>),
}

impl Argument {
    /// The argument's number, or a list's first.
    pub fn number(&self) -> Option<u64> {
        if let Self::Number(number) = self { Some(*number) } else { self.numbers().first().copied() }
    }

    pub fn numbers(&self) -> &[u64] {
        if let Self::Numbers(numbers) = self { numbers } else { &[] }
    }
}

pub struct Decoded {
    pub function: Function,
    /// An argument for each parameter.
    pub arguments: Vec<Argument>,
    /// The status, and the handle or pointer. `None` if it never returned.
    pub result: Option<(i32, u64)>,
}

impl Decoded {
    /// A successful call, with null or 0 for the arguments that are not given.
    pub fn made_up(function: Function, returned: u64, given: &[(usize, Argument)]) -> Self {
        let mut arguments = vec![Argument::Null; function.params().len()];
        given.iter().for_each(|(position, argument)| arguments[*position] = argument.clone());
        Self { function, arguments, result: Some((0, returned)) }
    }

    /// Decodes a call's row. `has_exact_strings` is for clscope's own escapes.
    pub fn of(row: &CallRow<'_>, has_exact_strings: bool) -> Option<Self> {
        let function = crate::functions::named(row.name, row.arguments.len())?;
        let text = |position: usize| row.arguments.get(position).copied().unwrap_or("?");
        let params = function.params().iter().enumerate();
        let arguments: Vec<_> =
            params.map(|(at, param)| argument(param.kind, text(at), &text, has_exact_strings)).collect();
        let (spec, returned) = (function.spec(), symbols::number(row.returned));
        let result = match spec.returns {
            _ if row.comment == super::UNFINISHED => None,
            Returns::Nothing => Some((0, 0)),
            Returns::Status => Some((returned.map_or(UNKNOWN_ERROR, |status| status as i32), 0)),
            Returns::Handle(_) => {
                let stated = spec.error_code.and_then(|position| arguments[position].number());
                let has_failed = spec.error_code.is_some() && returned == Some(0);
                let implied = if has_failed { UNKNOWN_ERROR } else { 0 };
                Some((stated.map_or(implied, |status| status as i32), returned?))
            }
        };
        Some(Self { function, arguments, result })
    }

    pub fn number(&self, position: impl Into<Option<usize>>) -> Option<u64> {
        self.arguments.get(position.into()?)?.number()
    }

    pub fn named(&self, name: &str) -> &Argument {
        self.function.position(name).map_or(&Argument::Unknown, |position| &self.arguments[position])
    }

    pub fn succeeded(&self) -> bool {
        self.result.is_some_and(|(status, _)| status == 0)
    }

    /// Whether a numeric argument is unknown. A number has no way to say so, and goes into the trace as 0.
    pub fn lacks_a_number(&self) -> bool {
        let mut pairs = self.function.params().iter().zip(&self.arguments);
        pairs.any(|(param, argument)| matches!(param.kind, Kind::Scalar(_)) && *argument == Argument::Unknown)
    }
}

fn argument<'a>(kind: Kind, text: &str, other: &impl Fn(usize) -> &'a str, has_exact_strings: bool) -> Argument {
    let packed = |size: usize| {
        let (numbers, size) = (symbols::list(text)?, symbols::number(other(size))?);
        let width = Some(size as usize / numbers.len().max(1)).filter(|width| (1..=8).contains(width)).unwrap_or(8);
        Some(numbers.iter().flat_map(|number| number.to_le_bytes().into_iter().take(width)).collect())
    };
    let string = || string(text, has_exact_strings);
    let found = match kind {
        Kind::Scalar(_) => symbols::number(text).map(Argument::Number),
        _ if text == "NULL" => Some(Argument::Null),
        Kind::Text => string().map(Argument::Bytes),
        Kind::Blobs { .. } => None,
        Kind::Bytes { size, .. } => packed(size).map(Argument::Bytes),
        Kind::Answer { capacity, .. } => {
            string().map(|text| [&text[..], b"\0"].concat()).or_else(|| packed(capacity)).map(Argument::Bytes)
        }
        Kind::Struct(fields) => symbols::list(text).filter(|items| items.len() <= fields.len()).map(Argument::Numbers),
        Kind::List(..) | Kind::Output(_) | Kind::OutputList { .. } | Kind::ErrorCode => {
            symbols::list(text).map(Argument::Numbers)
        }
    };
    found.unwrap_or(Argument::Unknown)
}

/// Decodes a quoted string. AMD's `\n` cannot be told from a Windows path, so it stays as it is written.
fn string(text: &str, is_exact: bool) -> Option<Vec<u8>> {
    let (inside, after) = text.trim_start_matches('[').strip_prefix('"')?.rsplit_once('"')?;
    if !is_exact {
        return Some((inside.replace("\\\"", "\"") + after.trim_end_matches(']')).into_bytes());
    }
    let mut pieces = inside.split("\\x");
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(bytes)
}
