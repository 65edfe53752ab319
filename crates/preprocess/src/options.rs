//! The build options that concern the preprocessor.

#[derive(Default)]
pub struct Options {
    /// The `-D` and `-U` options in order, since a later one overrides an earlier one.
    pub macros: Vec<MacroOption>,
    pub include_folders: Vec<String>,
    /// The other options, quoted as they were.
    pub rest: String,
}

pub enum MacroOption {
    /// `NAME`, `NAME=body` or `NAME(parameters)=body`.
    Define(String),
    Undefine(String),
}

const FLAGS: [&str; 3] = ["-D", "-U", "-I"];

impl Options {
    pub fn parse(text: &str) -> Self {
        let (mut options, mut rest) = (Self::default(), Vec::new());
        let mut words = words(text);
        while let Some(word) = words.next() {
            let Some((flag, attached)) = word.unquoted.split_at_checked(2).filter(|(flag, _)| FLAGS.contains(flag))
            else {
                rest.push(word.written);
                continue;
            };
            let value =
                if attached.is_empty() { words.next().map(|next| next.unquoted) } else { Some(attached.into()) };
            match flag {
                "-D" => options.macros.extend(value.map(MacroOption::Define)),
                "-U" => options.macros.extend(value.map(MacroOption::Undefine)),
                _ => options.include_folders.extend(value),
            }
        }
        Self { rest: rest.join(" "), ..options }
    }
}

/// The options as words, unquoted.
pub fn split_options(options: &str) -> Vec<String> {
    words(options).map(|word| word.unquoted).collect()
}

/// The folders that `-I` names, as they are written.
pub fn include_folders(options: &str) -> Vec<String> {
    Options::parse(options).include_folders
}

/// What the options define a macro as.
pub fn defined_by(options: &str, name: &str) -> Option<String> {
    let mut latest_first = Options::parse(options).macros.into_iter().rev();
    latest_first.find_map(|option| match option {
        MacroOption::Define(text) if text == name => Some(Some("1".to_owned())),
        MacroOption::Define(text) => Some(Some(text.strip_prefix(name)?.strip_prefix('=')?.to_owned())),
        MacroOption::Undefine(text) => (text == name).then_some(None),
    })?
}

/// The options as they are written, less the unwanted ones. A flag and its argument are offered as one word.
pub fn without_options(options: &str, is_unwanted: impl Fn(&str) -> bool) -> String {
    let (mut words, mut kept) = (words(options), Vec::new());
    while let Some(word) = words.next() {
        let argument = FLAGS.contains(&&*word.unquoted).then(|| words.next()).flatten();
        if !is_unwanted(&(word.unquoted + argument.as_ref().map_or("", |argument| &argument.unquoted))) {
            kept.extend([word.written].into_iter().chain(argument.map(|argument| argument.written)));
        }
    }
    kept.join(" ")
}

struct Word<'a> {
    written: &'a str,
    unquoted: String,
}

fn is_separator(character: char) -> bool {
    character.is_ascii_whitespace() || character == '\0'
}

fn words(mut text: &str) -> impl Iterator<Item = Word<'_>> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches(is_separator);
        let word = Some(first_word(text)).filter(|word| !word.written.is_empty())?;
        text = &text[word.written.len()..];
        Some(word)
    })
}

fn first_word(text: &str) -> Word<'_> {
    let (mut unquoted, mut quote) = (String::new(), None);
    let mut characters = text.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        match (character, quote) {
            ('\\', _) if characters.next_if(|&(_, next)| next == '"').is_some() => unquoted.push('"'),
            _ if quote == Some(character) => quote = None,
            ('"', None) => quote = Some('"'),
            // Later in a word it starts a character constant, as in -DSEPARATOR=','.
            ('\'', None) if at == 0 || FLAGS.contains(&&text[..at]) => quote = Some('\''),
            (_, None) if is_separator(character) => return Word { written: &text[..at], unquoted },
            _ => unquoted.push(character),
        }
    }
    Word { written: text, unquoted }
}
