use clscope_preprocess::{Cause, include_folders, split_options};

use crate::support::Build;

#[test]
fn options_are_split_as_drivers_split_them() {
    let options = " -I \"my dir\"\t-Iinc -D'F(x)=x + 1' -DC='a' -DS=\\\"s\\\" -DE=\"\" -w\0";
    assert_eq!(split_options(options), ["-I", "my dir", "-Iinc", "-DF(x)=x + 1", "-DC='a'", "-DS=\"s\"", "-DE=", "-w"]);
    assert_eq!(include_folders(options), ["my dir", "inc"]);
}

#[test]
fn macros_are_taken_from_the_options_and_the_rest_is_left() {
    let options = "-cl-std=CL1.2 -D A -DB= -DC=1 -D C=x==2 -D \"F(x)=x + 1\" -s \"a b.cl\" -I . -w";
    let build = Build { options, ..Build::default() };
    assert_eq!(build.printed("A B C F(3)"), "1 x == 2 3 + 1");
    assert_eq!(build.run("").unwrap().options, "-cl-std=CL1.2 -s \"a b.cl\" -w");
}

#[test]
fn a_bad_option_is_named() {
    let error = Build { options: "-D 3=4", ..Build::default() }.run("").unwrap_err();
    assert_eq!(error.cause, Cause::BadOption("-D3=4".into()));
}
