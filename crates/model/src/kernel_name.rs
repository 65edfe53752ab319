//! A kernel's two spellings: the driver's, which C++ compilers mangle, and the one that a person reads.

use std::borrow::Cow;
use std::fmt;

use clscope_format::pattern::{self, is_mangled};
use cpp_demangle::{DemangleOptions, Symbol};

/// A short symbol can stand for a name of any length, by referring to its own parts again and again.
const MOST_BYTES: usize = 16 << 10;
/// What follows the name of a kernel that SYCL's runtime has wrapped: to launch it with a rounder global size, or to
/// combine its results.
const ROUNDED: &str = " (rounded range)";
const REDUCTION: &str = " (reduction)";

/// The name as its source spells it. One that is not mangled, or cannot be demangled, stays as it is.
pub fn readable(name: &str) -> Cow<'_, str> {
    is_mangled(name).then(|| demangled(name)).flatten().map_or(name.into(), |text| tidied(&text).into())
}

/// Whether a pattern fits either spelling of a name. `*` stands for anything.
pub fn matches(pattern: &str, name: &str) -> bool {
    matches_either(pattern, name, &readable(name))
}

/// Whether this is one of a name's spellings, with no `*` standing for anything.
pub fn is_spelling(text: &str, name: &str) -> bool {
    text == name || squeezed(text) == squeezed(&readable(name))
}

pub(crate) fn matches_either(pattern: &str, name: &str, readable: &str) -> bool {
    let fits = |text: &str| pattern::matches(&squeezed(pattern), &squeezed(text));
    pattern::matches(pattern, name)
        || readable != name
            && (fits(readable) || [ROUNDED, REDUCTION].iter().filter_map(|it| readable.strip_suffix(it)).any(fits))
}

fn squeezed(text: &str) -> String {
    text.replace(' ', "")
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        (self.0.len() + text.len() <= MOST_BYTES).then(|| self.0.push_str(text)).ok_or(fmt::Error)
    }
}

fn demangled(name: &str) -> Option<String> {
    let mut text = Bounded(String::new());
    Symbol::new(name).ok()?.structured_demangle(&mut text, &DemangleOptions::new()).ok()?;
    Some(text.0)
}

/// SYCL names a kernel by a type's symbol, and that of a lambda spells out every call operator around it.
fn tidied(demangled: &str) -> String {
    let mut name = demangled.strip_prefix("typeinfo name for ").unwrap_or(demangled).replace("sycl::_V1::", "sycl::");
    while name.contains("> >") {
        name = name.replace("> >", ">>");
    }
    let name = without_call_operators(&name);
    wrapped_kernel(&name).unwrap_or(name)
}

fn without_call_operators(mut rest: &str) -> String {
    const OPERATOR: &str = "}::operator()(";
    let mut name = String::new();
    while let Some((before, after)) = rest.split_once(OPERATOR)
        && let Some((end, _)) = outside_brackets(after).find(|&(_, character)| character == ')')
    {
        name.extend([before, "}"]);
        rest = after[end + 1..].strip_prefix(" const").unwrap_or(&after[end + 1..]);
    }
    name + rest
}

/// The user's kernel and what was made of it, if this is one of the runtime's wrappers.
fn wrapped_kernel(name: &str) -> Option<String> {
    let (template, arguments) = name.strip_prefix("sycl::detail::")?.strip_suffix('>')?.split_once('<')?;
    let mut commas = outside_brackets(arguments).filter(|&(_, character)| character == ',').map(|(at, _)| at);
    match template {
        "__pf_kernel_wrapper" | "RoundedRangeKernel" | "RoundedRangeKernelWithKH" => {
            Some(arguments[commas.last().map_or(0, |comma| comma + 1)..].trim().to_owned() + ROUNDED)
        }
        "reduction::MainKrn" => Some(arguments[..commas.next()?].to_owned() + REDUCTION),
        _ => None,
    }
}

/// The characters that lie within no bracket that the text opens, with their places.
fn outside_brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0;
    text.char_indices().filter(move |&(_, character)| {
        let is_outside = depth == 0;
        depth += i32::from(matches!(character, '(' | '<' | '{')) - i32::from(matches!(character, ')' | '>' | '}'));
        is_outside
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Names that icpx 2025.3 gave, and others for each kind of word that demangling makes up.
    const NAMES: [(&str, &str); 10] = [
        ("blur", "blur"),
        ("_Zebra", "_Zebra"),
        ("_ZTS5ForceILb1ELi0EE", "Force<true, 0>"),
        ("_ZTSN3app5SplitIfEE", "app::Split<float>"),
        ("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIN3app5SplitIfEEEE", "app::Split<float> (rounded range)"),
        (
            "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_EUlNS0_2idILi1EEEE_",
            "main::{lambda(sycl::handler&)#1}::{lambda(sycl::id<1>)#1}",
        ),
        (
            "_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EZ4mainEUlNS0_2idILi1EEEE0_EE",
            "main::{lambda(sycl::id<1>)#2} (rounded range)",
        ),
        ("_ZTSN12_GLOBAL__N_11KIPKmSaIdEEE", "(anonymous namespace)::K<unsigned long const*, std::allocator<double>>"),
        ("_ZTSN4sycl3_V16detail9reduction7MainKrnIZ4mainE3SumLNS2_8strategyE1EJPiEEE", "main::Sum (reduction)"),
        ("_Z5scalePfi", "scale(float*, int)"),
    ];

    #[test]
    fn names_read_as_in_their_source() {
        NAMES.iter().for_each(|&(name, expected)| assert_eq!(readable(name), expected));
    }

    #[test]
    fn either_spelling_matches() {
        let [(force, _), (split, _), (rounded, _)] = [NAMES[2], NAMES[3], NAMES[4]];
        assert!([force, "_ZTS5F*", "Force<true,0>", "Force<*, 0>"].iter().all(|pattern| matches(pattern, force)));
        assert!(!matches("Force<true, 1>", force) && !matches("Force", force) && !matches("bl ur", "blur"));
        assert!(matches("app::Split<float>", rounded) && !is_spelling("app::Split<float>", rounded));
        assert!(is_spelling("app::Split<float>", split) && !is_spelling("app::*", split));
    }

    #[test]
    fn the_agent_passes_over_no_kernel_that_a_pattern_fits() {
        for (name, text) in NAMES {
            for (from, to) in (0..text.len()).flat_map(|from| (from..=text.len()).map(move |to| (from, to))) {
                let pattern = format!("*{}*", &text[from..to]);
                assert!(matches(&pattern, name) && pattern::may_match(&pattern, name), "{pattern} for {name}");
            }
        }
        assert!(!pattern::may_match("app::Merge*", NAMES[3].0) && !pattern::may_match("float", "blur"));
    }

    #[test]
    fn a_name_that_would_fill_the_memory_stays_mangled() {
        // Each argument is a template that takes the one before it twice.
        let digits = ('1'..='9').chain('A'..='Z');
        let name = format!("_ZTS1KI1PIiiE{}E", String::from_iter(digits.map(|n| format!("S0_IS{n}_S{n}_E"))));
        assert!(Symbol::new(&name).is_ok());
        assert_eq!(readable(&name), name);
    }
}
