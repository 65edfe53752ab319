//! Loops, and which values change in them.

use std::ops::Range;

use super::expressions::is_assignment;
use super::statements::Jumps;
use super::types::Value;
use super::{Error, Parser};
use crate::plan::{Change, Class, Loop, RegionId};

/// The cost of a loop's test and jump, which compilers spread over a few iterations where they can.
const OVERHEAD: f32 = 1.0;

impl Parser<'_> {
    /// Reads a loop. `start` is before any attributes.
    pub(super) fn repetition(&mut self, start: usize, before: RegionId) -> Result<Jumps, Error> {
        let (keyword, index, outer) = (self.next, self.plan.loops.len(), self.scopes.open());
        let body = self.new_region(before, None);
        self.plan.loops.push(Loop { frame: self.frame(), before, body, site: None });
        self.plan.statements.push((self.frame(), body));
        self.edit(start, Change::EnterLoop(index));

        let jumps = if self.eat("do") {
            self.enter(body, self.next..self.end_of_statement(self.next));
            let jumps = self.governed(body)?;
            self.latest_region = body;
            let end = self.header()?;
            self.loop_condition(index, end)?;
            self.next = end + 1;
            self.expect(";").map(|()| jumps)?
        } else {
            self.tested_first(keyword, index)?
        };
        self.levels.pop();
        self.scopes.close(outer);
        Ok(self.resume(before, Jumps { breaks: false, continues: false, ..jumps }))
    }

    fn tested_first(&mut self, keyword: usize, index: usize) -> Result<Jumps, Error> {
        let (body, end) = (self.plan.loops[index].body, self.header()?);
        let is_for = self.code.text(keyword) == "for";
        if is_for {
            self.initialization()?;
        }
        let end_of_condition = self.code.find(self.next, &[";"]);
        self.enter(body, end + 1..self.end_of_statement(end + 1));
        self.note_changes(self.next..end_of_condition, false);
        // With a known start and a known bound it will be unrolled, and then each value of its counter is known.
        self.note_changes(end_of_condition..end, true);
        let is_unrolled = self.loop_condition(index, end_of_condition)? || self.code.is_to_be_unrolled(keyword);
        self.note_changes(end_of_condition..end, is_unrolled);
        if self.eat(";") {
            let operations = self.plan.operations.len();
            self.expressions_until(end)?;
            self.note_changes(end_of_condition..end, is_unrolled);
            self.plan.operations[operations..].iter_mut().for_each(|step| step.amount *= 0.5);
        }
        self.charge(
            keyword,
            Class::Arithmetic,
            OVERHEAD,
            &Value { is_known: is_unrolled, ..Value::of(Default::default(), self.level()) },
        );
        self.next = end + 1;
        self.governed(body)
    }

    /// Reads a `for` loop's first clause. A counter that is set there to a known value is known, even if it was
    /// declared earlier.
    fn initialization(&mut self) -> Result<(), Error> {
        let (name, is_set) =
            (self.peek(), self.code.text(self.next + 1) == "=" && self.code.text(self.next + 3) == ";");
        let is_known = is_set && self.code.is(self.next + 2, clscope_preprocess::Kind::Number);
        self.simple()?;
        self.scopes.value(name).filter(|_| is_known).into_iter().for_each(|counter| counter.is_known = true);
        Ok(())
    }

    /// Reads a loop's condition, and returns whether the compiler knows it.
    fn loop_condition(&mut self, index: usize, end: usize) -> Result<bool, Error> {
        if self.next >= end {
            return Ok(false);
        }
        let (value, site) = self.condition(end)?;
        // It is tested even if the body never runs.
        self.plan.sites[site] = self.plan.loops[index].before;
        self.plan.loops[index].site = Some(site);
        Ok(value.is_known)
    }

    fn enter(&mut self, body: RegionId, tokens: Range<usize>) {
        self.levels.push(body);
        self.latest_region = body;
        self.note_changes(tokens, false);
    }

    /// Notes that whatever these tokens may assign to changes in the innermost loop.
    fn note_changes(&mut self, tokens: Range<usize>, stays_known: bool) {
        let level = self.level();
        for at in tokens {
            let (before, after) = (self.code.text(at.wrapping_sub(1)), self.code.text(at + 1));
            let is_changed = is_assignment(after) || [before, after].iter().any(|text| matches!(*text, "++" | "--"));
            let is_declared = || self.code.is(at.wrapping_sub(1), clscope_preprocess::Kind::Word) && before != "else";
            if is_changed
                && !is_declared()
                && let Some(value) = self.scopes.value(self.code.text(at))
            {
                (value.level, value.is_known) = (level, value.is_known && stays_known);
            }
        }
    }

    /// Where a statement ends. It is right for a block or a simple statement, under any number of headers, which is
    /// enough to look for changes in.
    fn end_of_statement(&self, at: usize) -> usize {
        self.code.after(self.code.find(at, &[";", "{"]))
    }
}
