//! Expressions, for the work that they do.

use clscope_preprocess::Kind;

use super::memory::Operand;
use super::types::{Type, Value};
use super::{Error, Parser};
use crate::plan::{Class, Number};

/// Dividing by a constant takes a multiplication and a shift or two.
const DIVIDE_BY_KNOWN: f32 = 2.0;

pub(super) fn is_assignment(operator: &str) -> bool {
    operator.ends_with('=') && !matches!(operator, "==" | "!=" | "<=" | ">=")
}

fn precedence(operator: &str) -> Option<u8> {
    const LEVELS: [&[&str]; 10] = [
        &["||"],
        &["&&"],
        &["|"],
        &["^"],
        &["&"],
        &["==", "!="],
        &["<", ">", "<=", ">="],
        &["<<", ">>"],
        &["+", "-"],
        &["*", "/", "%"],
    ];
    LEVELS.iter().position(|level| level.contains(&operator)).map(|level| level as u8)
}

fn literal_type(number: &str, has_single_constants: bool) -> Type {
    let is_hex = number.starts_with("0x") || number.starts_with("0X");
    let is_float = number.contains(if is_hex { ['p', 'P', '.'] } else { ['e', 'E', '.'] });
    let name = match has_single_constants || number.ends_with(['f', 'F', 'h', 'H']) {
        _ if !is_float => "int",
        true => "float",
        false => "double",
    };
    Type::named(name).unwrap_or_default()
}

