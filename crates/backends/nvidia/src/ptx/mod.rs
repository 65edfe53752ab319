//! Reads the PTX that NVIDIA's OpenCL compiler writes, as far as is needed to adapt it and to place costs.
//!
//! It goes line by line, and takes any instruction on trust, so that new ones do no harm.

mod adapt;
mod images;
mod loads;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

pub use adapt::{Adapted, Slot, TABLE};
pub use images::{ImageFact, Sampling};
pub use loads::{Loads, Scoreboard};

pub struct Module<'a> {
    lines: Vec<&'a str>,
    /// The paths of `.file` directives, by number.
    pub files: BTreeMap<u32, &'a str>,
    pub functions: Vec<Function<'a>>,
    /// Each place that a `.loc` names, and the one that it was inlined at.
    places: Vec<(Place, Option<usize>)>,
    /// The lines of sections that only OpenCL's driver reads.
    metadata: Vec<Range<usize>>,
}

/// Lines count from 0 here.
pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    lines: Range<usize>,
    pub parameters: Vec<Parameter<'a>>,
    pub instructions: Vec<Instruction<'a>>,
}

pub struct Parameter<'a> {
    pub name: &'a str,
    pub kind: Passed,
    line: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    /// Or a pointer to global memory.
    Value,
    Constant,
    Local,
    /// Or a sampler.
    Image,
}

pub struct Instruction<'a> {
    pub line: usize,
    /// With its predicate, and without its semicolon.
    pub text: &'a str,
    pub opcode: &'a str,
    pub operands: &'a str,
    /// Numbers the straight runs of a function.
    pub block: usize,
    place: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$' | '%')
}

fn names(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|character| !is_in_name(character)).filter(|name| !name.is_empty())
}

