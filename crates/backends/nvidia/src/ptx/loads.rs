//! Follows an instruction's operands back to the loads that it may be waiting for.

use std::collections::{BTreeSet, HashMap};

use super::{Function, Instruction, names};

/// Bounds the search through moves that the compiler has folded away.
const MOST_VISITED: usize = 64;

/// The hardware tracks two kinds of wait apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scoreboard {
    /// Global, constant and private memory, and images.
    Long,
    /// `__local` memory.
    Short,
}

pub struct Loads<'a> {
    instructions: &'a [Instruction<'a>],
    /// The instructions that write each register. Most have one.
    writers: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Instruction<'a> {
    /// The registers that it writes, and those that it reads.
    fn registers(&self) -> (impl Iterator<Item = &'a str>, impl Iterator<Item = &'a str>) {
        let writes_nothing =
            self.operands.starts_with('[') || ["bra", "bar", "call"].iter().any(|verb| self.opcode.starts_with(verb));
        let end = match self.operands.find(if self.operands.starts_with('{') { '}' } else { ',' }) {
            Some(end) if !writes_nothing => end,
            _ => 0,
        };
        let predicate = self.text.strip_prefix('@').and_then(|text| names(text).next());
        let (written, read) = self.operands.split_at(end);
        (names(written), predicate.into_iter().chain(names(read)).filter(|name| name.starts_with('%')))
    }

    fn scoreboard(&self) -> Option<Scoreboard> {
        let mut parts = self.opcode.split('.');
        parts.next().filter(|verb| matches!(*verb, "ld" | "ldu" | "atom" | "tex" | "tld4" | "suld"))?;
        match parts.find(|part| matches!(*part, "param" | "shared")) {
            Some("shared") => Some(Scoreboard::Short),
            Some(_) => None,
            None => Some(Scoreboard::Long),
        }
    }
}

impl<'a> Loads<'a> {
    pub fn of(function: &'a Function<'a>) -> Self {
        let mut writers = HashMap::<_, Vec<_>>::new();
        for (index, instruction) in function.instructions.iter().enumerate() {
            instruction.registers().0.for_each(|register| writers.entry(register).or_default().push(index));
        }
        Self { instructions: &function.instructions, writers }
    }

    /// The loads whose results instruction number `waiter` is the first to use, in order.
    ///
    /// The search stops at an instruction that `has_code` of its own, since that would have done the waiting.
    pub fn awaited_by(
        &self,
        waiter: usize,
        scoreboard: Scoreboard,
        has_code: impl Fn(&Instruction<'_>) -> bool,
    ) -> Vec<usize> {
        let (mut loads, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![waiter]);
        while let Some(user) = pending.pop().filter(|_| seen.len() < MOST_VISITED) {
            let read = self.instructions[user].registers().1;
            for &writer in read.filter_map(|register| self.writers.get(register)).flatten().take(MOST_VISITED) {
                let instruction = &self.instructions[writer];
                match instruction.scoreboard() {
                    Some(kind) => loads.extend((kind == scoreboard).then_some(writer)),
                    None if instruction.opcode.starts_with("mov") || !has_code(instruction) => {
                        pending.extend(seen.insert(writer).then_some(writer))
                    }
                    None => {}
                }
            }
        }
        loads.into_iter().collect()
    }
}
