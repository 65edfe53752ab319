//! What a `#define` says.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::Kind;
use crate::error::{Cause, Result};
use crate::lexeme::{Lexeme, Symbol};

#[derive(Clone)]
pub enum Definition {
    Macro(Rc<Macro>),
    Line,
    File,
    Counter,
    HasInclude,
    /// Removed by `#undef`, so that what the device predefines no longer matters.
    Removed,
}

pub const BUILT_IN: [(&str, Definition); 4] = [
    ("__LINE__", Definition::Line),
    ("__FILE__", Definition::File),
    ("__COUNTER__", Definition::Counter),
    ("__has_include", Definition::HasInclude),
];

pub struct Macro {
    /// The macro's parameters; `None` for an object-like macro.
    pub parameters: Option<Parameters>,
    pub body: Vec<Part>,
}

#[derive(Default)]
pub struct Parameters {
    indices: FxHashMap<Symbol, usize>,
    /// The index of the last parameter, if it takes all further arguments.
    pub variadic: Option<usize>,
}

pub struct Part {
    pub content: Content,
    pub spaced: bool,
    /// The part follows `#`.
    pub stringified: bool,
    /// The part follows `##`.
    pub pasted: bool,
}

pub enum Content {
    Text(Lexeme),
    Parameter(usize),
    /// What is in `__VA_OPT__(...)`.
    Optional(Vec<Part>),
}

impl Macro {
    /// Reads a macro's name and definition from what follows `#define`.
    pub fn parse(line: &[Lexeme]) -> Result<(Symbol, Self)> {
        let name = macro_name(line)?;
        let (parameters, body) = match &line[1..] {
            [open, rest @ ..] if open.symbol == Symbol::OPEN && !open.spaced => {
                let (list, body) = split_at_close(rest).ok_or(BAD_PARAMETERS)?;
                (Some(Parameters::parse(list)?), body)
            }
            body => (None, body),
        };
        Ok((name, Self { body: parts(body, parameters.as_ref(), false)?, parameters }))
    }
}

const BAD_PARAMETERS: Cause = Cause::Syntax("the macro's parameters are not a list of distinct names");

impl Parameters {
    fn parse(list: &[Lexeme]) -> Result<Self> {
        let mut parameters = Self::default();
        for parameter in list.split(|lexeme| lexeme.symbol == Symbol::COMMA).filter(|_| !list.is_empty()) {
            let (name, is_variadic) = match parameter {
                [dots] if dots.symbol == Symbol::ELLIPSIS => (Symbol::VA_ARGS, true),
                [name] if name.kind == Kind::Word => (name.symbol, false),
                [name, dots] if name.kind == Kind::Word && dots.symbol == Symbol::ELLIPSIS => (name.symbol, true),
                _ => return Err(BAD_PARAMETERS),
            };
            let index = parameters.count();
            if parameters.variadic.is_some() || parameters.indices.insert(name, index).is_some() {
                return Err(BAD_PARAMETERS);
            }
            parameters.variadic = is_variadic.then_some(index);
        }
        Ok(parameters)
    }

    pub fn count(&self) -> usize {
        self.indices.len()
    }
}

pub fn macro_name(line: &[Lexeme]) -> Result<Symbol> {
    let name = line.first().filter(|name| name.kind == Kind::Word);
    name.map(|name| name.symbol).ok_or(Cause::Syntax("a macro's name is missing"))
}

/// Given what follows a `(`: what comes before its `)`, and what comes after.
pub fn split_at_close(lexemes: &[Lexeme]) -> Option<(&[Lexeme], &[Lexeme])> {
    let mut depth = 1;
    let close = lexemes.iter().position(|lexeme| {
        depth += i32::from(lexeme.symbol == Symbol::OPEN) - i32::from(lexeme.symbol == Symbol::CLOSE);
        depth == 0
    })?;
    Some((&lexemes[..close], &lexemes[close + 1..]))
}

fn parts(mut body: &[Lexeme], parameters: Option<&Parameters>, is_in_optional: bool) -> Result<Vec<Part>> {
    const BAD_PASTE: Cause = Cause::Syntax("## needs a token on each side");
    const BAD_HASH: Cause = Cause::Syntax("# is not followed by a parameter");
    const BAD_OPTIONAL: Cause = Cause::Syntax("__VA_OPT__ needs parentheses, and cannot be nested");

    let is_variadic = parameters.is_some_and(|parameters| parameters.variadic.is_some());
    let (mut result, mut pasted) = (Vec::new(), false);
    while let Some(&first) = body.split_off_first() {
        if first.symbol == Symbol::PASTE {
            if result.is_empty() || body.is_empty() {
                return Err(BAD_PASTE);
            }
            pasted = true;
            continue;
        }
        let stringified = first.symbol == Symbol::HASH && parameters.is_some();
        let lexeme = if stringified { *body.split_off_first().ok_or(BAD_HASH)? } else { first };
        let content = match parameters.and_then(|parameters| parameters.indices.get(&lexeme.symbol)) {
            Some(&index) => Content::Parameter(index),
            None if lexeme.symbol == Symbol::VA_OPT && is_variadic => {
                let open = body.split_off_first().filter(|open| open.symbol == Symbol::OPEN && !is_in_optional);
                let (inner, rest) = open.and_then(|_| split_at_close(body)).ok_or(BAD_OPTIONAL)?;
                body = rest;
                Content::Optional(parts(inner, parameters, true)?)
            }
            None if stringified => return Err(BAD_HASH),
            None => Content::Text(lexeme),
        };
        let spaced = first.spaced && !pasted && !result.is_empty();
        result.push(Part { content, spaced, stringified, pasted: std::mem::take(&mut pasted) });
    }
    Ok(result)
}
