//! What an instruction of GCN, CDNA or RDNA does, by its text.

use clscope_disassembly::{Decoded, Flow, Wait, self_increment};
use clscope_model::profile::InstructionClass::{
    self, Branch, Constant, Global, Local, Scalar, Scratch, Special, Vector,
};

/// The counters of outstanding accesses. Before gfx12, `lgkmcnt` covers both local and scalar ones.
const LOADS: u16 = 0;
const LOCAL: u16 = 1;
const SCALAR: u16 = 2;
const SAMPLES: u16 = 3;

const SPECIAL_FUNCTIONS: [&str; 7] = ["rcp", "rsq", "sqrt", "exp", "log", "sin", "cos"];
const WAITS: [&str; 14] = [
    "s_wait",
    "s_barrier",
    "s_nop",
    "s_sleep",
    "s_delay_alu",
    "s_clause",
    "s_dcache_",
    "buffer_wb",
    "buffer_gl",
    "buffer_inv",
    "global_inv",
    "global_wb",
    "s_set_inst_prefetch",
    "s_inst_prefetch",
];

pub fn is_call(opcode: &str) -> bool {
    opcode.starts_with("s_swap") || opcode.starts_with("s_call")
}

fn class_of(opcode: &str) -> InstructionClass {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| opcode.starts_with(prefix));
    let operation = opcode.trim_start_matches("v_s_").trim_start_matches("v_").split('_').next().unwrap_or_default();
    match () {
        () if starts(&WAITS) => InstructionClass::Wait,
        () if starts(&["s_branch", "s_cbranch", "s_endpgm", "s_setpc", "s_set_pc"]) || is_call(opcode) => Branch,
        () if starts(&["s_load", "s_buffer_load"]) => Constant,
        () if starts(&["s_"]) => Scalar,
        () if starts(&["ds_"]) => Local,
        // OpenCL's pointers are global or flat, so a buffer is either scratch or an image.
        () if starts(&["scratch_"]) || starts(&["buffer_load", "buffer_store"]) && !opcode.contains("format") => {
            Scratch
        }
        () if starts(&["global_", "flat_", "image_", "buffer_", "tbuffer_"]) => Global,
        () if SPECIAL_FUNCTIONS.contains(&operation) => Special,
        () => Vector,
    }
}

/// The major version of a processor such as `gfx90a:xnack-`.
fn generation(processor: &str) -> u32 {
    let digits = processor.trim_start_matches("gfx").split([':', '-']).next().unwrap_or_default();
    let major = if processor.contains("generic") {
        digits
    } else {
        digits.get(..digits.len().saturating_sub(2)).unwrap_or_default()
    };
    major.parse().unwrap_or(0)
}

