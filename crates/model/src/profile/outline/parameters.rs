//! Which of a kernel's parameters it cannot write through, as far as its source shows.

use super::tokens;

/// For each parameter of the kernel; `None` unless the source defines it once, in plain words.
pub fn read_only_parameters(source: &str, kernel: &str) -> Option<Vec<bool>> {
    let words = Vec::from_iter(tokens(source).into_iter().map(|token| token.text));
    let definition = |at: usize| {
        let close = (words[at] == kernel && words.get(at + 1) == Some(&"(")).then(|| closer(&words, at + 1))??;
        let end = closer(&words, close + 1).filter(|_| words[close + 1] == "{")?;
        Some((&words[at + 2..close], &words[close..=end]))
    };
    let mut definitions = (0..words.len()).filter_map(definition);
    let (parameters, body) = definitions.next().filter(|_| definitions.next().is_none())?;
    // A macro may assign to its argument, or name a parameter itself.
    let macros = Vec::from_iter(
        source
            .split("#")
            .skip(1)
            .filter(|rest| rest.trim_start().starts_with("define"))
            .map(|rest| &rest[..super::unescaped(rest, '\n')]),
    );
    let may_hide_writes =
        source.contains("#include") || macros.iter().any(|text| text.contains('=') || text.contains("++"));
    let is_read_only = |parameter: &[&str]| {
        let qualifiers = parameter.iter().take_while(|&&word| word != "*").map(|word| word.trim_start_matches('_'));
        let is_hidden = |name: &str| {
            may_hide_writes
                || macros.iter().any(|text| text.split(|it| !super::is_in_word(it)).any(|word| word == name))
        };
        qualifiers.into_iter().any(|word| matches!(word, "const" | "constant" | "read_only"))
            || parameter.last().is_some_and(|name| !is_hidden(name) && is_only_read(name, body))
    };
    Some(parameters.split(|&word| word == ",").map(is_read_only).collect())
}

fn closer(words: &[&str], open: usize) -> Option<usize> {
    let mut depth = 0;
    let closes = |word: &&str| {
        depth += i32::from(matches!(*word, "(" | "[" | "{")) - i32::from(matches!(*word, ")" | "]" | "}"));
        depth <= 0
    };
    Some(open + words.get(open..)?.iter().position(closes)?)
}

/// Whether each use is `name[...]`, as a value. An operator's characters are tokens of their own.
fn is_only_read(name: &str, body: &[&str]) -> bool {
    let reads = |at: usize| {
        let mut after = closer(body, at + 1).filter(|_| body[at + 1] == "[")? + 1;
        while matches!(body.get(after), Some(&(")" | "."))) {
            after += if body[after] == "." { 2 } else { 1 };
        }
        let before = body[..at].iter().rposition(|&word| word != "(").map_or(&[][..], |end| &body[..=end]);
        let is_written = match body.get(after..)? {
            ["=" | "<" | ">" | "!", "=", ..] => false,
            ["=" | "[", ..]
            | [_, "=", ..]
            | ["+", "+", ..]
            | ["-", "-" | ">", ..]
            | ["<", "<", "=", ..]
            | [">", ">", "=", ..] => true,
            _ => false,
        };
        Some(
            !is_written
                && !matches!(before, [.., "+", "+"] | [.., "-", "-"])
                && (!before.ends_with(&["&"]) || before.ends_with(&["&", "&"])),
        )
    };
    (0..body.len()).filter(|&at| body[at] == name).all(|at| reads(at) == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_is_read_only_if_it_says_so_or_is_only_indexed_for_values() {
        let is_read_only = |body: &str| {
            let source = format!("kernel void k(global const int *a, global int *const p) {{ {body}; }}");
            let found = read_only_parameters(&source, "k").unwrap();
            assert!(found[0]);
            found[1]
        };
        for reading in ["x = p[i] + p[p[0]].y", "if (x && p[0] == 1 && p[1] <= 2) x++", ""] {
            assert!(is_read_only(reading), "{reading}");
        }
        let writing =
            ["p[i] = 1", "(p[i]).x += 1", "p[i] >>= 1", "++p[0]", "p[0]--", "f(&(p[0]))", "f(p + 1)", "*p = 1"];
        for writing in
            writing.into_iter().chain(["\n#define SET(v) v = 1\nSET(p[0])", "\n#define FIRST p[0]\nFIRST = 1"])
        {
            assert!(!is_read_only(writing), "{writing}");
        }
    }
}
