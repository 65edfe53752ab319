//! Calls of the program's own functions, and inline assembly.

use std::ops::Range;

use clscope_preprocess::Kind;

use super::builtins::is_builtin;
use super::declarations::bare;
use super::scopes::Signature;
use super::types::{Shape, Type, Value};
use super::{Error, Parser};
use crate::flow::{Inputs, Source, Step};
use crate::plan::{Call, CallResult, Change, Class, PartKind};

pub(super) struct Argument {
    pub value: Value,
    pub tokens: Range<usize>,
    pub inputs: Inputs,
}

impl Signature {
    /// Whether these arguments fit with no conversion that changes their kind.
    fn fits(&self, arguments: &[Argument]) -> bool {
        let kind = |kind: &Type| (kind.is_address(), kind.shape, kind.number, kind.width);
        self.parameters.iter().map(kind).eq(arguments.iter().map(|argument| kind(&argument.value.kind)))
    }
}

impl Parser<'_> {
    /// Reads a call. Its name is at `at`, and its bracket is next.
    pub(super) fn call(&mut self, at: usize) -> Result<Value, Error> {
        let (name, before) = (self.code.text(at), self.plan.lengths());
        let (arguments, mut steps) = self.apart(|parser| parser.arguments(name))?;
        let signatures = self.scopes.signatures.get(name).map_or(&[][..], Vec::as_slice);
        let fitting = signatures.iter().find(|signature| signature.fits(&arguments));
        // A program may overload a built-in function, and call both.
        if !self.counted.contains(name) || fitting.is_none() && is_builtin(name) {
            self.steps.append(&mut steps);
            return Ok(self.builtin(at, &arguments));
        }
        let alike = signatures.iter().find(|signature| signature.parameters.len() == arguments.len());
        let kind = fitting.or(alike).map(|signature| signature.result).unwrap_or_default();

        let (callee, frame, region) = (self.code.tokens[at].text.clone(), self.code.frame(at), self.latest_region);
        self.edit(self.next - 1, Change::Argument { is_first: arguments.is_empty() });
        self.plan.calls.extend((!self.is_unevaluated).then(|| Call { frame, region, callee: callee.clone() }));
        self.plan.barriers += usize::from(self.links.with_barriers.contains(&callee));
        for (place, Argument { value, .. }) in arguments.iter().enumerate() {
            if value.kind.is_address() || self.scopes.holds_pointers(value.kind) {
                self.links.pass(&callee, place, *value);
            }
        }

        let (result, root) = (self.plan.flow.cells.variable(), self.links.result(&callee, &mut self.plan.flow));
        steps.push(Step::Call { callee, arguments: arguments.into_iter().map(|it| it.inputs).collect(), result });
        self.plan.flow.sources.push(Source::Read(result.into()));
        let stand_in = match kind.shape {
            _ if kind.is_address() => Some(CallResult::Pointer),
            Shape::Number => Some(CallResult::Number),
            Shape::Void => Some(CallResult::Nothing),
            Shape::Structure(_) => self.is_copyable(&(at..self.next)).then_some(CallResult::Structure),
            Shape::Opaque => None,
        };
        let part = stand_in.map(|result| PartKind::Call { call: at..self.next, result });
        match part.and_then(|part| self.add_part(part, before, at..self.next, name.to_owned())) {
            Some(part) => self.steps.push(Step::Part(part, steps)),
            None => self.steps.append(&mut steps),
        }
        Ok(Value { root: Some(root), ..Value::of(kind, self.level()) })
    }

    fn arguments(&mut self, function: &str) -> Result<Vec<Argument>, Error> {
        let (open, close, mut arguments) = (self.next, self.code.partner(self.next), Vec::new());
        let was_in_subscript = std::mem::take(&mut self.is_in_subscript);
        while self.next < close && open + 1 < close {
            self.next += 1;
            let (start, first_source) = (self.next, self.next_source());
            let value = if function.starts_with("__builtin") && self.begins_type(start) {
                self.next = self.code.find(start, &[","]);
                Value::known(Type::default())
            } else {
                self.assignment()?
            };
            self.expect_end(self.code.find(self.next, &[","]))?;
            arguments.push(Argument { value, tokens: start..self.next, inputs: self.inputs_since(first_source) });
        }
        (self.next, self.is_in_subscript) = (close + 1, was_in_subscript);
        Ok(arguments)
    }

    /// Reads an `asm` statement, up to its semicolon. Its outputs are taken to depend on all its inputs.
    pub(super) fn assembly(&mut self) -> Result<(), Error> {
        let (keyword, first_source) = (self.next, self.next_source());
        self.next += 1;
        while matches!(bare(self.peek()), "volatile" | "inline") {
            self.next += 1;
        }
        if self.peek() == "goto" {
            return Err(Error::Unsupported(self.frame(), "`asm goto`"));
        }
        self.expect("(")?;
        let (close, mut text) = (self.code.partner(self.next - 1), String::new());
        while self.code.is(self.next, Kind::Literal) {
            text += self.peek();
            self.next += 1;
        }
        let (mut outputs, mut pointers, mut constraint) = (Vec::new(), Vec::new(), "");
        while self.next < close {
            match self.peek() {
                "(" => {
                    let operand = self.unary()?;
                    let value = self.touch(operand, !constraint.contains('='), constraint.contains(['=', '+']));
                    outputs.extend(self.assigned.take());
                    pointers.extend(value.kind.is_address().then_some(value));
                    continue;
                }
                "[" => self.next = self.code.partner(self.next),
                ":" | "::" | "," => {}
                literal if self.code.is(self.next, Kind::Literal) => constraint = literal,
                _ => return Err(self.unexpected()),
            }
            self.next += 1;
        }
        self.next += 1;

        let varying = Value::of(Type::default(), self.level());
        self.charge(keyword, Class::Arithmetic, if text.contains("shfl") { 5.0 } else { 2.0 }, &varying);
        if text.contains("sync") || text.contains("bar") {
            self.steps.push(Step::Barrier(self.code.frame(keyword)));
        }
        // Brackets mean an address, which may have been given as a number.
        if text.replace("%[", "").contains('[') && pointers.is_empty() {
            self.lose_track();
        }
        pointers.iter().for_each(|pointer| self.pass_to_builtin(keyword, pointer, first_source, first_source));
        outputs.into_iter().for_each(|output| self.store(Some(output), first_source, &varying));
        Ok(())
    }
}
