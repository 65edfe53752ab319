//! Puts arguments into a macro's body, and applies `#` and `##`.

use std::mem::take;

use crate::error::Result;
use crate::lexeme::{Lexeme, Place, Symbol};
use crate::lexer::kind_of;
use crate::macros::{Content, Macro, Part};
use crate::preprocessor::Preprocessor;
use crate::{Kind, Limit};

struct Call<'a> {
    arguments: &'a [Vec<Lexeme>],
    /// The expanded arguments. Each is expanded when first needed: that may fail, or advance `__COUNTER__`.
    expanded: Vec<Option<Vec<Lexeme>>>,
    variadic: Option<usize>,
    place: Place,
}

impl<'a> Call<'a> {
    fn argument(&self, index: usize) -> &'a [Lexeme] {
        self.arguments.get(index).map_or(&[], Vec::as_slice)
    }

    /// Whether these parts are `, ## __VA_ARGS__`, where nothing is pasted: the comma goes if the arguments are left
    /// out.
    fn is_optional_comma(&self, left: &Part, right: &Part) -> bool {
        matches!(left.content, Content::Text(comma) if comma.symbol == Symbol::COMMA)
            && matches!(right.content, Content::Parameter(index) if Some(index) == self.variadic)
            && right.pasted
            && !right.stringified
    }
}

impl Preprocessor<'_> {
    pub fn substitute(&mut self, definition: &Macro, arguments: &[Vec<Lexeme>], place: Place) -> Result<Vec<Lexeme>> {
        let variadic = definition.parameters.as_ref().and_then(|parameters| parameters.variadic);
        let mut call = Call { arguments, expanded: vec![None; arguments.len() + 1], variadic, place };
        self.fill(&definition.body, &mut call).map(without_placemarkers)
    }

    /// Substitutes a call's arguments into these parts. Every part gives at least one lexeme, if only a placemarker.
    fn fill(&mut self, parts: &[Part], call: &mut Call<'_>) -> Result<Vec<Lexeme>> {
        let mut filled = Vec::<Lexeme>::with_capacity(parts.len());
        for (at, part) in parts.iter().enumerate() {
            let start = filled.len();
            if at > 0 && call.is_optional_comma(&parts[at - 1], part) {
                match call.variadic.and_then(|index| call.arguments.get(index)) {
                    Some(argument) => filled.extend(argument),
                    None => filled[start - 1].symbol = Symbol::PLACEMARKER,
                }
                self.work.spend(filled.len() - start + 1)?;
                continue;
            }
            self.append(part, parts.get(at + 1).is_some_and(|next| next.pasted), call, &mut filled)?;
            if part.stringified {
                let operand = without_placemarkers(filled.split_off(start));
                filled.push(self.stringify(&operand, call.place)?);
            } else if filled.len() == start {
                filled.push(Lexeme::new(Kind::Punctuator, Symbol::PLACEMARKER, call.place));
            }
            self.work.spend(filled.len() - start)?;
            Limit::Tokens.check(filled.len())?;
            filled[start].spaced = part.spaced;
            if part.pasted
                && let Some(pasted) = self.paste(filled[start - 1], filled[start])?
            {
                filled[start - 1] = pasted;
                filled.remove(start);
            }
        }
        Ok(filled)
    }

    fn append(&mut self, part: &Part, before_paste: bool, call: &mut Call<'_>, filled: &mut Vec<Lexeme>) -> Result<()> {
        match part.content {
            Content::Text(lexeme) => filled.push(Lexeme { place: call.place, ..lexeme }),
            Content::Parameter(index) if part.stringified || part.pasted || before_paste => {
                let argument = call.argument(index);
                for (at, &lexeme) in argument.iter().enumerate() {
                    if part.stringified || part.pasted && at == 0 || before_paste && at + 1 == argument.len() {
                        self.append_as_on_device(lexeme, filled)?;
                    } else {
                        filled.push(lexeme);
                    }
                }
            }
            Content::Parameter(index) => filled.extend(self.expanded_argument(index, call)?),
            Content::Optional(ref parts) => {
                if let Some(index) = call.variadic
                    && !self.expanded_argument(index, call)?.is_empty()
                {
                    filled.extend(self.fill(parts, call)?);
                }
            }
        }
        Ok(())
    }

    fn expanded_argument<'c>(&mut self, index: usize, call: &'c mut Call<'_>) -> Result<&'c [Lexeme]> {
        let argument = call.argument(index);
        Ok(match &mut call.expanded[index] {
            Some(expanded) => expanded,
            empty => empty.insert(self.expand(argument)?),
        })
    }

    /// Pastes two lexemes; `None` if they do not make one token. Some compilers then keep both, and the rest refuse.
    fn paste(&mut self, left: Lexeme, right: Lexeme) -> Result<Option<Lexeme>> {
        let pasted = match (left.symbol, right.symbol) {
            (Symbol::PLACEMARKER, _) => right,
            (_, Symbol::PLACEMARKER) => left,
            _ => {
                let text = [self.text(left)?, self.text(right)?].concat();
                let Some(kind) = kind_of(&text) else { return Ok(None) };
                Lexeme::new(kind, self.symbols.intern(&text), left.place)
            }
        };
        Ok(Some(Lexeme { spaced: left.spaced, ..pasted }))
    }
}

fn without_placemarkers(mut lexemes: Vec<Lexeme>) -> Vec<Lexeme> {
    let mut owes_space = false;
    lexemes.retain_mut(|lexeme| {
        lexeme.spaced |= take(&mut owes_space);
        owes_space = lexeme.symbol == Symbol::PLACEMARKER && lexeme.spaced;
        lexeme.symbol != Symbol::PLACEMARKER
    });
    lexemes
}
