//! Loops, and which values change in them.

use std::ops::Range;

use super::expressions::is_assignment;
use super::statements::{Condition, Jumps};
use super::types::Value;
use super::{Error, Parser};
use crate::flow::Step;
use crate::plan::{Balance, Change, Class, Loop, PartKind, RegionId};

/// The cost of a loop's test and jump, which compilers spread over a few iterations where they can.
const OVERHEAD: f32 = 1.0;

impl Parser<'_> {
    /// Reads a loop. `start` is before any attributes.
    pub(super) fn repetition(&mut self, start: usize, before: RegionId) -> Result<Jumps, Error> {
        let (keyword, index, outer) = (self.next, self.plan.loops.len(), self.scopes.open());
        let (lengths, labels, frame) = (self.plan.lengths(), self.function.labels, self.frame());
        let body = self.new_region(before, None);
        self.plan.loops.push(Loop { frame, before, body, site: None, is_tested_first: self.peek() != "do" });
        self.plan.statements.push(self.code.statement(keyword, body));
        self.edit(start, Change::EnterLoop(index));

        let (jumps, steps) =
            self.apart(|parser| if parser.eat("do") { parser.tested_last(index) } else { parser.tested_first(index) })?;
        self.levels.pop();
        self.scopes.close(outer);
        let jumps = self.resume(before, Jumps { breaks: false, continues: false, ..jumps });

        if matches!(steps[..], [Step::Loop { repeats: false, .. }]) {
            self.steps.extend(steps);
            return Ok(jumps);
        }
        let kind = PartKind::Loop { has_labels: jumps.has_cases || self.function.labels > labels };
        if let Some(part) = self.add_part(kind, lengths, start..self.next, self.code.text(keyword).to_owned()) {
            self.plan.parts[part].first = frame;
            self.steps.push(Step::Part(part, steps));
        }
        Ok(jumps)
    }

    fn tested_last(&mut self, index: usize) -> Result<Jumps, Error> {
        let Loop { frame, body, .. } = self.plan.loops[index];
        self.enter(body, self.next..self.end_of_statement(self.next));
        let (jumps, steps) = self.apart(|parser| parser.governed(body))?;
        self.latest_region = body;
        if self.peek() != "while" {
            return Err(self.unexpected());
        }
        let end = self.header()?;
        // Macros wrap their statements in this. It never repeats, so it cannot run for ever.
        let repeats = self.next + 1 != end || !matches!(self.peek(), "0" | "false");
        let (_, tail) = self.apart(|parser| parser.loop_condition(index, end))?;
        self.refuse_escapes()?;
        self.next = end + 1;
        self.steps.push(Step::Loop { frame, repeats, body: steps, tail });
        self.expect(";").map(|()| jumps)
    }

    fn tested_first(&mut self, index: usize) -> Result<Jumps, Error> {
        let (Loop { frame, body, .. }, keyword, end) = (self.plan.loops[index], self.next, self.header()?);
        if self.code.text(keyword) == "for" {
            self.initialization()?;
        }
        let end_of_condition = self.code.find(self.next, &[";"]);
        self.enter(body, end + 1..self.end_of_statement(end + 1));
        self.note_changes(self.next..end_of_condition, false);
        // With a known start and a known bound it will be unrolled, and then each value of its counter is known.
        self.note_changes(end_of_condition..end, true);
        let (is_known, mut steps) = self.apart(|parser| parser.loop_condition(index, end_of_condition))?;
        let is_unrolled = is_known || self.code.is_to_be_unrolled(keyword);
        self.note_changes(end_of_condition..end, is_unrolled);

        self.eat(";");
        let operations = self.plan.operations.len();
        let (_, tail) = self.apart(|parser| parser.expressions_until(end))?;
        self.refuse_escapes()?;
        self.note_changes(end_of_condition..end, is_unrolled);
        self.plan.operations[operations..].iter_mut().for_each(|step| step.amount *= 0.5);
        let overhead = Value { is_known: is_unrolled, ..Value::of(Default::default(), self.level()) };
        self.charge(keyword, Class::Arithmetic, OVERHEAD, &overhead);

        self.next = end + 1;
        let (jumps, governed) = self.apart(|parser| parser.governed(body))?;
        steps.extend(governed);
        self.steps.push(Step::Loop { frame, repeats: true, body: steps, tail });
        Ok(jumps)
    }

    /// Compilers disagree on which loop a `break` in a header leaves.
    fn refuse_escapes(&self) -> Result<(), Error> {
        if self.escapes.any() { Err(Error::Unsupported(self.frame(), "a jump out of a loop's header")) } else { Ok(()) }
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
        let Condition { value, site, tally, inputs } = self.condition(end)?;
        let Loop { frame, before, body, is_tested_first, .. } = self.plan.loops[index];
        // It is tested even if the body never runs.
        self.plan.sites[site] = before;
        self.plan.loops[index].site = Some(site);
        let entering = if is_tested_first { vec![tally] } else { vec![tally, before] };
        self.plan.balances.push(Balance { frame, entering, leaving: vec![body] });
        self.steps.push(Step::Test(frame, inputs));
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
