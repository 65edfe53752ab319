//! Finds the failed call that a program's failure began with.

use std::collections::BTreeMap;

use clscope_format::api::{Function, Object, Returns, Role};
use clscope_format::problem::Code;
use clscope_model::{Call, Problem, Run, Severity, count_of};

use super::first_few;
use super::reasons::{self, Reason};
use crate::Report;
use crate::calls::CallRecord;

struct Failure {
    index: u64,
    record: CallRecord,
    reason: Option<Reason>,
    is_build: bool,
}

pub struct FailedCalls {
    has_every_call: bool,
    /// The first failure of each function, by process, that the program has not recovered from.
    standing: BTreeMap<(usize, Function), Failure>,
    first_probe: Option<Failure>,
}

impl FailedCalls {
    pub fn new(has_every_call: bool) -> Self {
        Self { has_every_call, standing: BTreeMap::new(), first_probe: None }
    }

    #[inline(always)]
    pub fn call(&mut self, call: &Call<'_>, run: &Run) {
        if call.error().is_some() {
            self.standing.entry((call.process, attempt(call.function))).or_insert_with(|| Failure {
                index: call.index,
                record: CallRecord::new(call, run),
                reason: reasons::explain(call, run, self.has_every_call),
                is_build: call.build.is_some(),
            });
        } else if !self.standing.is_empty() && is_probe(call.function) {
            let overcome = self.standing.remove(&(call.process, attempt(call.function)));
            self.first_probe = self.first_probe.take().or(overcome);
        }
    }

    pub fn problem(self, report: &Report) -> Option<Problem> {
        // A query that fails is seldom fatal, so any other failure is the likelier cause.
        let is_query = |failure: &Failure| failure.record.name.ends_with("Info");
        let standing = self.standing.into_values().min_by_key(|failure| (is_query(failure), failure.index));
        let severity = if standing.is_some() { Severity::Error } else { Severity::Note };
        let Failure { record, reason, is_build, .. } = standing.or(self.first_probe)?;
        if is_build && reason.is_none() && report.builds.iter().any(|build| build.failed) {
            return None;
        }

        let end = report.run.ending();
        let error = record.error.as_deref().unwrap_or_default();
        let Reason { because, fix } = reason.unwrap_or_else(|| Reason {
            because: String::new(),
            fix: format!(
                "The specification lists when {} returns {error}. `clscope calls` shows what led up to it.",
                record.name
            ),
        });
        let because = if because.is_empty() { because } else { format!(": {because}") };
        let doubt = if severity == Severity::Note { " It got past this, so the cause may lie elsewhere." } else { "" };
        let message = format!("{} failed with {error}{because}. The program then {end}.{doubt}", record.name);

        let others =
            report.failed_calls.iter().filter(|row| (row.name, Some(row.result)) != (record.name, record.result));
        let others: Vec<_> =
            others.map(|row| format!("also: {} = {}, {}", row.name, row.error, count_of(row.count, "time"))).collect();
        let problem = Problem::new(severity, Code::CallFailed, message, fix);
        Some(problem.with_evidence([record.to_string()]).with_evidence(first_few(others.into_iter())))
    }
}

/// Whether programs retry this function until it succeeds: a GPU and then a CPU, one platform and then the next.
fn is_probe(function: Function) -> bool {
    let spec = function.spec();
    spec.name.starts_with("clGet")
        || spec.role == Role::Build
        || matches!(spec.returns, Returns::Handle(Object::Context | Object::Queue))
}

/// The one function that stands for all the ways of trying the same thing.
fn attempt(function: Function) -> Function {
    match function.spec().returns {
        Returns::Handle(Object::Context) => Function::clCreateContext,
        Returns::Handle(Object::Queue) => Function::clCreateCommandQueue,
        _ => function,
    }
}
