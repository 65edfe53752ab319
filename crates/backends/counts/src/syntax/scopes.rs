//! What names mean at some point in the source.

use rustc_hash::FxHashMap;

use super::types::{Type, Value};

#[derive(Clone, Copy)]
enum Meaning {
    Type(Type),
    Value(Value),
}

#[derive(Default)]
pub struct Scopes<'a> {
    names: FxHashMap<&'a str, Meaning>,
    /// What each declaration hid.
    hidden: Vec<(&'a str, Option<Meaning>)>,
    /// The members of all structures together.
    pub members: FxHashMap<&'a str, Type>,
}

/// An open scope, which is given back to close it.
pub struct Scope(usize);

impl<'a> Scopes<'a> {
    pub fn open(&self) -> Scope {
        Scope(self.hidden.len())
    }

    pub fn close(&mut self, Scope(start): Scope) {
        for (name, earlier) in self.hidden.drain(start..).rev() {
            match earlier {
                Some(meaning) => self.names.insert(name, meaning),
                None => self.names.remove(name),
            };
        }
    }

    pub fn declare(&mut self, name: &'a str, value: Value) {
        self.hidden.push((name, self.names.insert(name, Meaning::Value(value))));
    }

    pub fn declare_type(&mut self, name: &'a str, kind: Type) {
        self.hidden.push((name, self.names.insert(name, Meaning::Type(kind))));
    }

    pub fn value(&mut self, name: &str) -> Option<&mut Value> {
        if let Meaning::Value(value) = self.names.get_mut(name)? { Some(value) } else { None }
    }

    pub fn type_named(&self, name: &str) -> Option<Type> {
        match self.names.get(name) {
            Some(Meaning::Type(kind)) => Some(*kind),
            Some(Meaning::Value(_)) => None,
            None => Type::named(name),
        }
    }
}
