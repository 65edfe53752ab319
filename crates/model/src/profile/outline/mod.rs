//! Where the functions and loops of some OpenCL C begin and end. It goes by brackets and keywords,
//! so whatever a macro hides counts as part of the line that uses it.

mod cpp;
mod parameters;

pub use parameters::read_only_parameters;

use std::ops::RangeInclusive;

/// Deeper statements are not looked into.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The function's name, or that of the function that the loop is in.
    pub function: String,
    /// The first and last line, counted from 1.
    pub lines: RangeInclusive<u32>,
}

#[derive(Debug, Default)]
pub struct Outline {
    pub functions: Vec<Span>,
    /// The loops, outer ones before those in them.
    pub loops: Vec<Span>,
    /// The lines in functions on which a statement ends.
    pub statements: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    line: u32,
}

impl Outline {
    pub fn of(source: &str) -> Self {
        let tokens = tokens(source);
        let mut parser = Parser { tokens: &tokens, next: 0, function: "", outline: Self::default() };
        parser.file();
        parser.outline
    }

    pub fn function_at(&self, line: u32) -> Option<&Span> {
        let after = self.functions.partition_point(|function| *function.lines.start() <= line);
        // In C++, the one before may be a lambda within the one that is wanted.
        let before = self.functions[..after].iter().rev();
        let (lambdas, named) = (
            before.clone().take_while(|function| function.function == cpp::LAMBDA),
            before.clone().find(|function| function.function != cpp::LAMBDA),
        );
        lambdas.chain(named).find(|function| function.lines.contains(&line))
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Words and punctuation, without comments, literals or directives.
fn tokens(source: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut conditions) = (Vec::new(), Conditions::default());
    let (mut rest, mut line) = (source, 1);
    while let Some(first) = rest.chars().next() {
        let end_of = |closer: &str| rest[2..].find(closer).map_or(rest.len(), |at| 2 + at + closer.len());
        let (length, is_token) = match first {
            '/' if rest.starts_with("/*") => (end_of("*/"), false),
            '/' if rest.starts_with("//") => (unescaped(rest, '\n'), false),
            '"' | '\'' => (unescaped(rest, first), false),
            '#' => {
                conditions.directive(rest[1..].trim_start_matches([' ', '\t']));
                (directive_length(rest), false)
            }
            'R' if rest.starts_with("R\"") => (raw_string_length(rest), false),
            // C++ can separate a number's digits with quotes.
            '0'..='9' => (rest.find(|c| !is_in_word(c) && c != '\'').unwrap_or(rest.len()), true),
            _ if is_in_word(first) => (rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace() && first != '\\' && first != '\u{feff}'),
        };
        let (text, after) = rest.split_at(length);
        if is_token && conditions.admit(text) {
            tokens.push(Token { text, line });
        }
        (rest, line) = (after, line + text.matches('\n').count() as u32);
    }
    tokens
}

/// The length up to and with the next `closer` or end of line that has no backslash before it.
fn unescaped(text: &str, closer: char) -> usize {
    let mut is_escaped = false;
    for (at, character) in text.char_indices().skip(1) {
        if !is_escaped && (character == closer || character == '\n') {
            return at + 1;
        }
        is_escaped = if character == '\r' { is_escaped } else { !is_escaped && character == '\\' };
    }
    text.len()
}

/// The length of C++'s `R"delimiter(text)delimiter"`.
fn raw_string_length(text: &str) -> usize {
    let closer = text.find('(').map(|open| format!("){}\"", &text[2..open]));
    closer.and_then(|closer| Some(text.find(&closer)? + closer.len())).unwrap_or(text.len())
}

/// A comment may start on the directive's line and run past it.
fn directive_length(text: &str) -> usize {
    let line = &text[..unescaped(text, '\n')];
    line.rfind("/*").filter(|&at| !line[at..].contains("*/") && !line[..at].contains("//")).unwrap_or(line.len())
}

/// Reads every branch of an `#if`, unless the first leaves a bracket open: the others then open the
/// same one.
#[derive(Default)]
struct Conditions {
    depth: i64,
    /// The depth at each open `#if`.
    open: Vec<i64>,
    /// How many were open when skipping began.
    skipping: Option<usize>,
}

impl Conditions {
    fn directive(&mut self, text: &str) {
        if text.starts_with("if") {
            self.open.push(self.depth);
        } else if text.starts_with("el") && self.open.last().is_some_and(|&depth| depth != self.depth) {
            self.skipping.get_or_insert(self.open.len());
        } else if text.starts_with("endif") {
            self.skipping.take_if(|level| *level == self.open.len());
            self.open.pop();
        }
    }

