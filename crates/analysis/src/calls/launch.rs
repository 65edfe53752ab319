//! The arguments that a kernel had at a launch, which earlier calls gave it.

use std::collections::BTreeMap;

use clscope_format::api::Function;
use clscope_model::Call;
use clscope_store::{CallClass, FoundCall, Lookup};
use serde::Serialize;

use super::Argument;
use crate::problems::source::parameter_names;

/// How many of a kernel's calls are looked back through, and how many at a time.
const MOST_SEARCHED: usize = 1 << 17;
const AT_A_TIME: usize = 1 << 11;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct LaunchArgument {
    pub index: usize,
    /// The parameter's name, where the source plainly gives it.
    pub name: Option<String>,
    /// As text. `None` if the call that set it was not found.
    pub value: Option<String>,
}

/// `kernel` is the name of the launch's kernel, and `source` that of its build.
pub fn launch_arguments(lookup: Lookup<'_>, launch: &Call<'_>, kernel: &str, source: &str) -> Vec<LaunchArgument> {
    let (id, names) =
        (launch.kernel().and_then(|kernel| kernel.id), parameter_names(source, kernel).unwrap_or_default());
    let sets = |class: &CallClass| {
        use Function::{clSetKernelArg, clSetKernelArgSVMPointer};
        class.kernel() == id
            && !class.went_wrong()
            && matches!(class.function(), Some(clSetKernelArg | clSetKernelArgSVMPointer))
    };
    let (before, own) = (0..launch.start_ns.saturating_add(1), object_of(launch));
    let (count, mut values) = (lookup.count(sets, &before), BTreeMap::new());
    for end in (1..=count).rev().take(MOST_SEARCHED).step_by(AT_A_TIME) {
        let found = lookup.matching(sets, &before, end.saturating_sub(AT_A_TIME)..end);
        for call in
            found.iter().rev().map(FoundCall::call).filter(|call| call.index < launch.index && object_of(call) == own)
        {
            if let Some((index, value)) = setting(&call) {
                values.entry(index).or_insert(value);
            }
        }
        if !names.is_empty() && values.len() >= names.len() {
            break;
        }
    }
    // A macro may have made the parameters other than they look.
    let indexes = Vec::from_iter(values.keys().copied());
    let names = if indexes.last() < Some(&names.len()) { names } else { Vec::new() };
    let indexes = if names.is_empty() { indexes } else { (0..names.len()).collect() };
    let argument = |index| LaunchArgument {
        index,
        name: names.get(index).map(|&name: &&str| name.to_owned()),
        value: values.remove(&index),
    };
    indexes.into_iter().map(argument).collect()
}

/// A kernel object's process and number. Each object of a kernel has its own arguments.
fn object_of(call: &Call<'_>) -> (usize, Option<Argument>) {
    (call.process, Argument::all(call).into_iter().find(|(name, _)| *name == "kernel").map(|(_, object)| object))
}

fn setting(call: &Call<'_>) -> Option<(usize, String)> {
    let (index, value) = match &Argument::all(call)[..] {
        [_, (_, index), (_, size), (_, Argument::Null)] => {
            (index.clone(), format!("NULL, or {size} bytes of local memory"))
        }
        [_, (_, index), .., (_, value)] => (index.clone(), value.to_string()),
        _ => return None,
    };
    let Argument::Integer(index) = index else { return None };
    Some((index.try_into().ok()?, value))
}
