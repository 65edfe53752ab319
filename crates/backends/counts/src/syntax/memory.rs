//! Variables, subscripts, members and dereferences: the expressions that name a place.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use clscope_preprocess::Kind;

use super::expressions::is_assignment;
use super::scopes::{Member, Variable};
use super::types::{Shape, Space, Type, Value};
use super::{Error, Parser};
use crate::flow::{Cell, Element, Inputs, Location, Source, Step};
use crate::plan::{Access, Address, Change, Class, PartKind, Target};

/// Keeps the copies of nested expressions from growing with the square of their depth.
const LONGEST_COPIED: usize = 400;

/// An expression's value, which may not have been fetched yet.
pub(super) struct Operand {
    pub value: Value,
    place: Option<Place>,
}

pub(super) struct Place {
    pub space: Space,
    /// The whole expression.
    pub tokens: Range<usize>,
    pub location: Location,
    /// How to find the expression's address, and a part of it that is evaluated first and can be wrapped.
    pub locator: Option<(Address, Range<usize>)>,
    /// How to move the access elsewhere.
    pub target: Option<Target>,
    /// The first source of its address, if that is worked out.
    pub first_source: Option<usize>,
    /// Whether it is a constant distance from a variable's address, as `*result` and `sums[0]` are.
    pub has_fixed_offset: bool,
    /// If it is some lanes of a vector, the size of that.
    pub vector_bytes: Option<u64>,
    /// The variable, if it is that or a part of it.
    pub variable: Option<usize>,
    /// Whether it is a member, or some lanes, of something.
    pub is_part: bool,
}

/// The left side of an assignment.
pub(super) struct Assigned {
    location: Location,
    is_whole_variable: bool,
    variable: Option<usize>,
    value: Value,
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self { value, place: None }
    }
}

impl Operand {
    pub fn variable(Variable { value, cell, .. }: Variable, at: usize) -> Self {
        let is_shared = value.kind.space == Space::Local && !value.kind.is_address();
        let space = if is_shared { Space::Local } else { Space::Private };
        Self { value, place: Some(Place { variable: Some(at), ..Place::new(space, at..at + 1, cell) }) }
    }

    /// The same operand, with the brackets around it.
    pub fn within(mut self, brackets: Range<usize>) -> Self {
        if let Some(place) = &mut self.place {
            if let Some((Address::Of { value, .. } | Address::Member { value, .. }, _)) = &mut place.locator {
                value.clone_from(&brackets);
            }
            place.tokens = brackets;
        }
        self
    }
}

impl Place {
    fn is_whole_variable(&self) -> bool {
        self.variable.is_some() && !self.is_part
    }

    pub fn new(space: Space, tokens: Range<usize>, cell: Cell) -> Self {
        let (locator, target, first_source, has_fixed_offset, vector_bytes, variable, is_part) = Default::default();
        Self {
            space,
            tokens,
            location: cell.into(),
            locator,
            target,
            first_source,
            has_fixed_offset,
            vector_bytes,
            variable,
            is_part,
        }
    }
}

