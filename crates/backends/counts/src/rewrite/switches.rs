//! The code that switches parts of a kernel off, by the bits of an argument that is the same for all work-items.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use super::{Prelude, Printer};
use crate::flow::taint::{Mask, Pin};
use crate::plan::{CallResult, PartId, PartKind, SiteId, Target};

/// The top bit is never set. The compiler cannot know that, so it gives a zero that keeps values alive.
pub const MOST_SWITCHES: usize = 31;

#[derive(Default)]
pub struct Switches {
    /// The switches of each part. An access may have two.
    pub of_part: Vec<Mask>,
    /// By the number of the switch's bit.
    pub moves: BTreeMap<u32, Move>,
    pub pins: BTreeMap<SiteId, Pin>,
    /// Whether the parts are off for good, and the compiler knows it.
    pub is_fixed: bool,
}

/// Sends an access elsewhere in its buffer. Every new offset is less than the buffer's size, whatever the old one was.
#[derive(Clone)]
pub struct Move {
    /// The kernel's parameter that points to the buffer.
    pub buffer: Arc<str>,
    /// The bytes from there to the buffer's end, which are fewer than 2³².
    pub bytes: u64,
    pub order: Order,
}

#[derive(Clone, Copy)]
pub enum Order {
    /// Wraps around in this many bytes, a power of two that is at most half the buffer.
    Window(u64),
    /// Swaps rows of this many bytes with columns, as a change of layout would.
    Transposed(u64),
    /// Neighbouring work-items take neighbouring elements, and go on through the buffer.
    Streamed,
}

impl Move {
    /// Statements that change `at`, the offset of an access of `size` bytes, if the switch `is_off`.
    fn statements(&self, bit: u32) -> String {
        let bytes = self.bytes;
        match self.order {
            Order::Window(window) => format!("at &= is_off ? {}u : ~0u;", window - 1),
            Order::Transposed(row) => format!(
                "uint element = at % {row}u / size * {}u + at / {row}u;
    at = is_off ? min(element, {bytes}u / size - 1) * size : at;",
                // Each column begins a cache line, as each row did.
                Some(bytes / row / 32 * 32).filter(|&rows| rows > 0).unwrap_or(bytes / row)
            ),
            Order::Streamed => format!(
                "uint element = clscope->next{bit} & (~0u >> clz({bytes}u / size) >> 1);
    clscope->next{bit} += clscope->items;
    at = is_off ? element * size + (at & clscope->zero) : at;"
            ),
        }
    }
}

impl Switches {
    fn is_off(&self, switches: Mask) -> String {
        if self.is_fixed { "1".to_owned() } else { format!("(clscope->off & {switches}u)") }
    }

    pub fn prelude(&self, unit: usize) -> Prelude {
        let mut prelude = Prelude {
            members: "uint off, zero, items; __global uint *sink;".to_owned(),
            functions: format!(
                "__attribute__((always_inline)) int clscope_keep{unit}(clscope_state *state, uint value) {{
    if (state->zero > (value & 0xfffffff)) *state->sink = value;
    return 0;
}}
"
            ),
            setup: "clscope->off = clscope_off; clscope->zero = clscope_off >> 31; clscope->sink = clscope_buffer;
clscope->items = get_global_size(0) * get_global_size(1) * get_global_size(2);\n"
                .to_owned(),
        };
        for (bit, moved) in &self.moves {
            let _ = write!(prelude.members, " __global char *start{bit}; uint next{bit};");
            let _ = writeln!(
                prelude.functions,
                "__attribute__((always_inline))
__global char *clscope_move{unit}_{bit}(clscope_state *clscope, uint size, __global char *address) {{
    uint at = address - clscope->start{bit}, is_off = {};
    {}
    return clscope->start{bit} + at;
}}",
                self.is_off(1 << bit),
                moved.statements(*bit)
            );
            let _ = writeln!(
                prelude.setup,
                "clscope->start{bit} = (__global char *){};
clscope->next{bit} = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);",
                moved.buffer
            );
        }
        prelude
    }

    /// What comes before a condition that a switch holds. Two brackets close it.
    pub fn open_condition(&self, site: SiteId) -> Option<String> {
        // A pinned condition is still evaluated, so that the work on it stays.
        self.pins.get(&site).map(|&Pin { switches, way }| match way {
            true => format!("(!!{} | !!(", self.is_off(switches)),
            false => format!("(!{} & !!(", self.is_off(switches)),
        })
    }
}

impl Printer<'_> {
    /// What comes before a part that has a switch, and after it.
    pub(super) fn switch(&self, part: PartId) -> Option<[String; 2]> {
        let (switches, unit) = (self.instruments.switches?, self.unit);
        let mask = Some(switches.of_part[part]).filter(|&mask| mask != 0)?;
        // The brackets are doubled, or a cast before them would make them a vector.
        let or_else = |stand_in: String| Some([format!("((!{} ?", switches.is_off(mask)), format!(": {stand_in}))")]);
        match &self.plan.parts[part].kind {
            PartKind::Loop { .. } => Some([format!("if (!{}) {{", switches.is_off(mask)), "}".to_owned()]),
            PartKind::Call { result: CallResult::Nothing, .. } => or_else("(void)0".to_owned()),
            PartKind::Call { result: CallResult::Number, .. } => or_else("(uchar)clscope->zero".to_owned()),
            PartKind::Call { result: CallResult::Pointer, .. } => or_else("0".to_owned()),
            PartKind::Call { result: CallResult::Structure, call } => {
                or_else(format!("(__typeof__({})){{0}}", self.copy(call)))
            }
            PartKind::Builtin { argument } => or_else(format!("({})", self.copy(argument))),
            PartKind::Atomic { operands, .. } => {
                let operands =
                    Vec::from_iter(operands.iter().map(|tokens| format!("(uint)(size_t)({})", self.copy(tokens))));
                or_else(format!("clscope_keep{unit}(clscope, {})", operands.join(" ^ ")))
            }
            PartKind::Access { target, .. } => {
                let bits = || switches.moves.keys().filter(|&&bit| mask >> bit & 1 != 0);
                let moves = |size: &str| {
                    String::from_iter(bits().map(|bit| format!("clscope_move{unit}_{bit}(clscope, {size}, ")))
                };
                let ends = ")".repeat(bits().count());
                Some(match target {
                    Target::Object(object) => {
                        let object = self.copy(object);
                        let moves = moves(&format!("sizeof({object})"));
                        [format!("((*(__typeof__(&({object}))){moves}(__global char *)&("), format!("){ends}))")]
                    }
                    Target::Vector { pointer, index, width } => {
                        let (pointer, offset) = (self.copy(pointer), format!("({}) * {width}", self.copy(index)));
                        let moves = moves(&format!("{width} * sizeof(*({pointer}))"));
                        let open = format!("(__typeof__(({pointer}) + 0)){moves}(__global char *)((");
                        [open, format!(") + {offset}){ends} - {offset}")]
                    }
                })
            }
        }
    }
}
