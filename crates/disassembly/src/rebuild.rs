//! Builds a program twice through its own driver: as it was, for the code, and with line tables, for the lines.

use std::path::Path;
use std::time::{Duration, Instant};

use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::capture::{Headers, Recipe, Replayable, Step};
use clscope_model::kernel_name::readable;
use clscope_model::profile::{SourceFile, read_header};
use clscope_replay::{Marked, Program, ReplayDevice};
use clscope_symbols::is_librarys_header;
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffOp};

use crate::{Decoded, Listing};

/// After this long, matching two builds' instructions settles for a rougher answer.
const MATCHING_TIME: Duration = Duration::from_secs(2);

/// What to disassemble.
pub struct Request<'a> {
    pub device: &'a ReplayDevice,
    pub recipe: &'a Recipe,
    pub headers: &'a Headers,
    pub working_directory: &'a Path,
    /// `None` for all of the program's.
    pub kernels: Option<&'a [String]>,
}

impl<'a> Request<'a> {
    /// For a capture's kernel.
    pub fn of(replayable: &'a Replayable, device: &'a ReplayDevice) -> Self {
        let Replayable { recipe, headers, working_directory, capture, .. } = replayable;
        Self { device, recipe, headers, working_directory, kernels: Some(std::slice::from_ref(&capture.kernel)) }
    }

    pub fn wants(&self, kernel: &str) -> bool {
        self.kernels.is_none_or(|kernels| kernels.iter().any(|name| name == kernel))
    }
}

pub struct Listings {
    /// What the listings' frames refer to.
    pub files: Vec<SourceFile>,
    pub kernels: Vec<(String, Result<Listing, Problem>)>,
}

/// A vendor's reader of a built program.
pub trait CodeObject<'a>: Sized {
    /// The build option for line tables, given a program from source or from IL.
    fn line_option(step: &Step) -> Option<&'static str>;

    fn open(program: Program<'a>) -> Result<Self, Problem>;

    fn listing(&self, kernel: &str, files: &mut Files) -> Result<Listing, Problem>;
}

/// The user's files that line tables name.
pub struct Files {
    marked: Marked,
    /// Whether the program's source is at hand, so that any other file is the compiler's own.
    has_source: bool,
    known: FxHashMap<String, Option<usize>>,
}

impl Files {
    pub fn new(marked: Marked) -> Self {
        let has_source = marked.recipe.parts().iter().any(|part| part.source().is_some());
        Self { marked, has_source, known: FxHashMap::default() }
    }

    pub fn number(&mut self, path: &str) -> Option<usize> {
        if let Some(&known) = self.known.get(path) {
            return known;
        }
        let number = self.marked.file_named(path).or_else(|| {
            (!self.has_source && !is_librarys_header(path.as_ref())).then(|| {
                let text = read_header(path.as_ref()).unwrap_or_default();
                self.marked.files.push(SourceFile::new(path.to_owned(), text));
                self.marked.files.len() - 1
            })
        });
        *self.known.entry(path.to_owned()).or_insert(number)
    }
}

pub fn rebuild<'a, T: CodeObject<'a>>(request: &Request<'a>) -> Result<Listings, Problem> {
    let build = |recipe, headers| request.device.build_with(recipe, headers, request.working_directory);
    let program = build(request.recipe, request.headers)?;
    let kernels = request.kernels.map_or_else(|| program.kernel_names(), <[_]>::to_vec);
    let plain = T::open(program)?;

    let (mut marked, mut is_changed) = (Marked::of(request.recipe, request.headers), false);
    for part in marked.recipe.parts_mut() {
        if let Some(option) = T::line_option(&part.step) {
            (part.options, is_changed) = (format!("{} {option}", part.options), true);
        }
    }
    let debug = is_changed.then(|| build(&marked.recipe, &marked.headers).and_then(T::open));

    let mut files = Files::new(marked);
    let mut list = |kernel: &str| {
        let (mut listing, name) = (plain.listing(kernel, &mut files)?, readable(kernel));
        let lined = debug.as_ref().map(|debug| debug.as_ref().map_err(Problem::clone)?.listing(kernel, &mut files));
        listing.problem = match lined {
            Some(Ok(lined)) => take_lines(&mut listing.instructions, &lined.instructions, &name),
            Some(Err(failure)) => {
                let message = format!("The machine code of {name} has no lines: it does not build with line tables.");
                Some(no_lines(message, "Upgrade the driver.").with_evidence(failure.evidence))
            }
            None => None,
        };
        if listing.problem.is_none() && listing.instructions.iter().all(|instruction| instruction.stack.is_empty()) {
            listing.problem = Some(lack_of_lines(&name, request.recipe));
        }
        Ok(listing)
    };
    let kernels = kernels.into_iter().map(|kernel| (kernel.clone(), list(&kernel))).collect();
    Ok(Listings { files: files.marked.files, kernels })
}

