//! Prints a source with its edits. Every function gets one more parameter, the work-item's private state, and the kernel
//! gets one more buffer. That takes nothing beyond OpenCL C 1.1, but for `__typeof__` in some switches.

pub mod counters;
pub mod switches;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use switches::Switches;

use crate::patterns::Log;
use crate::plan::{Address, Change, Edit, Plan, SiteId};
use crate::syntax::Code;

/// What a copy of the kernel does besides its own work.
#[derive(Clone, Copy, Default)]
pub struct Instruments<'a> {
    /// Every work-item counts every region, into the buffer.
    pub counts: bool,
    /// A few work-items log their addresses and conditions, into the buffer.
    pub log: Option<&'a Log>,
    /// A further argument, after the buffer, has a bit for each part that is to be switched off.
    pub switches: Option<&'a Switches>,
    pub barriers: Barriers,
    /// The work-group size that the copy must fit, however many registers it would like.
    pub group: Option<[u64; 3]>,
}

/// How far a copy guards against a compiler that splits a kernel at its barriers, as those for CPUs do. After a barrier
/// that lies in a condition, PoCL can send all work-items the way that the first one goes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Barriers {
    #[default]
    Trusted,
    /// Conditions are tallied in a way that cannot be merged with their branches, so that the fault shows.
    Watched,
    /// Each such arm also ends with a barrier, which avoids the fault.
    Closed,
}

/// An instrument's share of the copy, in OpenCL C.
#[derive(Default)]
pub struct Prelude {
    /// Members of the work-item's state, which begin as zeros.
    pub members: String,
    pub functions: String,
    /// The statements with which the kernel begins.
    pub setup: String,
}

struct Printer<'a> {
    code: &'a Code<'a>,
    plan: &'a Plan,
    instruments: Instruments<'a>,
    /// The brackets that close calls which take the state, and whether it is their only argument.
    calls: BTreeMap<usize, bool>,
    /// The linked source's number, which keeps its helpers apart from the others'.
    unit: usize,
    setup: String,
    text: String,
}

impl Edit {
    /// An edit's sorting key. At one place, what ends comes before statements, and those before expressions, of which
    /// the outer was read last.
    fn order(&self, index: usize) -> (usize, u8, isize) {
        use Change::*;
        let (rank, index) = match self.change {
            CloseCondition(_) | CloseAccess(_) | ClosePart(_) | CloseBlock | CloseBarrierArm | Else(_)
            | LeaveKernel => (0, index as isize),
            Argument { .. } | Parameter { .. } | KernelParameter { .. } => (0, index as isize),
            OpenBlock | KernelAttributes | BeginKernel | EndKernel | Count(_) | EnterLoop(_) | OpenLoop(_) => {
                (1, index as isize)
            }
            OpenCondition { .. } | OpenAccess(..) | OpenPart(_) | Omit(_) => (2, -(index as isize)),
        };
        (self.at, rank, index)
    }
}

pub fn print(code: &Code<'_>, edits: &[Edit], plan: &Plan, instruments: Instruments<'_>, unit: usize) -> String {
    let call =
        |edit: &Edit| if let Change::Argument { is_first } = edit.change { Some((edit.at, is_first)) } else { None };
    let preludes = [
        instruments.counts.then(|| counters::prelude(plan, instruments.barriers, unit)),
        instruments.log.map(|log| log.prelude(unit)),
        instruments.switches.map(|switches| switches.prelude(unit)),
    ];
    let all = |piece: fn(&Prelude) -> &str| String::from_iter(preludes.iter().flatten().map(piece));
    let text = format!(
        "typedef struct {{ uint unused; {} }} clscope_state;\n{}",
        all(|prelude| &prelude.members),
        all(|prelude| &prelude.functions)
    );
    let (calls, setup) = (edits.iter().filter_map(call).collect(), all(|prelude| &prelude.setup));
    let mut printer = Printer { code, plan, instruments, calls, unit, setup, text };
    let mut ordered: Vec<_> = edits.iter().enumerate().collect();
    ordered.sort_by_key(|(index, edit)| edit.order(*index));
    let (mut edits, mut directives) =
        (ordered.into_iter().map(|(_, edit)| edit).peekable(), code.directives.iter().peekable());

    let mut omitted = 0..0;
    for at in 0..=code.tokens.len() {
        // A loop's pragma must touch the loop. Any other may have to come first in its block.
        let mut for_loop = String::new();
        while let Some((_, directive)) = directives.next_if(|(before, _)| *before == at) {
            let outlasts_function = directive.contains("undef") || directive.contains("EXTENSION");
            let target = if matches!(code.text(at), "for" | "while" | "do") && !outlasts_function {
                &mut for_loop
            } else {
                &mut printer.text
            };
            if !omitted.contains(&at) || outlasts_function {
                let _ = write!(target, "\n{directive}\n");
            }
        }
        while let Some(edit) = edits.next_if(|edit| edit.at == at) {
            match edit.change {
                Change::Omit(end) => omitted = at..end,
                ref change => printer.change(change),
            }
        }
        if !omitted.contains(&at) {
            let token = code.text(at);
            printer.text.extend([&*for_loop, token, if matches!(token, ";" | "{" | "}") { "\n" } else { " " }]);
        }
    }
    printer.text
}

