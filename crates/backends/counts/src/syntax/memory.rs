//! Subscripts, members and dereferences: the expressions that reach memory.

use std::ops::Range;

use super::expressions::is_assignment;
use super::types::{Space, Type, Value};
use super::{Error, Parser};
use crate::plan::{Access, Address, Change, Class};

/// An expression's value, which may not have been fetched yet.
pub(super) struct Operand {
    value: Value,
    place: Option<Place>,
}

struct Place {
    space: Space,
    /// The whole expression.
    tokens: Range<usize>,
    /// How to find the expression's address, and a part of it that is evaluated first and can be wrapped.
    locator: Option<(Address, Range<usize>)>,
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self { value, place: None }
    }
}

impl Operand {
    pub fn variable(value: Value, at: usize) -> Self {
        let is_shared = value.kind.space == Space::Local && !value.kind.is_address();
        Self { value, place: is_shared.then_some(Place { space: Space::Local, tokens: at..at + 1, locator: None }) }
    }

    pub fn address(self) -> Value {
        let space = self.place.map_or(self.value.kind.space, |place| place.space);
        self.value.cast(Type {
            pointers: self.value.kind.pointers.saturating_add(1),
            arrays: 0,
            space,
            ..self.value.kind
        })
    }

    /// What `pointer` leads to, at an `index`.
    fn pointed(pointer: Value, index: Value, tokens: Range<usize>, locator: (Address, Range<usize>)) -> Self {
        let kind = pointer.kind.element();
        let space = match kind.space {
            _ if kind.pointers > 0 || !pointer.kind.is_address() => Space::Private,
            // A private array stays in registers only while every index is known.
            Space::Private if pointer.kind.arrays > 0 && !index.is_known => Space::Local,
            space => space,
        };
        Self { value: pointer.with(index).cast(kind), place: Some(Place { space, tokens, locator: Some(locator) }) }
    }
}

impl Parser<'_> {
    pub(super) fn dereference(&mut self, star: usize) -> Result<Operand, Error> {
        let pointer = self.unary().map(|operand| self.touch(operand, true, false))?;
        let inner = star + 1..self.next;
        let locator = (Address::Vector { pointer: inner.clone(), index: None, width: 1 }, inner);
        Ok(Operand::pointed(pointer, Value::known(Type::default()), star..self.next, locator))
    }

    pub(super) fn postfix(&mut self, start: usize, mut operand: Operand) -> Result<Operand, Error> {
        loop {
            let at = self.next;
            operand = match self.peek() {
                "[" => {
                    // A row of an array is not fetched.
                    let (base, was_inside) =
                        (self.touch(operand, true, false), std::mem::replace(&mut self.is_in_subscript, true));
                    let index = self.bracketed()?;
                    self.is_in_subscript = was_inside;
                    let whole = start..self.next;
                    let address = Address::Of { object: whole.clone(), value: whole.clone() };
                    Operand::pointed(base, index, whole, (address, at + 1..self.next - 1))
                }
                "->" => {
                    let pointer = self.touch(operand, true, false);
                    let locator = (Address::Member { pointer: start..at, value: start..at }, start..at);
                    self.member(Operand::pointed(pointer, Value::known(Type::default()), start..at, locator))
                }
                "." => self.member(operand),
                "++" | "--" => {
                    self.next += 1;
                    self.step(at, operand).into()
                }
                _ => return Ok(operand),
            };
        }
    }

    fn member(&mut self, Operand { value, mut place }: Operand) -> Operand {
        let name = self.code.text(self.next + 1);
        self.next += 1 + usize::from(self.code.is(self.next + 1, clscope_preprocess::Kind::Word));
        let kind = match (value.kind.width, self.scopes.members.get(name)) {
            (1, Some(&member)) if member.pointers > 0 => member,
            (1, Some(&member)) => Type { space: place.as_ref().map_or(Space::Private, |place| place.space), ..member },
            (width, _) => {
                let lanes = name.strip_prefix(['s', 'S']).unwrap_or(name).len().clamp(1, 16) as u8;
                Type {
                    width: if matches!(name, "lo" | "hi" | "even" | "odd") {
                        width.div_ceil(2)
                    } else {
                        lanes.min(width)
                    },
                    ..value.kind
                }
            }
        };
        // A vector's lanes have no address, so a member goes by that of the whole, and by its own size.
        if let Some(place) = &mut place {
            place.tokens.end = self.next;
            if let Some((Address::Of { value, .. } | Address::Member { value, .. }, _)) = &mut place.locator {
                value.end = self.next;
            }
        }
        Operand { value: value.cast(kind), place }
    }

    /// Notes the access, if the operand is in memory.
    pub(super) fn touch(&mut self, Operand { value, place }: Operand, reads: bool, writes: bool) -> Value {
        let Some(Place { space, tokens, locator }) = place.filter(|_| value.kind.arrays == 0) else { return value };
        self.access(space, value.kind, tokens, locator, [reads, writes])
    }

    pub(super) fn access(
        &mut self,
        space: Space,
        kind: Type,
        tokens: Range<usize>,
        locator: Option<(Address, Range<usize>)>,
        [reads, writes]: [bool; 2],
    ) -> Value {
        let value = Value::of(
            Type { space: if kind.is_address() { kind.space } else { Space::Private }, ..kind },
            self.level(),
        );
        match space {
            Space::Private => {}
            Space::Local => {
                let words = kind.size().div_ceil(4) as f32 * (f32::from(reads) + f32::from(writes));
                self.charge(tokens.start, Class::Local, words, &value.cast(Type::default()));
            }
            Space::Global => {
                let site = locator.filter(|(_, wrapped)| !wrapped.is_empty() && self.is_repeatable(&tokens)).map(
                    |(address, wrapped)| {
                        let site = self.plan.add_site(self.latest_region);
                        self.edit(wrapped.start, Change::OpenAccess(site, address));
                        self.edit(wrapped.end, Change::CloseSite(site));
                        site
                    },
                );
                let (frame, region, text) =
                    (self.code.frame(tokens.start), self.latest_region, self.code.spelling(tokens));
                self.plan.accesses.push(Access { frame, region, text, reads, writes, bytes: kind.size(), site });
            }
        }
        value
    }

    /// Whether these tokens can be evaluated twice to the same effect, once any `++` after a name is left out.
    pub(super) fn is_repeatable(&self, tokens: &Range<usize>) -> bool {
        /// Keeps the copies of nested accesses from growing with the square of their depth.
        const LONGEST: usize = 400;
        let code = self.code;
        let has_effect = |at: usize| match code.text(at) {
            "++" | "--" => !code.is(at - 1, clscope_preprocess::Kind::Word),
            "{" => true,
            name if code.text(at + 1) == "(" && name.starts_with("atom") => true,
            name if code.text(at + 1) == "(" && self.counted.contains(name) => !self.pure.contains(name),
            text => code.is(at, clscope_preprocess::Kind::Punctuator) && is_assignment(text),
        };
        tokens.len() <= LONGEST && !tokens.clone().any(has_effect)
    }
}