fn no_lines(message: String, fix: &str) -> Problem {
    Problem::note(Code::NoMachineLines, message, fix)
}

fn lack_of_lines(kernel: &str, recipe: &Recipe) -> Problem {
    let (cause, fix) = match recipe.step {
        Step::Il(_) if recipe.options.split_whitespace().any(|option| option == "-g") => {
            ("all of it comes from the headers of SYCL or of another installed library", "None.")
        }
        Step::Il(_) => ("its SPIR-V has none", "Compile the program with -g."),
        Step::Binaries(_) => ("it was loaded as a binary without them", "Have the program build it from source."),
        _ => ("the driver wrote no line table", "Upgrade the driver."),
    };
    no_lines(format!("The machine code of {kernel} has no lines: {cause}."), fix)
}

/// Gives each instruction the lines of its counterpart in the debug build. Says so if the builds' code is not the same.
fn take_lines(plain: &mut [Decoded], debug: &[Decoded], kernel: &str) -> Option<Problem> {
    if plain.len() == debug.len() && plain.iter().zip(debug).all(|(ours, theirs)| ours.text == theirs.text) {
        plain.iter_mut().zip(debug).for_each(|(ours, theirs)| ours.stack.clone_from(&theirs.stack));
        return None;
    }
    let [ours, theirs] = [&*plain, debug].map(|code| Vec::from_iter(code.iter().map(|it| &it.opcode)));
    let changes =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &ours, &theirs, Some(Instant::now() + MATCHING_TIME));
    let mut matched = 0;
    for change in changes {
        if let DiffOp::Equal { old_index, new_index, len } = change {
            (0..len).for_each(|at| plain[old_index + at].stack.clone_from(&debug[new_index + at].stack));
            matched += len;
        }
    }
    let message = format!(
        "Line tables change the machine code of {kernel}. The code shown is the unchanged one, and {matched} of its {} \
         instructions have the line of one that looks like them.",
        plain.len()
    );
    Some(no_lines(message, "Take single instructions' lines with care."))
}

#[cfg(test)]
mod tests {
    use clscope_model::profile::{Frame, InstructionClass};

    use super::*;
    use crate::Place;

    fn code(texts: &[&str], has_lines: bool) -> Vec<Decoded> {
        let decoded = |(line, text): (u32, &&str)| Decoded {
            stack: Vec::from_iter(has_lines.then_some(Place { frame: Frame { file: 0, line }, column: 0 })),
            ..Decoded::new(line.into(), text, &text[..3], InstructionClass::Vector)
        };
        (1..).zip(texts).map(decoded).collect()
    }

    #[test]
    fn code_that_line_tables_change_keeps_its_own_instructions_and_says_so() {
        let lines = |code: &[Decoded]| Vec::from_iter(code.iter().map(|it| it.frame().map(|frame| frame.line)));
        let texts = ["mov a", "mul b", "add c"];
        let mut plain = code(&texts, false);
        assert!(take_lines(&mut plain, &code(&texts, true), "k").is_none());
        assert_eq!(lines(&plain), [Some(1), Some(2), Some(3)]);

        let mut plain = code(&texts, false);
        let problem = take_lines(&mut plain, &code(&["nop", "mov x", "add y"], true), "k").unwrap();
        assert_eq!((lines(&plain), &*plain[0].text), (vec![Some(2), None, Some(3)], "mov a"));
        assert!(problem.message.contains("2 of its 3"), "{problem}");
    }
}
