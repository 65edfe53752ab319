//! `uncoalesced-access`, `divergence` and `double-precision`: what a replay found that a kernel's lines could do without.

use clscope_model::profile::{Avoidable, Fault};

use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::summary::KernelRow;
use crate::{Place, Report};

/// The share of a kernel from which a fault is reported. Every kernel on real data has a little of each.
const WORTH_MENDING: f64 = 0.25;

pub fn findings(scale: Scale, report: &Report) -> Vec<Finding> {
    let of_kernel =
        |row| [Fault::Uncoalesced, Fault::Divergence, Fault::Doubles].map(|fault| finding(fault, row, scale));
    report.kernels.iter().flat_map(of_kernel).flatten().collect()
}

fn finding(fault: Fault, row: &KernelRow, scale: Scale) -> Option<Finding> {
    let mut lines: Vec<_> = row.avoidable.iter().filter(|line| line.fault == fault).collect();
    // An estimate is not added to a measurement, and speaks only where those find too little.
    let is_measured = lines.iter().filter(|line| line.is_measured).map(|line| line.share).sum::<f64>() >= WORTH_MENDING;
    lines.retain(|line| line.is_measured == is_measured);
    lines.sort_by(|a, b| b.share.total_cmp(&a.share));
    let share = lines.iter().map(|line| line.share).sum::<f64>().min(1.0);
    // The replayed dispatch speaks only for those of its size.
    let saving_ns = (share * row.main_size()?.total_ns? as f64) as u64;
    let worst = lines.first().filter(|_| share >= WORTH_MENDING && scale.matters(saving_ns, Confidence::Possible))?;
    let (name, line) = (&row.display_name, worst.line);
    let (rule, message, fix) = match fault {
        Fault::Uncoalesced => (
            Rule::UncoalescedAccess,
            format!("Neighbouring work-items of {name} reach addresses that lie far apart, on line {line} above all."),
            "Have work-item i + 1 take the element after that of work-item i: swap the indexes or the layout, or pass a \
             tile through local memory.",
        ),
        Fault::Divergence => (
            Rule::Divergence,
            format!("Neighbouring work-items of {name} branch apart, so that some wait while others run line {line}."),
            "Order the work so that neighbours take the same way, or move what both ways share out of the branch.",
        ),
        Fault::Doubles => (
            Rule::DoublePrecision,
            format!("{name} computes in double precision, at which its device is slow, on line {line} above all."),
            "Use float where its precision will do. A literal such as 0.5 is a double: write 0.5f.",
        ),
    };
    let place =
        |line: &&Avoidable| Place { file: Some(line.file.clone()), line: Some(line.line), ..Place::of_kernel(row) };
    let basis = if is_measured { "of the kernel's time, by experiment" } else { "of the kernel's time, by estimate" };
    let finding = Finding::new(rule, row.count, message, fix).with(basis, Figure::Share(share));
    Some(finding.saving(saving_ns).at(lines.iter().map(place)))
}
