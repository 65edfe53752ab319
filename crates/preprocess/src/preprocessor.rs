//! The state of one run, and its outermost loop.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::device::Device;
use crate::directives::OpenFile;
use crate::error::{Cause, Error, Result};
use crate::expansion::Expansions;
use crate::files::Files;
use crate::lexeme::{Lexeme, Place, Symbol, Symbols, escaped};
use crate::lexer::{is_unclosed, lex};
use crate::limits::Budget;
use crate::macros::{BUILT_IN, Definition};
use crate::options::{MacroOption, Options};
use crate::{DeviceMacros, Input, Kind, Limit, Token, Unit};

pub struct Preprocessor<'a> {
    pub symbols: Symbols,
    pub files: Files<'a>,
    pub device: Device<'a>,
    pub macros: FxHashMap<Symbol, Definition>,
    /// What `#pragma push_macro` has put aside.
    pub pushed_macros: FxHashMap<Symbol, Vec<Option<Definition>>>,
    /// The source, and the includes that lead to the file being read.
    pub open_files: Vec<OpenFile>,
    pub expansions: Expansions,
    /// The next value of `__COUNTER__`.
    pub counter: u64,
    /// What an error is blamed on, and any lexeme that has no place of its own.
    pub here: Place,
    pub work: Budget,
    output: Vec<Lexeme>,
}

impl<'a> Preprocessor<'a> {
    pub fn new(input: &Input<'a>, options: &Options, device: &'a DeviceMacros) -> Self {
        let mut symbols = Symbols::new();
        Self {
            macros: BUILT_IN.into_iter().map(|(name, definition)| (symbols.intern(name), definition)).collect(),
            symbols,
            files: Files::new(input, &options.include_folders),
            device: Device::new(device),
            pushed_macros: FxHashMap::default(),
            open_files: Vec::new(),
            expansions: Expansions::default(),
            counter: 0,
            here: Place { file: 0, line: 1 },
            work: Budget::new(Limit::Work),
            output: Vec::new(),
        }
    }

    pub fn start(&mut self, options: &Options) -> Result<()> {
        self.open(0)?;
        for option in &options.macros {
            let (outcome, flag, text) = match option {
                MacroOption::Define(text) => (self.define_by_option(text), "-D", text),
                MacroOption::Undefine(text) => (self.undefine_by_option(text), "-U", text),
            };
            outcome.map_err(|cause| match cause {
                Cause::Limit(_) => cause,
                _ => Cause::BadOption(format!("{flag}{text}")),
            })?;
        }
        Ok(())
    }

    fn define_by_option(&mut self, text: &str) -> Result<()> {
        let (head, body) = text.split_once('=').unwrap_or((text, "1"));
        let line = self.lex_here(&format!("{head} {body}"))?;
        self.define(&line)
    }

    fn undefine_by_option(&mut self, text: &str) -> Result<()> {
        let line = self.lex_here(text)?;
        self.undefine(&line)?.map_or(Ok(()), |directive| self.put_out(directive))
    }

    pub fn run(&mut self) -> Result<()> {
        while let Some(lexeme) = self.next_expanded()? {
            // Only now, so that one in an argument takes effect wherever the argument lands.
            let kept =
                if lexeme.symbol == Symbol::PRAGMA_OPERATOR { self.pragma_operator(lexeme)? } else { Some(lexeme) };
            kept.map_or(Ok(()), |lexeme| self.put_out(lexeme))?;
        }
        Ok(())
    }

    /// Reads to the end, ignoring errors. Every error but a limit has used up some input, so this ends.
    pub fn run_past_errors(&mut self) {
        while self.run().is_err_and(|cause| !matches!(cause, Cause::Limit(_))) {
            self.expansions = Expansions::default();
        }
    }

    fn put_out(&mut self, lexeme: Lexeme) -> Result<()> {
        let text = &self.symbols[lexeme.symbol];
        self.work.spend(text.len())?;
        if lexeme.kind == Kind::Literal && is_unclosed(text) {
            return Err(Cause::Syntax("a quote is not closed"));
        }
        self.output.push(lexeme);
        Ok(Limit::Tokens.check(self.output.len())?)
    }

    pub fn into_unit(self, options: String) -> Unit {
        let token = |&Lexeme { kind, symbol, place: Place { file, line }, .. }| Token {
            kind,
            text: self.symbols.shared(symbol),
            file,
            line,
        };
        let tokens = self.output.iter().map(token).collect();
        Unit { tokens, files: self.files.into_all(), unknown: self.device.unknown, options }
    }

    pub fn into_error(self, cause: Cause) -> Error {
        Error {
            cause,
            file: self.files.name(self.here.file).into(),
            line: self.here.line,
            unknown: self.device.unknown,
        }
    }

    pub fn make(&mut self, kind: Kind, text: &str, place: Place) -> Result<Lexeme> {
        self.work.spend(text.len())?;
        Ok(Lexeme::new(kind, self.symbols.intern(text), place))
    }

    /// Lexes text that is in no file.
    pub fn lex_here(&mut self, text: &str) -> Result<Vec<Lexeme>> {
        self.work.spend(text.len())?;
        let lexemes = lex(text, self.here.file, &mut self.symbols)?.lexemes;
        Ok(lexemes.into_iter().map(|lexeme| Lexeme { place: self.here, ..lexeme }).collect())
    }

    /// A lexeme's text, charged as work, since a macro can repeat a long one many times.
    pub fn text(&mut self, lexeme: Lexeme) -> Result<Arc<str>> {
        self.work.spend(self.symbols[lexeme.symbol].len())?;
        Ok(self.symbols.shared(lexeme.symbol))
    }

    /// The lexemes as they were written, with one space for any white space.
    pub fn spell(&mut self, lexemes: &[Lexeme]) -> Result<String> {
        self.spell_with(lexemes, |_, text, spelling| spelling.push_str(text))
    }

    /// The string literal that `#` makes.
    pub fn stringify(&mut self, lexemes: &[Lexeme], place: Place) -> Result<Lexeme> {
        let inner = self.spell_with(lexemes, |kind, text, spelling| match kind {
            Kind::Literal => spelling.push_str(&escaped(text)),
            _ => spelling.push_str(text),
        })?;
        self.make(Kind::Literal, &format!("\"{inner}\""), place)
    }

    fn spell_with(&mut self, lexemes: &[Lexeme], append: impl Fn(Kind, &str, &mut String)) -> Result<String> {
        let mut spelling = String::new();
        for lexeme in lexemes {
            let text = &self.symbols[lexeme.symbol];
            self.work.spend(text.len())?;
            if lexeme.spaced && !spelling.is_empty() {
                spelling.push(' ');
            }
            append(lexeme.kind, text, &mut spelling);
        }
        Ok(spelling)
    }
}
