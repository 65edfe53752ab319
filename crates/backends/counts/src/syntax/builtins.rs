//! Calls of the language's own functions.

use super::Parser;
use super::calls::Argument;
use super::memory::Place;
use super::types::{Shape, Space, Type, Value};
use crate::flow::{Source, Step};
use crate::plan::{Address, Class, PartKind, Target};

/// The built-in functions that a program may add overloads to, besides those that [`work`] names.
const OTHERS: &str = "abs add_sat all any bitselect clz copysign degrees fabs fdim fmax fmin fract frexp hadd isequal \
    isfinite isinf isnan ldexp mad_hi mad_sat max maxmag min minmag modf mul24 nextafter popcount radians rhadd rotate \
    select shuffle shuffle2 sign signbit step sub_sat upsample";

pub fn is_builtin(name: &str) -> bool {
    let has_prefix = ["convert_", "atomic_", "atom_", "vload", "vstore"].iter().any(|prefix| name.starts_with(prefix));
    has_prefix || work(name) != [(Class::Arithmetic, 1.0)] || OTHERS.split(' ').any(|other| other == name)
}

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

/// Whether a built-in function costs enough to be switched, and gives a value of its first argument's type.
fn is_switchable(name: &str) -> bool {
    let is_costly =
        matches!(work(name), [(Class::Transcendental, _)]) || matches!(name, "sqrt" | "normalize" | "hypot");
    is_costly && !matches!(name, "sincos" | "remquo")
}

