//! Calls: of the program's own functions, and of the language's.

use std::ops::Range;

use super::types::{Space, Type, Value};
use super::{Error, Parser};
use crate::plan::{Address, Call, Change, Class};

type Argument = (Value, Range<usize>);

/// What a built-in function of numbers is worth, for each lane.
fn work(name: &str) -> &'static [(Class, f32)] {
    use Class::*;
    match name.strip_prefix("fast_").unwrap_or(name) {
        _ if name.starts_with("as_") => &[],
        "native_divide" | "native_recip" | "native_sqrt" | "native_rsqrt" => &[(Root, 0.5)],
        _ if name.starts_with("native_") || name.starts_with("half_") => &[(Native, 1.0)],
        _ if name.starts_with("convert_") && name.contains("_rt") => &[(Rounding, 1.0)],
        "floor" | "ceil" | "rint" | "trunc" => &[(Rounding, 0.5)],
        _ if name.starts_with("sub_group_") => &[(Arithmetic, 5.0)],
        _ if name.starts_with("work_group_") || name.starts_with("async_work_group") => &[(Barrier, 2.0), (Local, 4.0)],
        "mad" | "fma" | "mad24" | "dot" => &[(Arithmetic, 1.0), (Fused, 1.0)],
        "sqrt" | "rsqrt" => &[(Root, 1.0)],
        "length" | "distance" | "normalize" | "hypot" => &[(Arithmetic, 2.0), (Root, 0.5)],
        "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" => &[(Transcendental, 0.6)],
        "sin" | "cos" | "sinpi" | "cospi" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "tanh" | "expm1" | "log1p"
        | "erf" | "cbrt" => &[(Transcendental, 1.0)],
        "tan" | "sincos" | "atan2" | "atan2pi" | "asinh" | "acosh" | "atanh" | "erfc" | "fmod" | "remainder"
        | "remquo" => &[(Transcendental, 1.5)],
        "pow" | "powr" | "pown" | "rootn" | "lgamma" | "tgamma" => &[(Transcendental, 3.0)],
        "clamp" | "mix" | "round" | "cross" | "smoothstep" | "mul_hi" | "abs_diff" => &[(Arithmetic, 2.0)],
        "printf" => &[(Arithmetic, 1000.0)],
        _ => &[(Arithmetic, 1.0)],
    }
}

/// The number in `vload4` or `vstorea_half8_rte`.
fn lanes_in(name: &str) -> u8 {
    name.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(1)
}

impl Parser<'_> {
    /// Reads a call. Its name is at `at`, and its bracket is next.
    pub(super) fn call(&mut self, at: usize) -> Result<Value, Error> {
        let (name, end, mut arguments) = (self.code.text(at), self.code.partner(self.next), Vec::new());
        let was_in_subscript = std::mem::take(&mut self.is_in_subscript);
        while self.next < end && at + 2 < end {
            self.next += 1;
            let tokens = self.next..self.code.find(self.next, &[","]);
            arguments.push((self.expressions_until(tokens.end)?, tokens));
        }
        (self.next, self.is_in_subscript) = (end + 1, was_in_subscript);
        if !self.counted.contains(name) {
            return Ok(self.builtin(at, &arguments));
        }
        self.edit(end, Change::Argument { is_first: arguments.is_empty() });
        self.plan.calls.push(Call {
            frame: self.code.frame(at),
            region: self.latest_region,
            callee: self.code.tokens[at].text.clone(),
        });
        Ok(Value::of(self.scopes.value(name).map(|function| function.kind).unwrap_or_default(), self.level()))
    }

    fn builtin(&mut self, at: usize, arguments: &[Argument]) -> Value {
        let (name, varying) = (self.code.text(at), Value::of(Type::default(), self.level()));
        match arguments {
            [index, pointer] if name.starts_with("vload") => self.vector_access(at, index, pointer, false),
            [_, index, pointer] if name.starts_with("vstore") => self.vector_access(at, index, pointer, true),
            [(pointer, tokens), ..] if name.starts_with("atom") => {
                let is_global = pointer.kind.space == Space::Global;
                self.charge(at, if is_global { Class::GlobalAtomic } else { Class::LocalAtomic }, 1.0, &varying);
                let locator = (Address::Vector { pointer: tokens.clone(), index: None, width: 1 }, tokens.clone());
                let space = if is_global { Space::Global } else { Space::Private };
                self.access(space, pointer.kind.element(), tokens.clone(), Some(locator), [true, true])
            }
            _ if name.starts_with("read_image") || name.starts_with("write_image") => {
                self.charge(at, Class::Image, 1.0, &varying);
                varying.cast(Type::named(if name.ends_with('f') { "float4" } else { "int4" }).unwrap_or_default())
            }
            _ if name.ends_with("barrier") => {
                self.charge(at, Class::Barrier, 1.0, &varying);
                varying
            }
            _ if name.starts_with("get_") => {
                let value = Value::of(Type::default(), 0);
                self.charge(at, Class::Arithmetic, if name == "get_global_id" { 3.0 } else { 1.0 }, &value);
                value
            }
            _ => {
                let all = arguments.iter().map(|(value, _)| *value).reduce(Value::with).unwrap_or(varying);
                work(name).iter().for_each(|&(class, amount)| self.charge(at, class, amount, &all));
                let target = name
                    .strip_prefix("convert_")
                    .or(name.strip_prefix("as_"))
                    .and_then(|rest| Type::named(rest.split('_').next()?));
                let is_scalar = ["dot", "length", "distance", "any", "all"].iter().any(|word| name.ends_with(word));
                all.cast(target.unwrap_or(Type { width: if is_scalar { 1 } else { all.kind.width }, ..all.kind }))
            }
        }
    }

    fn vector_access(&mut self, at: usize, (_, index): &Argument, (pointer, base): &Argument, writes: bool) -> Value {
        let width = lanes_in(self.code.text(at));
        let (kind, address) = (
            Type { width, ..pointer.kind.element() },
            Address::Vector { pointer: base.clone(), index: Some(index.clone()), width },
        );
        let tokens = if writes { index.start..base.end } else { at..self.next };
        let (accesses, value) = (
            self.plan.accesses.len(),
            self.access(kind.space, kind, tokens, Some((address, index.clone())), [!writes, writes]),
        );
        // What is stored is no part of the address, and was left out above.
        self.plan.accesses[accesses..].iter_mut().for_each(|access| access.text = self.code.spelling(at..self.next));
        value
    }
}
