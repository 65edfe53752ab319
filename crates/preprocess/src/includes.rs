//! `#include` and `__has_include`.

use crate::error::{Cause, Result};
use crate::files::HeaderName;
use crate::lexeme::{Lexeme, Symbol};
use crate::limits::Budget;
use crate::macros::split_at_close;
use crate::preprocessor::Preprocessor;
use crate::{Kind, Limit};

impl Preprocessor<'_> {
    pub fn include(&mut self, operands: &[Lexeme]) -> Result<Option<Lexeme>> {
        let header = self.header_name(operands)?;
        match self.files.find(&header, self.here.file, &mut self.work)? {
            Some(id) if self.files.is_once(id) => Ok(None),
            Some(id) => self.open(id).map(|()| None),
            // It may be one of the compiler's own.
            None if header.is_angled => self.keep_directive(&format!("#include <{}>", header.name)),
            None => Err(Cause::MissingHeader(header.name)),
        }
    }

    pub fn has_include(&mut self, operands: &[Lexeme]) -> Result<bool> {
        let header = self.header_name(operands)?;
        Ok(self.files.find(&header, self.here.file, &mut self.work)?.is_some())
    }

    fn header_name(&mut self, operands: &[Lexeme]) -> Result<HeaderName> {
        let operands = match operands {
            [first, ..] if first.kind == Kind::Literal => vec![*first],
            _ => self.expand(operands)?,
        };
        let text = self.spell(&operands)?;
        let between = |open, close| Some(text.strip_prefix(open)?.split_once(close)?.0).filter(|name| !name.is_empty());
        match (between('"', '"'), between('<', '>')) {
            (Some(name), _) => Ok(HeaderName { name: name.into(), is_angled: false }),
            (_, Some(name)) => Ok(HeaderName { name: name.into(), is_angled: true }),
            _ => Err(Cause::Syntax("a header's name must be in quotes or angle brackets")),
        }
    }

    /// Loads whatever any file names, with the macros as they now are, until a limit is reached.
    pub fn load_includes_of_all_branches(&mut self) {
        self.work = Budget::new(Limit::Work);
        self.expansions = Default::default();
        let mut id = 0;
        while id < self.files.count() && self.load_includes_of(id).is_ok() {
            id += 1;
        }
    }

    fn load_includes_of(&mut self, id: u32) -> std::result::Result<(), Limit> {
        let lexed = self.files.lexed(id, &mut self.symbols)?;
        for line in lexed.directives.iter().map(|directive| &lexed.lexemes[directive.clone()]) {
            for (at, lexeme) in line.iter().enumerate() {
                let operands = match lexeme.symbol {
                    Symbol::INCLUDE if at == 1 => &line[2..],
                    Symbol::HAS_INCLUDE => {
                        self.work.spend(line.len())?;
                        line.get(at + 2..).and_then(split_at_close).unwrap_or_default().0
                    }
                    _ => continue,
                };
                self.here = lexeme.place;
                if let Err(Cause::Limit(limit)) = self.has_include(operands) {
                    return Err(limit);
                }
            }
        }
        Ok(())
    }
}
