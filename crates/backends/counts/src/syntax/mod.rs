//! Reads preprocessed OpenCL C. The device has compiled it already, so no rule of the language is checked. But the counts
//! and the safety of experiments hang on every token, so what is not understood is refused, and never passed over.

mod builtins;
mod calls;
mod code;
mod declarations;
mod expressions;
mod functions;
mod items;
mod loops;
mod memory;
mod scopes;
mod statements;
mod types;

use std::ops::Range;
use std::sync::Arc;

use clscope_model::profile::Frame;
pub use code::Code;
use functions::Links;
use memory::Assigned;
use rustc_hash::FxHashSet;
use scopes::Scopes;
use statements::Jumps;
use types::Value;

use crate::flow::{Cell, Inputs, Step};
use crate::plan::{Change, Class, Edit, Function, Lengths, Operation, Part, PartId, PartKind, Plan, RegionId};

/// Statements and expressions may nest this deep. A chain of `else if` counts.
pub const MAX_DEPTH: usize = 1000;

#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    NoKernel,
    Unbalanced(Frame),
    TooDeep(Frame),
    /// With the token's text.
    Unexpected(Frame, String),
    /// With the construct's name.
    Unsupported(Frame, &'static str),
}

struct Parser<'a> {
    code: &'a Code<'a>,
    plan: &'a mut Plan,
    links: &'a mut Links,
    edits: Vec<Edit>,
    /// The functions that are counted, and so take the work-item's state.
    counted: &'a FxHashSet<Arc<str>>,
    /// Whether this is the program's only source.
    is_whole_program: bool,
    /// The counted functions that take no pointer, and so leave their caller's data alone.
    pure: FxHashSet<&'a str>,
    scopes: Scopes<'a>,
    next: usize,
    depth: usize,
    /// The current region; `None` after a jump, until the next statement begins another.
    region: Option<RegionId>,
    latest_region: RegionId,
    /// The function's entry, and then the bodies of the loops that are open.
    levels: Vec<RegionId>,
    function: OpenFunction,
    /// The flow of the innermost statement, or conditional operand, that is open.
    steps: Vec<Step>,
    /// What the assignment operator that comes next stores to.
    assigned: Option<Assigned>,
    /// The jumps out of statement expressions in the current statement.
    escapes: Jumps,
    /// The value of the latest expression statement, which is that of a statement expression that ends with it.
    latest_value: Value,
    is_in_subscript: bool,
    is_unevaluated: bool,
}

/// What is known of the function that is being read.
#[derive(Default)]
struct OpenFunction {
    is_kernel: bool,
    /// The cell of its result, and of the memory that the result may point to.
    result: Option<(Cell, Cell)>,
    /// The regions of its `return` statements; `None` once one may be left before it returns.
    returns: Option<Vec<RegionId>>,
    labels: usize,
}

/// Reads a program into a plan for this kernel, and each part's edits.
pub fn read(parts: &[Code<'_>], kernel: &str) -> Result<(Plan, Vec<Vec<Edit>>), Error> {
    parts.iter().try_for_each(Code::refuse_cxx)?;
    let items: Vec<_> = parts.iter().map(items::of).collect();
    let counted = items::reachable(parts, &items, kernel).ok_or(Error::NoKernel)?;
    let (mut plan, mut links, mut edits) = (Plan::default(), Links::default(), Vec::new());
    plan.functions.push(Function { name: kernel.into(), entry: 0 });
    for (code, items) in parts.iter().zip(&items) {
        let mut parser = Parser {
            code,
            plan: &mut plan,
            links: &mut links,
            edits: Vec::new(),
            counted: &counted,
            is_whole_program: parts.len() == 1,
            pure: FxHashSet::default(),
            scopes: Scopes::default(),
            next: 0,
            depth: 0,
            region: None,
            latest_region: 0,
            levels: Vec::new(),
            function: OpenFunction::default(),
            steps: Vec::new(),
            assigned: None,
            escapes: Jumps::default(),
            latest_value: Value::default(),
            is_in_subscript: false,
            is_unevaluated: false,
        };
        items.iter().try_for_each(|item| parser.item(item))?;
        edits.push(parser.edits);
    }
    links.resolve(&mut plan.flow);
    items::note_other_writers(parts, &items, &counted, &mut plan.flow);
    Ok((plan, edits))
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.code.text(self.next)
    }

    fn frame(&self) -> Frame {
        self.code.frame(self.next)
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_there = self.peek() == text;
        self.next += usize::from(is_there);
        is_there
    }

    fn unexpected(&self) -> Error {
        match self.peek() {
            "^" => Error::Unsupported(self.frame(), "a block"),
            _ if self.code.is_cxx => Error::Unsupported(self.frame(), code::CXX),
            text => Error::Unexpected(self.frame(), text.to_owned()),
        }
    }

    fn expect(&mut self, text: &str) -> Result<(), Error> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Fails unless all that comes before `end` has been read.
    fn expect_end(&self, end: usize) -> Result<(), Error> {
        if self.next == end { Ok(()) } else { Err(self.unexpected()) }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.depth == MAX_DEPTH {
            return Err(Error::TooDeep(self.frame()));
        }
        self.depth += 1;
        read(self).inspect(|_| self.depth -= 1)
    }

    /// Reads something, and returns its steps instead of adding them to the current ones.
    fn apart<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<(T, Vec<Step>), Error> {
        let outer = std::mem::take(&mut self.steps);
        read(self).map(|read| (read, std::mem::replace(&mut self.steps, outer)))
    }

    /// The number of the next source of a value, from which [`Parser::inputs_since`] counts.
    fn next_source(&self) -> usize {
        self.plan.flow.sources.len()
    }

    fn inputs_since(&self, first_source: usize) -> Inputs {
        first_source..self.next_source()
    }

    fn edit(&mut self, at: usize, change: Change) {
        self.edits.push(Edit { at, change });
    }

    /// Adds a part that has just been read, which began when the plan's lists had these lengths. Its switch goes around
    /// the `wrapped` tokens.
    fn add_part(&mut self, kind: PartKind, before: Lengths, wrapped: Range<usize>, text: String) -> Option<PartId> {
        let (part, &scope) = (self.plan.parts.len(), self.levels.last().filter(|_| !self.is_unevaluated)?);
        let is_loop = matches!(kind, PartKind::Loop { .. });
        self.edit(wrapped.start, if is_loop { Change::OpenLoop(part) } else { Change::OpenPart(part) });
        self.edit(wrapped.end, Change::ClosePart(part));
        let (first, last) = (self.code.frame(wrapped.start), self.code.frame(wrapped.end - 1));
        // A macro's arguments keep their own lines, and so may seem to come after its end.
        let last = if last.file == first.file { last.max(first) } else { first };
        let (region, contents) = (self.latest_region, before..self.plan.lengths());
        self.plan.parts.push(Part { kind, first, last, region, scope, contents, text });
        Some(part)
    }

    /// The loop depth of a value that may change each time that the code here runs.
    fn level(&self) -> usize {
        self.levels.len().saturating_sub(1)
    }

    /// Notes work that the token `at` stands for, and that yields `value`.
    fn charge(&mut self, at: usize, class: Class, amount: f32, value: &Value) {
        let is_work = !value.is_known && !self.is_unevaluated;
        if let Some(&hoisted_to) = self.levels.get(value.level.min(self.level())).filter(|_| is_work) {
            let (frame, region, number, width) =
                (self.code.frame(at), self.latest_region, value.kind.arithmetic(), value.kind.lanes());
            self.plan.operations.push(Operation { frame, region, hoisted_to, class, number, width, amount });
        }
    }
}
