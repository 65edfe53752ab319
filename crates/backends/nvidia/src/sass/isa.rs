//! What an instruction of SASS does, by nvdisasm's text and the control bits of its encoding.

use clscope_disassembly::{Decoded, Flow, Wait, self_increment};
use clscope_model::profile::InstructionClass::{
    self, Branch, Constant, Global, Local, Scalar, Scratch, Special, Vector,
};

/// From Volta on, an instruction's second word says which scoreboard its result releases, and which ones it waits for.
const RELEASED_SHIFT: u32 = 46;
const AWAITED_SHIFT: u32 = 52;
const SCOREBOARDS: u16 = 6;

fn class_of(operation: &str) -> InstructionClass {
    match operation {
        "MUFU" => Special,
        "LD" | "ST" | "LDG" | "STG" | "ATOM" | "ATOMG" | "RED" | "REDG" | "LDGSTS" => Global,
        "TEX" | "TLD" | "TLD4" | "TXD" | "TXQ" | "SULD" | "SUST" | "SUATOM" | "SURED" => Global,
        "LDC" | "ULDC" | "LDCU" => Constant,
        "LDS" | "STS" | "ATOMS" | "LDSM" | "STSM" => Local,
        "LDL" | "STL" => Scratch,
        "BAR" | "MEMBAR" | "FENCE" | "ERRBAR" | "DEPBAR" | "CCTL" | "WARPSYNC" | "NANOSLEEP" | "YIELD" | "NOP" => {
            InstructionClass::Wait
        }
        "BRA" | "BRX" | "JMP" | "JMX" | "CALL" | "RET" | "EXIT" | "BSSY" | "BSYNC" | "BREAK" | "BPT" => Branch,
        "S2UR" | "R2UR" | "VOTEU" => Scalar,
        _ if operation.starts_with('U') => Scalar,
        _ => Vector,
    }
}

/// `label` gives the address that a name in the text stands for.
pub fn decode(address: u64, text: &str, control: Option<u64>, label: impl Fn(&str) -> Option<u64>) -> Decoded {
    let mut words = text.split([' ', ',']).filter(|word| !word.is_empty()).peekable();
    let is_predicated = words.next_if(|word| word.starts_with('@')).is_some();
    let opcode = words.next().unwrap_or_default();
    let (operation, operands) =
        (opcode.split('.').next().unwrap_or_default(), Vec::from_iter(words.map(|it| it.trim_end_matches(".reuse"))));
    let names = text.split(['`', '(', ')', ',', ' ', '"', '*']);
    let targets = Vec::from_iter(names.filter_map(|name| Some((name, label(name)?))));
    let shown = targets
        .iter()
        .fold(text.to_owned(), |text, (name, to)| text.replace(&format!("`({name})"), &format!("{to:#x}")));

    let mut decoded = Decoded::new(address, &shown, opcode, class_of(operation));
    let addresses = Vec::from_iter(targets.iter().map(|&(_, to)| to));
    decoded.flow = match (operation, &targets[..]) {
        ("EXIT" | "RET", _) if is_predicated => Flow::Branch(Vec::new()),
        ("EXIT" | "RET" | "BPT", _) => Flow::End,
        // A call of a mere label is how a long loop is left.
        ("CALL", &[(name, to)]) if !name.starts_with('.') => Flow::Call(to),
        ("BRA" | "JMP" | "CALL", &[(_, to)]) if !is_predicated && operands.len() == 1 && !opcode.contains("DIV") => {
            Flow::Jump(to)
        }
        ("BRA" | "JMP" | "CALL" | "BRX" | "JMX", [_, ..]) => Flow::Branch(addresses),
        _ => Flow::Next,
    };

    let is_register =
        |operand: &&&str| operand.trim_start_matches('U').strip_prefix('R').is_some_and(|it| it.parse::<u8>().is_ok());
    let written =
        operands.iter().find(|operand| !operand.starts_with('P') && !operand.starts_with("UP")).filter(is_register);
    decoded.destination = written.filter(|_| !operation.contains("SETP")).map(|&register| register.to_owned());
    decoded.is_load = matches!(decoded.class, Global | Local | Scratch | Constant) && written.is_some();
    if matches!(opcode, "IADD3" | "UIADD3" | "VIADD" | "IADD" | "IADD.64" | "UIADD3.64" | "IADD32I") {
        decoded.increment = self_increment(&operands);
    }
    if let Some(control) = control {
        decoded.counters.extend(Some((control >> RELEASED_SHIFT & 7) as u16).filter(|&counter| counter < SCOREBOARDS));
        let awaited = (0..SCOREBOARDS).filter(|&counter| control >> AWAITED_SHIFT >> counter & 1 != 0);
        decoded.waits.extend(awaited.map(|counter| Wait { counter, allowed: 0 }));
    }
    if let ("DEPBAR.LE", [scoreboard, allowed, ..]) = (opcode, &operands[..]) {
        let allowed = usize::from_str_radix(allowed.trim_start_matches("0x"), 16).ok();
        let counter = scoreboard.trim_start_matches("SB").parse().ok();
        decoded.waits.extend(counter.zip(allowed).map(|(counter, allowed)| Wait { counter, allowed }));
    }
    decoded
}
