//! The same tokens as GNU cpp gives.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use clscope_preprocess::{DeviceMacros, Input, Kind, Unit, preprocess, split_options};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::support::{run, seeded};

const CPP: &str = "/usr/bin/cpp";
const PYOPENCL: &str = "/usr/lib/python3/dist-packages/pyopencl/cl";
const HASHCAT: &str = "/usr/share/hashcat/OpenCL";

/// Whether a file that scripts/test installs is there. If not, the test fails in strict mode, and otherwise says that
/// it is skipped, where the test runner does not hide it.
fn is_installed(path: &str) -> bool {
    let is_installed = Path::new(path).exists();
    if !is_installed {
        assert!(std::env::var_os("CLSCOPE_TEST_STRICT").is_none(), "{path} is missing");
        let line = format!("SKIPPED {}: {path} is missing\n", std::thread::current().name().unwrap_or_default());
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    is_installed
}

/// Without directives, which the two keep differently.
fn text_tokens(unit: Unit) -> Vec<String> {
    unit.tokens.iter().filter(|token| token.kind != Kind::Directive).map(|token| token.text.to_string()).collect()
}

/// `None` if cpp refuses the source.
fn by_cpp(source: &str, options: &str) -> Option<Vec<String>> {
    let mut cpp = Command::new(CPP);
    cpp.args(["-P", "-undef", "-nostdinc", "-std=c2x", "-w"]).args(split_options(options));
    let mut cpp = cpp.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    cpp.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = cpp.wait_with_output().unwrap();
    output.status.success().then(|| text_tokens(run(&String::from_utf8_lossy(&output.stdout)).unwrap()))
}

fn assert_same_kernel(source: &str, options: &str) {
    let read = |path: &Path| Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into());
    let input = Input { source, name: "<source>", options, headers: &[], folder: Path::new("/"), read: &read };
    let ours = text_tokens(preprocess(&input, &DeviceMacros::new()).unwrap());
    let theirs = by_cpp(source, options).unwrap();
    assert!(ours.len() > 100, "{source}");
    assert_eq!(ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs), None, "{source}");
    assert_eq!(ours.len(), theirs.len(), "{source}");
}

#[test]
fn pyopencls_headers() {
    if is_installed(CPP) && is_installed(PYOPENCL) {
        let options = format!("-I {PYOPENCL} -D PYOPENCL_DEFINE_CDOUBLE -D __OPENCL_VERSION__=120");
        for name in ["complex.h", "bessel-y.cl", "ranluxcl.cl", "random123/philox.cl", "random123/threefry.cl"] {
            assert_same_kernel(&format!("#include <pyopencl-{name}>"), &options);
        }
    }
}

#[test]
fn hashcats_kernels() {
    if is_installed(CPP) && is_installed(HASHCAT) {
        let options = format!(
            "-D KERNEL_STATIC -D INCLUDE_PATH={HASHCAT} -D XM2S(x)=#x -D M2S(x)=XM2S(x) -D VECT_SIZE=4 -D VENDOR_ID=64 \
             -D DEVICE_TYPE=2 -D DGST_R0=0 -D DGST_R1=3 -D DGST_R2=2 -D DGST_R3=1 -D DGST_ELEM=4"
        );
        for name in ["m00000_a3-optimized", "m01700_a0-pure", "m13721-pure"] {
            assert_same_kernel(&format!("#include \"{HASHCAT}/{name}.cl\""), &options);
        }
    }
}

/// Most of the sources must be valid, or the comparison would say little.
fn assert_same_when_valid(sources: impl Strategy<Value = String>) {
    let config = ProptestConfig { max_global_rejects: 300, ..seeded(300) };
    let outcome = TestRunner::new(config).run(&sources, |source| {
        let theirs = by_cpp(&source, "").ok_or(TestCaseError::reject("invalid"))?;
        prop_assert_eq!(run(&source).map(text_tokens), Ok(theirs));
        Ok(())
    });
    outcome.unwrap();
}

/// Words from `leaves`, and calls of the macros with such words.
fn calls(leaves: &'static str) -> impl Strategy<Value = String> {
    leaves.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            ("[FSAV]", inner.clone()).prop_map(|(name, a)| format!("{name}({a})")),
            ("[GV]", inner.clone(), inner.clone()).prop_map(|(name, a, b)| format!("{name}({a},{b})")),
            vec(inner, 0..4).prop_map(|words| words.join(" ")),
        ]
    })
}

#[test]
fn generated_macros() {
    let object = || calls("[ABFVp1]|A ## B|p ## 1");
    let function = calls("[ABFxx]|#x|x ## x|p ## x");
    let pair = calls("[ABFxy]|#y|x ## y|x ## 1 ## y");
    let variadic = calls(r"[AFx]|#__VA_ARGS__|\(__VA_ARGS__\)|\(x, ## __VA_ARGS__\)|__VA_OPT__\(x p\)");
    let sources = (object(), object(), function, pair, variadic, vec(calls(r"[ABFSpq1]||\(q\)"), 1..4));
    if is_installed(CPP) {
        assert_same_when_valid(sources.prop_map(|(a, b, f, g, v, text)| {
            format!(
                "#define A {a}\n#define B {b}\n#define F(x) {f}\n#define G(x, y) {g}\n#define V(x, ...) {v}\n\
                 #define S(...) #__VA_ARGS__\n{}",
                text.join(" ; ")
            )
        }));
    }
}

#[test]
fn generated_conditions() {
    let leaf = r"[0-9]u?|6[345]|0x[78f]fffffffffffffff|'\\377'|name|defined name";
    let condition = leaf.prop_recursive(4, 16, 3, |inner| {
        let operator = r"[-+*/%&|^<>]|<<|>>|[<>=!]=|&&|\|\|";
        prop_oneof![
            1 => ("[-+~!]", inner.clone()).prop_map(|(operator, a)| format!("{operator}({a})")),
            4 => (inner.clone(), operator, inner.clone()).prop_map(|(a, operator, b)| format!("{a} {operator} {b}")),
            1 => (inner.clone(), inner.clone(), inner).prop_map(|(a, b, c)| format!("{a} ? {b} : {c}")),
        ]
    });
    let each_bit = |condition| (0..64).map(|bit| format!("#if ({condition}) >> {bit} & 1\n{bit}\n#endif\n")).collect();
    if is_installed(CPP) {
        assert_same_when_valid(condition.prop_map(each_bit));
    }
}