impl Printer<'_> {
    fn change(&mut self, change: &Change) {
        let (comma, unit) = (|is_first: bool| if is_first { "" } else { ", " }, self.unit);
        let Instruments { counts, log, switches, barriers, group } = self.instruments;
        let slot = |site: SiteId| log?.slot(site);
        let text = match *change {
            Change::KernelParameter { is_first } => {
                let off = if switches.is_some() { ", uint clscope_off" } else { "" };
                format!("{}__global uint *clscope_buffer{off}", comma(is_first))
            }
            Change::KernelAttributes => group
                .map(|[x, y, z]| format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))"))
                .unwrap_or_default(),
            Change::Parameter { is_first } => format!("{}clscope_state *clscope", comma(is_first)),
            Change::Argument { is_first } => format!("{}clscope", comma(is_first)),
            Change::OpenBlock => "{".to_owned(),
            Change::CloseBlock => "}".to_owned(),
            Change::CloseBarrierArm if barriers == Barriers::Closed => "barrier(CLK_LOCAL_MEM_FENCE);".to_owned(),
            Change::CloseBarrierArm => return,
            Change::BeginKernel => format!("clscope_state clscope[1] = {{{{0}}}}; {}", self.setup),
            Change::LeaveKernel => if counts { "goto clscope_end;" } else { "return;" }.to_owned(),
            Change::EndKernel if counts => format!("clscope_end: {}", counters::flush(self.plan, unit)),
            Change::Count(region) if counts => counters::count(region),
            Change::Else(region) if counts => format!("else {}", counters::count(region)),
            Change::EnterLoop(index) if counts => counters::enter(self.plan, index, unit),
            Change::OpenCondition { site, tally } => [
                counts.then(|| format!("clscope_tally{unit}(&clscope->counts[{tally}], !!(")),
                slot(site).map(|slot| format!("clscope_branch{unit}(clscope, {slot}, !!(")),
                switches.and_then(|switches| switches.open_condition(site)),
            ]
            .into_iter()
            .flatten()
            .collect(),
            Change::CloseCondition(site) => {
                let is_switched = switches.is_some_and(|switches| switches.open_condition(site).is_some());
                "))".repeat([counts, slot(site).is_some(), is_switched].into_iter().filter(|&is_open| is_open).count())
            }
            // With one pair of brackets, a cast before it would make it a vector.
            Change::OpenAccess(site, ref address) => slot(site)
                .map(|slot| format!("((clscope_note{unit}(clscope, {slot}, {}), (", self.locate(address)))
                .unwrap_or_default(),
            Change::CloseAccess(site) => slot(site).map(|_| ")))".to_owned()).unwrap_or_default(),
            Change::OpenLoop(part) | Change::OpenPart(part) => {
                self.switch(part).map(|[open, _]| open).unwrap_or_default()
            }
            Change::ClosePart(part) => self.switch(part).map(|[_, close]| close).unwrap_or_default(),
            Change::EndKernel | Change::Count(_) | Change::Else(_) | Change::EnterLoop(_) | Change::Omit(_) => return,
        };
        self.text.extend([&text, " "]);
    }

    /// An address and a size, as arguments.
    fn locate(&self, address: &Address) -> String {
        match address {
            Address::Of { object, value } => format!("(size_t)&({}), sizeof({})", self.copy(object), self.copy(value)),
            Address::Member { pointer, value } => {
                format!("(size_t)({}), sizeof({})", self.copy(pointer), self.copy(value))
            }
            Address::Vector { pointer, index, width } => {
                let (pointer, index) =
                    (self.copy(pointer), index.as_ref().map_or("0".to_owned(), |index| self.copy(index)));
                format!("(size_t)(({pointer}) + ({index}) * {width}), {width} * sizeof(*({pointer}))")
            }
        }
    }

    /// An expression again, without its effects.
    fn copy(&self, tokens: &Range<usize>) -> String {
        let token = |at: usize| match (self.code.text(at), self.calls.get(&at)) {
            ("++" | "--", _) => "",
            (_, Some(true)) => "clscope)",
            (_, Some(false)) => ", clscope)",
            (text, None) => text,
        };
        tokens.clone().map(token).collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use clscope_preprocess::{DeviceMacros, Input, Unit, preprocess};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::flow::taint::{Question, follow};
    use crate::syntax;

    const WORDS: &str = "typedef struct { int a [ 2 ] ; float4 v ; } T ; \
        inline int f ( __global T * t , int n ) { switch ( n ) { case 1 : return t -> a [ n ] ; default : break ; } \
        do n -- ; while ( n > 0 && t [ n ] . v . x ) ; return ( int ) sizeof ( T ) ; } \
        __kernel __attribute__ ( ( reqd_work_group_size ( 1 , 1 , 1 ) ) ) void k ( __global T * t , __local int * l ) { \
        int i = get_global_id ( 0 ) , j [ ] = { 1 , 2 } ; again : for ( int n = 0 ; n < i ; n ++ ) \
        if ( n & 1 ) continue ; else * l += f ( t + n , i ? 1 : j [ 0 ] ) ; barrier ( 1 ) ; \
        while ( vload4 ( i , t ) . x ) { atomic_inc ( & t -> a [ 0 ] ) ; goto again ; } return ; }";

    fn unit(source: &str) -> Option<Unit> {
        let input = Input { source, name: "k", options: "", headers: &[], folder: "/".as_ref(), read: &|_| None };
        preprocess(&input, &DeviceMacros::new()).ok()
    }

    /// Each rewriting of a source, unless it is refused.
    fn rewritten(source: &str) -> Option<Vec<String>> {
        let unit = unit(source)?;
        let parts = [Code::new(&unit).ok()?];
        let (plan, edits) = syntax::read(&parts, "k").ok()?;
        let log = Log::new(&plan, &vec![1; plan.regions.len()]);
        let switches = vec![1; plan.parts.len()];
        let question = Question {
            plan: &plan,
            cells: &plan.flow.cells,
            counts: None,
            traps: true,
            switches: &switches,
            seeds: &[],
        };
        let switches = Switches { of_part: switches.clone(), pins: follow(&question).pins, ..Switches::default() };
        let copies = [
            Instruments { counts: true, ..Instruments::default() },
            Instruments { log: log.as_ref(), ..Instruments::default() },
            Instruments {
                counts: true,
                switches: Some(&switches),
                log: None,
                barriers: Barriers::Closed,
                group: Some([1; 3]),
            },
        ];
        Some(copies.map(|instruments| print(&parts[0], &edits[0], &plan, instruments, 0)).into())
    }

    #[test]
    fn the_undamaged_source_is_rewritten_in_every_way() {
        assert_eq!(rewritten(WORDS).map(|texts| texts.len()), Some(3));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_order_of_words_is_refused_or_counted(moves in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, u8)>(), 1..4)) {
            let mut words: Vec<_> = WORDS.split_whitespace().collect();
            for (from, to, kind) in moves {
                let (from, to) = (from.index(words.len()), to.index(words.len()));
                match kind % 3 {
                    0 => words.swap(from, to),
                    1 => words.insert(to, words[from]),
                    _ => _ = words.remove(from),
                }
            }
            for text in rewritten(&words.join(" ")).unwrap_or_default() {
                prop_assert!(text.contains("clscope"), "{text}");
            }
        }
    }
}
