use clscope_preprocess::{DeviceMacros, Input, preprocess};

use super::*;

fn parsed(text: &str) -> Source<'_> {
    let marked = with_section_marks(text);
    let input = Input { source: &marked, name: "", options: "", headers: &[], folder: "/".as_ref(), read: &|_| None };
    let unit = preprocess(&input, &DeviceMacros::new()).unwrap();
    Source::new(text, "k", unit.tokens.iter().map(|token| &*token.text))
}

/// The text with the first form of each edit of these kinds.
fn edited(text: &str, kinds: &[EditKind]) -> String {
    let buffers = ["in", "out"].map(|name| Argument::Unaliased { name: name.into() });
    let arguments =
        Vec::from_iter(buffers.into_iter().chain([Argument::Steady { name: "n".into(), literal: "8".into() }]));
    let edits = parsed(text).edits(&arguments, false, true).into_iter().filter(|edit| kinds.contains(&edit.kind));
    rewrite(text, &Vec::from_iter(edits.flat_map(|edit| edit.forms[0].1.clone())))
}

#[test]
fn a_power_becomes_a_product_with_the_other_edits_inside_it() {
    let body = |expression: &str| format!("kernel void k(float x) {{ x = {expression}; }}");
    for (before, after) in [
        ("pow(x, 2)", "(x * x)"),
        (
            "1 / pow(sin(x) + 0.5, (float)(3.0f))",
            "1 / ((native_sin(x) + 0.5f) * (native_sin(x) + 0.5f) * (native_sin(x) + 0.5f))",
        ),
        ("pown(x, -2) + powr(x - 1, .5f)", "(1 / (x * x)) + sqrt(x - 1)"),
        ("pow(x++, 2.0f) + pow(x, 2.2f) + 0x1E + 1e3", "native_powr(x++, 2.0f) + native_powr(x, 2.2f) + 0x1E + 1e3f"),
    ] {
        assert_eq!(edited(&body(before), &[EditKind::Power, EditKind::Native, EditKind::Floats]), body(after));
    }
}

#[test]
fn only_what_the_kernel_reaches_and_the_compiler_sees_is_edited() {
    let text = |square: &str| {
        format!(
            "#ifdef WIDE // why\n#define SQUARE(v) pow(v, 2)\n#else /* a\nb */\n#define SQUARE(v) \\\n {square}\n#endif\n\
             float unused(float x) {{ return pow(x, 2); }} // pow(x, 2)\nkernel void k(float x) {{ SQUARE(x + 1); }}"
        )
    };
    assert_eq!(edited(&text("pow(v, 2)"), &[EditKind::Power]), text("((v) * (v))"));
}

#[test]
fn dimensions_are_swapped_wholly_or_not_at_all() {
    let swapped = |text: &str| edited(text, &[EditKind::Swap]);
    let row =
        "int row(void) { return get_global_id(1); } kernel void k() { row(); get_local_size(0); get_group_id(2); }";
    assert_eq!(swapped(row), row.replace("id(1)", "id(0)").replace("size(0)", "size(1)"));
    for unsafe_to_swap in [format!("{row} kernel void other() {{ row(); }}"), row.replace("id(2)", "id(d)")] {
        assert_eq!(swapped(&unsafe_to_swap), unsafe_to_swap);
    }
}

#[test]
fn parameters_gain_qualifiers_and_values_and_loops_pragmas() {
    let text = "kernel void k(global int *in, global int *out, const int n) {\r\n  for (;;)\r\n    for (;;) out[n].x += in[0];\r\n}";
    assert_eq!(
        edited(text, &[EditKind::Qualifiers, EditKind::Constant, EditKind::Unroll]),
        "kernel void k(const global int *restrict in, global int *restrict out, const int n_ignored) {\r\n  \
         const int n = 8; /* Tuned for this value. */\r\n  for (;;)\r\n    #pragma unroll 4\r\n    for (;;) out[n].x += in[0];\r\n}"
    );
}

#[test]
fn a_required_size_is_added_or_replaced_unless_macros_give_it() {
    let required = |text: &str| required_size(&parsed(text), &[8, 4]).map(|replacement| rewrite(text, &[replacement]));
    let with = |sizes: &str| format!("kernel __attribute__((reqd_work_group_size({sizes}))) void k() {{}}");
    assert_eq!([&*with("1,1,1"), "kernel void k() {}"].map(required), [Some(with("8, 4, 1")), Some(with("8, 4, 1"))]);
    assert_eq!(required(&with("N, 1, 1")), None);
}

#[test]
fn no_part_of_a_source_is_too_odd() {
    let text = "#define A(x) pow(x, 2\n#define B (\né kernel void k(int n, global int *in) {\nfor (n[in[1]]; A(n), 0.5);) get_group_id(0";
    for end in (0..=text.len()).filter(|&end| text.is_char_boundary(end)) {
        for tail in ["", ")", "}", ");}"] {
            let text = format!("{}{tail}", &text[..end]);
            let source = Source::new(&text, "k", std::iter::empty());
            let arguments =
                [Argument::Unaliased { name: "in".into() }, Argument::Steady { name: "n".into(), literal: "1".into() }];
            let replacements =
                source.edits(&arguments, false, true).into_iter().flat_map(|edit| edit.forms[0].1.clone());
            assert!(rewrite(&text, &Vec::from_iter(replacements)).len() >= text.len());
        }
    }
}
