//! What names mean at some point in the source.

use rustc_hash::FxHashMap;

use super::types::{Shape, Type, Value};
use crate::flow::Cell;

#[derive(Clone, Copy)]
pub struct Variable {
    pub value: Value,
    pub cell: Cell,
    /// The number of the token at which it was last declared or assigned.
    pub assigned_at: usize,
}

#[derive(Default)]
pub struct Structure<'a> {
    pub members: FxHashMap<&'a str, Member>,
    pub holds_pointers: bool,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub kind: Type,
    /// Tells it from its structure's other members. Those of a union overlap, and have none.
    pub number: Option<u32>,
}

/// A declaration of one of the program's functions.
pub struct Signature {
    pub result: Type,
    pub parameters: Vec<Type>,
}

/// Tags of structures have a name space of their own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name<'a> {
    Ordinary(&'a str),
    Tag(&'a str),
}

#[derive(Clone, Copy)]
enum Meaning {
    Type(Type),
    Variable(Variable),
}

#[derive(Default)]
pub struct Scopes<'a> {
    names: FxHashMap<Name<'a>, Meaning>,
    /// What each declaration hid.
    hidden: Vec<(Name<'a>, Option<Meaning>)>,
    pub structures: Vec<Structure<'a>>,
    pub signatures: FxHashMap<&'a str, Vec<Signature>>,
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
                None => self.names.remove(&name),
            };
        }
    }

    fn add(&mut self, name: Name<'a>, meaning: Meaning) {
        self.hidden.push((name, self.names.insert(name, meaning)));
    }

    pub fn declare(&mut self, name: &'a str, variable: Variable) {
        self.add(Name::Ordinary(name), Meaning::Variable(variable));
    }

    pub fn declare_type(&mut self, name: &'a str, kind: Type) {
        self.add(Name::Ordinary(name), Meaning::Type(kind));
    }

    pub fn variable(&mut self, name: &'a str) -> Option<&mut Variable> {
        if let Meaning::Variable(variable) = self.names.get_mut(&Name::Ordinary(name))? { Some(variable) } else { None }
    }

    pub fn value(&mut self, name: &'a str) -> Option<&mut Value> {
        self.variable(name).map(|variable| &mut variable.value)
    }

    pub fn is_declared(&self, name: &'a str) -> bool {
        self.names.contains_key(&Name::Ordinary(name)) || self.signatures.contains_key(name)
    }

    pub fn type_named(&self, name: &'a str) -> Option<Type> {
        match self.names.get(&Name::Ordinary(name)) {
            Some(Meaning::Type(kind)) => Some(*kind),
            Some(Meaning::Variable(_)) => None,
            None => Type::named(name),
        }
    }

    /// The number of the structure with this tag. It is a new one if there is none, or if one with members is being
    /// defined anew.
    pub fn structure(&mut self, tag: Option<&'a str>, is_definition: bool) -> u32 {
        if let Some(&Meaning::Type(Type { shape: Shape::Structure(known), .. })) =
            tag.and_then(|tag| self.names.get(&Name::Tag(tag)))
            && (!is_definition || self.structures[known as usize].members.is_empty())
        {
            return known;
        }
        let number = self.structures.len() as u32;
        self.structures.push(Structure::default());
        tag.into_iter()
            .for_each(|tag| self.add(Name::Tag(tag), Meaning::Type(Type::of_shape(Shape::Structure(number)))));
        number
    }

    pub fn holds_pointers(&self, kind: Type) -> bool {
        match kind.shape {
            _ if kind.pointers > 0 => true,
            Shape::Structure(number) => self.structures[number as usize].holds_pointers,
            shape => shape == Shape::Opaque,
        }
    }
}
