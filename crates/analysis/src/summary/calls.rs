use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_format::api::{Function, names};
use clscope_model::{Call, RoutineCall};

use super::{add, entry};
use crate::report::rows::{CallRow, FailedCallRow};

#[derive(Default)]
pub struct Calls {
    by_function: Vec<CallRow>,
    by_process: Vec<u64>,
    failed: BTreeMap<(&'static str, i32), u64>,
}

impl Calls {
    #[inline(always)]
    pub fn call(&mut self, call: &Call<'_>) {
        *entry(&mut self.by_process, call.process) += call.repeats;
        let row = entry(&mut self.by_function, call.function as usize);
        row.count += call.repeats;
        add(&mut row.total_ns, call.duration_ns());
        row.max_ns = row.max_ns.max(call.duration_ns().map(|ns| if call.repeats > 1 { ns / call.repeats } else { ns }));
        if let Some(error) = call.error() {
            row.errors += call.repeats;
            *self.failed.entry((call.function.name(), error)).or_default() += call.repeats;
        }
    }

    #[inline(always)]
    pub fn routine_call(&mut self, call: &RoutineCall) {
        *entry(&mut self.by_process, call.process) += 1;
        let (row, ns) = (entry(&mut self.by_function, call.function as usize), call.duration_ns());
        (row.count, row.max_ns) = (row.count + 1, Some(ns.max(row.max_ns.unwrap_or(0))));
        add(&mut row.total_ns, Some(ns));
    }

    pub fn repeats(&mut self, function: Function, count: u64) {
        entry(&mut self.by_function, function as usize).repeats += count;
    }

    pub fn of_process(&self, process: usize) -> u64 {
        self.by_process.get(process).copied().unwrap_or(0)
    }

    pub fn rows(&self) -> Vec<CallRow> {
        let named = |(function, row): (&Function, &CallRow)| CallRow { name: function.name(), ..row.clone() };
        let mut rows: Vec<_> = Function::ALL.iter().zip(&self.by_function).map(named).collect();
        rows.retain(|row| row.count + row.repeats > 0);
        rows.sort_by_key(|row| Reverse(row.total_ns));
        rows
    }

    pub fn failed_rows(&self) -> Vec<FailedCallRow> {
        let row = |(&(name, result), &count)| FailedCallRow { name, result, error: names::status(result), count };
        let mut rows: Vec<_> = self.failed.iter().map(row).collect();
        rows.sort_by_key(|row| Reverse(row.count));
        rows
    }
}
