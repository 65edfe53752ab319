//! Finds the uses of macros, and rescans what replaces them.
//!
//! The hide set of a lexeme is the set of macros whose replacements are still being read when it is
//! read. So one set serves for all, and a lexeme need only remember that it was itself hidden.

use std::mem::{replace, take};

use rustc_hash::FxHashSet;

use crate::error::{Cause, Result};
use crate::lexeme::{Lexeme, Symbol, escaped};
use crate::macros::{Definition, Macro, Parameters};
use crate::preprocessor::Preprocessor;
use crate::{Kind, Limit};

/// Starting an expansion costs about as much as this many steps of other work.
const WORK_PER_EXPANSION: usize = 8;

#[derive(Default)]
pub struct Expansions {
    /// The expansions that are read before the file, the last one first.
    stack: Vec<Expansion>,
    hide_set: FxHashSet<Symbol>,
    /// White space came before a macro that was replaced by nothing.
    owes_space: bool,
}

struct Expansion {
    lexemes: std::vec::IntoIter<Lexeme>,
    /// The macro that is being expanded; `None` for a list that is expanded in isolation, after which nothing may be
    /// read.
    macro_name: Option<Symbol>,
}

impl Expansions {
    /// Has `replacement` read next, in place of `name`.
    pub fn push_replacement(&mut self, name: Lexeme, mut replacement: Vec<Lexeme>) -> Result<()> {
        match replacement.first_mut() {
            Some(first) => first.spaced |= name.spaced,
            None => self.owes_space |= name.spaced,
        }
        self.hide_set.insert(name.symbol);
        self.push(replacement, Some(name.symbol))
    }

    fn push(&mut self, lexemes: Vec<Lexeme>, macro_name: Option<Symbol>) -> Result<()> {
        self.stack.push(Expansion { lexemes: lexemes.into_iter(), macro_name });
        Ok(Limit::ExpansionDepth.check(self.stack.len())?)
    }

    /// Where the next lexeme comes from, unless that is the file. A replacement is dropped only here,
    /// once something after it is wanted, so that its macro stays hidden from its last lexeme.
    fn current(&mut self) -> Option<&mut std::vec::IntoIter<Lexeme>> {
        while let Some(Expansion { lexemes, macro_name: Some(name) }) = self.stack.last()
            && lexemes.len() == 0
        {
            self.hide_set.remove(name);
            self.stack.pop();
        }
        self.stack.last_mut().map(|expansion| &mut expansion.lexemes)
    }
}