impl Parser<'_> {
    /// Notes a call, whose name is at `at` and whose arguments have been read.
    pub(super) fn builtin(&mut self, at: usize, arguments: &[Argument]) -> Value {
        let (name, varying) = (self.code.text(at), Value::of(Type::default(), self.level()));
        let first_source = arguments.first().map_or(self.next_source(), |first| first.inputs.start);
        let is_collective = ["sub_group_", "work_group_", "wait_group_"].iter().any(|part| name.contains(part));
        if name.ends_with("barrier") || is_collective && !name.starts_with("get_") {
            self.steps.push(Step::Barrier(self.code.frame(at)));
        }
        match arguments {
            [index, pointer] if name.starts_with("vload") => self.vector_access(at, index, pointer, None),
            [data, index, pointer] if name.starts_with("vstore") => self.vector_access(at, index, pointer, Some(data)),
            [pointer, ..] if name.starts_with("atom") && pointer.value.kind.is_address() => self.atomic(at, arguments),
            [image, rest @ ..] if name.starts_with("read_image") || name.starts_with("write_image") => {
                self.charge(at, Class::Image, 1.0, &varying);
                self.image_access(at, image, rest);
                let lanes = if name.ends_with('f') {
                    "float4"
                } else if name.ends_with('h') {
                    "half4"
                } else {
                    "int4"
                };
                varying.cast(Type::named(lanes).unwrap_or_default())
            }
            _ if name.ends_with("barrier") => {
                self.plan.barriers += 1;
                self.charge(at, Class::Barrier, 1.0, &varying);
                varying
            }
            _ if name.starts_with("get_") => {
                let value = Value::of(Type::default(), 0);
                self.charge(at, Class::Arithmetic, if name == "get_global_id" { 3.0 } else { 1.0 }, &value);
                value
            }
            _ => {
                for Argument { value, inputs, .. } in arguments.iter().filter(|it| it.value.kind.is_address()) {
                    self.pass_to_builtin(at, value, inputs.start, first_source);
                }
                self.arithmetic(at, arguments)
            }
        }
    }

    /// Notes that a function of which nothing is known is given a pointer, whose sources begin at `own_source`. It may
    /// read there, and write what it has been given. Outside private memory, any argument may be an offset.
    pub(super) fn pass_to_builtin(&mut self, at: usize, pointer: &Value, own_source: usize, first_source: usize) {
        let (memory, is_private) = (self.memory_of(pointer), pointer.kind.space == Space::Private);
        let (frame, inputs) =
            (self.code.frame(at), self.inputs_since(if is_private { own_source } else { first_source }));
        self.steps.push(Step::Reach { frame, inputs, element: None, fixed_in: None });
        self.plan.flow.sources.push(Source::Read(memory.into()));
        if pointer.kind.space != Space::Constant {
            self.write(memory.into(), self.inputs_since(first_source));
        }
    }

    fn arithmetic(&mut self, at: usize, arguments: &[Argument]) -> Value {
        let (name, before) = (self.code.text(at), self.plan.lengths());
        let passes_pointer = name.starts_with("to_") || name.starts_with("__builtin");
        let values = arguments.iter().map(|it| it.value).filter(|value| passes_pointer || !value.kind.is_address());
        let all = values.reduce(Value::with).unwrap_or(Value::of(Type::default(), self.level()));
        work(name).iter().for_each(|&(class, amount)| self.charge(at, class, amount, &all));

        // Its stand-in is evaluated in its place.
        let call = at..self.next;
        if is_switchable(name)
            && self.has_no_effects(&call)
            && let [first, ..] = arguments
        {
            let part =
                self.add_part(PartKind::Builtin { argument: first.tokens.clone() }, before, call, name.to_owned());
            self.plan.flow.sources.extend(part.map(Source::Part));
        }

        let target = name.strip_prefix("convert_").or(name.strip_prefix("as_"));
        let target = target.and_then(|rest| Type::named(rest.split('_').next()?));
        let is_scalar = ["dot", "length", "distance", "any", "all"].iter().any(|word| name.ends_with(word));
        let shape = if all.kind.is_address() { all.kind.shape } else { Shape::Number };
        all.cast(target.unwrap_or(Type { shape, width: if is_scalar { 1 } else { all.kind.width }, ..all.kind }))
    }

    fn atomic(&mut self, at: usize, arguments: &[Argument]) -> Value {
        let (name, Argument { value: pointer, tokens, inputs }) = (self.code.text(at), &arguments[0]);
        let (is_global, before) = (pointer.kind.space == Space::Global, self.plan.lengths());
        let class = if is_global { Class::GlobalAtomic } else { Class::LocalAtomic };
        self.charge(at, class, 1.0, &Value::of(Type::default(), self.level()));

        let (memory, frame) = (self.memory_of(pointer), self.code.frame(at));
        self.steps.push(Step::Reach { frame, inputs: inputs.clone(), element: None, fixed_in: None });
        let locator = (Address::Vector { pointer: tokens.clone(), index: None, width: 1 }, tokens.clone());
        let space = if is_global { Space::Global } else { Space::Private };
        let place = Place { locator: Some(locator), ..Place::new(space, tokens.clone(), memory) };
        let value = self.access(place, pointer.cast(pointer.kind.element()), [true, true]);
        self.write(memory.into(), self.inputs_since(inputs.start));
        // What is expected in a comparison is given by a pointer, and written back.
        let others = Vec::from_iter(arguments[1..].iter().filter(|it| it.value.kind.is_address()));
        others.iter().for_each(|other| self.pass_to_builtin(at, &other.value, other.inputs.start, inputs.start));

        let has_result = !["store", "init", "clear"].iter().any(|word| name.contains(word));
        if has_result && others.is_empty() && self.is_copyable(&(at..self.next)) {
            let operands = Vec::from_iter(arguments.iter().take(2).map(|argument| argument.tokens.clone()));
            let has_effects = !self.has_no_effects(&(at + 1..self.next));
            let kind = PartKind::Atomic { memory, operands };
            let part = (!has_effects).then(|| self.add_part(kind, before, at..self.next, name.to_owned())).flatten();
            self.plan.flow.sources.extend(part.map(Source::Part));
            self.steps.extend(part.map(|part| Step::Alter(part, memory)));
        }
        value
    }

    fn image_access(&mut self, at: usize, image: &Argument, rest: &[Argument]) {
        let writes = self.code.text(at).starts_with("write");
        let (frame, place) = (self.code.frame(at), &rest[..rest.len().saturating_sub(writes.into())]);
        let inputs = image.inputs.start..place.last().unwrap_or(image).inputs.end;
        self.steps.push(Step::Reach { frame, inputs, element: None, fixed_in: None });
        let Some(memory) = image.value.root else { return self.lose_track() };
        if writes {
            self.write(memory.into(), self.inputs_since(image.inputs.start));
        } else {
            self.plan.flow.sources.push(Source::Read(memory.into()));
        }
    }

    /// Notes a `vload`, or a `vstore` of some `data`.
    fn vector_access(&mut self, at: usize, index: &Argument, pointer: &Argument, data: Option<&Argument>) -> Value {
        let (name, base) = (self.code.text(at), pointer.tokens.clone());
        let (width, memory, element) = (lanes_in(name), self.memory_of(&pointer.value), pointer.value.kind.element());
        let address = Address::Vector { pointer: base.clone(), index: Some(index.tokens.clone()), width };
        // The aligned forms take three lanes for four.
        let is_movable = (width != 3 || !name.contains("a_half")) && self.has_no_effects(&index.tokens);
        let place = Place {
            locator: Some((address, index.tokens.clone())),
            target: is_movable.then(|| Target::Vector { pointer: base.clone(), index: index.tokens.clone(), width }),
            first_source: Some(index.inputs.start),
            // What is stored is no part of the address.
            ..Place::new(element.space, data.map_or(at..self.next, |_| index.tokens.start..base.end), memory)
        };
        let (before, loaded) = (self.plan.lengths(), pointer.value.cast(Type { width, ..element }));
        let parts = self.plan.parts.len();
        let value = self.access(place, loaded, [data.is_none(), data.is_some()]);
        data.into_iter().for_each(|data| self.write(memory.into(), self.inputs_since(data.inputs.start)));

        let text = self.code.spelling(at..self.next);
        self.plan.accesses[before.accesses..].iter_mut().for_each(|access| access.text.clone_from(&text));
        self.plan.parts[parts..].iter_mut().for_each(|part| part.text.clone_from(&text));
        value
    }
}
