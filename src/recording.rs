//! Records a program for a command, and shows the user what happens meanwhile.

use std::cell::RefCell;
use std::path::Path;

use clscope_os::Signals;
use clscope_postprocess::Step;
use clscope_record::{Event, Outcome, Plan};

use crate::text::{self, ProgressBar};
use crate::{own_log, traces};

/// Ctrl-C while the trace is being read ends this process, with the program's status.
pub fn record(plan: &Plan, signals: &Signals) -> anyhow::Result<Outcome> {
    record_and_tell(plan, signals, &|_| {})
}

/// Also gives `on_folder` the launcher's folder in the trace, before the program starts.
pub fn record_and_tell(plan: &Plan, signals: &Signals, on_folder: &dyn Fn(&Path)) -> anyhow::Result<Outcome> {
    let bar = RefCell::new(None::<(Step, ProgressBar)>);
    clscope_record::record(plan, signals, traces::report, &|event| match event {
        Event::OpenLog(path) => {
            own_log::write_to(path);
            path.parent().into_iter().for_each(on_folder);
        }
        Event::CloseLog => own_log::close(),
        Event::Problem(problem) => {
            bar.take();
            text::tell_problem(problem);
        }
        Event::Progress(step, done) => {
            let mut bar = bar.borrow_mut();
            bar.take_if(|(shown, _)| *shown != step);
            bar.get_or_insert_with(|| (step, ProgressBar::new(label(step)))).1.show(done);
        }
        Event::Interrupted { trace, status } => {
            bar.take();
            text::tell(&format!("interrupted before the summary; all calls are in {}", trace.display()));
            std::process::exit(status);
        }
    })
}

fn label(step: Step) -> &'static str {
    match step {
        Step::Reading => "clscope: reading the trace",
        Step::Replaying => "clscope: replaying kernels",
    }
}
