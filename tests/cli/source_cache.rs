//! When the cache of binaries' sources must not give one.

use std::fs;

use crate::any_driver::binaries::{OFF, SOURCE, builds, lab_with, with_own_cache};
use crate::support::program;

#[test]
fn a_cache_that_is_switched_off_is_neither_written_nor_read() {
    let lab = with_own_cache(lab_with(SOURCE, "-DSTEP=4"));
    let record =
        |options: &[&str], case| assert_eq!(lab.record_with(options, &[program("binaries"), case]).output.status, 0);
    let off = ["--env", &format!("{OFF}=1")];
    record(&off, "only_save");
    assert!(!fs::exists(lab.path("cache/clscope/sources")).unwrap());
    record(&[], "only_save");
    for (options, count) in [(&off[..], 1), (&[], 2)] {
        record(options, "only_load");
        assert_eq!(builds(&lab).len(), count);
    }
}

#[test]
fn a_remembered_source_counts_only_with_the_headers_that_it_had() {
    let lab = with_own_cache(lab_with(&format!("#include \"step.h\"\n{SOURCE}"), "-I include"));
    let header = lab.write("include/step.h", "#define STEP 6\n");
    lab.record(&[program("binaries"), "only_save"]);
    let load = [program("binaries"), "only_load"];
    lab.record(&load);
    assert_eq!(builds(&lab).len(), 2);

    lab.write("elsewhere/kernel.bin", fs::read(lab.path("kernel.bin")).unwrap());
    lab.record_with(&["--lines", "--no-savings", "--cwd", "elsewhere"], &load)
        .assert_problem("no-kernel-source", &["whose headers were found from the folder"]);
    fs::write(header, "#define STEP 7\n").unwrap();
    lab.record_unnoticed_with(&["--lines", "--no-savings"], &load)
        .assert_problem("no-kernel-source", &["another version of", "step.h"]);
}

#[test]
fn a_source_whose_header_changed_or_went_during_the_run_is_not_remembered() {
    let lab = with_own_cache(lab_with(&format!("#include \"step.h\"\n{SOURCE}"), "-I include"));
    for change in ["echo '#define STEP 9' > include/step.h", "rm include/step.h"] {
        lab.write("include/step.h", "#define STEP 8\n");
        let run = lab.record(&["sh", "-c", &format!("{} only_save && {change}", program("binaries"))]);
        assert_eq!((run.output.status, fs::exists(lab.path("cache/clscope/sources")).unwrap()), (0, false));
    }
}