impl Parser<'_> {
    /// Reads whatever lies before `end`, passing over any token that makes no sense. Returns all its values in one.
    pub(super) fn expressions_until(&mut self, end: usize) -> Result<Value, Error> {
        let mut all = None::<Value>;
        while self.next < end {
            let (start, value) = (self.next, self.assignment()?);
            if self.next == start {
                self.next += 1;
            } else {
                all = Some(all.map_or(value, |earlier| earlier.with(value)));
            }
        }
        self.next = end;
        Ok(all.unwrap_or_else(|| Value::known(Type::default())))
    }

    /// Reads whatever the bracket here holds.
    pub(super) fn bracketed(&mut self) -> Result<Value, Error> {
        let end = self.code.partner(self.next);
        self.next += 1;
        self.expressions_until(end).inspect(|_| self.next += 1)
    }

    pub(super) fn assignment(&mut self) -> Result<Value, Error> {
        self.nested(|parser| {
            let (start, left) = (parser.next, parser.binary(0)?);
            let (at, operator) = (parser.next, parser.peek());
            if parser.eat("?") {
                let chosen = parser.assignment()?;
                parser.eat(":");
                let either = chosen.with(parser.assignment()?);
                let value = left.with(either).cast(either.kind);
                parser.charge(at, Class::Arithmetic, f32::from(!left.is_known), &value);
                return Ok(value);
            }
            if at == start || !parser.code.is(at, Kind::Punctuator) || !is_assignment(operator) {
                return Ok(left);
            }
            parser.next += 1;
            let right = parser.assignment()?;
            let level = parser.level();
            let value = match operator.strip_suffix('=') {
                Some("") | None => right,
                Some(operator) => parser.operate(at, operator, Value { level, ..left }, right),
            };
            if at == start + 1
                && let Some(variable) = parser.scopes.value(parser.code.text(start))
            {
                (variable.level, variable.is_known) = (level, variable.is_known && operator != "=" && right.is_known);
            }
            Ok(value.cast(left.kind))
        })
    }

    fn binary(&mut self, loosest: u8) -> Result<Value, Error> {
        let mut left = self.operand()?;
        while let Some(level) = precedence(self.peek()).filter(|&level| level >= loosest) {
            let (at, operator) = (self.next, self.peek());
            self.next += 1;
            let right = self.binary(level + 1)?;
            left = self.operate(at, operator, left, right);
        }
        Ok(left)
    }

    fn operate(&mut self, at: usize, operator: &str, left: Value, right: Value) -> Value {
        let mut value = left.with(right);
        let is_offset = (self.is_in_subscript || value.kind.is_address()) && (left.is_known || right.is_known);
        let (class, amount) = match operator {
            // It becomes part of the address.
            "+" | "-" if is_offset && value.kind.arithmetic() == Number::Integer => (Class::Arithmetic, 0.0),
            "+" | "-" if [left, right].iter().any(|term| term.is_product && term.level == value.level) => {
                (Class::Fused, 1.0)
            }
            "/" | "%" if right.is_known && value.kind.number == Number::Integer => (Class::Arithmetic, DIVIDE_BY_KNOWN),
            "/" | "%" => (Class::Divide, 1.0),
            // A comparison takes these along.
            "&&" | "||" => (Class::Arithmetic, 0.0),
            _ => (Class::Arithmetic, 1.0),
        };
        self.charge(at, class, amount, &value);
        value.is_product = operator == "*" && !value.is_known;
        match precedence(operator) {
            Some(0 | 1 | 5 | 6) => value.cast(Type { width: value.kind.lanes(), ..Type::default() }),
            _ => value,
        }
    }

    /// Reads a unary expression, whose value is used.
    pub(super) fn operand(&mut self) -> Result<Value, Error> {
        let operand = self.unary()?;
        let (reads, writes) = match self.peek() {
            "=" => (false, true),
            next => (true, self.code.is(self.next, Kind::Punctuator) && is_assignment(next)),
        };
        Ok(self.touch(operand, reads, writes))
    }

    pub(super) fn unary(&mut self) -> Result<Operand, Error> {
        self.nested(|parser| {
            let (at, operator) = (parser.next, parser.peek());
            parser.next += usize::from(matches!(
                operator,
                "*" | "&" | "++" | "--" | "+" | "-" | "!" | "~" | "sizeof" | "vec_step"
            ));
            Ok(match operator {
                "*" => parser.dereference(at)?,
                "&" => parser.unary()?.address().into(),
                "++" | "--" => parser.unary().map(|operand| parser.step(at, operand))?.into(),
                "+" | "-" => parser.operand()?.into(),
                "!" | "~" => parser.operand().inspect(|value| parser.charge(at, Class::Arithmetic, 0.5, value))?.into(),
                "sizeof" | "vec_step" => parser.unevaluated()?.into(),
                "(" if parser.begins_type(at + 1) => parser.cast()?,
                _ => {
                    let primary = parser.primary()?;
                    if parser.next == at { primary } else { parser.postfix(at, primary)? }
                }
            })
        })
    }

    pub(super) fn step(&mut self, at: usize, operand: Operand) -> Value {
        let value = Value { level: self.level(), ..self.touch(operand, true, true) };
        self.charge(at, Class::Arithmetic, 1.0, &value);
        value
    }

    /// Reads an operand that is not evaluated. Calls in it still need their extra argument, but it does no work.
    fn unevaluated(&mut self) -> Result<Value, Error> {
        let (operations, accesses, calls) =
            (self.plan.operations.len(), self.plan.accesses.len(), self.plan.calls.len());
        if self.peek() == "(" { self.bracketed() } else { self.operand() }?;
        self.plan.operations.truncate(operations);
        self.plan.accesses.truncate(accesses);
        self.plan.calls.truncate(calls);
        Ok(Value::known(Type::default()))
    }

    fn cast(&mut self) -> Result<Operand, Error> {
        let (open, end) = (self.next, self.code.partner(self.next));
        self.next += 1;
        let base = self.specifiers().unwrap_or_default();
        let (_, kind) = self.declarator(base);
        self.next = end + 1;
        let value = self.operand()?;
        let converts = kind.arithmetic() != value.kind.arithmetic();
        self.charge(open, Class::Arithmetic, f32::from(converts), &value.cast(kind));
        Ok(Value { is_product: false, ..value.cast(kind) }.into())
    }

    /// Reads a primary expression. Takes no token unless it begins one.
    fn primary(&mut self) -> Result<Operand, Error> {
        let (at, text) = (self.next, self.peek());
        if matches!(text, "(" | "{" | "[") {
            return Ok(self.bracketed()?.into());
        }
        let Some(token) = self.code.tokens.get(at).filter(|token| token.kind != Kind::Punctuator) else {
            return Ok(Value::default().into());
        };
        self.next += 1;
        Ok(match token.kind {
            Kind::Word if self.peek() == "(" => self.call(at)?.into(),
            // Any other name is one of the compiler's constants, or an enumeration's.
            Kind::Word => self
                .scopes
                .value(text)
                .copied()
                .map_or(Value::known(Type::default()).into(), |value| Operand::variable(value, at)),
            Kind::Number => Value::known(literal_type(text, self.code.has_single_constants)).into(),
            _ => Value::known(Type::default()).into(),
        })
    }
}
