//! Makes one kernel of OpenCL's PTX fit to run under CUDA. Every line keeps its number.
//!
//! What OpenCL's driver would supply comes from a [`TABLE`] in constant memory instead. That costs what the original
//! does, and the compiler cannot fold it away.

use super::images::{self, ImageFact, Sampling};
use super::{Function, Instruction, Module, Passed, names, without_comment};

/// An array of 64-bit [`Slot`]s.
pub const TABLE: &str = "clscope_table";
const LOCAL_MEMORY: &str = "clscope_local";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The value of `%envreg` with this number.
    Environment(usize),
    /// These are for the image that is this argument.
    Texture(usize, Sampling),
    Surface(usize),
    Fact(usize, ImageFact),
}

pub struct Adapted {
    pub text: String,
    pub slots: Vec<Slot>,
    /// A `Local` is to be given its offset in the launch's dynamic shared memory, and an `Image` anything.
    pub parameters: Vec<Passed>,
}

pub(super) struct Adapter<'a> {
    pub module: &'a Module<'a>,
    pub kernel: &'a Function<'a>,
    slots: Vec<Slot>,
    constants_are_global: bool,
}

impl Module<'_> {
    /// The error is a cause, in words.
    pub fn adapt(&self, kernel: &str) -> Result<Adapted, String> {
        let kernel = self.kernel(kernel).ok_or("the driver's binary holds no PTX for it")?;
        // With one such parameter anywhere, OpenCL's compiler keeps all of a module's constants in global memory.
        let mut parameters = self.functions.iter().flat_map(|function| &function.parameters);
        let constants_are_global = parameters.any(|parameter| parameter.kind == Passed::Constant);
        let mut adapter = Adapter { module: self, kernel, slots: Vec::new(), constants_are_global };

        let mut lines: Vec<_> = self.lines.iter().map(|line| adapter.declaration(line)).collect();
        let reachable = self.reachable(kernel);
        let unused = self.functions.iter().filter(|function| !reachable.iter().any(|used| used.name == function.name));
        for range in unused.map(|function| &function.lines).chain(&self.metadata) {
            lines[range.clone()].fill(String::new());
        }
        for parameter in kernel.parameters.iter().filter(|parameter| parameter.kind != Passed::Value) {
            let comma = if without_comment(self.lines[parameter.line]).ends_with(',') { "," } else { "" };
            let space = if parameter.kind == Passed::Constant { ".ptr .global " } else { "" };
            lines[parameter.line] = format!("\t.param .u64 {space}{}{comma}", parameter.name);
        }
        for instruction in reachable.iter().flat_map(|function| &function.instructions) {
            if let Some(changed) = adapter.instruction(instruction)? {
                lines[instruction.line] =
                    lines[instruction.line].replacen(&format!("{};", instruction.text), &changed, 1);
            }
        }

        let header = lines
            .iter_mut()
            .find(|line| line.starts_with(".address_size 64"))
            .ok_or("its PTX is not for 64-bit addresses")?;
        *header = format!(
            ".address_size 64 .visible .const .align 8 .b64 {TABLE}[{}]; .extern .shared .align 128 .b8 {LOCAL_MEMORY}[];",
            adapter.slots.len().max(1)
        );
        let parameters = kernel.parameters.iter().map(|parameter| parameter.kind).collect();
        Ok(Adapted { text: lines.join("\n") + "\n", slots: adapter.slots, parameters })
    }

    /// OpenCL's PTX again, but the kernel takes one more buffer, and writes its three local sizes there as `uint`s.
    pub fn telling_local_size(&self, kernel: &str) -> Option<String> {
        const PARAMETER: &str = ".param .u64 .ptr .global .align 4 clscope_sizes";
        let (kernel, mut lines) =
            (self.kernel(kernel)?, Vec::from_iter(self.lines.iter().map(|&line| line.to_owned())));
        match kernel.parameters.last() {
            Some(last) => lines[last.line] = format!("{},\n{PARAMETER}", without_comment(&lines[last.line])),
            None => lines[kernel.lines.start] = lines[kernel.lines.start].replacen('(', &format!("({PARAMETER}"), 1),
        }
        let store = |(axis, offset)| format!("mov.u32 size, %ntid.{axis}; st.global.u32 [sizes+{offset}], size; ");
        let stores: String = [('x', 0), ('y', 4), ('z', 8)].map(store).concat();
        let first = &mut lines[kernel.instructions.first()?.line];
        *first =
            format!("{{ .reg .b64 sizes; .reg .b32 size; ld.param.u64 sizes, [clscope_sizes]; {stores}}}\n{first}");
        self.metadata.iter().for_each(|range| lines[range.clone()].fill(String::new()));
        Some(lines.join("\n") + "\n")
    }
}

impl Adapter<'_> {
    /// Where a slot will be.
    pub fn address(&mut self, slot: Slot) -> String {
        let index = self.slots.iter().position(|known| *known == slot).unwrap_or_else(|| {
            self.slots.push(slot);
            self.slots.len() - 1
        });
        format!("[{TABLE}+{}]", index * 8)
    }

    fn declaration(&self, line: &str) -> String {
        let mut directives = line.split_whitespace().take_while(|word| word.starts_with('.'));
        match directives.find(|word| matches!(*word, ".param" | ".target" | ".const" | ".samplerref")) {
            Some(".target") => line.replace(images::INDEPENDENT, ""),
            Some(".const") if self.constants_are_global => line.replacen(".const", ".global", 1),
            Some(".samplerref") => String::new(),
            _ => line.to_owned(),
        }
    }

    /// What is to stand in its place, if it must change.
    fn instruction(&mut self, instruction: &Instruction<'_>) -> Result<Option<String>, String> {
        let Instruction { text, opcode, operands, .. } = *instruction;
        let (mut parts, target) = (opcode.split('.'), names(operands).next().unwrap_or_default());
        let local = |name| {
            self.kernel.parameters.iter().any(|parameter| parameter.kind == Passed::Local && parameter.name == name)
        };
        Ok(Some(match (parts.next().unwrap_or_default(), parts.clone().any(|part| part == "const")) {
            ("tex" | "tld4" | "txq" | "suld" | "sust" | "suq", _) => self.image_instruction(instruction)?,
            ("ld", true) if self.constants_are_global => text.replacen(".const", ".global.nc", 1) + ";",
            (_, true) if self.constants_are_global => text.replacen(".const", ".global", 1) + ";",
            ("ld", _) if opcode.starts_with("ld.param") && names(operands).any(local) => {
                let width = if opcode.ends_with("32") { 32 } else { 64 };
                format!(
                    "{text}; {{ .reg .u{width} base; mov.u{width} base, {LOCAL_MEMORY}; add.u{width} {target}, {target}, base; }}"
                )
            }
            (verb, _) => match names(operands).find_map(|name| name.strip_prefix("%envreg")?.parse().ok()) {
                Some(number @ 0..=9) if verb == "mov" && !text.starts_with('@') => {
                    format!("ld.const.b32 {target}, {};", self.address(Slot::Environment(number)))
                }
                Some(_) => return Err(format!("its PTX has `{text}`, whose meaning is unknown")),
                None => return Ok(None),
            },
        }))
    }
}
