//! `#pragma` and `_Pragma`.

use crate::error::{Cause, Result};
use crate::lexeme::{Lexeme, Symbol, unescaped};
use crate::preprocessor::Preprocessor;

/// The pragmas in whose operands clang expands macros.
const EXPANDED: [&[&str]; 8] = [
    &["unroll"],
    &["unroll_and_jam"],
    &["GCC", "unroll"],
    &["clang", "loop"],
    &["clang", "fp"],
    &["message"],
    &["omp"],
    &["pack"],
];

impl Preprocessor<'_> {
    pub fn pragma(&mut self, line: &[Lexeme]) -> Result<Option<Lexeme>> {
        let start: Vec<&str> = line.iter().take(4).map(|lexeme| &self.symbols[lexeme.symbol]).collect();
        match start[..] {
            ["once"] => self.files.mark_once(self.here.file),
            ["push_macro", "(", _, ")"] => {
                let name = self.quoted_name(line[2])?;
                self.pushed_macros.entry(name).or_default().push(self.macros.get(&name).cloned());
            }
            ["pop_macro", "(", _, ")"] => {
                let name = self.quoted_name(line[2])?;
                match self.pushed_macros.get_mut(&name).and_then(Vec::pop) {
                    Some(Some(definition)) => _ = self.macros.insert(name, definition),
                    Some(None) => _ = self.macros.remove(&name),
                    None => {}
                }
            }
            _ => {
                let name_length = EXPANDED.iter().find(|name| start.starts_with(name)).map(|name| name.len());
                return self.keep_pragma(line.split_at(name_length.unwrap_or(line.len())));
            }
        }
        Ok(None)
    }

    /// Reads the rest of `_Pragma("...")`.
    pub fn pragma_operator(&mut self, name: Lexeme) -> Result<Option<Lexeme>> {
        const BAD_OPERAND: Cause = Cause::Syntax("_Pragma needs a string in parentheses");
        let operand = match [self.next_expanded()?, self.next_expanded()?, self.next_expanded()?] {
            [Some(open), Some(text), Some(close)] if (open.symbol, close.symbol) == (Symbol::OPEN, Symbol::CLOSE) => {
                text
            }
            _ => return Err(BAD_OPERAND),
        };
        self.here = name.place;
        let text = unescaped(&self.text(operand)?).ok_or(BAD_OPERAND)?;
        let line = self.lex_here(&text)?;
        self.pragma(&line)
    }

    fn quoted_name(&mut self, literal: Lexeme) -> Result<Symbol> {
        let name = unescaped(&self.text(literal)?).ok_or(Cause::Syntax("the macro's name must be in quotes"))?;
        Ok(self.symbols.intern(&name))
    }

    fn keep_pragma(&mut self, (verbatim, to_expand): (&[Lexeme], &[Lexeme])) -> Result<Option<Lexeme>> {
        // Spaced, or tokens from different macros could run together.
        let expanded = self.expand(to_expand)?.into_iter().map(|lexeme| Lexeme { spaced: true, ..lexeme });
        let text = self.spell(&verbatim.iter().copied().chain(expanded).collect::<Vec<_>>())?;
        self.keep_directive(format!("#pragma {text}").trim_end())
    }
}
