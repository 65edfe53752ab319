use clscope_preprocess::{Cause, Kind};

use crate::support::{Build, cause, printed, run, texts};

#[track_caller]
fn assert_expands(source: &str, expected: &str) {
    assert_eq!(printed(source), printed(expected));
}

#[test]
fn the_standards_example_of_rescanning() {
    assert_expands(
        "#define x 3
        #define f(a) f(x * (a))
        #undef x
        #define x 2
        #define g f
        #define z z[0]
        #define h g(~
        #define m(a) a(w)
        #define w 0,1
        #define t(a) a
        #define p() int
        #define q(x) x
        #define r(x,y) x ## y
        #define str(x) # x
        f(y+1) + f(f(z)) % t(t(g)(0) + t)(1);
        g(x+(3,4)-w) | h 5) & m
            (f)^m(m);
        p() i[q()] = { q(1), r(2,3), r(4,), r(,5), r(,) };
        char c[2][6] = { str(hello), str() };",
        r#"f(2 * (y+1)) + f(2 * (f(2 * (z[0])))) % f(2 * (0)) + t(1);
        f(2 * (2+(3,4)-0,1)) | f(2 * (~ 5)) & f(2 * (0,1))^m(0,1);
        int i[] = { 1, 23, 4, 5, };
        char c[2][6] = { "hello", "" };"#,
    );
}

#[test]
fn the_standards_examples_of_stringifying_and_pasting() {
    assert_expands(
        r#"#define str(s) # s
        #define xstr(s) str(s)
        #define debug(s, t) printf("x" # s "= %d, x" # t "= %s", \
            x ## s, x ## t)
        #define INCFILE(n) vers ## n
        #define glue(a, b) a ## b
        #define xglue(a, b) glue(a, b)
        #define HIGHLOW "hello"
        #define LOW LOW ", world"
        debug(1, 2);
        fputs(str(strncmp("abc\0d", "abc", '\4') // this goes away
            == 0) str(: @\n), s);
        xstr(INCFILE(2).h) glue(HIGH, LOW); xglue(HIGH, LOW)
        #define hash_hash # ## #
        #define join(c, d) xstr(c hash_hash d)
        join(x, y)
        #define t(x,y,z) x ## y ## z
        t(1,2,3), t(,4,5), t(6,,7), t(8,9,), t(10,,), t(,11,), t(,,12), t(,,)"#,
        r#"printf("x" "1" "= %d, x" "2" "= %s", x1, x2);
        fputs("strncmp(\"abc\\0d\", \"abc\", '\\4') == 0" ": @\n", s);
        "vers2.h" "hello"; "hello" ", world"
        "x ## y"
        123, 45, 67, 89, 10, 11, 12,"#,
    );
}

#[test]
fn the_standards_examples_of_variadic_macros() {
    assert_expands(
        r#"#define showlist(...) puts(#__VA_ARGS__)
        #define report(test, ...) ((test)?puts(#test): printf(__VA_ARGS__))
        showlist(The first, second, and third items.); report(x>y, "x is %d", x);
        #define F(...) f(0 __VA_OPT__(,) __VA_ARGS__)
        #define EMP
        F(a, b) F() F(EMP)
        #define H2(X, Y, ...) __VA_OPT__(X ## Y,) __VA_ARGS__
        #define H3(X, ...) #__VA_OPT__(X##X X##X)
        #define H4(X, ...) __VA_OPT__(a X ## X) ## b
        #define H5A(...) __VA_OPT__()/**/__VA_OPT__()
        #define H5B(X) a ## X ## b
        #define H5C(X) H5B(X)
        H2(a, b, c, d); H3(, 0); H4(, 1); H5C(H5A())"#,
        r#"puts("The first, second, and third items."); ((x>y)?puts("x>y"): printf("x is %d", x));
        f(0, a, b) f(0) f(0)
        ab, c, d; ""; a b; ab"#,
    );
}

