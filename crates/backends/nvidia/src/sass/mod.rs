//! The GPU's own machine code, SASS, as the toolkit's nvdisasm prints it.

mod isa;
mod unlaunched;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use clscope_disassembly::{Decoded, Executions, Flow, Listing, no_machine_code};
use clscope_model::Problem;
use clscope_model::profile::MachineCode;
pub(crate) use unlaunched::listings;

use crate::attribute::{At, Attribution, Counts, Samples};
use crate::search;

const INSTALL: &str = "Install the CUDA toolkit of your driver's version, or `pip install nvidia-cuda-nvdisasm`.";

fn nvdisasm() -> Result<PathBuf, Problem> {
    search::nvdisasm().ok_or_else(|| no_machine_code("NVIDIA's nvdisasm was not found", INSTALL))
}

/// nvdisasm's text for a cubin.
pub fn disassemble(cubin: &[u8]) -> Result<String, Problem> {
    let program = nvdisasm()?;
    let run = || {
        let mut file = tempfile::NamedTempFile::with_prefix("clscope-")?;
        file.write_all(cubin)?;
        let output =
            Command::new(&program).args(["--print-code", "--print-instruction-encoding"]).arg(file.path()).output()?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned())),
        }
    };
    run().map_err(|error| {
        no_machine_code(format!("{} failed", program.display()), INSTALL).with_evidence([error.to_string()])
    })
}

/// An instruction as it is printed.
struct Printed<'a> {
    section: &'a str,
    offset: u64,
    text: &'a str,
    labels: Vec<&'a str>,
    second_word: Option<u64>,
}

fn parse(text: &str) -> Vec<Printed<'_>> {
    let (mut section, mut labels, mut all) = ("", Vec::new(), Vec::<Printed<'_>>::new());
    for line in text.lines().map(str::trim) {
        let comment = line.strip_prefix("/*").and_then(|rest| rest.split_once("*/"));
        if let Some(name) = line.strip_prefix(".text.").and_then(|rest| rest.strip_suffix(':')) {
            (section, labels) = (name, Vec::new());
        } else if let Some(label) = line.strip_suffix(':') {
            labels.push(label);
        } else if let Some(((word, ""), last)) = comment.zip(all.last_mut()) {
            last.second_word = u64::from_str_radix(word.trim().trim_start_matches("0x"), 16).ok();
        } else if let Some((offset, rest)) =
            comment.and_then(|(at, rest)| Some((u64::from_str_radix(at, 16).ok()?, rest)))
        {
            let text = rest.split(';').next().unwrap_or_default().trim();
            all.push(Printed { section, offset, text, labels: std::mem::take(&mut labels), second_word: None });
        }
    }
    all
}

impl Attribution<'_> {
    /// A cubin's address as it is shown, from which the kernel's own section starts at 0.
    fn shown_address(&self, kernel: &str, function: &str, offset: u64) -> Option<u64> {
        Some(self.machine.address(function, offset)? ^ self.machine.address(kernel, 0)?)
    }

    /// The kernel's instructions, given nvdisasm's text for the cubin.
    pub fn sass(&self, kernel: &str, text: &str) -> Listing {
        let target = text.split_whitespace().find_map(|word| word.strip_prefix("sm_")).unwrap_or_default();
        let has_control_bits =
            target.trim_end_matches(char::is_alphabetic).parse().is_ok_and(|version: u32| version >= 70);
        let functions = self.module.kernel(kernel).map(|entry| self.module.reachable(entry)).unwrap_or_default();
        let callers = Vec::from_iter(functions.iter().map(|function| self.callers(function, &functions)));

        let printed = parse(text).into_iter().filter(|it| functions.iter().any(|function| function.name == it.section));
        let mut printed =
            Vec::from_iter(printed.filter_map(|it| Some((self.shown_address(kernel, it.section, it.offset)?, it))));
        printed.sort_by_key(|&(address, _)| address);
        let labels: HashMap<_, _> =
            printed.iter().flat_map(|(at, it)| it.labels.iter().map(|&label| (label, *at))).collect();
        let decode = |(address, it): &(u64, Printed<'_>)| {
            let control = it.second_word.filter(|_| has_control_bits);
            let place = self.find(&functions, &At { function: it.section.to_owned(), offset: it.offset, seen: () });
            Decoded {
                symbol: it.labels.iter().find(|label| !label.starts_with('.')).map(|&label| label.to_owned()),
                stack: place.map_or_else(Vec::new, |(function, index)| {
                    let outer = callers[function].iter().map(|&frame| clscope_disassembly::Place { frame, column: 0 });
                    self.places(&functions[function].instructions[index]).chain(outer).collect()
                }),
                ..isa::decode(*address, it.text, control, |name| labels.get(name).copied())
            }
        };
        let mut instructions = Vec::new();
        for section in printed.chunk_by(|a, b| a.1.section == b.1.section) {
            instructions.extend(section.iter().map(decode));
            // A section is padded with a branch to itself, and then with nothing.
            while instructions.pop_if(|last| last.opcode == "NOP" || last.flow == Flow::Jump(last.address)).is_some() {}
        }
        Listing { target: format!("sm_{target}"), instructions, problem: None }
    }

    /// The kernel's machine code with what the GPU measured. `counts` is empty if there are none.
    pub fn measured_sass(
        &self,
        kernel: &str,
        text: &str,
        samples: &[At<Samples>],
        counts: &[At<Counts>],
        work_items: u64,
    ) -> MachineCode {
        let listing = self.sass(kernel, text);
        let index_of = |function: &str, offset| {
            let address = self.shown_address(kernel, function, offset)?;
            listing.instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
        };
        let mut lanes = vec![0; listing.instructions.len()];
        for at in counts {
            index_of(&at.function, at.offset).into_iter().for_each(|index| lanes[index] += at.seen.lanes);
        }
        let executions = if counts.is_empty() { Executions::Unknown } else { Executions::Measured(&lanes, work_items) };
        let mut code = listing.describe(kernel, self.files, executions);
        for (at, cost) in self.weigh(samples, counts) {
            if let Some(instruction) = index_of(&at.function, at.offset).map(|index| &mut code.instructions[index]) {
                instruction.samples += cost.samples;
                *instruction.share.get_or_insert(0.0) += cost.share();
            }
        }
        code
    }
}
