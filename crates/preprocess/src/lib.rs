//! A C preprocessor for OpenCL C that keeps, for every token, the line of the user's text to blame.
//!
//! What the device's compiler predefines is not known in advance. So [`preprocess`] names what it
//! had to guess in [`Unit::unknown`]; the caller asks the device, and calls again until none is left.
//! Where compilers differ it follows clang, on which the drivers are built. It does no I/O.

#![forbid(unsafe_code)]

mod arithmetic;
mod conditions;
mod constants;
mod device;
mod directives;
mod error;
mod expansion;
mod files;
mod includes;
mod lexeme;
mod lexer;
mod limits;
mod macros;
mod options;
mod pragmas;
mod preprocessor;
mod spans;
mod substitution;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use arithmetic::evaluate;
pub use error::{Cause, Error};
pub use limits::*;
use options::Options;
pub use options::{defined_by, include_folders, split_options, without_options};
use preprocessor::Preprocessor;
pub use spans::{Span, spans};

#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The program's strings, joined.
    pub source: &'a str,
    /// What to call the source.
    pub name: &'a str,
    /// The build options.
    pub options: &'a str,
    /// The embedded headers of `clCompileProgram`, by include name. They are searched first.
    pub headers: &'a [(String, Arc<str>)],
    /// The program's working directory, as an absolute path.
    pub folder: &'a Path,
    /// Reads a header. It is given absolute paths without `.` or `..`, each at most once.
    pub read: &'a dyn Fn(&Path) -> Option<Arc<str>>,
}

/// What the device's compiler predefines: the replacement text of a name, or of a whole call such
/// as `__has_builtin(x)`. `None` means that it is not defined.
pub type DeviceMacros = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug)]
pub struct Unit {
    pub tokens: Vec<Token>,
    /// The source, then the headers.
    pub files: Vec<File>,
    /// The names and calls that were taken as undefined for want of an entry in the [`DeviceMacros`].
    pub unknown: BTreeSet<String>,
    /// The options without `-D`, `-U` and `-I`: what is still to be given to the compiler.
    pub options: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// A header's absolute path, or its include name if it is embedded.
    pub name: String,
    pub text: Arc<str>,
}

/// A token of the output. One from a macro's body is blamed on the line that uses the macro. One from an argument keeps
/// its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: Kind,
    pub text: Arc<str>,
    /// An index into [`Unit::files`].
    pub file: u32,
    /// The line from 1, whatever `#line` says.
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Word,
    Number,
    /// A string or a character.
    Literal,
    /// The longest punctuator that fits. A digraph is given its usual spelling.
    Punctuator,
    /// A whole line that is left to the compiler, to be printed on a line of its own.
    Directive,
}

pub fn preprocess(input: &Input<'_>, device: &DeviceMacros) -> Result<Unit, Error> {
    let options = Options::parse(input.options);
    let mut preprocessor = Preprocessor::new(input, &options, device);
    match preprocessor.start(&options).and_then(|()| preprocessor.run()) {
        Ok(()) => Ok(preprocessor.into_unit(options.rest)),
        Err(cause) => Err(preprocessor.into_error(cause)),
    }
}

/// Every file on disk that the source may include, whichever way its conditionals go. Names that
/// macros compute are followed as far as they can be without the device's macros.
pub fn included_files(input: &Input<'_>) -> BTreeMap<PathBuf, Arc<str>> {
    let (options, device) = (Options::parse(input.options), DeviceMacros::new());
    let mut preprocessor = Preprocessor::new(input, &options, &device);
    if preprocessor.start(&options).is_ok() {
        preprocessor.run_past_errors();
    }
    preprocessor.load_includes_of_all_branches();
    preprocessor.files.into_those_on_disk()
}
