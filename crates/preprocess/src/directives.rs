//! Reads the open files, and obeys the lines that start with `#`.

use std::rc::Rc;

use crate::conditions::Conditional;
use crate::error::{Cause, Result};
use crate::lexeme::{Lexeme, unescaped};
use crate::lexer::Lexed;
use crate::macros::{Definition, Macro, macro_name};
use crate::preprocessor::Preprocessor;
use crate::{Kind, Limit};

pub struct OpenFile {
    pub id: u32,
    lexed: Rc<Lexed>,
    next_lexeme: usize,
    next_directive: usize,
    /// The conditionals that have not yet reached their `#endif`.
    pub conditionals: Vec<Conditional>,
    /// The file name that `#line` has stated.
    pub stated_name: Option<String>,
    line_shift: i64,
}

impl OpenFile {
    pub fn peek(&self) -> Option<Lexeme> {
        self.lexed.lexemes.get(self.next_lexeme).copied()
    }

    pub fn stated_line(&self, line: u32) -> i64 {
        i64::from(line) + self.line_shift
    }

    pub fn is_skipping(&self) -> bool {
        self.conditionals.last().is_some_and(Conditional::is_skipping)
    }
}

impl Preprocessor<'_> {
    pub fn open(&mut self, id: u32) -> Result<()> {
        Limit::IncludeDepth.check(self.open_files.len())?;
        self.open_files.push(OpenFile {
            id,
            lexed: self.files.lexed(id, &mut self.symbols)?,
            next_lexeme: 0,
            next_directive: 0,
            conditionals: Vec::new(),
            stated_name: None,
            line_shift: 0,
        });
        Ok(())
    }

    /// The next lexeme of text, or the next directive that is left to the compiler.
    pub fn next_in_file(&mut self) -> Result<Option<Lexeme>> {
        while let Some(file) = self.open_files.last_mut() {
            let directive = file.lexed.directives.get(file.next_directive).cloned();
            let text_end = directive.as_ref().map_or(file.lexed.lexemes.len(), |directive| directive.start);
            if file.next_lexeme < text_end && !file.is_skipping() {
                let lexeme = file.lexed.lexemes[file.next_lexeme];
                file.next_lexeme += 1;
                self.here = lexeme.place;
                return Ok(Some(lexeme));
            } else if let Some(directive) = directive {
                (file.next_lexeme, file.next_directive) = (directive.end, file.next_directive + 1);
                let (lexed, is_skipping) = (file.lexed.clone(), file.is_skipping());
                if let Some(kept) = self.directive(&lexed.lexemes[directive], is_skipping)? {
                    return Ok(Some(kept));
                }
            } else if let Some(conditional) = file.conditionals.pop() {
                self.here = conditional.place;
                return Err(Cause::Syntax("#if has no #endif"));
            } else if self.open_files.len() > 1 {
                self.open_files.pop();
            } else {
                // The source stays open, for a `__LINE__` in the last macro.
                break;
            }
        }
        Ok(None)
    }

    fn directive(&mut self, line: &[Lexeme], is_skipping: bool) -> Result<Option<Lexeme>> {
        self.work.spend(line.len())?;
        let [hash, name, operands @ ..] = line else { return Ok(None) };
        self.here = hash.place;
        let last_line = operands.last().unwrap_or(name).place.line;
        match &*self.text(*name)? {
            test @ ("if" | "ifdef" | "ifndef") => self.start_conditional(test, operands)?,
            test @ ("elif" | "elifdef" | "elifndef" | "else") => self.start_branch(test, operands)?,
            "endif" => self.end_conditional()?,
            _ if is_skipping => {}
            "define" => self.define(operands)?,
            "undef" => return self.undefine(operands),
            "include" => return self.include(operands),
            "pragma" => return self.pragma(operands),
            "error" => return Err(Cause::ErrorDirective(self.spell(operands)?)),
            "warning" | "ident" | "sccs" => {}
            "line" => self.state_line(operands, last_line)?,
            // The marker that another preprocessor leaves: # 12 "name"
            _ if name.kind == Kind::Number => self.state_line(&line[1..], last_line)?,
            other => return Err(Cause::UnknownDirective(other.into())),
        }
        Ok(None)
    }

    pub fn define(&mut self, operands: &[Lexeme]) -> Result<()> {
        let (name, definition) = Macro::parse(operands)?;
        self.macros.insert(name, Definition::Macro(Rc::new(definition)));
        Ok(())
    }

    pub fn undefine(&mut self, operands: &[Lexeme]) -> Result<Option<Lexeme>> {
        let name = macro_name(operands)?;
        if let Some(Definition::Macro(_)) = self.macros.insert(name, Definition::Removed) {
            return Ok(None);
        }
        // It may be one of the compiler's own.
        self.keep_directive(&format!("#undef {}", &self.symbols[name]))
    }

    pub fn keep_directive(&mut self, text: &str) -> Result<Option<Lexeme>> {
        self.make(Kind::Directive, text, self.here).map(Some)
    }

    fn state_line(&mut self, operands: &[Lexeme], last_line: u32) -> Result<()> {
        let operands = self.expand(operands)?;
        let number = self.spell(operands.get(..1).unwrap_or_default())?;
        let number: u32 = number.parse().map_err(|_| Cause::Syntax("#line needs a line number"))?;
        let name = unescaped(&self.spell(operands.get(1..2).unwrap_or_default())?);
        if let Some(file) = self.open_files.last_mut() {
            file.line_shift = i64::from(number) - i64::from(last_line) - 1;
            file.stated_name = name.or(file.stated_name.take());
        }
        Ok(())
    }
}
