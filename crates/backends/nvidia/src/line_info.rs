//! Has OpenCL's compiler write PTX that names its source lines.

use clscope_disassembly::Request;
use clscope_model::Problem;
use clscope_model::capture::Step;
use clscope_model::profile::Outline;
use clscope_replay::{Marked, Program};

use crate::cannot_sample;
use crate::ptx::Module;

pub fn ptx_of(program: &Program<'_>) -> Result<String, Problem> {
    Ok(String::from_utf8_lossy(&program.binary()?).trim_end_matches('\0').to_owned())
}

/// A program's PTX, with line information. With that, the compiler trips over some inlined loops, and then fails the
/// whole program. CLBlast has such loops. So the second try is without the other kernels.
pub fn ptx(request: &Request<'_>, marked: &mut Marked) -> Result<String, Problem> {
    let build = |recipe: &_, headers| ptx_of(&request.device.build_with(recipe, headers, request.working_directory)?);
    let parts = marked.recipe.parts_mut().into_iter().filter(|part| part.source().is_some());
    parts.for_each(|part| part.options += " -nv-line-info");
    if let Ok(ptx) = build(&marked.recipe, &marked.headers) {
        return Ok(ptx);
    }
    let plain = build(request.recipe, request.headers)?;
    let functions = Module::parse(&plain).functions;
    let others = functions.iter().filter(|function| function.is_kernel && !request.wants(function.name));
    let others: Vec<_> = others.map(|function| function.name).collect();
    for part in marked.recipe.parts_mut() {
        if let Step::Source { text, .. } = &mut part.step {
            *text = emptied(text, &others).into();
        }
    }
    build(&marked.recipe, &marked.headers).map_err(|failure| {
        cannot_sample("NVIDIA's compiler fails on it when asked for line information").with_evidence(failure.evidence)
    })
}

/// The source without the bodies of those of the `kernels` that nothing calls. Directives stay, and every line keeps
/// its number.
fn emptied(text: &str, kernels: &[&str]) -> String {
    let (functions, mut lines) = (Outline::of(text).functions, Vec::from_iter(text.split_inclusive('\n')));
    let is_called = |name: &str| {
        let uses = text.match_indices(name).filter(|&(at, _)| {
            !text[..at].ends_with(|before: char| before.is_alphanumeric() || before == '_')
                && text[at + name.len()..].trim_start().starts_with('(')
        });
        uses.count() > functions.iter().filter(|function| function.function == name).count()
    };
    for function in functions.iter().filter(|span| kernels.contains(&&*span.function) && !is_called(&span.function)) {
        let own = &mut lines[*function.lines.start() as usize - 1..*function.lines.end() as usize - 1];
        let mut is_in_directive = false;
        for line in own.iter_mut().skip_while(|line| !line.contains('{')).skip(1) {
            let is_kept = is_in_directive || line.trim_start().starts_with('#') && !line.contains("pragma");
            is_in_directive = is_kept && line.trim_end().ends_with('\\');
            *line = if is_kept { line } else { "\n" };
        }
    }
    lines.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_kernels_that_nothing_calls_lose_their_bodies() {
        let text = "kernel void a(int x,\n  int y) {\n  f();\n#define M \\\n  1\n#pragma unroll\n  for (;;) {}\n}\n\
                    kernel void b() {\n  g();\n}\nkernel void c() {\n  b (); aa();\n}\nkernel void d() { h(); }";
        let expected = text.replace("  f();", "").replace("#pragma unroll", "").replace("  for (;;) {}", "");
        assert_eq!(emptied(text, &["a", "b", "d"]), expected);
    }
}
