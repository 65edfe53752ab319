//! libFuzzer on the target that `TARGET` names. `scripts/fuzz` builds and runs it.

#![no_main]

use std::sync::LazyLock;

use clscope_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == name).expect("TARGET names no target");
    for (index, seed) in (target.seeds)().iter().enumerate() {
        std::fs::write(format!("corpus/seed-{index}"), seed).expect("the folder `corpus` cannot be written");
    }
    target
});

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&TARGET), |bytes: &[u8]| {
    (TARGET.read)(bytes);
});
