//! Patterns for kernels' names, in which `*` stands for anything.

/// The words that a readable name can have, although its mangled form does not spell them out.
const MADE_UP: &str = "void bool wchar_t char8_t char16_t char32_t unsigned short __int128 long __float128 double half \
    _Float16 _Float32 _Float64 bfloat16_t _BitInt decimal32 decimal64 decimal128 complex imaginary __vector const \
    volatile restrict auto decltype nullptr_t true false std allocator basic_string char_traits basic_istream \
    basic_ostream basic_iostream anonymous namespace lambda unnamed type operator new delete sizeof alignof noexcept \
    default arg parm this abi clone rounded range reduction";

pub fn matches(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = parts.next().and_then(|first| name.strip_prefix(first)) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let after = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    after.is_some_and(|rest| rest.ends_with(last))
}

/// Whether a name begins as those do that a C++ compiler has mangled.
pub fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z")
}

/// Whether a pattern fits a name, or might fit it once demangled. The agent has no demangler, but a mangled name spells
/// out each of its identifiers. The launcher drops the captures that this lets through in error.
pub fn may_match(pattern: &str, name: &str) -> bool {
    let may_be_there =
        |word: &str| name.contains(word) || word.starts_with(|c: char| c.is_ascii_digit()) || MADE_UP.contains(word);
    let mut words = pattern.split(|c: char| !c.is_alphanumeric() && c != '_');
    matches(pattern, name) || is_mangled(name) && !is_mangled(pattern) && words.all(may_be_there)
}
