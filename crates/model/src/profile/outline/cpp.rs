//! The outline of C++ in which host code and kernels share a file, as in SYCL. Functions lie in classes and
//! namespaces there, and lambdas in other functions.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use super::{Outline, Parser, Token, is_in_word, tokens};

pub(super) const LAMBDA: &str = "(lambda)";
/// The words before a parenthesis that are no function's name.
const NOT_NAMES: [&str; 7] = ["__attribute__", "__declspec", "alignas", "decltype", "noexcept", "requires", "explicit"];

struct Body<'a> {
    name: &'a str,
    lines: RangeInclusive<u32>,
    /// From its opening brace to its closing one.
    tokens: Range<usize>,
}

/// The inside of a pair of brackets.
#[derive(Default)]
struct Level<'a> {
    /// The tokens since the last statement or block. A pair of brackets is there as its first.
    head: Vec<usize>,
    /// Whether it holds statements or expressions, among which only a lambda can begin a function.
    is_code: bool,
    body: Option<Body<'a>>,
}

impl Outline {
    /// The functions that most closely enclose these lines, with their own loops. The host's code around a kernel's
    /// lambda is thus left out.
    pub fn of_cpp(source: &str, lines: &BTreeSet<u32>) -> Self {
        let tokens = tokens(source);
        let bodies = bodies(&tokens);
        // Inner ones end, and so are listed, first.
        let innermost = |line| bodies.iter().position(|body| body.lines.contains(line));
        let mut outline = Self::default();
        for index in BTreeSet::from_iter(lines.iter().filter_map(innermost)) {
            let (body, mut is_own) = (&bodies[index], vec![true; tokens.len()]);
            for inner in bodies[..index].iter().filter(|inner| body.tokens.contains(&inner.tokens.start)) {
                is_own[inner.tokens.clone()].fill(false);
            }
            let own = Vec::from_iter(body.tokens.clone().filter(|&at| is_own[at]).map(|at| tokens[at]));
            let mut parser = Parser { tokens: &own, next: 1, function: "", outline };
            parser.function_body(body.name, *body.lines.start());
            outline = parser.outline;
        }
        outline.functions.sort_by_key(|function| *function.lines.start());
        outline
    }
}

fn bodies<'a>(tokens: &[Token<'a>]) -> Vec<Body<'a>> {
    let (mut bodies, mut outer, mut level) = (Vec::new(), Vec::new(), Level::default());
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            "(" | "[" => {
                level.head.push(at);
                outer.push(std::mem::replace(&mut level, Level { is_code: true, ..Level::default() }));
            }
            "{" => {
                let head = std::mem::take(&mut level.head);
                let is_class = head.iter().any(|&at| matches!(tokens[at].text, "struct" | "class" | "union"));
                let start = lambda(tokens, &head).or_else(|| function(tokens, &head).filter(|_| !level.is_code));
                let is_code = start.is_some() || level.is_code && !is_class;
                let body = start.map(|(name, line)| Body { name, lines: line..=line, tokens: at..at });
                outer.push(std::mem::replace(&mut level, Level { head: Vec::new(), is_code, body }));
            }
            ")" | "]" | "}" => {
                let body = std::mem::replace(&mut level, outer.pop().unwrap_or_default()).body;
                bodies.extend(body.map(|Body { name, lines, tokens }| Body {
                    name,
                    lines: *lines.start()..=token.line,
                    tokens: tokens.start..at + 1,
                }));
            }
            ";" => level.head.clear(),
            ":" if at > 0 && matches!(tokens[at - 1].text, "public" | "protected" | "private") => level.head.clear(),
            _ => level.head.push(at),
        }
    }
    bodies
}

/// The name and first line of the lambda whose body follows `head`, if one does.
fn lambda<'a>(tokens: &[Token<'a>], head: &[usize]) -> Option<(&'a str, u32)> {
    let is_introducer = |&&at: &&usize| {
        let before = at.checked_sub(1).map_or("", |before| tokens[before].text);
        let is_subscript = matches!(before, ")" | "]") || before.starts_with(is_in_word) && before != "return";
        tokens[at].text == "[" && tokens[at + 1].text != "[" && !is_subscript
    };
    let introducer = head.iter().rev().take_while(|&&at| tokens[at].text != "=").find(is_introducer)?;
    Some((LAMBDA, tokens[*introducer].line))
}

/// The same for a function.
fn function<'a>(tokens: &[Token<'a>], head: &[usize]) -> Option<(&'a str, u32)> {
    let names = head.windows(2).filter_map(|pair| match [tokens[pair[0]].text, tokens[pair[1]].text] {
        ["operator", "("] => Some("operator()"),
        ["operator", _] => Some("operator"),
        [name, "("] if name.starts_with(is_in_word) && !NOT_NAMES.contains(&name) => Some(name),
        _ => None,
    });
    // Macros come before the name, and a constructor's initializers after it.
    let name = names.clone().find(|name| name.contains(char::is_lowercase)).or(names.clone().next_back())?;
    Some((name, tokens[head[0]].line))
}

#[cfg(test)]
mod tests {
    use super::super::Span;
    use super::*;

    const SOURCE: &str = r#"namespace app {
        const char *help = R"x(usage: )" {
        )x";
        template <class T = float> struct alignas(16) Step {
          public:
            Step(T *data) : data(data) {}
            ALIGNED(8) void operator()(sycl::id<1> i) const noexcept {
                for (int n = 0; n < 1'000; n++) {
                    data[i] += n;
                }
            }
        };
        }
        int main() {
            for (int step = 0; step < 9; step++)
                queue.submit([&](sycl::handler &handler) {
                    handler.parallel_for(range, [=](sycl::id<1> i) [[sycl::reqd_sub_group_size(8)]] {
                        int table[2] {1, 2};
                        auto sum = [&](int n) -> float {
                            while (n--) table[0]++;
                        };
                        if (i) [[likely]] {
                            do sum(table[i]);
                            while (0);
                        }
                    });
                });
        }"#;

    fn outline(lines: &[u32]) -> [Vec<(String, u32, u32)>; 2] {
        let Outline { functions, loops, .. } = Outline::of_cpp(SOURCE, &lines.iter().copied().collect());
        let row = |span: Span| (span.function, *span.lines.start(), *span.lines.end());
        [functions, loops].map(|spans| spans.into_iter().map(row).collect())
    }

    #[test]
    fn a_functor_is_found_in_its_class_and_namespace() {
        let call = |first, last| vec![("operator()".to_owned(), first, last)];
        assert_eq!(outline(&[9]), [call(7, 11), call(8, 10)]);
        assert_eq!(outline(&[6])[0], [("Step".to_owned(), 6, 6)]);
    }

    #[test]
    fn a_lambda_has_neither_the_hosts_loops_nor_those_of_a_lambda_in_it() {
        let lambda = |first, last| (LAMBDA.to_owned(), first, last);
        assert_eq!(outline(&[17, 18, 23]), [vec![lambda(17, 26)], vec![lambda(23, 24)]]);
        assert_eq!(outline(&[20, 23]), [vec![lambda(17, 26), lambda(19, 21)], vec![lambda(20, 20), lambda(23, 24)]]);
    }
}
