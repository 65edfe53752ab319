//! Habits of drivers that bear on how a timeline is to be read.

use clscope_format::problem::Code;
use clscope_model::{Device, Problem};

use crate::Report;

pub fn problems(report: &Report) -> impl Iterator<Item = Problem> {
    let where_used = |has_habit: fn(&Device) -> bool, problem: Problem| {
        let used = report.devices.iter().filter(|row| row.commands > 0 && has_habit(&row.device));
        let labels = Vec::from_iter(used.map(|row| row.device.label.clone()));
        (!labels.is_empty()).then(|| problem.with_evidence(labels))
    };
    let serialises = Problem::note(
        Code::DriverSerialises,
        "To time a command, rusticl waits for it before it submits the next. Gaps between commands, and so the run, may be \
         longer than without clscope.",
        "Trust the commands' durations. Judge the whole by timing the program alone.",
    );
    let shifts = Problem::note(
        Code::DriverShiftsTimes,
        "AMD's Windows driver shifts each batch of commands so that it ends when it is collected. Durations are right, but \
         commands may be drawn late: latency is an upper bound, waiting a lower one, and overlap between queues is unsure.",
        "Trust the durations, and the gaps within a batch. Check a change to latency or overlap by the program's own time.",
    );
    where_used(Device::is_rusticl, serialises).into_iter().chain(where_used(Device::is_amd_pal, shifts))
}
