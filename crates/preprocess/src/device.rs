//! The macros of the device's compiler. They are left for it to expand, except where the result
//! decides something here.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::lexeme::Lexeme;
use crate::preprocessor::Preprocessor;
use crate::{DeviceMacros, Kind};

/// Other names that are pasted or stringified are nearly always the user's own.
const RESERVED_PREFIXES: [&str; 3] = ["__", "CL_", "cl_"];

pub struct Device<'a> {
    macros: &'a DeviceMacros,
    pub unknown: BTreeSet<String>,
}

impl<'a> Device<'a> {
    pub fn new(macros: &'a DeviceMacros) -> Self {
        Self { macros, unknown: BTreeSet::new() }
    }

    pub fn known(&self, name: &str) -> Option<&'a str> {
        self.macros.get(name)?.as_deref()
    }

    /// Like `known`, but notes a name that the device has yet to be asked about.
    pub fn ask(&mut self, name: &str) -> Option<&'a str> {
        if !self.macros.contains_key(name) && !self.unknown.contains(name) {
            self.unknown.insert(name.into());
        }
        self.known(name)
    }
}

impl<'a> Preprocessor<'a> {
    /// Appends an operand of `#` or `##` as the device's compiler would have it by now.
    pub fn append_as_on_device(&mut self, lexeme: Lexeme, operand: &mut Vec<Lexeme>) -> Result<()> {
        let Some(text) = self.replacement_on_device(lexeme)? else {
            operand.push(lexeme);
            return Ok(());
        };
        for (at, new) in self.lex_here(text)?.into_iter().enumerate() {
            operand.push(Lexeme {
                place: lexeme.place,
                spaced: if at == 0 { lexeme.spaced } else { new.spaced },
                ..new
            });
        }
        Ok(())
    }

    fn replacement_on_device(&mut self, lexeme: Lexeme) -> Result<Option<&'a str>> {
        if lexeme.kind != Kind::Word || !lexeme.scanned || self.macros.contains_key(&lexeme.symbol) {
            return Ok(None);
        }
        let name = self.text(lexeme)?;
        let is_reserved = RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        Ok(if is_reserved { self.device.ask(&name) } else { self.device.known(&name) })
    }
}
