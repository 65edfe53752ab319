//! The value of a condition, in `intmax_t` and `uintmax_t` of 64 bits. (For OpenCL C clang has 128,
//! which shows only where 64 would wrap.)

use crate::constants::{Value, character, integer};
use crate::error::{Cause, Result};
use crate::lexeme::{Lexeme, Symbols};
use crate::lexer::lex;
use crate::{Kind, Limit};

const MALFORMED: Cause = Cause::Syntax("the condition is not an integer expression");

/// Evaluates an `#if` condition that holds no names.
pub fn is_true(condition: &[Lexeme], symbols: &Symbols) -> Result<bool> {
    value_of(condition, symbols).map(Value::is_true)
}

/// The value of an integer expression of C. `None` if it is not one, or has a name that is not `known`.
pub fn evaluate(expression: &str, known: &dyn Fn(&str) -> Option<String>) -> Option<i128> {
    let replaced = crate::spans(expression).into_iter().map(|span| match span.kind {
        Kind::Word => Some(format!("({}) ", known(&expression[span.bytes])?)),
        _ => Some(format!("{} ", &expression[span.bytes])),
    });
    let mut symbols = Symbols::new();
    let lexed = lex(&replaced.collect::<Option<String>>()?, 0, &mut symbols).ok()?;
    value_of(&lexed.lexemes, &symbols).ok().map(Value::widened)
}

fn value_of(expression: &[Lexeme], symbols: &Symbols) -> Result<Value> {
    let mut parser = Parser { rest: expression, symbols, depth: 0 };
    let value = parser.expression(COMMA, true)?;
    if parser.rest.is_empty() { Ok(value) } else { Err(MALFORMED) }
}

const COMMA: u8 = 0;
const CHOICE: u8 = 1;
const UNARY: u8 = 12;

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "," => COMMA,
        "?" => CHOICE,
        "||" => 2,
        "&&" => 3,
        "|" => 4,
        "^" => 5,
        "&" => 6,
        "==" | "!=" => 7,
        "<" | ">" | "<=" | ">=" => 8,
        "<<" | ">>" => 9,
        "+" | "-" => 10,
        "*" | "/" | "%" => 11,
        _ => return None,
    })
}

struct Parser<'a> {
    rest: &'a [Lexeme],
    symbols: &'a Symbols,
    depth: usize,
}

impl Parser<'_> {
    /// Reads operators of at least precedence `lowest`. What is not `live` may divide by zero.
    fn expression(&mut self, lowest: u8, live: bool) -> Result<Value> {
        self.depth += 1;
        Limit::ConditionDepth.check(self.depth)?;
        let (symbols, mut left) = (self.symbols, self.operand(live)?);
        while let Some(operator) = self.rest.first().map(|next| &symbols[next.symbol])
            && let Some(level) = precedence(operator).filter(|&level| level >= lowest)
        {
            self.rest = &self.rest[1..];
            left = match operator {
                "?" => self.choice(left.is_true(), live)?,
                "&&" => (self.expression(level + 1, live && left.is_true())?.is_true() && left.is_true()).into(),
                "||" => (self.expression(level + 1, live && !left.is_true())?.is_true() || left.is_true()).into(),
                _ => match (operator, self.expression(level + 1, live)?) {
                    ("/" | "%", right) if live && !right.is_true() => {
                        return Err(Cause::Syntax("the condition divides by zero"));
                    }
                    (_, right) => binary(left, operator, right),
                },
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn choice(&mut self, takes_first: bool, live: bool) -> Result<Value> {
        let first = self.expression(COMMA, live && takes_first)?;
        self.expect(":")?;
        let second = self.expression(CHOICE, live && !takes_first)?;
        let bits = if takes_first { first.bits } else { second.bits };
        Ok(Value { bits, is_unsigned: first.is_unsigned || second.is_unsigned })
    }

    fn operand(&mut self, live: bool) -> Result<Value> {
        let (symbols, first) = (self.symbols, self.rest.split_off_first().ok_or(MALFORMED)?);
        match (first.kind, &symbols[first.symbol]) {
            (Kind::Number, text) => integer(text).ok_or(MALFORMED),
            (Kind::Literal, text) => character(text).ok_or(MALFORMED),
            (_, "(") => self.expression(COMMA, live).and_then(|value| self.expect(")").map(|()| value)),
            (_, "+") => self.expression(UNARY, live),
            (_, "-") => self.expression(UNARY, live).map(|value| Value { bits: value.bits.wrapping_neg(), ..value }),
            (_, "~") => self.expression(UNARY, live).map(|value| Value { bits: !value.bits, ..value }),
            (_, "!") => self.expression(UNARY, live).map(|value| (!value.is_true()).into()),
            _ => Err(MALFORMED),
        }
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        self.rest.split_off_first().filter(|next| &self.symbols[next.symbol] == text).map(drop).ok_or(MALFORMED)
    }
}

fn binary(left: Value, operator: &str, right: Value) -> Value {
    let is_unsigned = left.is_unsigned || right.is_unsigned;
    let (a, b) = (Value { is_unsigned, ..left }.widened(), Value { is_unsigned, ..right }.widened());
    let number = |wide: i128| Value { bits: wide as u64, is_unsigned };
    match operator {
        "<<" => shifted_left(left, right.widened()),
        ">>" => shifted_left(left, -right.widened()),
        "*" => number(a.wrapping_mul(b)),
        "/" => number(a.checked_div(b).unwrap_or(0)),
        "%" => number(a.checked_rem(b).unwrap_or(0)),
        "+" => number(a + b),
        "-" => number(a - b),
        "&" => number(a & b),
        "^" => number(a ^ b),
        "|" => number(a | b),
        "<" => (a < b).into(),
        ">" => (a > b).into(),
        "<=" => (a <= b).into(),
        ">=" => (a >= b).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        _ => right,
    }
}

fn shifted_left(value: Value, by: i128) -> Value {
    let distance = by.abs().min(64);
    let wide = if by < 0 { value.widened() >> distance } else { value.widened() << distance };
    Value { bits: wide as u64, ..value }
}
