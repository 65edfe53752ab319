//! `slow-builtin`: calls of a built-in function that take much of a kernel's time, by experiment or else by samples.

use clscope_model::profile::{KernelLines, Line, Saving, SavingKind};

use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::summary::KernelRow;
use crate::{Place, Report};

/// The share of a kernel from which a function is reported.
const WORTH_MENDING: f64 = 0.2;
/// The same for a line's samples, which include the rest of the line; and how many samples make that share sure.
const MOST_OF_A_KERNEL: f64 = 0.5;
const ENOUGH_SAMPLES: u64 = 200;
/// These are only a few instructions, so a hot line is no evidence against them.
const CHEAP: [&str; 6] = ["sqrt", "rsqrt", "length", "distance", "normalize", "hypot"];
const TUNE: &str = "`clscope tune --tolerance 1e-5` tries the simplest of these, and checks the output.";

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
    let mut findings = Vec::new();
    for kernel in kernels {
        let is_its_row =
            |row: &&KernelRow| (&row.name, &row.build, &row.device) == (&kernel.name, &kernel.build, &kernel.device);
        let mut calls =
            Vec::from_iter(kernel.savings.iter().filter(|it| it.what == SavingKind::Call && it.share.is_some()));
        let hottest = kernel.lines.iter().find(|line| is_hottest(line));
        if calls.is_empty() && hottest.is_none() {
            continue;
        }
        let Some(row) = report.kernels.iter().find(is_its_row) else { continue };
        calls.sort_by(|a, b| a.text.cmp(&b.text).then(b.share.unwrap_or(0.0).total_cmp(&a.share.unwrap_or(0.0))));
        findings.extend(calls.chunk_by(|a, b| a.text == b.text).filter_map(|calls| measured(calls, row, scale)));
        findings.extend(hottest.and_then(|line| sampled(line, &calls, row, scale)));
    }
    findings
}

/// A share of a kernel's time. A replayed dispatch speaks only for those of its size.
fn time_of(share: f64, row: &KernelRow) -> Option<u64> {
    Some((share * row.main_size()?.total_ns? as f64) as u64)
}

fn is_hottest(line: &Line) -> bool {
    line.own.samples >= ENOUGH_SAMPLES && line.own.share > Some(MOST_OF_A_KERNEL)
}

/// For a call that no experiment could switch off. A line that indexes memory may owe its samples to that.
fn sampled(line: &Line, measured: &[&Saving], row: &KernelRow, scale: Scale) -> Option<Finding> {
    let code = line.text.split("//").next().filter(|code| !code.contains('['))?;
    let callees = code.match_indices('(').filter_map(|(at, _)| {
        code[..at].trim_end().rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next()
    });
    let mut costly = callees.filter(|name| !CHEAP.contains(name)).filter_map(|name| Some((name, fix_for(name)?)));
    let (function, fix) = costly.find(|(name, _)| measured.iter().all(|call| call.text != *name))?;
    let share = line.own.share?;
    scale.matters(time_of(share, row)?, Confidence::Possible).then_some(())?;
    let message =
        format!("{} spends most of its time on line {}, which calls {function}.", row.display_name, line.line);
    let place = Place { file: Some(line.file.clone()), line: Some(line.line), ..Place::of_kernel(row) };
    let finding = Finding::new(Rule::SlowBuiltin, row.count, message, format!("{fix} {TUNE}"));
    Some(finding.with("of the kernel's samples are on that line", Figure::Share(share)).at([place]))
}

/// `calls` are of one function, the costliest first.
fn measured(calls: &[&Saving], row: &KernelRow, scale: Scale) -> Option<Finding> {
    let share = calls.iter().filter_map(|call| call.share).sum::<f64>().min(1.0);
    let saving_ns = time_of(share, row)?;
    let (function, name) = (&calls[0].text, &row.display_name);
    let fix = fix_for(function).filter(|_| share >= WORTH_MENDING && scale.matters(saving_ns, Confidence::Shown))?;
    let message = format!("{name} spends much of its time in {function}, on line {} above all.", calls[0].first_line);
    let fix = format!("{fix} {TUNE}");
    let place =
        |call: &&Saving| Place { file: Some(call.file.clone()), line: Some(call.first_line), ..Place::of_kernel(row) };
    let finding = Finding::new(Rule::SlowBuiltin, row.count, message, fix)
        .with("of the kernel's time, by experiment", Figure::Share(share));
    Some(finding.saving(saving_ns).at(calls.iter().map(place)))
}