fn without_comment(line: &str) -> &str {
    line.split("//").next().unwrap_or_default().trim()
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str) -> Self {
        let lines: Vec<_> = text.trim_end_matches('\0').lines().collect();
        let (files, functions, places, metadata) = Default::default();
        let mut module = Self { lines, files, functions, places, metadata };
        let mut next = 0;
        while let Some(line) = module.lines.get(next).map(|line| line.trim()) {
            let mut directives = without_comment(line).split_whitespace().take_while(|word| word.starts_with('.'));
            let start = next;
            next += 1;
            match directives
                .find(|word| matches!(*word, ".entry" | ".func" | ".file" | ".metadata_section" | ".section"))
            {
                Some(".file") => {
                    let number = names(line).nth(1).and_then(|number| number.parse().ok());
                    module.files.extend(number.zip(line.split('"').nth(1)));
                }
                Some(directive) => {
                    next = module.end_of(start);
                    match directive {
                        ".metadata_section" => module.metadata.push(start..next),
                        ".section" => {}
                        _ => module.add_function(start..next, directive == ".entry"),
                    }
                }
                None => {}
            }
        }
        module
    }

    /// The line after the closing brace of what begins at `start`, or after the semicolon of a prototype.
    fn end_of(&self, start: usize) -> usize {
        let mut depth = 0_usize;
        for (at, line) in self.lines.iter().enumerate().skip(start) {
            let outside_strings = without_comment(line).split('"').step_by(2);
            for character in outside_strings.flat_map(str::chars) {
                match character {
                    '{' => depth += 1,
                    '}' if depth > 1 => depth -= 1,
                    '}' => return at + 1,
                    ';' if depth == 0 => return at + 1,
                    _ => {}
                }
            }
        }
        self.lines.len()
    }

    fn add_function(&mut self, lines: Range<usize>, is_kernel: bool) {
        let Some(body) = lines.clone().find(|&at| without_comment(self.lines[at]).starts_with('{')) else { return };
        let header = without_comment(self.lines[lines.start]).trim_end_matches(['(', ')', ' ']);
        let parameter = |line: usize| {
            let text = without_comment(self.lines[line]).strip_prefix(".param")?;
            let kind = match text
                .split_whitespace()
                .find(|word| word.ends_with("ref") || matches!(*word, ".shared" | ".const"))
            {
                Some(".shared") => Passed::Local,
                Some(".const") => Passed::Constant,
                Some(".texref" | ".surfref" | ".samplerref") => Passed::Image,
                _ => Passed::Value,
            };
            Some(Parameter { name: names(text.split('[').next()?).next_back()?, kind, line })
        };
        let parameters = (lines.start + 1..body).filter_map(parameter).collect();
        let instructions = self.read_body(body..lines.end);
        self.functions.push(Function {
            name: names(header).next_back().unwrap_or_default(),
            is_kernel,
            lines,
            parameters,
            instructions,
        });
    }

    fn read_body(&mut self, lines: Range<usize>) -> Vec<Instruction<'a>> {
        let (mut instructions, mut block, mut place) = (Vec::new(), 0, None);
        // An `inlined_at` means the latest `.loc` of that place, which has its own.
        let mut latest = HashMap::<Place, usize>::new();
        let mut is_in_call = false;
        for line in lines {
            let code = without_comment(self.lines[line]);
            if let Some((own, inlined_at)) = parse_location(code) {
                let caller = inlined_at
                    .map(|caller| latest.get(&caller).copied().unwrap_or_else(|| self.add_place(caller, None)));
                // Line 0 is code that several lines share. It stays with the line before.
                if own.line != 0 || caller.is_some() {
                    let index = self.add_place(own, caller);
                    place = Some(index);
                    latest.insert(own, index);
                }
                continue;
            }
            if std::mem::take(&mut is_in_call) {
                is_in_call = !code.ends_with(';');
                continue;
            }
            block += usize::from(code.ends_with(':'));
            for text in code.split(';').map(|text| text.trim_start_matches(['{', '}', ' ', '\t'])) {
                let unconditional = if text.starts_with('@') {
                    text.split_once(char::is_whitespace).map_or("", |parts| parts.1)
                } else {
                    text
                };
                let unconditional = unconditional.trim_start();
                let (opcode, operands) = unconditional.split_once(char::is_whitespace).unwrap_or((unconditional, ""));
                if opcode.starts_with(|first: char| first.is_ascii_lowercase()) && !opcode.ends_with(':') {
                    instructions.push(Instruction { line, text, opcode, operands: operands.trim(), block, place });
                    block += usize::from(opcode.starts_with("bra"));
                    is_in_call = opcode.starts_with("call") && !code.ends_with(';');
                }
            }
        }
        instructions
    }

    fn add_place(&mut self, place: Place, caller: Option<usize>) -> usize {
        self.places.push((place, caller));
        self.places.len() - 1
    }

    /// Innermost first.
    pub fn stack(&self, instruction: &Instruction<'_>) -> impl Iterator<Item = Place> {
        let chain = std::iter::successors(instruction.place, |&index| self.places[index].1);
        chain.map(|index| self.places[index].0).filter(|place| place.line != 0)
    }

    pub fn kernel(&self, name: &str) -> Option<&Function<'a>> {
        self.functions.iter().find(|function| function.is_kernel && function.name == name)
    }

    /// The function that a `call` leads to. Its name is on the same line or the next.
    pub fn callee(&self, call: &Instruction<'_>) -> Option<&Function<'a>> {
        let lines = self.lines[call.line..].iter().take(2).filter(|_| call.opcode.starts_with("call"));
        lines.flat_map(|line| names(line)).find_map(|name| self.functions.iter().find(|function| function.name == name))
    }

    /// A function, and all that it calls.
    pub fn reachable<'b>(&'b self, from: &'b Function<'a>) -> Vec<&'b Function<'a>> {
        let (mut found, mut seen, mut next) = (vec![from], BTreeSet::from([from.name]), 0);
        while let Some(&function) = found.get(next) {
            let callees = function.instructions.iter().filter_map(|instruction| self.callee(instruction));
            found.extend(callees.filter(|callee| seen.insert(callee.name)));
            next += 1;
        }
        found
    }

    /// The directives that say which version of PTX this is, and for which processor.
    pub fn header(&self) -> String {
        let is_header =
            |line: &&&str| [".version", ".target", ".address_size"].iter().any(|word| line.starts_with(word));
        self.lines.iter().filter(is_header).map(|line| line.replace(images::INDEPENDENT, "") + "\n").collect()
    }
}

/// `.loc 1 5 0, function_name $L, inlined_at 1 14 0`
fn parse_location(code: &str) -> Option<(Place, Option<Place>)> {
    let place = |text: &str| {
        let mut numbers = names(text).map(|number| number.parse().ok());
        Some(Place { file: numbers.next()??, line: numbers.next()??, column: numbers.next()?? })
    };
    let rest = code.strip_prefix(".loc").filter(|rest| rest.starts_with(char::is_whitespace))?;
    Some((place(rest)?, rest.split_once("inlined_at").and_then(|(_, caller)| place(caller))))
}

impl Function<'_> {
    pub fn holds(&self, line: usize) -> bool {
        self.lines.contains(&line)
    }
}
