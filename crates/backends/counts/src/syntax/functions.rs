//! Functions' definitions and prototypes, each of which gets the work-item's state as one more parameter.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::items::{self, Item};
use super::scopes::Signature;
use super::types::{Space, Type, Value};
use super::{Error, OpenFunction, Parser};
use crate::flow::{Body, BufferParameter, Cell, Flow};
use crate::plan::{Balance, Change, Function, Region};

/// The pointers that pass between functions. A call may come before its function's definition, or in another source.
#[derive(Default)]
pub struct Links {
    /// For each function's name and parameter's place, all the memory that is given or taken there.
    parameters: FxHashMap<(Arc<str>, usize), Vec<Value>>,
    /// For each function's name, the memory that its result points to.
    results: FxHashMap<Arc<str>, Cell>,
    /// The functions that have been seen to reach a barrier.
    pub with_barriers: FxHashSet<Arc<str>>,
    /// The variables that all sources share.
    pub externals: FxHashMap<Arc<str>, Cell>,
}

impl Links {
    pub fn pass(&mut self, function: &Arc<str>, place: usize, value: Value) {
        self.parameters.entry((function.clone(), place)).or_default().push(value);
    }

    pub fn result(&mut self, function: &Arc<str>, flow: &mut Flow) -> Cell {
        *self.results.entry(function.clone()).or_insert_with(|| flow.cells.variable().pointee())
    }

    pub fn resolve(self, flow: &mut Flow) {
        for values in self.parameters.values() {
            let mut pointers = values.iter().filter(|value| value.root.is_some());
            let first = pointers.next();
            first.into_iter().for_each(|first| pointers.by_ref().for_each(|other| first.alias(other, &mut flow.cells)));
        }
    }
}

/// A parameter's name, unless it has none, and its type.
type Parameter = (Option<usize>, Type);

impl<'a> Parser<'a> {
    pub(super) fn item(&mut self, item: &Item) -> Result<(), Error> {
        self.next = item.tokens.start;
        self.levels.clear();
        let Some((open, body)) = item.parameters.zip(item.body) else { return self.file_scope_declaration() };
        if !self.counted.contains(self.code.text(open - 1)) {
            // Compilers need not spend time on it.
            self.edit(item.tokens.start, Change::Omit(item.tokens.end));
            return Ok(());
        }
        let base = self.specifiers()?.unwrap_or_default();
        let (_, result) = self.declarator(base)?;
        self.expect_end(open)?;
        let parameters = self.prototype(item.tokens.start..body, result)?;
        self.expect_end(body)?;
        self.definition(open - 1, &parameters)
    }

    /// Reads a list of parameters and the attributes after it. `header` is the whole declaration.
    pub(super) fn prototype(&mut self, header: Range<usize>, result: Type) -> Result<Vec<Parameter>, Error> {
        let (open, name, close) = (self.next, self.code.text(self.next - 1), self.code.partner(self.next));
        let is_empty = close == open + 1 || close == open + 2 && self.code.text(open + 1) == "void";
        let parameters = if is_empty { Vec::new() } else { self.parameters(close)? };
        self.next = close + 1;
        self.skip_attributes();
        let kinds = parameters.iter().map(|&(_, kind)| kind).collect();
        self.scopes.signatures.entry(name).or_default().push(Signature { result, parameters: kinds });
        if !self.counted.contains(name) {
            return Ok(parameters);
        }

        let (is_kernel, is_first) = (name == &*self.plan.functions[0].name, is_empty);
        if is_kernel {
            self.edit(header.start, Change::KernelAttributes);
        }
        self.drop_promises(header.start..open, is_kernel);
        self.drop_promises(close + 1..header.end, is_kernel);
        if is_first {
            self.edit(open + 1, Change::Omit(close));
        }
        self.edit(close, if is_kernel { Change::KernelParameter { is_first } } else { Change::Parameter { is_first } });
        Ok(parameters)
    }

