//! Edits to cheaper arithmetic. Each may change the last bits of a result.

use std::ops::Range;

use clscope_preprocess::Kind;

use super::edit::Piece;
use super::{Edit, EditKind, Replacement, Source};

const POWERS: [&str; 5] = ["pow", "powr", "pown", "native_powr", "half_powr"];
/// A longer base would make the patch hard to read, and nested ones would multiply.
const LONGEST_BASE: usize = 60;

const NATIVES: [(&str, &str); 16] = [
    ("pow", "native_powr"),
    ("powr", "native_powr"),
    ("exp", "native_exp"),
    ("exp2", "native_exp2"),
    ("exp10", "native_exp10"),
    ("log", "native_log"),
    ("log2", "native_log2"),
    ("log10", "native_log10"),
    ("sin", "native_sin"),
    ("cos", "native_cos"),
    ("tan", "native_tan"),
    ("sqrt", "native_sqrt"),
    ("rsqrt", "native_rsqrt"),
    ("length", "fast_length"),
    ("distance", "fast_distance"),
    ("normalize", "fast_normalize"),
];

pub fn powers(source: &Source<'_>) -> Option<Edit> {
    let calls = source.calls_of(|name| POWERS.contains(&name));
    let changed = calls.into_iter().filter_map(|call| Some((call, product(source, call)?))).collect();
    Edit::of(source, EditKind::Power, "pow", "multiply in place of pow with a constant exponent".into(), changed)
}

/// What stands for a call of `pow`, if its exponent allows.
fn product(source: &Source<'_>, call: usize) -> Option<Replacement> {
    let [base, exponent] = &source.items(call + 1)?[..] else { return None };
    let template = match (constant(source, exponent.clone())? * 2.0, is_pure(source, base.clone())) {
        (1.0, _) => "sqrt(#)".to_owned(),
        (-1.0, _) => "rsqrt(#)".to_owned(),
        (2.0, _) => "(#)".to_owned(),
        (_, false) => return None,
        (3.0, _) => "(# * sqrt(#))".to_owned(),
        (halves @ 4.0..=16.0, _) if halves % 2.0 == 0.0 => format!("({})", vec!["#"; halves as usize / 2].join(" * ")),
        (halves @ -8.0..=-2.0, _) if halves % 2.0 == 0.0 => {
            format!("(1 / ({}))", vec!["#"; -halves as usize / 2].join(" * "))
        }
        _ => return None,
    };
    // A macro, or its parameter, may stand for a sum.
    let is_bare = base.len() == 1
        && source.tokens[call].directive.is_none()
        && source.value_of_macro(source.word(base.start)).is_none();
    let template = if is_bare { template } else { template.replace('#', "(#)").replace("((#))", "(#)") };
    let pieces =
        template.split('#').flat_map(|text| [Piece::Source(source.bytes(base.clone())), Piece::Text(text.into())]);
    Some(Replacement { bytes: source.bytes(call..exponent.end + 1), pieces: pieces.skip(1).collect() })
}

/// The value of a number, in any parentheses and casts to floating point.
fn constant(source: &Source<'_>, tokens: Range<usize>) -> Option<f64> {
    let is_noise =
        |word: &&str| matches!(*word, "(" | ")") || ["float", "double", "half"].iter().any(|it| word.starts_with(it));
    let words = Vec::from_iter(tokens.map(|at| source.word(at)).filter(|word| !is_noise(word)));
    matches!(words[..], [_] | ["-", _]).then(|| words.concat().trim_end_matches(['f', 'F']).parse().ok())?
}

/// Whether an expression may be evaluated several times.
fn is_pure(source: &Source<'_>, tokens: Range<usize>) -> bool {
    let has_effect = |at: usize| {
        let (word, is_call) = (source.word(at), source.is_word(at) && source.word(at + 1) == "(");
        let is_assignment = word.ends_with('=') && !matches!(word, "==" | "!=" | "<=" | ">=");
        let is_own = || source.definitions.iter().any(|it| source.word(it.name) == word);
        is_assignment
            || matches!(word, "++" | "--")
            || is_call && (word.starts_with("atom") || POWERS.contains(&word) || is_own())
    };
    tokens.len() <= LONGEST_BASE && !tokens.into_iter().any(has_effect)
}

pub fn floats(source: &Source<'_>) -> Option<Edit> {
    let as_float = |at: usize| {
        let (word, token) = (source.word(at), &source.tokens[at]);
        let is_decimal = token.kind == Kind::Number && word.parse::<f64>().is_ok() && word.contains(['.', 'e', 'E']);
        let suffix = match word {
            "M_PI" | "M_PI_2" | "M_PI_4" | "M_1_PI" | "M_2_PI" | "M_E" | "M_LN2" | "M_LN10" | "M_SQRT2"
            | "M_SQRT1_2" => source.value_of_macro(word).is_none().then_some("_F")?,
            _ => is_decimal.then_some("f")?,
        };
        Some((at, Replacement::new(token.bytes.clone(), format!("{word}{suffix}"))))
    };
    let changed = source.reached_tokens().filter_map(as_float).collect();
    Edit::of(source, EditKind::Floats, "", "write constants as floats, not doubles".into(), changed)
}

pub fn natives(source: &Source<'_>) -> impl Iterator<Item = Edit> {
    NATIVES.into_iter().filter_map(|(precise, native)| {
        let renamed = |call: usize| (call, Replacement::new(source.tokens[call].bytes.clone(), native));
        // `native_powr` is not for a negative base, which a whole exponent suggests.
        let calls = source
            .calls_of(|name| name == precise)
            .into_iter()
            .filter(|&call| precise != "pow" || product(source, call).is_none());
        Edit::of(
            source,
            EditKind::Native,
            precise,
            format!("{native} in place of {precise}"),
            calls.map(renamed).collect(),
        )
    })
}
