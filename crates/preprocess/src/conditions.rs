//! Which branches of `#if` are taken.

use crate::arithmetic::is_true;
use crate::error::{Cause, Result};
use crate::lexeme::{Lexeme, Place, Symbol};
use crate::macros::{Definition, macro_name};
use crate::preprocessor::Preprocessor;
use crate::{Kind, Limit};

pub struct Conditional {
    pub place: Place,
    state: State,
    has_else: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// No branch has been taken yet.
    Seeking,
    Taking,
    /// No further branch can be taken.
    Done,
}

impl Conditional {
    pub fn is_skipping(&self) -> bool {
        self.state != State::Taking
    }
}

const NO_IF: Cause = Cause::Syntax("there is no #if for this to belong to");

impl Preprocessor<'_> {
    pub fn start_conditional(&mut self, directive: &str, operands: &[Lexeme]) -> Result<()> {
        if let Some(file) = self.open_files.last_mut() {
            let state = if file.is_skipping() { State::Done } else { State::Seeking };
            file.conditionals.push(Conditional { place: self.here, state, has_else: false });
        }
        self.start_branch(directive, operands)
    }

    pub fn start_branch(&mut self, directive: &str, operands: &[Lexeme]) -> Result<()> {
        let conditional = self.innermost_conditional()?;
        if std::mem::replace(&mut conditional.has_else, directive == "else") {
            return Err(Cause::Syntax("a branch follows #else"));
        }
        if conditional.state != State::Seeking {
            conditional.state = State::Done;
        } else if self.holds(directive, operands)? {
            self.innermost_conditional()?.state = State::Taking;
        }
        Ok(())
    }

    pub fn end_conditional(&mut self) -> Result<()> {
        self.open_files.last_mut().and_then(|file| file.conditionals.pop()).map(drop).ok_or(NO_IF)
    }

    fn innermost_conditional(&mut self) -> Result<&mut Conditional> {
        self.open_files.last_mut().and_then(|file| file.conditionals.last_mut()).ok_or(NO_IF)
    }

    fn holds(&mut self, directive: &str, operands: &[Lexeme]) -> Result<bool> {
        match directive {
            "else" => Ok(true),
            "ifdef" | "elifdef" => self.is_defined(operands),
            "ifndef" | "elifndef" => self.is_defined(operands).map(|is_defined| !is_defined),
            _ => is_true(&self.isolated(operands, Self::read_without_names)?, &self.symbols),
        }
    }

    fn is_defined(&mut self, operands: &[Lexeme]) -> Result<bool> {
        Ok(match self.macros.get(&macro_name(operands)?) {
            Some(definition) => !matches!(definition, Definition::Removed),
            None => {
                let name = self.text(operands[0])?;
                self.device.ask(&name).is_some()
            }
        })
    }

    /// Expands a condition until only constants and operators are left.
    fn read_without_names(&mut self) -> Result<Vec<Lexeme>> {
        let mut condition = Vec::new();
        while let Some(lexeme) = self.next_expanded()? {
            let text = self.text(lexeme)?;
            let value = match &*text {
                _ if lexeme.kind != Kind::Word => None,
                "defined" => Some(self.read_defined()?),
                "__has_include" if self.next_opens_call() => {
                    let operand = self.read_arguments(lexeme, Some(0))?.concat();
                    Some(self.has_include(&operand)?)
                }
                "true" => Some(true),
                "false" => Some(false),
                _ if self.expand_by_device(lexeme, &text)? => continue,
                _ => Some(false),
            };
            let number =
                |value| Lexeme::new(Kind::Number, if value { Symbol::ONE } else { Symbol::ZERO }, lexeme.place);
            condition.push(value.map_or(lexeme, number));
            Limit::Tokens.check(condition.len())?;
        }
        Ok(condition)
    }

    fn read_defined(&mut self) -> Result<bool> {
        let has_parentheses = self.next_opens_call() && self.next_unexpanded()?.is_some();
        let name = self.next_unexpanded()?;
        if has_parentheses && self.next_unexpanded()?.is_none_or(|close| close.symbol != Symbol::CLOSE) {
            return Err(Cause::Syntax("defined( has no closing parenthesis"));
        }
        self.is_defined(name.as_slice())
    }

    /// Reads a name, or a call such as `__has_builtin(x)`, and tells whether the device replaces it.
    fn expand_by_device(&mut self, name: Lexeme, text: &str) -> Result<bool> {
        if name.hidden || self.macros.contains_key(&name.symbol) {
            return Ok(false);
        }
        let replacement = if self.next_opens_call() {
            let operand = self.read_arguments(name, Some(0))?.concat();
            // The compiler's own queries take a bare name. Elsewhere the device would not know the user's macros.
            let operand = if text.starts_with("__has_") { operand } else { self.expand(&operand)? };
            let call = format!("{text}({})", self.spell(&operand)?);
            // A call that comes back as it went is no macro.
            self.device.ask(&call).filter(|replacement| !replacement.starts_with(text))
        } else {
            self.device.ask(text)
        };
        let Some(replacement) = replacement else { return Ok(false) };
        let replacement = self.lex_here(replacement)?;
        self.expansions.push_replacement(name, replacement)?;
        Ok(true)
    }
}
