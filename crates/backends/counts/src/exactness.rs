//! The checks that must pass before counts are called exact.

use clscope_model::{Problem, count_of};

use crate::cannot_count;
use crate::flow::taint::{Question, follow};
use crate::plan::{Balance, RegionId};
use crate::rewriter::Rewriter;

/// Fails if a condition hangs on a variable that an earlier dispatch may have changed. A replay has only its first value.
pub fn check_program_variables(Rewriter { plan, .. }: &Rewriter<'_>) -> Result<(), Problem> {
    let (flow, switches) = (&plan.flow, vec![0; plan.parts.len()]);
    let written = Vec::from_iter(flow.program_variables.iter().filter(|it| flow.cells.traits(it.variable).is_written));
    for some in written.chunks(u32::BITS as usize) {
        let seeds = Vec::from_iter(some.iter().zip(0..).map(|(known, bit)| (known.variable, 1 << bit)));
        let question =
            Question { plan, cells: &flow.cells, counts: None, traps: false, switches: &switches, seeds: &seeds };
        if let Some(known) = some.get(follow(&question).deciding.trailing_zeros() as usize) {
            let cause =
                format!("its path depends on the program's variable `{}`, which a capture does not hold", known.name);
            return Err(Problem { fix: "Pass it in a buffer, or as an argument.".to_owned(), ..cannot_count(cause) });
        }
    }
    Ok(())
}

/// Fails unless every work-item reported, and what entered each block left it.
pub fn check_balances(
    Rewriter { plan, sources, .. }: &Rewriter<'_>,
    counts: &[u64],
    items: u64,
) -> Result<(), Problem> {
    let finished = counts[plan.functions[0].entry];
    if finished != items {
        let (finished, items) = (count_of(finished, ""), count_of(items, "work-item"));
        return Err(cannot_count(format!("only {finished} of its {items} got as far as reporting")));
    }
    let sum = |regions: &[RegionId]| regions.iter().map(|&region| counts[region]).fold(0, u64::saturating_add);
    match plan.balances.iter().find(|balance| sum(&balance.entering) != sum(&balance.leaving)) {
        None => Ok(()),
        Some(Balance { frame, entering, leaving }) => {
            let (place, [entering, leaving]) =
                (sources.place(*frame), [entering, leaving].map(|it| count_of(sum(it), "")));
            let cause = format!(
                "the driver miscompiled its rewritten copy: at {place}, {entering} went in and {leaving} came out"
            );
            let fix =
                "Some compilers go wrong after a barrier that lies in a condition. Move it out, or upgrade the driver.";
            Err(Problem { fix: fix.to_owned(), ..cannot_count(cause) })
        }
    }
}
