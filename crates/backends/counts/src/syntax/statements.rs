//! Statements, which divide a function into regions: runs of code that are entered only at the top, and left only at
//! the bottom.

use std::mem::take;

use clscope_preprocess::Kind;

use super::declarations::bare;
use super::types::Value;
use super::{Error, Parser};
use crate::flow::{Choice, Inputs, Jump, Step};
use crate::plan::{Balance, Branch, Change, Class, Region, RegionId, SiteId};

/// The ways, other than through its ends, in which a statement may be left or entered.
#[derive(Clone, Copy, Default)]
pub(super) struct Jumps {
    /// By `return`, `goto` or a label.
    pub far: bool,
    pub breaks: bool,
    pub continues: bool,
    pub has_cases: bool,
}

impl Jumps {
    const FAR: Self = Self { far: true, breaks: false, continues: false, has_cases: false };

    pub fn with(self, other: Self) -> Self {
        Self {
            far: self.far | other.far,
            breaks: self.breaks | other.breaks,
            continues: self.continues | other.continues,
            has_cases: self.has_cases | other.has_cases,
        }
    }

    pub fn any(self) -> bool {
        self.far || self.breaks || self.continues || self.has_cases
    }
}

/// The condition of an `if` or a loop.
pub(super) struct Condition {
    pub value: Value,
    pub site: SiteId,
    /// Counts how often it was true.
    pub tally: RegionId,
    pub inputs: Inputs,
}

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Result<Jumps, Error> {
        let (end, outer, mut jumps) = (self.code.partner(self.next), self.scopes.open(), Jumps::default());
        self.next += 1;
        while self.next < end {
            jumps = jumps.with(self.statement()?);
        }
        self.scopes.close(outer);
        self.expect_end(end)?;
        self.next += 1;
        Ok(jumps)
    }

    /// Reads `({ ... })`. It may be an operand that is not always evaluated, so it begins a region of its own.
    pub(super) fn statement_expression(&mut self) -> Result<Value, Error> {
        if self.levels.is_empty() {
            return Err(self.unexpected());
        }
        let outer = (self.region, self.latest_region, take(&mut self.is_in_subscript));
        let earlier = take(&mut self.escapes);
        (self.next, self.region) = (self.next + 1, None);
        self.escapes = earlier.with(self.block()?);
        (self.region, self.latest_region, self.is_in_subscript) = outer;
        self.expect(")").map(|()| self.latest_value)
    }

    pub(super) fn new_region(&mut self, parent: RegionId, arm: Option<(SiteId, bool)>) -> RegionId {
        self.plan.regions.push(Region { function: self.plan.regions[parent].function, parent: Some(parent), arm });
        self.plan.regions.len() - 1
    }

    /// Has a region's count go up before the next token.
    fn begin(&mut self, region: RegionId) -> RegionId {
        self.edit(self.next, Change::Count(region));
        (self.region, self.latest_region) = (Some(region), region);
        region
    }

    /// That of the statement that begins here.
    pub(super) fn current_region(&mut self) -> RegionId {
        self.region.unwrap_or_else(|| {
            let region = self.new_region(self.latest_region, None);
            self.begin(region)
        })
    }

    /// What follows a statement runs as often as what came `before` it, unless there are jumps.
    pub(super) fn resume(&mut self, before: RegionId, jumps: Jumps) -> Jumps {
        (self.region, self.latest_region) = (Some(before).filter(|_| !jumps.any()), before);
        jumps
    }

    /// Reads the statement that a loop governs.
    pub(super) fn governed(&mut self, region: RegionId) -> Result<Jumps, Error> {
        self.edit(self.next, Change::OpenBlock);
        self.begin(region);
        self.statement().inspect(|_| self.edit(self.next, Change::CloseBlock))
    }

    /// Reads an arm of an `if`, and returns its steps too.
    fn arm(&mut self, region: RegionId) -> Result<(Jumps, Vec<Step>), Error> {
        let barriers = self.plan.barriers;
        self.edit(self.next, Change::OpenBlock);
        self.begin(region);
        let (jumps, steps) = self.apart(Self::statement)?;
        if self.plan.barriers > barriers && !jumps.any() {
            self.edit(self.next, Change::CloseBarrierArm);
        }
        self.edit(self.next, Change::CloseBlock);
        Ok((jumps, steps))
    }

    fn statement(&mut self) -> Result<Jumps, Error> {
        let mut jumps = Jumps::default();
        while let Some(label) = self.label()? {
            jumps = jumps.with(label);
        }
        if self.peek() == "}" && jumps.any() {
            return Ok(jumps);
        }
        self.nested(|parser| parser.unlabelled()).map(|inner| inner.with(jumps))
    }

    fn label(&mut self) -> Result<Option<Jumps>, Error> {
        let (at, is_case) = (self.next, matches!(self.peek(), "case" | "default"));
        let is_named = self.code.is(self.next, Kind::Word) && self.code.text(self.next + 1) == ":";
        if !is_case && !is_named {
            return Ok(None);
        }
        self.function.labels += usize::from(!is_case);
        let mut colons_needed = 1;
        while colons_needed > 0 {
            self.next = self.code.find(self.next, &["?", ":", ";"]);
            colons_needed += if self.eat("?") { 1 } else { self.expect(":").map(|()| -1)? };
        }
        let region = self.new_region(self.latest_region, None);
        self.begin(region);
        self.plan.statements.push(self.code.statement(at, region));
        Ok(Some(Jumps { far: !is_case, has_cases: is_case, ..Jumps::default() }))
    }

    fn unlabelled(&mut self) -> Result<Jumps, Error> {
        let mut keyword = self.next;
        while let Some(after) = self.code.after_attribute(keyword) {
            keyword = after;
        }
        match self.code.text(keyword) {
            "{" => {
                self.next = keyword;
                return self.block();
            }
            ";" => {
                self.next = keyword + 1;
                return Ok(Jumps::default());
            }
            _ => {}
        }
        let (before, start) = (self.current_region(), self.next);
        self.next = keyword;
        let (jumps, has_code) = match self.peek() {
            "if" => (self.branch(before)?, true),
            "switch" => (self.switch(before)?, true),
            "for" | "while" | "do" => (self.repetition(start, before)?, true),
            "return" | "goto" | "break" | "continue" => (self.jump(before)?, true),
            _ => (Jumps::default(), self.simple()?),
        };
        self.plan.statements.extend(has_code.then(|| self.code.statement(keyword, before)));
        let escapes = take(&mut self.escapes);
        Ok(if escapes.any() { self.resume(before, jumps.with(escapes)) } else { jumps })
    }

    /// Reads a declaration or an expression, with its semicolon. Returns whether it has code to run.
    pub(super) fn simple(&mut self) -> Result<bool, Error> {
        let end = self.code.find(self.next, &[";"]);
        self.eat("__extension__");
        let has_code = match bare(self.peek()) {
            "asm" => self.assembly().map(|()| true)?,
            "_Static_assert" | "static_assert" => {
                self.next = end;
                false
            }
            _ if self.begins_type(self.next) => self.declaration()?,
            _ => {
                self.latest_value = self.expressions_until(end)?;
                true
            }
        };
        self.expect(";").map(|()| has_code)
    }

    /// Reads up to `end`, which is at least a token away, and has a sample of work-items log whether it was true.
    pub(super) fn condition(&mut self, end: usize) -> Result<Condition, Error> {
        let (start, first_source, value) = (self.next, self.next_source(), self.expressions_until(end)?);
        let (site, tally) = (self.plan.add_site(self.latest_region), self.new_region(self.latest_region, None));
        self.edit(start, Change::OpenCondition { site, tally });
        self.edit(end, Change::CloseCondition(site));
        Ok(Condition { value, site, tally, inputs: self.inputs_since(first_source) })
    }

    /// Goes past a keyword and an opening bracket, and returns the closing one.
    pub(super) fn header(&mut self) -> Result<usize, Error> {
        self.next += 1;
        self.expect("(").map(|()| self.code.partner(self.next - 1))
    }

    fn branch(&mut self, before: RegionId) -> Result<Jumps, Error> {
        let (keyword, frame, end) = (self.next, self.frame(), self.header()?);
        let (Condition { value, site, tally, inputs }, escapes) = (self.condition(end)?, take(&mut self.escapes));
        let test = Value { is_known: value.is_known, ..Value::of(Default::default(), self.level()) };
        self.charge(keyword, Class::Arithmetic, 1.0, &test);
        self.next = end + 1;

        let (taken, branch) = (self.new_region(before, Some((site, true))), self.plan.branches.len());
        self.plan.branches.push(Branch { frame, before, taken, otherwise: None, site });
        self.plan.balances.push(Balance { frame, entering: vec![tally], leaving: vec![taken] });
        let (mut jumps, if_true) = self.arm(taken)?;
        let (mut if_false, has_else) = (Vec::new(), self.peek() == "else");
        if has_else || escapes.any() {
            let otherwise = self.new_region(before, Some((site, false)));
            self.plan.branches[branch].otherwise = Some(otherwise);
            let balance = Balance { frame, entering: vec![before], leaving: vec![taken, otherwise] };
            self.plan.balances.extend((!escapes.any()).then_some(balance));
            if has_else {
                self.plan.statements.push(self.code.statement(self.next, otherwise));
                self.next += 1;
                let (more_jumps, steps) = self.arm(otherwise)?;
                (jumps, if_false) = (jumps.with(more_jumps), steps);
            } else {
                self.edit(self.next, Change::Else(otherwise));
            }
        }
        // A label lets work-items into an arm that the condition never chose.
        let branch = Some(branch).filter(|_| !jumps.has_cases && self.function.labels == 0);
        self.steps.push(Step::Choice(Choice { at: keyword, condition: inputs, branch, arms: [if_true, if_false] }));
        Ok(self.resume(before, jumps.with(escapes)))
    }

    fn switch(&mut self, before: RegionId) -> Result<Jumps, Error> {
        let (keyword, first_source, end) = (self.next, self.next_source(), self.header()?);
        let (value, escapes) = (self.expressions_until(end)?, take(&mut self.escapes));
        let inputs = self.inputs_since(first_source);
        self.charge(keyword, Class::Arithmetic, 3.0, &value);
        (self.next, self.region) = (end + 1, None);
        self.edit(self.next, Change::OpenBlock);
        let (jumps, steps) = self.apart(Self::statement)?;
        self.edit(self.next, Change::CloseBlock);
        self.steps.push(Step::Switch(inputs, steps));
        Ok(self.resume(before, Jumps { breaks: false, has_cases: false, ..jumps }.with(escapes)))
    }

    fn jump(&mut self, before: RegionId) -> Result<Jumps, Error> {
        let (at, keyword) = (self.next, self.peek());
        self.next += 1;
        let (jump, jumps) = match keyword {
            "break" => (Jump::Break, Jumps { breaks: true, ..Jumps::default() }),
            "continue" => (Jump::Continue, Jumps { continues: true, ..Jumps::default() }),
            "goto" if self.code.is(self.next, Kind::Word) => {
                (self.next, self.function.labels) = (self.next + 1, self.function.labels + 1);
                (Jump::Far, Jumps::FAR)
            }
            "goto" => return Err(Error::Unsupported(self.frame(), "a computed `goto`")),
            _ => self.result(before).map(|()| (Jump::Far, Jumps::FAR))?,
        };
        self.expect(";")?;
        if self.function.is_kernel && keyword == "return" {
            self.edit(at, Change::Omit(at + 1));
            self.edit(self.next, Change::LeaveKernel);
        }
        self.steps.push(Step::Jump(jump));
        Ok(self.resume(before, jumps))
    }

    /// Reads what follows a `return`.
    fn result(&mut self, region: RegionId) -> Result<(), Error> {
        let first_source = self.next_source();
        let value = self.expressions_until(self.code.find(self.next, &[";"]))?;
        if let Some((result, pointed_to)) = self.function.result {
            self.steps.push(Step::Store {
                to: result.into(),
                replaces: false,
                inputs: self.inputs_since(first_source),
            });
            if value.kind.is_address() || self.scopes.holds_pointers(value.kind) {
                let returned = Value { root: Some(pointed_to), ..Value::default() };
                returned.alias(&value, &mut self.plan.flow.cells);
            }
        }
        self.function.returns.take_if(|_| self.escapes.any());
        self.function.returns.iter_mut().for_each(|returns| returns.push(region));
        Ok(())
    }
}