    fn admit(&mut self, token: &str) -> bool {
        if self.skipping.is_none() {
            self.depth += i64::from(matches!(token, "{" | "(")) - i64::from(matches!(token, "}" | ")"));
        }
        self.skipping.is_none()
    }
}

struct Parser<'a> {
    tokens: &'a [Token<'a>],
    next: usize,
    function: &'a str,
    outline: Outline,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens.get(self.next).map_or("", |token| token.text)
    }

    fn take(&mut self) -> Option<Token<'a>> {
        self.tokens.get(self.next).copied().inspect(|_| self.next += 1)
    }

    fn last_line(&self) -> u32 {
        self.tokens[..self.next].last().map_or(1, |token| token.line)
    }

    /// Goes past the bracket that closes the one just taken.
    fn skip_group(&mut self, opener: &str, closer: &str) {
        let mut depth = 1;
        while depth > 0
            && let Some(token) = self.take()
        {
            depth += i32::from(token.text == opener) - i32::from(token.text == closer);
        }
    }

    fn skip_parentheses(&mut self) {
        if self.peek() == "(" {
            self.next += 1;
            self.skip_group("(", ")");
        }
    }

    fn file(&mut self) {
        let (mut first_line, mut name) = (None, None);
        while let Some(token) = self.take() {
            let start = *first_line.get_or_insert(token.line);
            match token.text {
                "{" => {
                    match name.take() {
                        Some(name) => self.function_body(name, start),
                        None => self.skip_group("{", "}"),
                    }
                    first_line = None;
                }
                // Functions lie within `extern "C" {` and `namespace name {`. The literal is no token.
                "extern" if self.peek() == "{" => (self.next, first_line) = (self.next + 1, None),
                "namespace" => {
                    while self.take().is_some_and(|token| !matches!(token.text, "{" | ";")) {}
                    first_line = None;
                }
                ";" | "}" => (first_line, name) = (None, None),
                "=" | "struct" | "union" | "enum" => name = None,
                word if self.peek() == "(" && word.starts_with(is_in_word) => {
                    name = if word == "__attribute__" { name } else { Some(word) };
                    self.skip_parentheses();
                }
                _ => {}
            }
        }
    }

    fn function_body(&mut self, name: &'a str, first_line: u32) {
        self.function = name;
        self.block(0);
        self.outline.functions.push(Span { function: name.to_owned(), lines: first_line..=self.last_line() });
    }

    fn block(&mut self, depth: usize) {
        while !matches!(self.peek(), "}" | "") {
            self.statement(depth + 1);
        }
        self.take();
    }

    fn statement(&mut self, depth: usize) {
        let Some(token) = (self.peek() != "}").then(|| self.take()).flatten() else { return };
        match token.text {
            "{" if depth > MAX_DEPTH => self.skip_group("{", "}"),
            _ if depth > MAX_DEPTH => {}
            "{" => self.block(depth),
            "for" | "while" | "do" => {
                let index = self.outline.loops.len();
                self.outline.loops.push(Span { function: self.function.to_owned(), lines: token.line..=token.line });
                self.skip_parentheses();
                self.statement(depth + 1);
                if token.text == "do" && self.peek() == "while" {
                    self.rest_of_statement();
                }
                self.outline.loops[index].lines = token.line..=self.last_line();
            }
            "if" | "switch" => {
                self.skip_parentheses();
                self.statement(depth + 1);
                if self.peek() == "else" {
                    self.next += 1;
                    self.statement(depth + 1);
                }
            }
            _ => {
                self.next -= 1;
                self.rest_of_statement();
            }
        }
    }

    /// Reads to the end of a statement. It stops early at whatever begins another, as after a label or a macro with no
    /// semicolon.
    fn rest_of_statement(&mut self) {
        while let Some(token) = self.take() {
            match token.text {
                ";" => return self.outline.statements.push(token.line),
                "(" => self.skip_group("(", ")"),
                "=" if self.peek() == "{" => {
                    self.next += 1;
                    self.skip_group("{", "}");
                }
                _ => {}
            }
            if matches!(self.peek(), "{" | "}" | "for" | "while" | "do" | "if" | "switch") {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn spans(spans: &[Span]) -> Vec<(&str, u32, u32)> {
        spans.iter().map(|span| (&*span.function, *span.lines.start(), *span.lines.end())).collect()
    }

    #[test]
    fn functions_and_loops_are_found_past_comments_macros_and_conditions() {
        let outline = Outline::of(
            "#define EACH(i) \\\r
                for (i = 0; i < 4; i++) { /* no loop
            */ constant int table[] = { 1, 2 };
            #if WIDE
            float twice(float4 x) {
            #else
            float twice(float x) {
            #endif
                return 2 * x; // } for
            }
            __kernel __attribute__((reqd_work_group_size(1, 1, 1)))
            void run(global int *out) {
                for (int i = 0; i < 9; i++)
                    if (i) do { printf(\"}\"); }
                        while (--i);
                    else out[i] = '{';
                UNROLL while (1) {
                }
            }",
        );
        assert_eq!(spans(&outline.functions), [("twice", 5, 10), ("run", 11, 19)]);
        assert_eq!(spans(&outline.loops), [("run", 13, 16), ("run", 14, 15), ("run", 17, 18)]);
    }

    #[test]
    fn functions_are_found_within_extern_c_and_namespaces() {
        let outline = Outline::of(
            "#ifdef __cplusplus
            extern \"C\" {
            #endif
            kernel void run() {
                for (;;) {}
            }
            }
            using namespace a;
            namespace a::b {
                void inner() {}
            }
            void after() {}",
        );
        assert_eq!(spans(&outline.functions), [("run", 4, 6), ("inner", 10, 10), ("after", 12, 12)]);
        assert_eq!(spans(&outline.loops), [("run", 5, 5)]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_text_gives_spans_within_it(source in r#"(f\(|[(){};="'\\\n#é ]|for|do|while|if|else|/\*|\*/|//|#if|#else|#endif|\[|\]|R"|1|struct |operator|extern|namespace ){0,80}"#) {
            let last = source.matches('\n').count() as u32 + 1;
            for outline in [Outline::of(&source), Outline::of_cpp(&source, &(1..=last).collect())] {
                prop_assert!(outline.functions.iter().chain(&outline.loops).all(|span| !span.lines.is_empty() && *span.lines.end() <= last));
            }
        }
    }
}
