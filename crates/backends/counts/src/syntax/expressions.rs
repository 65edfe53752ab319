//! Expressions, for the work that they do and the values that they pass on.

use clscope_preprocess::Kind;

use super::memory::Operand;
use super::types::{Type, Value};
use super::{Error, Parser};
use crate::flow::{Choice, Inputs, Step};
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
    /// Reads the expressions before `end`, which commas divide. Returns all their values in one.
    pub(super) fn expressions_until(&mut self, end: usize) -> Result<Value, Error> {
        if self.next == end {
            return Ok(Value::known(Type::default()));
        }
        let first = self.assignment()?;
        self.further_expressions(first, end)
    }

    fn further_expressions(&mut self, mut all: Value, end: usize) -> Result<Value, Error> {
        while self.next < end && self.eat(",") {
            let value = self.assignment()?;
            all = self.either(all, value);
        }
        self.expect_end(end).map(|()| all)
    }

    /// A value that may be either one, or may hold both.
    fn either(&mut self, one: Value, other: Value) -> Value {
        let is_pointer = |value: &Value| value.kind.is_address() || self.scopes.holds_pointers(value.kind);
        let root = if is_pointer(&one) { one.root.or(other.root) } else { other.root.or(one.root) };
        if is_pointer(&one) && is_pointer(&other) {
            one.alias(&other, &mut self.plan.flow.cells);
        }
        Value { root, ..one.with(other) }
    }

    /// Reads whatever the bracket here holds.
    pub(super) fn bracketed(&mut self) -> Result<Value, Error> {
        let end = self.code.partner(self.next);
        self.next += 1;
        self.expressions_until(end).inspect(|_| self.next += 1)
    }

    /// Reads an expression in round brackets, which still names a place if that is all that they hold.
    fn parenthesized(&mut self) -> Result<Operand, Error> {
        let (open, close, first_source) = (self.next, self.code.partner(self.next), self.next_source());
        self.next += 1;
        let operand = self.unary()?;
        if self.eat(")") {
            return Ok(operand.within(open..self.next));
        }
        let left = self.used(operand);
        let first = self.assignment_from(open + 1, first_source, left)?;
        self.further_expressions(first, close).inspect(|_| self.next += 1).map(Operand::from)
    }

    /// Reads a list in braces, whose elements may be named.
    fn initializers(&mut self) -> Result<Value, Error> {
        let (end, mut all) = (self.code.partner(self.next), Value::known(Type::default()));
        self.next += 1;
        while self.next < end {
            while matches!(self.peek(), "." | "[") {
                self.next = if self.eat(".") { self.next + 1 } else { self.code.after(self.next) };
                self.eat("=");
            }
            let value = self.assignment()?;
            all = self.either(all, value);
            if !self.eat(",") {
                break;
            }
        }
        self.expect("}").map(|()| all)
    }

    pub(super) fn assignment(&mut self) -> Result<Value, Error> {
        let (start, first_source, left) = (self.next, self.next_source(), self.operand()?);
        self.assignment_from(start, first_source, left)
    }

    /// Reads on from an expression's first operand, which began at the token `start` and the source `first_source`.
    fn assignment_from(&mut self, start: usize, first_source: usize, left: Value) -> Result<Value, Error> {
        self.nested(|parser| {
            let assigned = parser.assigned.take();
            let left = parser.binary(0, first_source, left)?;
            let (at, operator) = (parser.next, parser.peek());
            if operator == "?" {
                return parser.conditional(start, first_source, left);
            }
            if !parser.code.is(at, Kind::Punctuator) || !is_assignment(operator) {
                return Ok(left);
            }
            parser.next += 1;
            let (right_source, right, level) = (parser.next_source(), parser.assignment()?, parser.level());
            let value = match operator.strip_suffix('=') {
                Some("") | None => right,
                Some(operator) => parser.operate(at, operator, Value { level, ..left }, (right, right_source)),
            };
            parser.store(assigned, first_source, &value);
            if at == start + 1
                && let Some(variable) = parser.scopes.value(parser.code.text(start))
            {
                (variable.level, variable.is_known) = (level, variable.is_known && operator != "=" && right.is_known);
            }
            Ok(value.cast(left.kind))
        })
    }

    fn conditional(&mut self, start: usize, first_source: usize, test: Value) -> Result<Value, Error> {
        let (at, condition) = (self.next, self.inputs_since(first_source));
        self.next += 1;
        let (chosen, if_true) = self.apart(|parser| {
            let mut value = if parser.peek() == ":" { test } else { parser.assignment()? };
            while parser.eat(",") {
                value = parser.assignment()?;
            }
            Ok(value)
        })?;
        self.expect(":")?;
        let (other, if_false) = self.apart(Self::assignment)?;
        self.choose(start, condition, [if_true, if_false]);
        let either = self.either(chosen, other);
        let value = Value { root: either.root, ..test.with(either).cast(either.kind) };
        self.charge(at, Class::Arithmetic, f32::from(!test.is_known), &value);
        Ok(value)
    }

    fn choose(&mut self, at: usize, condition: Inputs, arms: [Vec<Step>; 2]) {
        let has_steps = arms.iter().any(|arm| !arm.is_empty());
        self.steps.extend(has_steps.then_some(Step::Choice(Choice { at, condition, branch: None, arms })));
    }

    fn binary(&mut self, loosest: u8, first_source: usize, mut left: Value) -> Result<Value, Error> {
        while let Some(level) = precedence(self.peek()).filter(|&level| level >= loosest) {
            let (at, operator, condition) = (self.next, self.peek(), self.inputs_since(first_source));
            let right_source = condition.end;
            self.next += 1;
            let read =
                |parser: &mut Self| parser.operand().and_then(|first| parser.binary(level + 1, right_source, first));
            let right = if matches!(operator, "&&" | "||") {
                let (right, steps) = self.apart(read)?;
                self.choose(at, condition, [steps, Vec::new()]);
                right
            } else {
                read(self)?
            };
            left = self.operate(at, operator, left, (right, right_source));
        }
        Ok(left)
    }

    /// Notes a binary operation. Its right operand comes with the first of its sources.
    fn operate(&mut self, at: usize, operator: &str, left: Value, (right, right_source): (Value, usize)) -> Value {
        let mut value = left.with(right);
        if matches!(operator, "/" | "%") && value.kind.number == Number::Integer {
            self.steps.push(Step::Divide(self.code.frame(at), self.inputs_since(right_source)));
        }
        if left.kind.is_address() && right.kind.is_address() {
            value.kind = Type::default();
        }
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
        self.unary().map(|operand| self.used(operand))
    }

    fn used(&mut self, operand: Operand) -> Value {
        let (reads, writes) = match self.peek() {
            "=" => (false, true),
            next => (true, self.code.is(self.next, Kind::Punctuator) && is_assignment(next)),
        };
        self.assigned = None;
        self.touch(operand, reads, writes)
    }

    pub(super) fn unary(&mut self) -> Result<Operand, Error> {
        self.nested(|parser| {
            let (at, operator, first_source) = (parser.next, parser.peek(), parser.next_source());
            let is_query = matches!(operator, "sizeof" | "vec_step" | "_Alignof" | "__alignof" | "__alignof__");
            let is_prefix = matches!(operator, "*" | "&" | "++" | "--" | "+" | "-" | "!" | "~" | "__extension__");
            parser.next += usize::from(is_query || is_prefix);
            Ok(match operator {
                "*" => parser.dereference(at)?,
                "&" => parser.unary().map(|operand| parser.address_of(operand))?.into(),
                "++" | "--" => parser.unary().map(|operand| parser.step(at, first_source, operand))?.into(),
                "+" | "-" => parser.operand()?.into(),
                "!" | "~" => {
                    let value = parser.operand()?;
                    parser.charge(at, Class::Arithmetic, 0.5, &value);
                    (if value.kind.is_address() { value.cast(Type::default()) } else { value }).into()
                }
                "__extension__" => parser.unary()?,
                _ if is_query => parser.type_of_operand().map(|_| Value::known(Type::default()))?.into(),
                "(" if parser.begins_type(at + 1) => parser.cast()?,
                _ => parser.primary().and_then(|primary| parser.postfix(at, first_source, primary))?,
            })
        })
    }

    /// Notes a `++` or a `--`.
    pub(super) fn step(&mut self, at: usize, first_source: usize, operand: Operand) -> Value {
        self.assigned = None;
        let value = Value { level: self.level(), ..self.touch(operand, true, true) };
        self.charge(at, Class::Arithmetic, 1.0, &value);
        let assigned = self.assigned.take();
        self.store(assigned, first_source, &value);
        value
    }

    /// Reads something that is not evaluated. Calls in it still need their extra argument, but it does no work.
    pub(super) fn unevaluated<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        let (was_unevaluated, sources) = (std::mem::replace(&mut self.is_unevaluated, true), self.next_source());
        let (read, _) = self.apart(read)?;
        self.plan.flow.sources.truncate(sources);
        self.is_unevaluated = was_unevaluated;
        Ok(read)
    }

    /// Reads the operand of `sizeof` or `typeof`, which is a type or an expression.
    pub(super) fn type_of_operand(&mut self) -> Result<Type, Error> {
        let is_typeof = !matches!(self.code.text(self.next - 1), "sizeof" | "vec_step");
        self.unevaluated(|parser| match parser.peek() {
            "(" if parser.begins_type(parser.next + 1) => parser.type_name(),
            // What follows its bracket is a declarator, and no subscript.
            "(" if is_typeof => parser.nested(Self::bracketed).map(|value| value.kind),
            _ => parser.unary().map(|operand| operand.value.kind),
        })
    }

    fn cast(&mut self) -> Result<Operand, Error> {
        let (open, first_source, kind) = (self.next, self.next_source(), self.type_name()?);
        // A vector's literal, or any other in braces, is an operand, and what follows applies to it.
        let is_literal = self.peek() == "{" || kind.lanes() > 1 && self.peek() == "(" && self.is_list(self.next);
        let value = match self.peek() {
            "{" => self.initializers()?,
            _ if is_literal => self.bracketed()?,
            _ => self.operand()?,
        };
        let converts = kind.arithmetic() != value.kind.arithmetic();
        self.charge(open, Class::Arithmetic, f32::from(converts), &value.cast(kind));
        if kind.pointers > 0 && !is_literal {
            let memory = self.memory_of(&value);
            self.plan.flow.cells.traits_mut(memory).is_punned |= kind.shape != value.kind.shape;
        }
        let cast = Value { is_product: false, ..value.cast(kind) }.into();
        if is_literal { self.postfix(open, first_source, cast) } else { Ok(cast) }
    }

    /// Whether the bracket at `open` holds a comma.
    fn is_list(&self, open: usize) -> bool {
        self.code.find(open + 1, &[","]) < self.code.partner(open)
    }

    fn primary(&mut self) -> Result<Operand, Error> {
        let (at, text) = (self.next, self.peek());
        match text {
            "(" if self.code.text(at + 1) == "{" => return self.statement_expression().map(Operand::from),
            "(" => return self.parenthesized(),
            "{" => return self.initializers().map(Operand::from),
            "_Generic" => return Err(Error::Unsupported(self.frame(), "`_Generic`")),
            _ => {}
        }
        let token = self.code.tokens.get(at).filter(|token| token.kind != Kind::Punctuator);
        let kind = token.ok_or_else(|| self.unexpected())?.kind;
        self.next += 1;
        Ok(match kind {
            Kind::Word if self.peek() == "(" => self.call(at)?.into(),
            // Any other name is one of the compiler's constants, or an enumeration's.
            Kind::Word => match self.scopes.variable(text) {
                Some(&mut variable) => Operand::variable(variable, at),
                None => Value::known(Type::default()).into(),
            },
            Kind::Number => Value::known(literal_type(text, self.code.has_single_constants)).into(),
            _ => {
                while self.code.is(self.next, Kind::Literal) {
                    self.next += 1;
                }
                Value::known(Type::default()).into()
            }
        })
    }
}
