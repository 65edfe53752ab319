use crate::support::{Build, printed};

/// Each token as `text@file:line`.
fn origins(header: &str, source: &str) -> String {
    let unit = Build { disk: &[("/app/a.h", header)], ..Build::default() }.run(source).unwrap();
    Vec::from_iter(unit.tokens.iter().map(|token| format!("{}@{}:{}", token.text, token.file, token.line))).join(" ")
}

#[test]
fn a_body_is_blamed_on_the_use_and_an_argument_on_itself() {
    let header = "#define INNER(x) inner x\n#define OUTER(x, y) outer INNER(x) \\\n y end\nheader";
    assert_eq!(
        origins(header, "#include \"a.h\"\nOUTER(\na,\nINNER(\nb))"),
        "header@1:4 outer@0:2 inner@0:2 a@0:3 inner@0:4 b@0:5 end@0:2"
    );
}

#[test]
fn line_directives_change_the_macros_but_not_the_origins() {
    assert_eq!(
        origins("__FILE__", "__LINE__\n#line 50 \"b.cl\"\n__LINE__ __FILE__\n#include \"a.h\"\n__LINE__"),
        "1@0:1 50@0:3 \"b.cl\"@0:3 \"/app/a.h\"@1:1 52@0:5"
    );
    assert_eq!(printed("#define TWICE(x) x x\n__COUNTER__ TWICE(__COUNTER__) __COUNTER__"), "0 1 1 2");
}

#[test]
fn odd_text_gives_the_same_tokens_and_lines() {
    let plain = "#define A one /* note\n */ two\n#if 0\nskipped\n#endif\nA wo\\\nrd // note \\\nhidden\n+\\\n= last";
    let expected = "one@0:6 two@0:6 word@0:6 +=@0:9 last@0:10";
    for text in [
        plain.into(),
        plain.replace('\n', "\r\n"),
        plain.replace("note\n */", "note\r */").replace("hidden\n", "hidden\r"),
        plain.replace("note", "caf\u{fffd} é don't"),
        plain.replace(' ', "\t\x0c"),
        plain.replace("\\\n", "\\ \t\r\n"),
        plain.replace("skipped", "don't /* \""),
        format!("\u{feff}{plain}\0\0"),
    ] {
        assert_eq!(origins("", &text), expected, "{text:?}");
        assert_eq!(origins(&text, "#include \"a.h\""), expected.replace("@0", "@1"), "{text:?}");
    }
}
