//! Reads preprocessed OpenCL C. The device has compiled it already, so nothing is checked.
//!
//! Statements must be understood exactly, since the counts hang on them. Types and expressions serve only the sampled
//! patterns and the estimate, so whatever is not understood there is passed over.

mod builtins;
mod code;
mod declarations;
mod expressions;
mod items;
mod loops;
mod memory;
mod scopes;
mod statements;
mod types;

use std::sync::Arc;

use clscope_model::profile::Frame;
pub use code::Code;
use items::Item;
use rustc_hash::FxHashSet;
use scopes::Scopes;

use crate::plan::{Change, Class, Edit, Function, Operation, Plan, Region, RegionId};
use types::Value;

/// Statements and expressions may nest this deep. A chain of `else if` counts.
pub const MAX_DEPTH: usize = 1000;

#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    NoKernel,
    Unbalanced(Frame),
    TooDeep(Frame),
    Unexpected(Frame),
}

struct Parser<'a> {
    code: &'a Code<'a>,
    plan: &'a mut Plan,
    edits: Vec<Edit>,
    /// The functions that are counted, and so take the work-item's state.
    counted: &'a FxHashSet<Arc<str>>,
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
    is_in_kernel: bool,
    is_in_subscript: bool,
}

/// Reads a program into a plan for this kernel, and each part's edits.
pub fn read(parts: &[Code<'_>], kernel: &str) -> Result<(Plan, Vec<Vec<Edit>>), Error> {
    let items: Vec<_> = parts.iter().map(items::of).collect();
    let counted = items::reachable(parts, &items, kernel).ok_or(Error::NoKernel)?;
    let (mut plan, mut edits) = (Plan::default(), Vec::new());
    plan.functions.push(Function { name: kernel.into(), entry: 0 });
    for (code, items) in parts.iter().zip(&items) {
        let mut parser = Parser {
            code,
            plan: &mut plan,
            edits: Vec::new(),
            counted: &counted,
            pure: FxHashSet::default(),
            scopes: Scopes::default(),
            next: 0,
            depth: 0,
            region: None,
            latest_region: 0,
            levels: Vec::new(),
            is_in_kernel: false,
            is_in_subscript: false,
        };
        for item in items {
            parser.item(item, kernel, parts.len() == 1)?;
        }
        edits.push(parser.edits);
    }
    Ok((plan, edits))
}

impl<'a> Parser<'a> {
    fn item(&mut self, item: &Item, kernel: &str, is_whole_program: bool) -> Result<(), Error> {
        let Some(open) = item.parameters else { return self.file_scope_declaration(item.tokens.clone()) };
        let (name, close) = (self.code.text(open - 1), self.code.partner(open));
        if !self.counted.contains(name) {
            // Compilers need not spend time on it.
            self.edits.extend(item.body.map(|_| Edit { at: item.tokens.start, change: Change::Omit(item.tokens.end) }));
            return Ok(());
        }
        self.is_in_kernel = name == kernel;
        self.next = item.tokens.start;
        let returned = self.specifiers().unwrap_or_default();
        self.scopes.declare(name, Value::of(returned, 0));

        // A kernel that another calls becomes a plain function. One that has grown may no longer be inlined.
        let mut at = item.tokens.start;
        while at < item.body.unwrap_or(item.tokens.end) {
            let end = if at == open { close + 1 } else { self.code.after_attribute(at).unwrap_or(at + 1) };
            let is_kernels = |at| items::is_only_for_kernels(self.code.text(at));
            let is_inline = is_whole_program && self.code.text(at).trim_matches('_') == "inline";
            if at != open && (is_inline || !self.is_in_kernel && (at..end).any(is_kernels)) {
                self.edit(at, Change::Omit(end));
            }
            at = end;
        }
        let is_first = close == open + 1 || close == open + 2 && self.code.text(open + 1) == "void";
        if is_first {
            self.edit(open + 1, Change::Omit(close));
        }
        self.edit(
            close,
            if self.is_in_kernel { Change::KernelParameter { is_first } } else { Change::Parameter { is_first } },
        );
        item.body.map_or(Ok(()), |body| self.function(open, body))
    }

    fn function(&mut self, parameters: usize, body: usize) -> Result<(), Error> {
        let (name, entry) = (self.code.tokens[parameters - 1].text.clone(), self.plan.regions.len());
        let function = if self.is_in_kernel { 0 } else { self.plan.functions.len() };
        self.plan.functions.extend((!self.is_in_kernel).then_some(Function { name, entry }));
        self.plan.functions[function].entry = entry;
        self.plan.regions.push(Region { function, parent: None, arm: None });
        self.plan.statements.push((self.code.frame(parameters - 1), entry));
        (self.region, self.latest_region, self.levels) = (Some(entry), entry, vec![entry]);

        let outer = self.scopes.open();
        if !self.parameters(parameters) {
            self.pure.insert(self.code.text(parameters - 1));
        }
        if self.is_in_kernel {
            self.edit(body + 1, Change::BeginKernel);
        }
        self.edit(body + 1, Change::Count(entry));
        self.next = body;
        self.block()?;
        if self.is_in_kernel {
            self.edit(self.code.partner(body), Change::EndKernel);
        }
        self.scopes.close(outer);
        Ok(())
    }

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

    fn expect(&mut self, text: &str) -> Result<(), Error> {
        if self.eat(text) { Ok(()) } else { Err(Error::Unexpected(self.frame())) }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.depth == MAX_DEPTH {
            return Err(Error::TooDeep(self.frame()));
        }
        self.depth += 1;
        read(self).inspect(|_| self.depth -= 1)
    }

    fn edit(&mut self, at: usize, change: Change) {
        self.edits.push(Edit { at, change });
    }

    /// The loop depth of a value that may change each time that the code here runs.
    fn level(&self) -> usize {
        self.levels.len().saturating_sub(1)
    }

    /// Notes work that the token `at` stands for, and that yields `value`.
    fn charge(&mut self, at: usize, class: Class, amount: f32, value: &Value) {
        if let Some(&hoisted_to) = self.levels.get(value.level.min(self.level())).filter(|_| !value.is_known) {
            let (frame, region, number, width) =
                (self.code.frame(at), self.latest_region, value.kind.arithmetic(), value.kind.lanes());
            self.plan.operations.push(Operation { frame, region, hoisted_to, class, number, width, amount });
        }
    }
}
