//! The code that counts regions, and the reading of its counts.

use super::{Barriers, Prelude};
use crate::plan::{Plan, RegionId};

/// Work-groups add to this many copies of the totals, so that fewer wait for each other.
const STRIPES: usize = 64;
/// Up to this many, the counters are named one by one, so that they can stay in registers.
const MOST_UNROLLED: usize = 96;

/// What a counting copy found.
pub struct Totals {
    /// By region.
    pub counts: Vec<u64>,
    /// By loop.
    pub most_trips: Vec<u64>,
}

/// A low and a high word for each region, and then each loop's most trips.
fn words_in_stripe(plan: &Plan) -> usize {
    plan.regions.len() * 2 + plan.loops.len()
}

/// The size of the buffer.
pub fn words(plan: &Plan) -> usize {
    STRIPES * words_in_stripe(plan)
}

impl Totals {
    pub fn read(words: &[u32], plan: &Plan) -> Self {
        let stripes = || words.chunks(words_in_stripe(plan));
        let count = |region: usize| {
            stripes().map(|stripe| u64::from(stripe[2 * region]) + (u64::from(stripe[2 * region + 1]) << 32)).sum()
        };
        let most = |index: usize| stripes().map(|stripe| stripe[2 * plan.regions.len() + index].into()).max();
        Self {
            counts: (0..plan.regions.len()).map(count).collect(),
            most_trips: (0..plan.loops.len()).filter_map(most).collect(),
        }
    }
}

pub fn prelude(plan: &Plan, barriers: Barriers, unit: usize) -> Prelude {
    let tally = if barriers == Barriers::Trusted { "int" } else { "volatile int" };
    let (regions, loops) = (plan.regions.len(), plan.loops.len().max(1));
    let functions = format!(
        "void clscope_add{unit}(volatile __global uint *total, uint count) {{
    if (count != 0 && atomic_add(total, count) > ~count) atomic_inc(total + 1);
}}
void clscope_enter{unit}(clscope_state *state, uint loop, uint body) {{
    state->most[loop] = max(state->most[loop], state->counts[body] - state->entered_at[loop]);
    state->entered_at[loop] = state->counts[body];
}}
int clscope_tally{unit}(uint *count, int is_true) {{
    {tally} seen = is_true;
    *count += seen;
    return is_true;
}}
"
    );
    let members = format!("uint counts[{regions}]; uint entered_at[{loops}]; uint most[{loops}];");
    Prelude { members, functions, setup: String::new() }
}

pub fn count(region: RegionId) -> String {
    format!("clscope->counts[{region}]++;")
}

/// The code that enters a loop. It also accounts for the loop's last run, however that ended.
pub fn enter(plan: &Plan, index: usize, unit: usize) -> String {
    format!("clscope_enter{unit}(clscope, {index}, {});", plan.loops[index].body)
}

/// The code that adds a work-item's counts to the totals.
pub fn flush(plan: &Plan, unit: usize) -> String {
    let (regions, words) = (plan.regions.len(), words_in_stripe(plan));
    let each = |count: usize, statement: &str| match count {
        0..=MOST_UNROLLED => (0..count).map(|index| statement.replace('@', &index.to_string())).collect(),
        _ => {
            format!("for (int clscope_i = 0; clscope_i < {count}; clscope_i++) {}", statement.replace('@', "clscope_i"))
        }
    };
    let most = format!("clscope_buffer[{} + @]", regions * 2);
    [
        format!("clscope_buffer += (get_group_id(0) + 7 * get_group_id(1)) % {STRIPES} * {words};\n"),
        each(regions, &format!("clscope_add{unit}(clscope_buffer + 2 * @, clscope->counts[@]);\n")),
        (0..plan.loops.len()).map(|index| enter(plan, index, unit)).collect(),
        each(plan.loops.len(), &format!("if (clscope->most[@] > {most}) atomic_max(&{most}, clscope->most[@]);\n")),
    ]
    .concat()
}