    /// Leaves out what is no longer true of a function. A kernel that another calls becomes a plain function. One that
    /// has grown may no longer be inlined. And one that counts is not pure: the compiler would drop its counts.
    fn drop_promises(&mut self, tokens: Range<usize>, is_kernel: bool) {
        let (code, mut at) = (self.code, tokens.start);
        while at < tokens.end {
            let end = code.after_attribute(at).unwrap_or(code.after(at));
            let is_kernels = |at| items::is_only_for_kernels(code.text(at));
            let is_inline = self.is_whole_program && code.text(at).trim_matches('_') == "inline";
            if is_inline || !is_kernel && (at..end).any(is_kernels) {
                self.edit(at, Change::Omit(end));
            } else {
                let promises = (at + 1..end).filter(|&at| matches!(code.text(at).trim_matches('_'), "pure" | "const"));
                promises.for_each(|at| self.edit(at, Change::Omit(at + 1)));
            }
            at = end;
        }
    }

    fn parameters(&mut self, close: usize) -> Result<Vec<Parameter>, Error> {
        let mut parameters = Vec::new();
        while self.next < close {
            self.next += 1;
            if !self.eat("...") {
                let base = self.specifiers()?.ok_or_else(|| self.unexpected())?;
                let (name, kind) = self.declarator(base)?;
                // One that is written as an array is a pointer.
                let pointers = kind.pointers.saturating_add(u8::from(kind.arrays == 1));
                parameters
                    .push((name, Type { arrays: if kind.arrays > 1 { kind.arrays } else { 0 }, pointers, ..kind }));
            }
            self.expect_end(self.code.find(self.next, &[","]))?;
        }
        Ok(parameters)
    }

    /// Reads the body of the function whose name is at `name_at`.
    fn definition(&mut self, name_at: usize, parameters: &[Parameter]) -> Result<(), Error> {
        let (name, frame) = (self.code.tokens[name_at].text.clone(), self.code.frame(name_at));
        let (is_kernel, entry) = (name == self.plan.functions[0].name, self.plan.regions.len());
        let function = if is_kernel { 0 } else { self.plan.functions.len() };
        self.plan.functions.extend((!is_kernel).then(|| Function { name: name.clone(), entry }));
        self.plan.functions[function].entry = entry;
        self.plan.regions.push(Region { function, parent: None, arm: None });
        self.plan.statements.push(self.code.statement(name_at, entry));
        (self.region, self.latest_region, self.levels) = (Some(entry), entry, vec![entry]);

        let (result, pointed_to) = (self.plan.flow.cells.variable(), self.links.result(&name, &mut self.plan.flow));
        self.function =
            OpenFunction { is_kernel, result: Some((result, pointed_to)), returns: Some(Vec::new()), labels: 0 };
        let outer = self.scopes.open();
        let cells = Vec::from_iter(parameters.iter().enumerate().map(|(place, it)| self.parameter(&name, place, it)));
        if !parameters.iter().any(|&(_, kind)| kind.is_address() || self.scopes.holds_pointers(kind)) {
            self.pure.insert(self.code.text(name_at));
        }

        let (first, close) = (self.next + 1, self.code.partner(self.next));
        if is_kernel {
            self.edit(first, Change::BeginKernel);
        }
        self.edit(first, Change::Count(entry));
        let barriers = self.plan.barriers;
        let (_, steps) = self.apart(Self::block)?;
        self.links.with_barriers.extend((self.plan.barriers > barriers).then(|| name.clone()));
        self.next = close;
        let end = self.current_region();
        if is_kernel {
            self.edit(close, Change::EndKernel);
        }
        self.scopes.close(outer);

        let leaving = self.function.returns.take().map(|returns| [returns, vec![end]].concat());
        self.plan.balances.extend(leaving.map(|leaving| Balance { frame, entering: vec![entry], leaving }));
        let body = Body { frame, parameters: cells, result, steps, has_goto: self.function.labels > 0 };
        self.plan.flow.bodies.entry(name).or_default().push(body);
        Ok(())
    }

    fn parameter(&mut self, function: &Arc<str>, place: usize, &(name, kind): &Parameter) -> Cell {
        let cell = self.plan.flow.cells.variable();
        let Some(name) = name else { return cell };
        let value = self.declare(name, cell, Value::of(kind, 0));
        if kind.is_address() || self.scopes.holds_pointers(kind) {
            self.links.pass(function, place, value);
        }
        if self.function.is_kernel && kind.is_address() && kind.space == Space::Global {
            let name = self.code.tokens[name].text.clone();
            self.plan.flow.buffers.push(BufferParameter { argument: place, name, memory: cell.pointee() });
        }
        cell
    }
}