#[test]
fn a_pasted_comma_goes_when_clang_drops_it() {
    assert_expands(
        "#define F(a, rest...) f(a, ## rest)\n#define G(...) g(0, ## __VA_ARGS__)\nF(1) F(1,) F(1, 2, 3) G() G(1)",
        "f(1) f(1,) f(1, 2, 3) g(0,) g(0, 1)",
    );
}

#[test]
fn conditionals_and_pragmas_may_stand_among_arguments() {
    let source = "#define F(x) { x }\nF(\n#if 0\na\n#else\n#pragma unroll\nb\n#endif\n)";
    assert_eq!(texts(&run(source).unwrap()), ["{", "#pragma unroll", "b", "}"]);
}

#[test]
fn tokens_are_the_longest_that_fit() {
    let unit = run("a<<=b->c+++1.e+3f...L'\\''<:\"//\"").unwrap();
    assert_eq!(texts(&unit), ["a", "<<=", "b", "->", "c", "++", "+", "1.e+3f...L", "'\\''", "[", "\"//\""]);
    let kinds: Vec<_> = run("a .5 u8\"\" ...\n#pragma x").unwrap().tokens.iter().map(|token| token.kind).collect();
    assert_eq!(kinds, [Kind::Word, Kind::Number, Kind::Literal, Kind::Punctuator, Kind::Directive]);
}

#[test]
fn pragmas_are_expanded_where_clang_expands_them() {
    let source = r#"#define N 4
        #define cl_khr_fp64 1
        #define PRAGMA(x) _Pragma(#x)
        #pragma unroll N
        #pragma clang loop unroll_count(N)
        #pragma OPENCL EXTENSION cl_khr_fp64 : enable
        a PRAGMA(unroll N) b _Pragma("note \"N\"")
        #pragma push_macro("N")
        #undef N
        N
        #pragma pop_macro("N")
        N"#;
    let expected = [
        "#pragma unroll 4",
        "#pragma clang loop unroll_count ( 4 )",
        "#pragma OPENCL EXTENSION cl_khr_fp64 : enable",
        "a",
        "#pragma unroll 4",
        "b",
        "#pragma note \"N\"",
        "N",
        "4",
    ];
    assert_eq!(texts(&run(source).unwrap()), expected);
}

#[test]
fn only_an_undef_that_may_be_the_compilers_is_kept() {
    let build = Build { options: "-DA -UA -U NAN", ..Build::default() };
    assert_eq!(build.printed("#define B\n#undef B\n#undef M_PI\nA"), "#undef NAN #undef M_PI A");
}

#[test]
fn a_devices_macro_is_replaced_in_text_only_to_be_pasted_or_stringified() {
    let source = "#define STR(x) #x\n#define XSTR(x) STR(x)\n#define CAT(a, b) a ## b\n#define XCAT(a, b) CAT(a, b)
        __V__ XSTR(__V__) XCAT(v, __V__) STR(__RAW__) XCAT(__global float, 4)";
    assert_eq!(Build::default().unknown(source), ["__V__"]);
    let build = Build { device: &[("__V__", Some("120"))], ..Build::default() };
    assert_eq!(build.printed(source), r#"__V__ "120" v120 "__RAW__" __global float4"#);
}

#[test]
fn errors_say_what_and_where() {
    let message = |source| run(source).unwrap_err().to_string();
    assert_eq!(message("\n#error no  doubles"), "<source>:2: #error no doubles");
    assert_eq!(message("#define F(a, b)\nF(\n1)"), "<source>:2: the macro F takes 2 arguments, but is given 1");
    assert_eq!(message("#define F(a)\nF(\n1"), "<source>:2: the arguments of F have no closing parenthesis");
    assert_eq!(message("\n#if 1\na"), "<source>:2: #if has no #endif");
    for source in ["#define", "#define F(a,a)", "#define F(a) #b", "#define A ## b", "#else", "'a", "_Pragma(1)"] {
        assert!(matches!(cause(source), Cause::Syntax(_)), "{source}");
    }
}