pub fn decode(address: u64, text: &str, target: Option<u64>, processor: &str) -> Decoded {
    let (opcode, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    let operands = Vec::from_iter(rest.split([',', ' ']).filter(|operand| !operand.is_empty()));
    // The operand of a branch is its distance, in words.
    let text = target.map_or_else(|| text.to_owned(), |target| format!("{opcode} {target:#x}"));
    let mut decoded = Decoded::new(address, &text, opcode, class_of(opcode));
    decoded.flow = match target {
        Some(target) if is_call(opcode) => Flow::Call(target),
        Some(target) if opcode == "s_branch" => Flow::Jump(target),
        Some(target) => Flow::Branch(vec![target]),
        None if decoded.class == Branch && !is_call(opcode) => Flow::End,
        None => Flow::Next,
    };

    let has = |parts: &[&str]| parts.iter().any(|part| opcode.contains(part));
    let returns = has(&["_rtn"])
        || has(&["atomic"]) && operands.iter().any(|it| ["glc", "sc0"].contains(it) || it.contains("RETURN"));
    let is_access = matches!(decoded.class, Global | Scratch | Local | Constant);
    decoded.is_load = is_access && (returns || has(&["load", "read", "sample", "gather", "permute", "swizzle"]));
    let generation = generation(processor);
    decoded.counters = match decoded.class {
        Constant => vec![if generation >= 12 { SCALAR } else { LOCAL }],
        Local => vec![LOCAL],
        Global if generation >= 12 && has(&["sample", "gather"]) => vec![SAMPLES],
        // From gfx10 on, stores have a counter of their own, on which no load is outstanding.
        Global | Scratch if decoded.is_load || generation < 10 => vec![LOADS],
        _ => Vec::new(),
    };
    decoded.counters.extend(opcode.starts_with("flat_").then_some(LOCAL));
    decoded.waits = waits(opcode, &operands);

    let writes = decoded.is_load || matches!(decoded.class, Vector | Scalar | Special) && !has(&["cmp"]);
    decoded.destination = operands.first().filter(|_| writes).map(|&register| register.to_owned());
    if has(&["_add", "_sub"]) && has(&["_i32", "_u32", "_u64"]) && !has(&["addc", "subb", "_ci_", "lshl"]) && !is_access
    {
        let implied = operands.iter().take(usize::from(has(&["addk"])));
        decoded.increment = self_increment(&Vec::from_iter(implied.chain(&operands).copied()));
    }
    decoded
}

fn waits(opcode: &str, operands: &[&str]) -> Vec<Wait> {
    let number =
        |text: &str| text.strip_prefix("0x").map_or(text.parse().ok(), |digits| usize::from_str_radix(digits, 16).ok());
    let wait = |counter, allowed| Wait { counter, allowed };
    let named = |operand: &&str| match operand.trim_end_matches(')').split_once('(')? {
        ("vmcnt", allowed) => Some(wait(LOADS, number(allowed)?)),
        ("lgkmcnt", allowed) => Some(wait(LOCAL, number(allowed)?)),
        _ => None,
    };
    match (opcode, operands.last().and_then(|operand| number(operand))) {
        ("s_waitcnt", _) => operands.iter().filter_map(named).collect(),
        ("s_wait_loadcnt" | "s_waitcnt_vmcnt", Some(allowed)) => vec![wait(LOADS, allowed)],
        ("s_wait_dscnt" | "s_waitcnt_lgkmcnt", Some(allowed)) => vec![wait(LOCAL, allowed)],
        ("s_wait_kmcnt", Some(allowed)) => vec![wait(SCALAR, allowed)],
        ("s_wait_samplecnt", Some(allowed)) => vec![wait(SAMPLES, allowed)],
        ("s_wait_loadcnt_dscnt", Some(both)) => vec![wait(LOADS, both >> 8 & 63), wait(LOCAL, both & 63)],
        ("s_wait_storecnt_dscnt", Some(both)) => vec![wait(LOCAL, both & 63)],
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(processor: &str, text: &str) -> Decoded {
        decode(0, text, None, processor)
    }

    #[test]
    fn instructions_have_their_classes() {
        let classes = [
            ("v_fmac_f32_e32 v5, v7, v9", Vector),
            ("v_ldexp_f32 v1, v2, v3", Vector),
            ("v_rcp_iflag_f32_e32 v8, v7", Special),
            ("v_s_sqrt_f32 s0, s1", Special),
            ("s_mul_i32 s15, s15, s2", Scalar),
            ("s_load_b128 s[4:7], s[0:1], null", Constant),
            ("buffer_store_dword v3, v4, s[0:3], 0 offen", Scratch),
            ("buffer_load_format_x v3, v4, s[0:3], 0 idxen", Global),
            ("buffer_gl0_inv", InstructionClass::Wait),
            ("ds_read2_b32 v[0:1], v9", Local),
        ];
        classes.into_iter().for_each(|(text, class)| assert_eq!(on("gfx1030", text).class, class, "{text}"));
    }

    #[test]
    fn each_generation_counts_accesses_in_its_own_way() {
        let store = "global_store_dword v[2:3], v1, off";
        assert_eq!(["gfx90a:xnack-", "gfx1030"].map(|it| on(it, store).counters), [vec![LOADS], vec![]]);
        let scalar = "s_load_b32 s3, s[0:1], 0x10";
        assert_eq!(["gfx11-generic", "gfx1200"].map(|it| on(it, scalar).counters), [[LOCAL], [SCALAR]]);
        let both = [Wait { counter: LOADS, allowed: 3 }, Wait { counter: LOCAL, allowed: 1 }];
        assert_eq!(on("gfx900", "s_waitcnt vmcnt(3) expcnt(0) lgkmcnt(1)").waits, both);
        assert_eq!(on("gfx1200", "s_wait_loadcnt_dscnt 0x301").waits, both);
        let atomic = "global_atomic_add v0, v0, v4, s[0:1]";
        assert_eq!([atomic, &format!("{atomic} glc")].map(|text| on("gfx906", text).is_load), [false, true]);
    }

    #[test]
    fn a_counters_step_is_found() {
        let steps =
            ["s_addk_i32 s6, 0x78", "s_add_co_i32 s3, s3, -1", "s_addc_u32 s1, s1, -1", "v_add_f32_e32 v0, 1.0, v0"];
        assert_eq!(steps.map(|text| on("gfx1100", text).increment), [Some(120), Some(1), None, None]);
    }
}
