//! `slow-builtin`: calls of a built-in function that were measured to take much of a kernel's time.

use clscope_model::profile::{KernelLines, Saving, SavingKind};

use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::{Place, Report};

/// The share of a kernel from which a function is reported.
const WORTH_MENDING: f64 = 0.2;

fn fix_for(function: &str) -> Option<String> {
    Some(match function {
        "pow" | "powr" | "pown" => "With a small constant exponent, multiply: x * x. Otherwise try native_powr, or look the values up in a table.".into(),
        "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" | "sin" | "cos" | "tan" | "sqrt" | "rsqrt" => {
            format!("If its precision will do, use native_{function}. Work out beforehand what is the same for many work-items.")
        }
        "length" | "distance" | "normalize" => format!("If its precision will do, use fast_{function}. To compare lengths, compare their squares."),
        "hypot" => "Where nothing can overflow, write sqrt(x * x + y * y).".into(),
        "fmod" | "remainder" => "Where the quotient is small, write x - y * trunc(x / y), or rint for remainder.".into(),
        "tanh" | "sinh" | "cosh" | "expm1" | "log1p" | "sincos" | "sinpi" | "cospi" | "cbrt" | "rootn" => {
            "If its precision will do, write it with the native_ functions.".into()
        }
        "asin" | "acos" | "atan" | "atan2" | "erf" | "erfc" | "tgamma" | "lgamma" => "Try a polynomial or a table, for the range that occurs.".into(),
        _ => return None,
    })
}

pub fn findings(scale: Scale, kernels: &[KernelLines], report: &Report) -> Vec<Finding> {
    let of_kernel = |kernel: &KernelLines| {
        let mut calls =
            Vec::from_iter(kernel.savings.iter().filter(|it| it.what == SavingKind::Call && it.share.is_some()));
        calls.sort_by(|a, b| a.text.cmp(&b.text).then(b.share.unwrap_or(0.0).total_cmp(&a.share.unwrap_or(0.0))));
        Vec::from_iter(
            calls.chunk_by(|a, b| a.text == b.text).filter_map(|calls| finding(calls, kernel, scale, report)),
        )
    };
    kernels.iter().flat_map(of_kernel).collect()
}

/// `calls` are of one function, the costliest first.
fn finding(calls: &[&Saving], kernel: &KernelLines, scale: Scale, report: &Report) -> Option<Finding> {
    let row = report
        .kernels
        .iter()
        .find(|row| (&row.name, &row.build, &row.device) == (&kernel.name, &kernel.build, &kernel.device))?;
    let share = calls.iter().filter_map(|call| call.share).sum::<f64>().min(1.0);
    // The replayed dispatch speaks only for those of its size.
    let saving_ns = (share * row.main_size()?.total_ns? as f64) as u64;
    let (function, name) = (&calls[0].text, &row.display_name);
    let fix = fix_for(function).filter(|_| share >= WORTH_MENDING && scale.matters(saving_ns, Confidence::Shown))?;
    let message = format!("{name} spends much of its time in {function}, on line {} above all.", calls[0].first_line);
    let fix = format!("{fix} `clscope tune --tolerance 1e-5` tries the simplest of these, and checks the output.");
    let place =
        |call: &&Saving| Place { file: Some(call.file.clone()), line: Some(call.first_line), ..Place::of_kernel(row) };
    let finding = Finding::new(Rule::SlowBuiltin, row.count, message, fix)
        .with("of the kernel's time, by experiment", Figure::Share(share));
    Some(finding.saving(saving_ns).at(calls.iter().map(place)))
}
