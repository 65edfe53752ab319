//! The build options that are worth trying.

use clscope_format::api::cl;
use clscope_preprocess::split_options;
use clscope_replay::ReplayDevice;

pub struct BuildOption {
    /// The options to add, of which a variant has one.
    pub forms: &'static [&'static str],
    /// The start of the program's own options that it takes the place of.
    pub replaces: Option<&'static str>,
    pub changes_rounding: bool,
}

const RELAXED: &str = "-cl-fast-relaxed-math";
const UNOPTIMISED: &str = "-cl-opt-disable";
const REGISTERS: &str = "-cl-nv-maxrregcount";

pub fn for_device(device: &ReplayDevice, own: &str) -> Vec<BuildOption> {
    let (own, extensions) = (split_options(own), device.text(cl::DEVICE_EXTENSIONS));
    let has = |option: &str| own.iter().any(|word| word == option);
    let option = |forms, replaces, changes_rounding| BuildOption { forms, replaces, changes_rounding };
    let all = [
        (has(UNOPTIMISED), option(&[""], Some(UNOPTIMISED), false)),
        (!has(RELAXED), option(&[RELAXED, "-cl-mad-enable -cl-no-signed-zeros"], None, true)),
        (!has(RELAXED) && !has("-cl-denorms-are-zero"), option(&["-cl-denorms-are-zero"], None, true)),
        (
            extensions.contains("cl_nv_compiler_options"),
            option(
                &["-cl-nv-maxrregcount=32", "-cl-nv-maxrregcount=64", "-cl-nv-maxrregcount=128"],
                Some(REGISTERS),
                false,
            ),
        ),
    ];
    all.into_iter().filter_map(|(applies, option)| applies.then_some(option)).collect()
}
