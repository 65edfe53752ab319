use std::io::Write;
use std::process::Command;

use clscope_nvidia::ptx::{Adapted, ImageFact, Module, Passed, Sampling, Slot};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{in_repository, ptx};

const KERNELS: [(&str, &str); 7] = [
    ("known-split", "split"),
    ("known-split", "mixed"),
    ("known-split", "stride"),
    ("args", "args"),
    ("args", "dyn"),
    ("images", "im"),
    ("images", "im2"),
];

fn adapted(file: &str, kernel: &str) -> Adapted {
    Module::parse(&ptx(file)).adapt(kernel).unwrap()
}

#[test]
fn only_the_kernel_is_left_on_its_own_lines_with_nothing_of_opencls() {
    for (file, kernel) in KERNELS {
        let (before, after) = (ptx(file), adapted(file, kernel).text);
        assert_eq!((before.lines().count(), after.matches(".entry ").count()), (after.lines().count(), 1), "{kernel}");
        let mut places = before.lines().zip(after.lines()).filter(|(_, after)| after.contains(".loc"));
        assert!(places.all(|(before, after)| before == after), "{kernel}");
        for word in ["%envreg", "texmode_independent", ".samplerref", ".texref", ".ptr .shared", ".ptr .const"] {
            assert!(!after.contains(word), "{kernel} keeps {word}");
        }
    }
}

#[test]
fn nvidias_assembler_takes_the_result() {
    let pattern = in_repository("target/tools/lib/*/site-packages/nvidia/*/bin/ptxas");
    let Some(ptxas) = glob::glob(pattern.to_str().unwrap()).unwrap().flatten().next() else {
        assert!(std::env::var_os("CLSCOPE_TEST_STRICT").is_none(), "ptxas is missing");
        return std::io::stderr().write_all(b"SKIPPED: ptxas is missing; scripts/test installs it\n").unwrap();
    };
    let folder = tempfile::tempdir().unwrap();
    for (file, kernel) in KERNELS {
        let telling = Module::parse(&ptx(file)).telling_local_size(kernel).unwrap();
        let telling = Module::parse(&telling).adapt(kernel).unwrap();
        assert_eq!(telling.text.matches("clscope_sizes").count(), 2);
        for text in [adapted(file, kernel).text, telling.text] {
            std::fs::write(folder.path().join("kernel.ptx"), text).unwrap();
            let ran =
                Command::new(&ptxas).args(["-arch=sm_90", "-c", "kernel.ptx"]).current_dir(&folder).output().unwrap();
            assert!(ran.status.success(), "{kernel}: {}", String::from_utf8_lossy(&ran.stderr));
        }
    }
}

#[test]
fn parameters_and_sizes_are_told_apart() {
    use Passed::*;
    let args = adapted("args", "args");
    assert_eq!(args.parameters, [Value, Local, Constant, Constant, Value, Value, Value, Local]);
    // The offset in z, the groups in x and y, and the dimensions.
    assert!([5, 6, 7, 9].iter().all(|&number| args.slots.contains(&Slot::Environment(number))), "{:?}", args.slots);
    assert!(args.text.contains("vprintf") && args.text.contains(" apart("));
}

#[test]
fn each_pair_of_image_and_sampler_gets_a_slot() {
    let slots = adapted("images", "im").slots;
    let wanted = [Slot::Texture(0, Sampling::Argument(1)), Slot::Surface(2), Slot::Fact(0, ImageFact::Width)];
    assert!(wanted.iter().all(|slot| slots.contains(slot)), "{slots:?}");
    let fixed = slots.iter().filter_map(|slot| match slot {
        Slot::Texture(0, Sampling::Fixed(sampler)) => Some((sampler.normalized, Sampling::modes(*sampler))),
        _ => None,
    });
    // The source's own sampler clamps to the border and interpolates.
    assert!(Vec::from_iter(fixed).contains(&(false, (3, 1))), "{slots:?}");
}

#[test]
fn an_inlined_instruction_has_its_callers_lines() {
    let text = ptx("args");
    let module = Module::parse(&text);
    let instructions = &module.kernel("args").unwrap().instructions;
    let mut stacks =
        instructions.iter().map(|at| Vec::from_iter(module.stack(at).map(|place| (place.file, place.line))));
    assert!(stacks.any(|stack| stack == [(2, 2), (1, 5), (1, 14)]));
}

#[test]
fn what_is_not_understood_is_refused_by_name() {
    let refusal = |text: String, kernel| Module::parse(&text).adapt(kernel).err().unwrap();
    assert!(refusal(ptx("known-split").replace("%envreg3", "%envreg21"), "split").contains("%envreg21"));
    assert!(refusal(ptx("known-split").replace("address_size 64", "address_size 32"), "split").contains("64-bit"));
    assert!(refusal(ptx("known-split"), "absent").contains("no PTX for it"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_ptx_is_refused_or_keeps_its_lines(
        (file, kernel) in prop::sample::select(&KERNELS[..]),
        damage in prop::collection::vec((any::<prop::sample::Index>(), 0..200_usize, r#"[{}\[\];(),"@%. \né0-9]{0,3}"#), 1..6),
    ) {
        let mut text = ptx(file);
        for (start, length, debris) in damage {
            let start = text.floor_char_boundary(start.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + length), &debris);
        }
        let module = Module::parse(&text);
        if let Ok(adapted) = module.adapt(kernel) {
            prop_assert_eq!(adapted.text.lines().count(), text.lines().count());
            prop_assert!(module.telling_local_size(kernel).is_none_or(|telling| telling.contains("clscope_sizes")));
        }
    }
}
