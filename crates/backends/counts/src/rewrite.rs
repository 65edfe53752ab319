//! Prints a source with its edits, in one of two ways. Either gives every function one more parameter, the work-item's
//! private state, and the kernel one more buffer. That takes nothing beyond OpenCL C 1.1.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use crate::patterns::Log;
use crate::plan::{Address, Change, Edit, Plan, SiteId};
use crate::syntax::Code;

/// Work-groups add to this many copies of the totals, so that fewer wait for each other.
pub const STRIPES: usize = 64;
/// Up to this many, the counters are named one by one, so that they can stay in registers.
const MOST_UNROLLED: usize = 96;

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Every work-item counts every region. The buffer gets [`STRIPES`] of [`words_in_stripe`].
    Count,
    /// A few work-items log their addresses and conditions.
    Sample(&'a Log),
}

/// A low and a high word for each region, and then each loop's most trips.
pub fn words_in_stripe(plan: &Plan) -> usize {
    plan.regions.len() * 2 + plan.loops.len()
}

struct Printer<'a> {
    code: &'a Code<'a>,
    plan: &'a Plan,
    purpose: Purpose<'a>,
    /// The brackets that close calls which take the state, and whether it is their only argument.
    calls: BTreeMap<usize, bool>,
    /// The linked part's number, which keeps its helpers apart from the others'.
    part: usize,
    text: String,
}

impl Edit {
    /// An edit's sorting key. At one place, what ends comes before statements, and those before expressions, of which
    /// the outer was read last.
    fn order(&self, index: usize) -> (usize, u8, isize) {
        use Change::*;
        match self.change {
            CloseSite(_) | CloseBlock | LeaveKernel | Argument { .. } | Parameter { .. } | KernelParameter { .. } => {
                (self.at, 0, index as isize)
            }
            OpenBlock | BeginKernel | EndKernel | Count(_) | EnterLoop(_) => (self.at, 1, index as isize),
            OpenCondition(_) | OpenAccess(..) | Omit(_) => (self.at, 2, -(index as isize)),
        }
    }
}

pub fn print(code: &Code<'_>, edits: &[Edit], plan: &Plan, purpose: Purpose<'_>, part: usize) -> String {
    let call =
        |edit: &Edit| if let Change::Argument { is_first } = edit.change { Some((edit.at, is_first)) } else { None };
    let mut printer =
        Printer { code, plan, purpose, calls: edits.iter().filter_map(call).collect(), part, text: String::new() };
    printer.helpers();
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
    fn helpers(&mut self) {
        let (part, regions, loops) = (self.part, self.plan.regions.len(), self.plan.loops.len().max(1));
        self.text = match self.purpose {
            Purpose::Count => format!(
                "typedef struct {{ uint counts[{regions}]; uint entered_at[{loops}]; uint most[{loops}]; }} clscope_state;
void clscope_add{part}(volatile __global uint *total, uint count) {{
    if (count != 0 && atomic_add(total, count) > ~count) atomic_inc(total + 1);
}}
void clscope_enter{part}(clscope_state *state, uint loop, uint body) {{
    state->most[loop] = max(state->most[loop], state->counts[body] - state->entered_at[loop]);
    state->entered_at[loop] = state->counts[body];
}}
"
            ),
            Purpose::Sample(log) => log.helpers(part),
        };
    }

    fn change(&mut self, change: &Change) {
        let (comma, part) = (|is_first: bool| if is_first { "" } else { ", " }, self.part);
        let slot = |site: SiteId| if let Purpose::Sample(log) = self.purpose { log.slot(site) } else { None };
        let text = match (change, self.purpose) {
            (Change::KernelParameter { is_first }, _) => format!("{}__global uint *clscope_buffer", comma(*is_first)),
            (Change::Parameter { is_first }, _) => format!("{}clscope_state *clscope", comma(*is_first)),
            (Change::Argument { is_first }, _) => format!("{}clscope", comma(*is_first)),
            (Change::OpenBlock, _) => "{".to_owned(),
            (Change::CloseBlock, _) => "}".to_owned(),
            (Change::BeginKernel, Purpose::Count) => "clscope_state clscope[1] = {{{0}}};".to_owned(),
            (Change::BeginKernel, Purpose::Sample(_)) => {
                format!("clscope_state clscope[1] = {{{{clscope_log{part}(clscope_buffer)}}}};")
            }
            (Change::LeaveKernel, _) => "goto clscope_end;".to_owned(),
            (Change::EndKernel, Purpose::Count) => self.flush(),
            (Change::EndKernel, Purpose::Sample(_)) => "clscope_end: ;".to_owned(),
            (Change::Count(region), Purpose::Count) => format!("clscope->counts[{region}]++;"),
            (&Change::EnterLoop(index), Purpose::Count) => self.enter(index),
            (&Change::OpenCondition(site), _) => {
                slot(site).map(|slot| format!("clscope_branch{part}(clscope, {slot}, (!!(")).unwrap_or_default()
            }
            // With one pair of brackets, a cast before it would make it a vector.
            (Change::OpenAccess(site, address), _) => slot(*site)
                .map(|slot| format!("((clscope_note{part}(clscope, {slot}, {}), (", self.locate(address)))
                .unwrap_or_default(),
            (&Change::CloseSite(site), _) => slot(site).map(|_| ")))".to_owned()).unwrap_or_default(),
            (Change::Count(_) | Change::EnterLoop(_) | Change::Omit(_), _) => return,
        };
        self.text.extend([&text, " "]);
    }

    /// The code that enters a loop. It also accounts for the loop's last run, however that ended.
    fn enter(&self, index: usize) -> String {
        format!("clscope_enter{}(clscope, {index}, {});", self.part, self.plan.loops[index].body)
    }

    fn flush(&self) -> String {
        let (part, regions, words) = (self.part, self.plan.regions.len(), words_in_stripe(self.plan));
        let each = |count: usize, statement: &str| match count {
            0..=MOST_UNROLLED => (0..count).map(|index| statement.replace('@', &index.to_string())).collect(),
            _ => format!(
                "for (int clscope_i = 0; clscope_i < {count}; clscope_i++) {}",
                statement.replace('@', "clscope_i")
            ),
        };
        let most = format!("clscope_buffer[{} + @]", regions * 2);
        [
            format!("clscope_end: clscope_buffer += (get_group_id(0) + 7 * get_group_id(1)) % {STRIPES} * {words};\n"),
            each(regions, &format!("clscope_add{part}(clscope_buffer + 2 * @, clscope->counts[@]);\n")),
            (0..self.plan.loops.len()).map(|index| self.enter(index)).collect(),
            each(
                self.plan.loops.len(),
                &format!("if (clscope->most[@] > {most}) atomic_max(&{most}, clscope->most[@]);\n"),
            ),
        ]
        .concat()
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

    /// Both rewritings of a source, unless it is refused.
    fn rewritten(source: &str) -> Option<Vec<String>> {
        let unit = unit(source)?;
        let parts = [Code::new(&unit).ok()?];
        let (plan, edits) = syntax::read(&parts, "k").ok()?;
        let log = Log::new(&plan, &vec![1; plan.regions.len()]);
        let purposes = [Purpose::Count].into_iter().chain(log.as_ref().map(Purpose::Sample));
        Some(purposes.map(|purpose| print(&parts[0], &edits[0], &plan, purpose, 0)).collect())
    }

    #[test]
    fn the_undamaged_source_is_rewritten_both_ways() {
        assert_eq!(rewritten(WORDS).map(|texts| texts.len()), Some(2));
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
