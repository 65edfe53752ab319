//! The machine code of any build in a finished trace.
//!
//! The trace may be a stranger's. Nothing of it is run, and the driver is this process's own: neither the trace's loader
//! nor its variables are used. But a compiler's options can load code too, so unusual ones need the user's trust.

use clscope_disassembly::no_machine_code;
use clscope_format::problem::Code;
use clscope_model::capture::{Recipe, Step};
use clscope_model::{BuildId, Problem, Run, Trace};
use clscope_os::Environment;
use clscope_preprocess::split_options;
use clscope_replay::DeviceChoice;

use super::{Disassemble, KernelCode, as_note, is_read, not_read, recorded};
use crate::replayer::{Replayer, Setup};

const WITH_ARGUMENT: [&str; 3] = ["-D", "-U", "-I"];
const HARMLESS: [&str; 10] =
    ["-w", "-Werror", "-g", "-O0", "-O1", "-O2", "-O3", "-create-library", "-enable-link-options", "-nv-line-info"];

pub struct BuildOrder<'a> {
    pub build: BuildId,
    /// `None` for all of the build's.
    pub kernels: Option<Vec<String>>,
    /// `None` for the GPU that the program used.
    pub device: Option<&'a str>,
    pub is_trusted: bool,
}

pub fn disassemble_build(trace: &Trace, run: &Run, order: &BuildOrder<'_>) -> Result<Vec<KernelCode>, Problem> {
    let recipe = Recipe::of(order.build, run);
    let recipe =
        recipe.ok_or_else(|| no_machine_code("the trace does not say how the program was made", "Record again."))?;
    if let Some(option) = unusual_option(&recipe).filter(|_| !order.is_trusted) {
        let message =
            format!("Build {} has the option {option:?}, which might make a compiler do more than compile.", recipe.id);
        return Err(Problem::error(Code::UntrustedTrace, message, "If you know where the trace is from, add --trust."));
    }
    let device = match order.device {
        Some(words) => DeviceChoice::Asked(words.to_owned()),
        None => {
            let used = run.kernel_facts.keys().filter(|&&(kernel, _)| run.kernels[kernel].build == Some(order.build));
            let mut devices = used.map(|&(_, device)| &run.devices[device]).chain(&run.devices);
            let lack = || not_read(run.devices.first().map_or("this trace's devices", |device| &device.label));
            recorded(devices.find(|device| is_read(device)).ok_or_else(lack)?)
        }
    };
    let folder = trace.launchers.first().map(|launcher| launcher.manifest.working_directory.clone());
    let task = Disassemble {
        kernels: order.kernels.clone(),
        ..Disassemble::new(device, recipe, folder.unwrap_or_default().into())
    };
    let setup =
        Setup { environment: Environment::inherited(), uses_captures_loader: false, folder: None, time_limit: None };
    Ok(Replayer { setup, is_interrupted: &|| false }.run(task).map_err(as_note)?.output)
}

fn unusual_option(recipe: &Recipe) -> Option<String> {
    let mut options = split_options(&recipe.options).into_iter();
    while let Some(option) = options.next() {
        let is_plain = ["-D", "-U", "-I", "-cl-"].iter().any(|start| option.starts_with(start));
        // Drivers differ in how they split what is quoted, so a word inside it may become an option.
        let hides_one =
            |word: &str| word.split_whitespace().skip(1).any(|part| part.starts_with(['-', '@']) && part.len() > 1);
        let argument = WITH_ARGUMENT.contains(&&*option).then(|| options.next()).flatten();
        if hides_one(&option) || !is_plain && !HARMLESS.contains(&&*option) {
            return Some(option);
        }
        if let Some(argument) = argument.filter(|argument| hides_one(&format!("{option} {argument}"))) {
            return Some(argument);
        }
    }
    match &recipe.step {
        Step::Link(inputs) => inputs.iter().find_map(unusual_option),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_that_merely_compile_need_no_trust() {
        let unusual = |options: &str| {
            unusual_option(&Recipe { id: String::new(), options: options.into(), step: Step::Link(Vec::new()) })
        };
        assert_eq!(unusual(r#"-D N=-1 -DM="a - b" -I inc -cl-std=CL2.0 -w"#), None);
        assert_eq!(unusual("-DN=1 -Wf,-load -w").as_deref(), Some("-Wf,-load"));
        assert_eq!(unusual(r#"-D "N -load x""#).as_deref(), Some("N -load x"));
        assert_eq!(unusual("-I -load").as_deref(), Some("-load"));
    }
}
