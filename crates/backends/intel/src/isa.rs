//! What an instruction of Gen or Xe does, by IGA's text:
//!
//! ```text
//! (f0.0) send.ugm (32|M0) r30 r26 null:0 0x0 0x08200580 {I@1,$5} // wr:4+0, rd:2; load.ugm.d32.a64
//! ```

use clscope_disassembly::{Decoded, Flow, Wait, self_increment};
use clscope_model::profile::InstructionClass::{self, Branch, Global, Local, Scalar, Scratch, Special, Vector};

use crate::iga::Disassembled;

const BRANCHES: [&str; 16] = [
    "jmpi", "goto", "join", "if", "else", "endif", "while", "break", "cont", "halt", "call", "calla", "ret", "brc",
    "brd", "illegal",
];
/// The surface by which the older messages reach local memory, in the last byte of their descriptor.
const LOCAL_SURFACE: &str = "FE";

struct Parts<'a> {
    is_predicated: bool,
    opcode: &'a str,
    /// The execution size and the first channel: `32|M0`.
    channels: &'a str,
    operands: Vec<&'a str>,
    options: &'a str,
    comment: &'a str,
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Self {
        let (text, comment) = text.split_once("//").unwrap_or((text, ""));
        let (text, options) = text.split_once('{').unwrap_or((text, ""));
        let mut words = text.split_whitespace().peekable();
        let is_predicated = words.next_if(|word| word.starts_with('(')).is_some_and(|word| word.contains('f'));
        let opcode = words.next().unwrap_or_default();
        let channels = words.next_if(|word| word.contains("|M")).unwrap_or_default().trim_matches(['(', ')']);
        Self { is_predicated, opcode, channels, operands: words.collect(), options, comment }
    }

    fn operation(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    fn class(&self) -> InstructionClass {
        let says = |words: &[&str]| words.iter().any(|word| self.comment.contains(word) || self.opcode.contains(word));
        let is_older = says(&[".dc0", ".dc1", ".dc2"]);
        match self.operation() {
            _ if self.options.contains("EOT") => Branch,
            "sync" | "wait" | "nop" => InstructionClass::Wait,
            "math" => Special,
            operation if BRANCHES.contains(&operation) => Branch,
            operation if !operation.starts_with("send") && self.channels.starts_with("1|") => Scalar,
            operation if !operation.starts_with("send") => Vector,
            _ if says(&["fence", "barrier", "gtwy", "gateway"]) => InstructionClass::Wait,
            _ if says(&["scratch", ".ss["]) => Scratch,
            _ if says(&[".slm"]) || is_older && self.operands.last().is_some_and(|it| it.ends_with(LOCAL_SURFACE)) => {
                Local
            }
            _ => Global,
        }
    }

    /// Where a work-item goes. The channels that a branch turns off go straight to its last target.
    fn flow(&self, found: &Disassembled, all: &[Disassembled]) -> Flow {
        let to = |target: Option<&u64>, is_conditional| match target {
            Some(&target) if is_conditional => Flow::Branch(vec![target]),
            Some(&target) => Flow::Jump(target),
            None if is_conditional => Flow::Branch(Vec::new()),
            None => Flow::End,
        };
        let (first, last) = (found.targets.first(), found.targets.last());
        match self.operation() {
            _ if self.options.contains("EOT") => Flow::End,
            "ret" => to(None, self.is_predicated),
            "call" | "calla" => first.map_or(Flow::Next, |&target| Flow::Call(target)),
            "jmpi" | "while" | "brd" => to(first, self.is_predicated),
            "if" => to(first, true),
            "else" => to(first, false),
            "goto" | "cont" | "halt" | "brc" => to(last, self.is_predicated),
            // A `break` names its loop's `while`.
            "break" => {
                let at = last.and_then(|last| all.binary_search_by_key(last, |it| it.address).ok());
                to(at.map(|at| all[at].address + all[at].size).as_ref(), self.is_predicated)
            }
            _ => Flow::Next,
        }
    }

    /// The number of registers that a message brings back.
    fn response_length(&self) -> u16 {
        let digits = self.comment.split_once("rd:").map_or("", |(_, rest)| rest.split(';').next().unwrap_or_default());
        digits.parse().unwrap_or(1)
    }
}

/// A register or a constant, without its region and type.
fn bare(operand: &str) -> &str {
    operand.split(['<', ':']).next().unwrap_or_default()
}

fn general_register(operand: &str) -> Option<u16> {
    bare(operand)
        .trim_start_matches(['-', '~'])
        .trim_start_matches("(abs)")
        .strip_prefix('r')?
        .split('.')
        .next()?
        .parse()
        .ok()
}