impl Parser<'_> {
    /// The memory that a pointer points to.
    pub(super) fn memory_of(&mut self, pointer: &Value) -> Cell {
        if !pointer.is_known && (pointer.root.is_none() || !pointer.kind.is_address()) {
            self.lose_track();
        }
        pointer.root.unwrap_or_else(|| self.plan.flow.cells.variable().pointee())
    }

    pub(super) fn lose_track(&mut self) {
        let frame = self.code.frame(self.next - 1);
        self.plan.flow.untraceable = self.plan.flow.untraceable.or(Some(frame).filter(|_| !self.is_unevaluated));
    }

    /// Notes that `target` is given whatever pointers `source` is or holds.
    pub(super) fn copy_pointers(&mut self, target: &Value, source: &Value) {
        if self.scopes.holds_pointers(target.kind) || target.kind.is_address() && source.kind.is_address() {
            target.alias(source, &mut self.plan.flow.cells);
        }
    }

    /// Notes that a pointer to this place is made, and returns its memory.
    fn expose(&mut self, Place { location, .. }: &Place, value: &Value) -> Cell {
        let cells = &mut self.plan.flow.cells;
        let held = value.root.filter(|_| self.scopes.holds_pointers(value.kind) || value.kind.is_address());
        cells.unite(location.cell, held.unwrap_or(location.cell));
        cells.traits_mut(location.cell).is_punned |= location.member.is_some();
        location.cell
    }

    pub(super) fn address_of(&mut self, Operand { value, place }: Operand) -> Value {
        let space = place.as_ref().map_or(value.kind.space, |place| place.space);
        let root = place.map(|place| self.expose(&place, &value)).or(value.root);
        let kind = Type { pointers: value.kind.pointers.saturating_add(1), arrays: 0, space, ..value.kind };
        Value { root, ..value.cast(kind) }
    }

    /// What `pointer` leads to, at an `index`.
    fn pointed(&mut self, pointer: Value, index: Value, place: Pointed) -> Operand {
        let (kind, memory) = (pointer.kind.element(), self.memory_of(&pointer));
        let space = match kind.space {
            _ if kind.pointers > 0 || !pointer.kind.is_address() => Space::Private,
            // A private array stays in registers only while every index is known.
            Space::Private if pointer.kind.arrays > 0 && !index.is_known => Space::Local,
            space => space,
        };
        let has_fixed_offset = index.is_known && self.next_source() <= place.first_source + 1;
        let place = Place {
            locator: Some(place.locator),
            target: Some(Target::Object(place.tokens.clone())),
            first_source: Some(place.first_source),
            has_fixed_offset,
            ..Place::new(space, place.tokens, memory)
        };
        Operand { value: Value { root: Some(memory), ..pointer.with(index).cast(kind) }, place: Some(place) }
    }

    pub(super) fn dereference(&mut self, star: usize) -> Result<Operand, Error> {
        let first_source = self.next_source();
        let pointer = self.unary().map(|operand| self.touch(operand, true, false))?;
        let inner = star + 1..self.next;
        let locator = (Address::Vector { pointer: inner.clone(), index: None, width: 1 }, inner);
        let place = Pointed { tokens: star..self.next, locator, first_source };
        Ok(self.pointed(pointer, Value::known(Type::default()), place))
    }

    /// Reads what follows an operand, which began at the token `start` and the source `first_source`.
    pub(super) fn postfix(
        &mut self,
        start: usize,
        first_source: usize,
        mut operand: Operand,
    ) -> Result<Operand, Error> {
        loop {
            let at = self.next;
            operand = match self.peek() {
                "[" => self.subscript(start, first_source, operand)?,
                "->" => {
                    let pointer = self.touch(operand, true, false);
                    let locator = (Address::Member { pointer: start..at, value: start..at }, start..at);
                    let place = Pointed { tokens: start..at, locator, first_source };
                    let mut pointed = self.pointed(pointer, Value::known(Type::default()), place);
                    pointed.place.iter_mut().for_each(|place| place.target = None);
                    self.member(pointed)?
                }
                "." => self.member(operand)?,
                "++" | "--" => {
                    self.next += 1;
                    self.step(at, first_source, operand).into()
                }
                "(" => return Err(Error::Unsupported(self.frame(), "a call of something other than a name")),
                _ => return Ok(operand),
            };
        }
    }

    fn subscript(&mut self, start: usize, first_source: usize, operand: Operand) -> Result<Operand, Error> {
        let (open, kind) = (self.next, operand.value.kind);
        let index = |parser: &mut Self| {
            let was_inside = std::mem::replace(&mut parser.is_in_subscript, true);
            parser.bracketed().inspect(|_| parser.is_in_subscript = was_inside)
        };
        if !kind.is_address() && kind.width > 1 {
            let mut lane = self.narrowed(operand, kind.element(), self.code.after(open));
            if !index(self)?.is_known {
                lane.place
                    .iter_mut()
                    .for_each(|it| (it.first_source, it.has_fixed_offset) = (Some(first_source), false));
            }
            return Ok(lane);
        }
        // A row of an array is not fetched.
        let base = self.touch(operand, true, false);
        let (index, whole) = (index(self)?, start..self.next);
        let locator = (Address::Of { object: whole.clone(), value: whole.clone() }, open + 1..self.next - 1);
        let (pointer, index) = if index.kind.is_address() { (index, base) } else { (base, index) };
        Ok(self.pointed(pointer, index, Pointed { tokens: whole, locator, first_source }))
    }

    /// A part of an operand, whose tokens end at `end`. A vector's lanes have no address, so it goes by that of the
    /// whole, and by its own size.
    fn narrowed(&self, Operand { value, mut place }: Operand, kind: Type, end: usize) -> Operand {
        if let Some(place) = &mut place {
            (place.tokens.end, place.is_part) = (end, true);
            place.vector_bytes = place.vector_bytes.or((value.kind.shape == Shape::Number).then(|| value.kind.size()));
            if let Some((Address::Of { value, .. } | Address::Member { value, .. }, _)) = &mut place.locator {
                value.end = end;
            }
        }
        Operand { value: value.cast(kind), place }
    }

    fn member(&mut self, operand: Operand) -> Result<Operand, Error> {
        self.next += 1;
        let (name, whole) = (self.peek(), operand.value.kind);
        if !self.code.is(self.next, Kind::Word) {
            return Err(self.unexpected());
        }
        self.next += 1;
        let Shape::Structure(structure) = whole.shape else {
            let width = match name {
                "lo" | "hi" | "even" | "odd" => whole.width.div_ceil(2),
                _ => (name.strip_prefix(['s', 'S']).unwrap_or(name).len().clamp(1, 16) as u8).min(whole.width),
            };
            return Ok(self.narrowed(operand, Type { width, ..whole }, self.next));
        };
        // An overloaded function's result may be another structure than it was taken for.
        let known = self.scopes.structures[structure as usize].members.get(name).copied();
        let Member { kind, number } = known.unwrap_or(Member { kind: Type::default(), number: None });
        let space = operand.place.as_ref().map_or(Space::Private, |place| place.space);
        let mut member =
            self.narrowed(operand, if kind.pointers > 0 { kind } else { Type { space, ..kind } }, self.next);
        if let Some(place) = &mut member.place {
            if kind.arrays > 0 {
                place.location.member = number;
                member.value.root = Some(self.expose(place, &member.value));
            }
            place.location.member = place.location.member.or(number);
            place.target = Some(Target::Object(place.tokens.clone()));
        }
        Ok(member)
    }

    /// Notes the access, if the operand is a place.
    pub(super) fn touch(&mut self, Operand { value, place }: Operand, reads: bool, writes: bool) -> Value {
        // An array's name is an address. One that a pointer to rows holds can be assigned, and so is read.
        let Some(place) = place.filter(|place| value.kind.arrays == 0 || place.is_whole_variable()) else {
            return value;
        };
        let (location, variable, is_whole_variable) = (place.location, place.variable, place.is_whole_variable());
        self.assigned = writes.then_some(Assigned { location, is_whole_variable, variable, value });
        let is_in_register = place.space == Space::Private && variable.is_some();
        let fetched = self.access(place, value, [reads, writes]);
        if is_in_register { value } else { fetched }
    }

    /// Completes an assignment, whose value was worked out from the sources since `first_source`.
    pub(super) fn store(&mut self, to: Option<Assigned>, first_source: usize, stored: &Value) {
        let Some(Assigned { location, is_whole_variable, variable, value }) = to else { return self.lose_track() };
        let inputs = self.inputs_since(first_source);
        self.steps.push(Step::Store { to: location, replaces: is_whole_variable, inputs });
        self.plan.flow.cells.traits_mut(location.cell).is_written = true;
        self.copy_pointers(&value, stored);
        let (at, name) = (self.next, variable.map(|at| self.code.text(at)));
        name.and_then(|name| self.scopes.variable(name)).into_iter().for_each(|variable| variable.assigned_at = at);
    }

    /// Notes a write to memory by a built-in function.
    pub(super) fn write(&mut self, to: Location, inputs: Inputs) {
        self.plan.flow.cells.traits_mut(to.cell).is_written = true;
        self.steps.push(Step::Store { to, replaces: false, inputs });
    }

    pub(super) fn access(&mut self, place: Place, value: Value, [reads, writes]: [bool; 2]) -> Value {
        let (kind, frame) = (value.kind, self.code.frame(place.tokens.start));
        if let Some(first_source) = place.first_source {
            let (inputs, element) = (self.inputs_since(first_source), self.element(&place.tokens));
            let fixed_in = place.has_fixed_offset.then_some(place.location.cell);
            self.steps.push(Step::Reach { frame, inputs, element, fixed_in });
        }
        self.plan.flow.sources.extend(reads.then_some(Source::Read(place.location)));

        let space = if kind.is_address() { kind.space } else { Space::Private };
        let fetched = Value { root: value.root, ..Value::of(Type { space, ..kind }, self.level()) };
        match place.space {
            Space::Private => {}
            Space::Local => {
                let words = kind.size().div_ceil(4) as f32 * (f32::from(reads) + f32::from(writes));
                self.charge(place.tokens.start, Class::Local, words, &fetched.cast(Type::default()));
            }
            _ if self.is_unevaluated => {}
            Space::Global | Space::Constant => self.global_access(place, kind, [reads, writes]),
        }
        fetched
    }

    fn global_access(&mut self, place: Place, kind: Type, [reads, writes]: [bool; 2]) {
        let Place { space, tokens, location, locator, target, vector_bytes, .. } = place;
        let locator = locator.filter(|(_, wrapped)| !wrapped.is_empty() && self.is_repeatable(&tokens));
        let site = locator.map(|(address, wrapped)| {
            let site = self.plan.add_site(self.latest_region);
            self.edit(wrapped.start, Change::OpenAccess(site, address));
            self.edit(wrapped.end, Change::CloseAccess(site));
            site
        });
        let (frame, region, text) = (self.code.frame(tokens.start), self.latest_region, self.code.spelling(tokens));
        let before = self.plan.lengths();
        self.plan.accesses.push(Access { frame, region, text: text.clone(), reads, writes, bytes: kind.size(), site });

        let Some(target) = target.filter(|_| space == Space::Global && site.is_some()) else { return };
        let (Target::Object(wrapped) | Target::Vector { pointer: wrapped, .. }) = &target;
        let (wrapped, memory) = (wrapped.clone(), location.cell);
        if let Some(part) = self.add_part(PartKind::Access { memory, target, vector_bytes }, before, wrapped, text) {
            self.plan.flow.sources.extend(reads.then_some(Source::Part(part)));
            self.steps.extend(writes.then_some(Step::Alter(part, memory)));
        }
    }

    /// A name for the address that these tokens reach, if they have no effects.
    fn element(&mut self, tokens: &Range<usize>) -> Option<Element> {
        let (code, mut hasher, mut assigned_at) = (self.code, DefaultHasher::new(), 0);
        if !self.has_no_effects(tokens) {
            return None;
        }
        for text in tokens.clone().map(|at| code.text(at)) {
            let variable = self.scopes.variable(text).map(|variable| (variable.cell, variable.assigned_at));
            assigned_at = variable.map_or(0, |(_, at)| at).max(assigned_at);
            (text, variable).hash(&mut hasher);
        }
        Some(Element { spelling: hasher.finish(), assigned_at })
    }

    /// Whether these tokens can be written a second time.
    pub(super) fn is_copyable(&self, tokens: &Range<usize>) -> bool {
        tokens.len() <= LONGEST_COPIED && tokens.clone().all(|at| self.code.text(at) != "{")
    }

    pub(super) fn has_no_effects(&self, tokens: &Range<usize>) -> bool {
        self.is_repeatable(tokens) && !tokens.clone().any(|at| matches!(self.code.text(at), "++" | "--"))
    }

    /// Whether these tokens can be evaluated twice to the same effect, once any `++` after a name is left out.
    pub(super) fn is_repeatable(&self, tokens: &Range<usize>) -> bool {
        let code = self.code;
        let has_effect = |at: usize| match code.text(at) {
            "++" | "--" => !code.is(at - 1, Kind::Word),
            name if code.text(at + 1) == "(" && name.starts_with("atom") => true,
            name if code.text(at + 1) == "(" && self.counted.contains(name) => !self.pure.contains(name),
            text => code.is(at, Kind::Punctuator) && is_assignment(text),
        };
        self.is_copyable(tokens) && !tokens.clone().any(has_effect)
    }
}

/// An expression that follows a pointer.
struct Pointed {
    tokens: Range<usize>,
    locator: (Address, Range<usize>),
    first_source: usize,
}
