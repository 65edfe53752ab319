//! A call as the text of its row, up to where a comment would go.

use std::fmt::Write;

use clscope_format::api::{Function, Kind, Returns, Scalar, cl, names, param};
use clscope_format::arguments::Value;
use clscope_format::wire::little_endian;
use clscope_model::Call;

use crate::symbols::EXECUTION_STATUSES;

/// Stands for what AMD gives as an address in the program, which a recording does not keep.
const UNKNOWN: &str = "?";

/// A call's row. `shows_all_errors` fills in `errcode_ret` even where the program passed none and the call succeeded.
pub fn row(call: &Call<'_>, shows_all_errors: bool) -> String {
    let returned = match (call.finish, call.function.spec().returns) {
        (None, _) => UNKNOWN.to_owned(),
        (Some(finish), Returns::Handle(object)) => scalar(Scalar::Handle(object), finish.returned),
        (Some(finish), _) => status(finish.status),
    };
    let arguments =
        call.function.params().iter().enumerate().map(|(position, param)| match (param.kind, call.finish) {
            (Kind::ErrorCode, Some(finish))
                if shows_all_errors || finish.status != 0 || call.argument(position) != Value::Null =>
            {
                format!("[{}]", status(finish.status))
            }
            (kind, _) => argument(call, kind, call.argument(position)),
        });
    format!("{returned} = {} ( {}", call.function.name(), Vec::from_iter(arguments).join(";"))
}

fn status(code: i32) -> String {
    Some(names::status(code)).filter(|name| name.starts_with("CL_")).unwrap_or_else(|| code.to_string())
}

fn scalar(scalar: Scalar, value: u64) -> String {
    match scalar {
        Scalar::Int => (value as i32).to_string(),
        Scalar::Uint | Scalar::Ulong | Scalar::Size => value.to_string(),
        Scalar::Bool => if value == 0 { "CL_FALSE" } else { "CL_TRUE" }.to_owned(),
        Scalar::Constant => names::constant(value).map_or_else(|| value.to_string(), str::to_owned),
        Scalar::Flags(flags) => flags.describe(value),
        Scalar::Handle(_) if value == 0 => "NULL".to_owned(),
        Scalar::Handle(_) => format!("{value:#X}"),
    }
}

fn argument(call: &Call<'_>, kind: Kind, value: Value<'_>) -> String {
    let item = |(position, &number): (usize, &u64)| scalar(kind.item(position).unwrap_or(Scalar::Ulong), number);
    let items = |numbers: &[u64]| Vec::from_iter(numbers.iter().enumerate().map(item)).join(",");
    match (kind, value) {
        (_, Value::Null) => "NULL".to_owned(),
        (_, Value::Number(number)) => items(&[number]),
        (Kind::Struct(_), Value::Numbers(numbers)) => format!("[{{{}}}]", items(numbers)),
        (_, Value::Numbers(numbers)) => format!("[{}]", items(numbers)),
        (Kind::Text, Value::Bytes(bytes)) => string(bytes),
        (Kind::Answer { .. }, Value::Bytes([text @ .., 0])) if is_text(text) => format!("[{}]", string(text)),
        (Kind::Answer { .. }, Value::Bytes(bytes)) if matches!(bytes.len(), 4 | 8) => {
            let name = EXECUTION_STATUSES.get(little_endian(bytes) as usize).filter(|_| asks_for_status(call));
            name.map_or_else(|| format!("[{}]", little_endian(bytes)), |name| format!("[{name}]"))
        }
        (Kind::Bytes { .. }, Value::Bytes(bytes)) if (1..=8).contains(&bytes.len()) => {
            format!("[{:#X}]", little_endian(bytes))
        }
        _ => UNKNOWN.to_owned(),
    }
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

fn asks_for_status(call: &Call<'_>) -> bool {
    call.function == Function::clGetEventInfo
        && call.number(param::clGetEventInfo::param_name) == Some(cl::EVENT_COMMAND_EXECUTION_STATUS.into())
}

/// Quotes a string. AMD's reader does not look out for quotes, so whatever would end the argument or begin a comment is
/// escaped.
fn string(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        if (byte == b' ' || byte.is_ascii_graphic()) && !b"\"\\;()/*".contains(&byte) {
            text.push(byte.into());
        } else {
            _ = write!(text, "\\x{byte:02x}");
        }
    }
    text + "\""
}
