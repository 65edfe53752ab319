//! Statements, which divide a function into regions: runs of code that are entered only at the top, and left only at
//! the bottom.

use clscope_preprocess::Kind;

use super::types::Value;
use super::{Error, Parser};
use crate::plan::{Branch, Change, Class, Region, RegionId, SiteId};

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

    fn with(self, other: Self) -> Self {
        Self {
            far: self.far | other.far,
            breaks: self.breaks | other.breaks,
            continues: self.continues | other.continues,
            has_cases: self.has_cases | other.has_cases,
        }
    }

    fn any(self) -> bool {
        self.far || self.breaks || self.continues || self.has_cases
    }
}

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Result<Jumps, Error> {
        let (end, outer, mut jumps) = (self.code.partner(self.next), self.scopes.open(), Jumps::default());
        self.next += 1;
        while self.next < end {
            jumps = jumps.with(self.statement()?);
        }
        self.scopes.close(outer);
        self.next = end + 1;
        Ok(jumps)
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
    fn current_region(&mut self) -> RegionId {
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

    /// Reads the statement that an `if` or a loop governs.
    pub(super) fn governed(&mut self, region: RegionId) -> Result<Jumps, Error> {
        self.edit(self.next, Change::OpenBlock);
        self.begin(region);
        self.statement().inspect(|_| self.edit(self.next, Change::CloseBlock))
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
        let (frame, is_case) = (self.frame(), matches!(self.peek(), "case" | "default"));
        let is_named = self.code.is(self.next, Kind::Word) && self.code.text(self.next + 1) == ":";
        if !is_case && !is_named {
            return Ok(None);
        }
        let mut colons_needed = 1;
        while colons_needed > 0 {
            self.next = self.code.find(self.next, &["?", ":", ";"]);
            colons_needed += if self.eat("?") { 1 } else { self.expect(":").map(|()| -1)? };
        }
        let region = self.new_region(self.latest_region, None);
        self.begin(region);
        self.plan.statements.push((frame, region));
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
        let (before, frame, start) = (self.current_region(), self.code.frame(keyword), self.next);
        self.next = keyword;
        let (jumps, has_code) = match self.peek() {
            "if" => (self.branch(before)?, true),
            "switch" => (self.switch(before)?, true),
            "for" | "while" | "do" => (self.repetition(start, before)?, true),
            "return" | "goto" | "break" | "continue" => (self.jump(before)?, true),
            _ => (Jumps::default(), self.simple()?),
        };
        self.plan.statements.extend(has_code.then_some((frame, before)));
        Ok(jumps)
    }

    /// Reads a declaration or an expression, with its semicolon. Returns whether it has code to run.
    pub(super) fn simple(&mut self) -> Result<bool, Error> {
        let end = self.code.find(self.next, &[";"]);
        let has_code = !self.begins_type(self.next) || self.declaration()?;
        self.expressions_until(end)?;
        self.expect(";").map(|()| has_code)
    }

    /// Reads up to `end`, which is at least a token away, and has a sample of work-items log whether it was true.
    pub(super) fn condition(&mut self, end: usize) -> Result<(Value, SiteId), Error> {
        let (start, value) = (self.next, self.expressions_until(end)?);
        let site = self.plan.add_site(self.latest_region);
        self.edit(start, Change::OpenCondition(site));
        self.edit(end, Change::CloseSite(site));
        Ok((value, site))
    }

    /// Goes past a keyword and an opening bracket, and returns the closing one.
    pub(super) fn header(&mut self) -> Result<usize, Error> {
        self.next += 1;
        self.expect("(").map(|()| self.code.partner(self.next - 1))
    }

    fn branch(&mut self, before: RegionId) -> Result<Jumps, Error> {
        let (keyword, end) = (self.next, self.header()?);
        let (value, site) = self.condition(end)?;
        self.charge(
            keyword,
            Class::Arithmetic,
            1.0,
            &Value { is_known: value.is_known, ..Value::of(Default::default(), self.level()) },
        );
        self.next = end + 1;

        let taken = self.new_region(before, Some((site, true)));
        self.plan.branches.push(Branch { frame: self.code.frame(keyword), before, taken, site });
        let mut jumps = self.governed(taken)?;
        if self.peek() == "else" {
            let (frame, otherwise) = (self.frame(), self.new_region(before, Some((site, false))));
            self.next += 1;
            self.plan.statements.push((frame, otherwise));
            jumps = jumps.with(self.governed(otherwise)?);
        }
        Ok(self.resume(before, jumps))
    }

    fn switch(&mut self, before: RegionId) -> Result<Jumps, Error> {
        let (keyword, end) = (self.next, self.header()?);
        let value = self.expressions_until(end)?;
        self.charge(keyword, Class::Arithmetic, 3.0, &value);
        (self.next, self.region) = (end + 1, None);
        self.edit(self.next, Change::OpenBlock);
        let jumps = self.statement()?;
        self.edit(self.next, Change::CloseBlock);
        Ok(self.resume(before, Jumps { breaks: false, has_cases: false, ..jumps }))
    }

    fn jump(&mut self, before: RegionId) -> Result<Jumps, Error> {
        let (keyword, end) = (self.next, self.code.find(self.next, &[";"]));
        let leaves_kernel = self.is_in_kernel && self.peek() == "return";
        if leaves_kernel {
            self.edit(keyword, Change::Omit(keyword + 1));
        }
        self.next += 1;
        self.expressions_until(end)?;
        self.expect(";")?;
        if leaves_kernel {
            self.edit(self.next, Change::LeaveKernel);
        }
        let jumps = match self.code.text(keyword) {
            "break" => Jumps { breaks: true, ..Jumps::default() },
            "continue" => Jumps { continues: true, ..Jumps::default() },
            _ => Jumps::FAR,
        };
        Ok(self.resume(before, jumps))
    }
}