impl Preprocessor<'_> {
    pub fn next_unexpanded(&mut self) -> Result<Option<Lexeme>> {
        self.work.spend(1)?;
        let next = match self.expansions.current() {
            Some(lexemes) => lexemes.next(),
            None => self.next_in_file()?,
        };
        let Expansions { hide_set, owes_space, .. } = &mut self.expansions;
        Ok(next.map(|lexeme| Lexeme {
            spaced: take(owes_space) || lexeme.spaced,
            hidden: lexeme.hidden || lexeme.kind == Kind::Word && hide_set.contains(&lexeme.symbol),
            ..lexeme
        }))
    }

    pub fn next_expanded(&mut self) -> Result<Option<Lexeme>> {
        while let Some(lexeme) = self.next_unexpanded()? {
            let Some(replacement) = self.replacement(lexeme)? else { return Ok(Some(lexeme)) };
            self.work.spend(WORK_PER_EXPANSION)?;
            self.expansions.push_replacement(lexeme, replacement)?;
        }
        Ok(None)
    }

    pub fn next_opens_call(&mut self) -> bool {
        let next = match self.expansions.current() {
            Some(lexemes) => lexemes.as_slice().first().copied(),
            None => self.open_files.last().and_then(|file| file.peek()),
        };
        next.is_some_and(|next| next.symbol == Symbol::OPEN)
    }

    /// Runs `read` with `lexemes` as all the input there is.
    pub fn isolated<T>(&mut self, lexemes: &[Lexeme], read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.work.spend(lexemes.len() + WORK_PER_EXPANSION)?;
        let (depth, owes_space) = (self.expansions.stack.len(), replace(&mut self.expansions.owes_space, false));
        let result = self.expansions.push(lexemes.to_vec(), None).and_then(|()| read(self));
        for name in self.expansions.stack.drain(depth..).filter_map(|expansion| expansion.macro_name) {
            self.expansions.hide_set.remove(&name);
        }
        self.expansions.owes_space = owes_space;
        result
    }

    pub fn expand(&mut self, lexemes: &[Lexeme]) -> Result<Vec<Lexeme>> {
        self.isolated(lexemes, |this| {
            let mut expanded = Vec::with_capacity(lexemes.len());
            while let Some(lexeme) = this.next_expanded()? {
                expanded.push(Lexeme { scanned: true, ..lexeme });
                Limit::Tokens.check(expanded.len())?;
            }
            Ok(expanded)
        })
    }

    /// If `name` starts the use of a macro, reads the rest of the use.
    fn replacement(&mut self, name: Lexeme) -> Result<Option<Vec<Lexeme>>> {
        if name.kind != Kind::Word || name.hidden {
            return Ok(None);
        }
        let (kind, text) = match (self.macros.get(&name.symbol), self.open_files.last()) {
            (Some(Definition::Macro(definition)), _) => return self.call(name, &definition.clone()),
            (Some(Definition::Line), Some(file)) => (Kind::Number, file.stated_line(name.place.line).to_string()),
            (Some(Definition::File), Some(file)) => {
                let path = file.stated_name.as_deref().unwrap_or(self.files.name(file.id));
                (Kind::Literal, format!("\"{}\"", escaped(path)))
            }
            (Some(Definition::Counter), _) => {
                self.counter += 1;
                (Kind::Number, (self.counter - 1).to_string())
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![self.make(kind, &text, name.place)?]))
    }

    fn call(&mut self, name: Lexeme, definition: &Macro) -> Result<Option<Vec<Lexeme>>> {
        let arguments = match &definition.parameters {
            None => Vec::new(),
            Some(parameters) if self.next_opens_call() => self.arguments(name, parameters)?,
            Some(_) => return Ok(None),
        };
        self.substitute(definition, &arguments, name.place).map(Some)
    }

    /// Reads a macro's arguments: one for each parameter, except for a variadic one that is left out.
    fn arguments(&mut self, name: Lexeme, parameters: &Parameters) -> Result<Vec<Vec<Lexeme>>> {
        let expected = parameters.count();
        let mut arguments = self.read_arguments(name, parameters.variadic)?;
        if expected == 0 && arguments.len() == 1 && arguments[0].is_empty() {
            arguments.clear();
        }
        let found = arguments.len();
        if found != expected && Some(found) != parameters.variadic {
            self.here = name.place;
            return Err(Cause::ArgumentCount { name: self.text(name)?.to_string(), expected, found });
        }
        Ok(arguments)
    }

    /// Reads from a `(` to its `)`. The argument at index `last` takes all that remains, commas too.
    pub fn read_arguments(&mut self, name: Lexeme, last: Option<usize>) -> Result<Vec<Vec<Lexeme>>> {
        self.next_unexpanded()?;
        let (mut arguments, mut argument, mut depth) = (Vec::new(), Vec::new(), 0);
        while let Some(lexeme) = self.next_unexpanded()? {
            match lexeme.symbol {
                Symbol::CLOSE if depth == 0 => {
                    arguments.push(argument);
                    return Ok(arguments);
                }
                Symbol::COMMA if depth == 0 && last != Some(arguments.len()) => arguments.push(take(&mut argument)),
                symbol => {
                    depth += i32::from(symbol == Symbol::OPEN) - i32::from(symbol == Symbol::CLOSE);
                    argument.push(lexeme);
                }
            }
            Limit::Tokens.check(arguments.len() + argument.len())?;
        }
        self.here = name.place;
        Err(Cause::UnclosedCall(self.text(name)?.to_string()))
    }
}
