use clscope_preprocess::*;
use proptest::prelude::*;

use crate::support::{Build, cause, printed, run, seeded, texts};

/// `M0` is `first`, and each further macro is the one before, twice.
fn doubling(first: &str) -> String {
    let doubles = (1..=60).map(|level| format!("#define M{level} M{0} M{0}\n", level - 1));
    format!("#define M0 {first}\n{}M60", String::from_iter(doubles))
}

fn nested(open: &str, inner: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), ")".repeat(depth))
}

#[test]
fn nesting_is_followed_up_to_the_limits() {
    let calls = |depth, inner| format!("#define F(...) __VA_OPT__(__VA_ARGS__)\n{}", nested("F(", inner, depth));
    assert_eq!(printed(&calls(MAX_EXPANSION_DEPTH, "x")), "x");
    assert_eq!(cause(&calls(MAX_EXPANSION_DEPTH + 1, "x")), Limit::ExpansionDepth.into());
    let condition = |depth| format!("#if {}\nx\n#endif", nested("(", "1", depth));
    assert_eq!(printed(&condition(MAX_CONDITION_DEPTH - 1)), "x");
    assert_eq!(cause(&condition(100_000)), Limit::ConditionDepth.into());
    assert_eq!(printed(&format!("{}x\n{}", "#if 1\n".repeat(100_000), "#endif\n".repeat(100_000))), "x");
}

#[test]
fn a_header_that_includes_itself_is_refused() {
    let build = Build { disk: &[("/app/a.h", "\n#include \"a.h\"")], ..Build::default() };
    let error = build.run("#include \"a.h\"").unwrap_err();
    assert_eq!(error.to_string(), "/app/a.h:2: includes are nested past the limit of 200");
}

#[test]
fn too_much_input_is_refused() {
    assert_eq!(cause(&" ".repeat(MAX_INPUT_BYTES + 1)), Limit::InputBytes.into());
}

#[test]
fn explosions_are_refused() {
    let error = run(&doubling(&"x ".repeat(100))).unwrap_err();
    assert_eq!((error.cause, error.line), (Limit::Tokens.into(), 62));
    assert_eq!(cause(&doubling("")), Limit::Work.into());
    assert_eq!(cause(&doubling(&"x".repeat(100_000))), Limit::Work.into());
    let pastes = format!("#define CAT(x) x ## x\n#define F(x) CAT(x)\n{}", nested("F(", "x", 60));
    assert_eq!(cause(&pastes), Limit::Work.into());
}

const DEBRIS: &str = concat!(
    r"(\n#(define [AF]|define F\((x|x,\.\.\.)\)|undef A|if|ifdef|elif|else|endif|include|pragma|line|error) ",
    r#"|[AFx10(),#"'<>\\/*%:?.\n\r\x00é -]| |##|__VA_ARGS__|__VA_OPT__\("#,
    r#"|defined|_Pragma\(|__has_include\(|"a.h"|__LINE__){0,40}"#
);
const OPTIONS: &str = r#"(-[DUI]|[AF=(x) "'\\é]){0,3}"#;

fn line_count(text: &str) -> usize {
    text.replace("\r\n", "\n").split(['\n', '\r']).count()
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn any_text_gives_places_within_it(source in DEBRIS, header in DEBRIS, options in OPTIONS) {
        let disk = [("/app/a.h", &*header)];
        let build = Build { options: &options, disk: &disk, device: &[("x", Some("A x"))], ..Build::default() };
        let is_within = |text: &str, line: u32| (1..=line_count(text)).contains(&(line as usize));
        prop_assert!(build.with_input(&source, included_files).len() <= 1);
        match build.run(&source) {
            Ok(unit) => {
                for token in &unit.tokens {
                    prop_assert!(is_within(&unit.files[token.file as usize].text, token.line));
                }
                prop_assert!(!texts(&unit).contains(&""));
            }
            Err(error) if error.file == "<source>" => prop_assert!(is_within(&source, error.line)),
            Err(error) => prop_assert!(is_within(&header, error.line)),
        }
    }
}
