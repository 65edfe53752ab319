//! Counts of random kernels, against an interpreter of the trees that they are printed from.

use std::collections::BTreeMap;

use super::counts::of_source;

const ITEMS: u32 = 4096;
/// GPUs' compilers inline them all, and take minutes if there are many.
const HELPERS: u32 = 2;

/// A statement. Each works on the one variable `x`, and conditions test some of its bits.
enum Statement {
    Stir(u32),
    If(u32, Vec<Node>, Vec<Node>),
    /// By its keyword, with as many trips as some bits of `x` say.
    Loop(&'static str, u32, Vec<Node>),
    Switch(u32, Vec<Vec<Node>>),
    /// A statement expression, which is evaluated only if a bit is set.
    Operand(u32, Vec<Node>),
    Call(u32),
    /// `break`, `continue` or `return`, if two bits are set.
    Jump(&'static str, u32),
}

struct Node {
    line: usize,
    statement: Statement,
}

#[derive(Clone, Copy)]
struct Context {
    depth: u32,
    /// The helpers that may be called are those before this one. The kernel comes after them all.
    function: u32,
    may_break: bool,
    may_continue: bool,
}

struct Generator {
    random: fastrand::Rng,
    lines: Vec<String>,
}

impl Generator {
    fn below(&mut self, limit: u32) -> u32 {
        self.random.u32(..limit)
    }

    fn block(&mut self, open: String, context: Context, close: &str) -> Vec<Node> {
        self.lines.push(open);
        let count = if context.depth == 0 { 3 } else { 1 + self.below(2) };
        let nodes = (0..count).map(|_| self.node(Context { depth: context.depth + 1, ..context })).collect();
        self.lines.push(close.to_owned());
        nodes
    }

    fn node(&mut self, context: Context) -> Node {
        let (line, bit, counter) = (self.lines.len() + 1, 8 + self.below(20), format!("i{}", context.depth));
        let kinds = if context.depth > 3 { 4 } else { 9 };
        let in_loop = Context { may_break: true, may_continue: true, ..context };
        let statement = match self.below(kinds) {
            0 if context.function > 0 => {
                let helper = self.below(context.function);
                self.lines.push(format!("x = helper{helper}(x);"));
                Statement::Call(helper)
            }
            1 => {
                let jumps = [("break", context.may_break), ("continue", context.may_continue), ("return", true)];
                let jump = jumps[self.below(3) as usize..].iter().find(|(_, may)| *may).unwrap().0;
                let value = if jump == "return" && context.function < HELPERS { " x" } else { "" };
                self.lines.push(format!("if ((x >> {bit} & 3) == 3) {jump}{value};"));
                Statement::Jump(jump, bit)
            }
            4 => {
                let taken = self.block(format!("if (x >> {bit} & 1) {{"), context, "}");
                let has_else = self.below(2) == 0;
                Statement::If(bit, taken, if has_else { self.block("else {".into(), context, "}") } else { Vec::new() })
            }
            5 | 6 => {
                let (keyword, trips) =
                    (["for", "while", "do"][self.below(3) as usize], format!("{counter} = x >> {bit} & 3"));
                let (open, close) = match keyword {
                    "for" => (format!("for (int {trips}; {counter} > 0; {counter}--) {{"), "}".to_owned()),
                    "while" => (format!("{{ int {trips}; while ({counter}-- > 0) {{"), "} }".to_owned()),
                    _ => (format!("{{ int {trips}; do {{"), format!("}} while ({counter}-- > 0); }}")),
                };
                Statement::Loop(keyword, bit, self.block(open, in_loop, &close))
            }
            7 => {
                self.lines.push(format!("switch (x >> {bit} & 3) {{"));
                let in_switch = Context { may_break: true, ..context };
                let cases = (0..3).map(|case| self.block(format!("case {case}: {{"), in_switch, "}")).collect();
                self.lines.push("}".to_owned());
                Statement::Switch(bit, cases)
            }
            8 => Statement::Operand(bit, self.block(format!("(x >> {bit} & 1) && ({{"), context, "1; });")),
            _ => {
                self.lines.push(format!("x = x * 2654435761u + {bit};"));
                Statement::Stir(bit)
            }
        };
        Node { line, statement }
    }
}

struct Interpreter<'a> {
    helpers: &'a [Vec<Node>],
    /// By line: how often its statement began, and how often a loop's body did.
    counts: BTreeMap<usize, [u64; 2]>,
}

impl Interpreter<'_> {
    /// Returns the jump that ended the statements early.
    fn run(&mut self, nodes: &[Node], x: &mut u32) -> Option<&'static str> {
        nodes.iter().find_map(|node| self.node(node, x))
    }

    fn node(&mut self, Node { line, statement }: &Node, x: &mut u32) -> Option<&'static str> {
        self.counts.entry(*line).or_default()[0] += 1;
        match statement {
            Statement::Stir(add) => *x = x.wrapping_mul(2654435761).wrapping_add(*add),
            Statement::If(bit, taken, otherwise) => {
                return self.run(if *x >> bit & 1 == 1 { taken } else { otherwise }, x);
            }
            Statement::Operand(bit, nodes) => return (*x >> bit & 1 == 1).then(|| self.run(nodes, x))?,
            Statement::Jump(jump, bit) => return Some(*jump).filter(|_| *x >> bit & 3 == 3),
            Statement::Call(helper) => _ = self.run(&self.helpers[*helper as usize], x),
            Statement::Switch(bit, cases) => {
                let mut entered = cases.iter().skip((*x >> bit & 3) as usize);
                return entered.find_map(|case| self.run(case, x)).filter(|&jump| jump != "break");
            }
            Statement::Loop(keyword, bit, body) => {
                for _ in 0..(*x >> bit & 3) + u32::from(*keyword == "do") {
                    self.counts.entry(*line).or_default()[1] += 1;
                    match self.run(body, x) {
                        Some("break") => break,
                        Some("return") => return Some("return"),
                        _ => {}
                    }
                }
            }
        }
        None
    }
}

#[test]
fn random_kernels_count_as_an_interpreter_does() {
    let seeds = std::env::var("CLSCOPE_TEST_KERNELS").map_or(4, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut generator = Generator { random: fastrand::Rng::with_seed(seed), lines: Vec::new() };
        let context = |function| Context { depth: 0, function, may_break: false, may_continue: false };
        let helper =
            |number| generator.block(format!("uint helper{number}(uint x) {{"), context(number), "return x; }");
        let helpers = Vec::from_iter((0..HELPERS).map(helper));
        let head =
            "kernel void subject(global int *out, global const int *in) { uint x = get_global_id(0) * 2654435761u;";
        let kernel = generator.block(head.to_owned(), context(HELPERS), "out[get_global_id(0)] = x; }");

        let mut interpreter = Interpreter { helpers: &helpers, counts: BTreeMap::new() };
        (0..ITEMS).for_each(|item| _ = interpreter.run(&kernel, &mut item.wrapping_mul(2654435761)));
        assert!(interpreter.counts.len() >= 3);

        let source = generator.lines.join("\n");
        let (_lab, counted) = of_source(&source);
        for (number, [begun, iterations]) in interpreter.counts {
            let line = counted["lines"].as_array().unwrap().iter().find(|line| line["line"] == number).unwrap();
            let trips =
                line["loops"].get(0).map(|trips| ["entries", "iterations"].map(|key| trips[key].as_u64().unwrap()));
            let found = trips.unwrap_or([line["executions"].as_u64().unwrap(), 0]);
            assert_eq!(found, [begun, iterations], "line {number} of seed {seed}:\n{source}");
        }
    }
}