/// Before Xe, the hardware itself holds an instruction back until its registers have arrived. From Xe on, the compiler
/// gives each load a token, such as `$5`, and has a later instruction name it.
pub fn decode(all: &[Disassembled], is_before_xe: bool) -> Vec<Decoded> {
    let decode_one = |found: &Disassembled| {
        let parts = Parts::of(&found.text);
        // An instruction that is wider than the hardware comes in halves, which must not pass for copies of each other.
        let opcode = format!("{} {}", parts.opcode, parts.channels);
        let labels = found.targets.iter().map(|target| (format!("L{target} "), format!("{target:#x} ")));
        let text = labels.fold(format!("{} ", found.text), |text, (label, address)| text.replace(&label, &address));
        let mut decoded = Decoded::new(found.address, &text, &opcode, parts.class());
        decoded.flow = parts.flow(found, all);

        let operands = Vec::from_iter(parts.operands.iter().filter(|it| !it.starts_with('(')).map(|it| bare(it)));
        let written = operands.first().and_then(|operand| general_register(operand));
        decoded.is_load = matches!(decoded.class, Global | Local | Scratch) && written.is_some();
        decoded.destination = written.and(operands.first()).map(|&register| register.to_owned());
        let is_integer = parts.operands.iter().all(|it| !it.ends_with('f'));
        decoded.increment = (parts.operation() == "add" && is_integer).then(|| self_increment(&operands)).flatten();

        let wait = |counter| Wait { counter, allowed: 0 };
        if is_before_xe {
            decoded.waits = parts.operands.iter().filter_map(|operand| general_register(operand)).map(wait).collect();
            let loaded = written.filter(|_| decoded.is_load);
            decoded.counters.extend(loaded.into_iter().flat_map(|first| first..first + parts.response_length()));
        } else {
            let listed =
                parts.operands.iter().filter(|_| parts.opcode == "sync.allwr").flat_map(|it| it.split(['(', ',', ')']));
            decoded.waits = listed.filter_map(|token| token.strip_prefix('$')?.parse().ok()).map(wait).collect();
            for token in parts.options.split([',', '}']).filter_map(|option| option.trim().strip_prefix('$')) {
                // Taking a token waits for its last holder, too.
                let Ok(counter) = token.trim_end_matches(".dst").parse() else { continue };
                decoded.waits.push(wait(counter));
                decoded.counters.extend((!token.ends_with(".dst")).then_some(counter));
            }
        }
        decoded
    };
    all.iter().map(decode_one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(text: &str, is_before_xe: bool) -> Decoded {
        decode(&[Disassembled { address: 0, size: 16, text: text.to_owned(), targets: Vec::new() }], is_before_xe)
            .remove(0)
    }

    #[test]
    fn messages_have_their_classes_on_every_generation() {
        let classes = [
            ("send.ugm (32|M0) r30 r26 null:0 0x0 0x08200580 {I@1,$5} // wr:4+0, rd:2; load.ugm.d32.a64", Global),
            ("send.slm (32|M0) r41 r38 null:0 0x0 0x04200500 {$6} // wr:2+0, rd:2; load.slm.d32.a32", Local),
            ("send (16|M0) r30:w r28 0xC 0x04205EFE // wr:2+0, rd:2; hdc.dc1; untyped surface read with x", Local),
            (
                "(W) send.ugm (1|M0) null r4 r14:4 0x82400000:a0.2 0x4200F504 {$2} // store.ugm.d32x64t.a32.ss[a0.2]",
                Scratch,
            ),
            ("send.ugm (16|M0) r4 r14 null:0 a0.2 0x2200F504 {$2} // wr:1+0, rd:1; load.ugm.d32.a32.bss[a0.2]", Global),
            (
                "(W) send.dc0 (8|M0) r36 r3 null 0x0 0x0219E0FE {$2} // rd:1; synchronized SLM fence",
                InstructionClass::Wait,
            ),
            ("(W) add (1|M0) r2.8<1>:d r2.8<0;1,0>:d 1:w", Scalar),
        ];
        classes.into_iter().for_each(|(text, class)| assert_eq!(one(text, false).class, class, "{text}"));
    }

    #[test]
    fn loads_are_followed_by_token_or_by_register() {
        let counters =
            |text, is_before_xe| Vec::from_iter(one(text, is_before_xe).waits.iter().map(|wait| wait.counter));
        assert_eq!(counters("sync.allwr ($8,$10)", false), [8, 10]);
        assert_eq!(counters("mov (8|M0) r1.0<1>:d r2.0<8;8,1>:d {Compacted,$3.src}", false), [0; 0]);
        assert_eq!(counters("math.sqt (16|M0) r103.0<1>:f -r26.0<8;8,1>:f {Compacted}", true), [103, 26]);
        assert_eq!(
            one("send (16|M0) r26:w r24 0xC 0x04205E01 // wr:2+0, rd:2; hdc.dc1; read", true).counters,
            [26, 27]
        );
    }
}
