use clscope_preprocess::Cause;

use crate::support::{Build, cause, printed};

fn choice(condition: &str) -> String {
    format!("#define ONE 1\n#define HAS_ONE defined(ONE)\n#if {condition}\nyes\n#else\nno\n#endif")
}

#[test]
fn arithmetic_is_that_of_c() {
    for condition in [
        "1 + 2 * 3 == 7 && 7 / -2 == -3 && -7 % 2 == -1",
        "-1 > 0u && (1 ? -1 : 0u) > 0 && 0xffffffffffffffff > 0",
        "-1 >> 63 == -1 && 1 << 62 > 0 && -1 << 1u < 0",
        "010 == 8 && 0b11 == 3 && 10ULL == 0xA",
        r"'a' == 97 && '\n' == 10 && '\377' < 0 && '\x41' == 'A' && 'ab' == 0x6162",
        "(1 || 1 / 0) && !(0 && 1 % 0) && (0 ? 1 / 0 : 1)",
        "true && !false && !nothing",
        "defined ONE && HAS_ONE && !defined(TWO) && defined(__LINE__) && defined __has_include",
    ] {
        assert_eq!(printed(&choice(condition)), "yes", "{condition}");
    }
    for condition in ["", "1 / 0", "1.0", "(1", "1 2", "\"a\"", "defined", "1 ? 2"] {
        assert!(matches!(cause(&choice(condition)), Cause::Syntax(_)), "{condition}");
    }
}

#[test]
fn only_the_first_true_branch_is_looked_at() {
    let source = "#define A\n#ifndef A\n#if (\n#nonsense don't\n#else\na\n#endif\n#elifndef A\nb\n#elifdef A\nc
        #warning isn't seen\n#elif 1 / 0\nd\n#else\ne\n#endif";
    assert_eq!(printed(source), "c");
}

#[test]
fn names_are_unknown_until_someone_has_said_what_they_are() {
    let source = "#undef GONE\n#if GIVEN + GONE + ABSENT + VALUE + defined(TESTED) + true\n#elif LATER\n#endif";
    let build = Build { options: "-DGIVEN", device: &[("ABSENT", None)], ..Build::default() };
    assert_eq!(build.unknown(source), ["TESTED", "VALUE"]);
}

#[test]
fn the_devices_macros_are_expanded_in_conditions() {
    let device = [("VERSION", Some("CL_1_2")), ("CL_1_2", Some("(100 + 20)")), ("OWN", Some("OWN")), ("E", Some(""))];
    let build = Build { device: &device, ..Build::default() };
    assert_eq!(build.printed(&choice("VERSION == 120 && !OWN && defined OWN && defined E E")), "yes");
}

#[test]
fn an_error_tells_what_was_guessed() {
    let error = Build::default().run("#ifndef cl_khr_fp64\n#error no doubles\n#endif").unwrap_err();
    assert_eq!(error.cause, Cause::ErrorDirective("no doubles".into()));
    assert_eq!(Vec::from_iter(error.unknown), ["cl_khr_fp64"]);
}

#[test]
fn calls_are_asked_for_whole() {
    let source = choice("__has_builtin( ONE ) && MAKE(ONE, 2) == 12 && !__has_feature(x)");
    assert_eq!(Build::default().printed(&source), "no");
    assert_eq!(Build::default().unknown(&source), ["MAKE(1, 2)", "__has_builtin(ONE)", "__has_feature(x)"]);
    let device = [("MAKE(1, 2)", Some("(1 * 10 + 2)")), ("__has_builtin(ONE)", Some("1")), ("__has_feature(x)", None)];
    let build = Build { device: &device, ..Build::default() };
    assert_eq!((build.printed(&source), build.unknown(&source)), ("yes".into(), vec![]));
}
