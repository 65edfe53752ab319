//! The sampler's reasons for a warp not to issue an instruction, in plain words.

/// The warp issued an instruction.
pub const ISSUED: &str = "selected";
/// Ends the name of a reason's samples in which no other warp issued one either.
pub const NOT_ISSUED: &str = "_not_issued";
pub const LONG_WAIT: &str = "long_scoreboard";
pub const SHORT_WAIT: &str = "short_scoreboard";
pub const TOO_MANY_ACCESSES: &str = "lg_throttle";

pub fn meaning(reason: &str) -> &str {
    match reason {
        ISSUED => "executing",
        LONG_WAIT => "waiting for global memory",
        SHORT_WAIT => "waiting for local memory or a special function",
        "wait" => "waiting for the previous result",
        "barrier" => "waiting at a barrier",
        "membar" => "waiting at a memory fence",
        "branch_resolving" => "waiting for a branch",
        "no_instructions" => "waiting for instructions to be fetched",
        "imc_miss" => "waiting for constants or arguments",
        "math_pipe_throttle" => "arithmetic units full",
        TOO_MANY_ACCESSES => "too many global accesses under way",
        "mio_throttle" => "too many local accesses or special functions under way",
        "tex_throttle" => "too many image accesses or slow doubles under way",
        "drain" => "waiting for stores to finish",
        "dispatch_stall" => "held back by a conflict",
        "not_selected" => "waiting for its turn",
        "sleeping" => "sleeping",
        other => other,
    }
}
