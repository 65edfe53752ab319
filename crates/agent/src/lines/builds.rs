//! Builds programs with line tables, where the runtime is known to take the option.
//!
//! A program is first built as asked, so that failures and the compiler's chatter are exactly the
//! program's own, and then again, quietly, with the option. It is told the first build's log and
//! options, and given the binaries of an unmodified build, which keeps our option out of its own caches.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, DefaultHasher, Hasher, RandomState};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use clscope_format::api::Function::*;
use clscope_format::api::{Object, Returns, cl, param};
use clscope_format::provenance::{Recipe, Step};
use clscope_format::record::{LineTables, Topic};

use super::Runtime;
use super::recipe::{Additions, OwnProgram};
use crate::call::Call;
use crate::driver::Live;
use crate::process::lock;
use crate::thread::Thread;
use crate::{describe, memory};

/// The line-table option for Intel's CPU runtime, whose code gets slower with `-g`.
pub const INTEL_OPTION: &str = "-gline-tables-only";

/// What is kept of each program that was built again with line tables, by its handle.
#[derive(Default)]
pub struct Rebuilt(Mutex<BTreeMap<u64, Plain>>);

#[derive(Default)]
struct Plain {
    /// What the first build said, by device and question.
    answers: BTreeMap<(u64, u64), Vec<u8>>,
    /// How to make the program again. `None` for a link of anything that was not compiled from source.
    recipe: Option<Arc<Recipe>>,
    /// Whether its compiler had warnings, which another build would print again.
    has_warnings: bool,
    /// The binary in whose place the program was built from `recipe`.
    replaced: Option<Replaced>,
    /// The program as it would be without line tables, built when first needed.
    unmodified: Option<OwnProgram>,
    is_pocl: bool,
    /// The options of the links that the program has been in, kept alive for the driver.
    link_options: Vec<Vec<u8>>,
}

#[derive(Clone)]
struct Replaced {
    binary: Arc<[u8]>,
    /// The options with which the program has built it, once it has.
    options: Option<Vec<u8>>,
}

pub fn note_replacement(program: u64, recipe: Arc<Recipe>, binary: &[u8]) {
    let replaced = Some(Replaced { binary: binary.into(), options: None });
    let earlier =
        lock(&super::state().builds.0).insert(program, Plain { recipe: Some(recipe), replaced, ..Plain::default() });
    drop(earlier);
}

pub fn recipe_of(program: u64) -> Option<Arc<Recipe>> {
    lock(&super::state().builds.0).get(&program)?.recipe.clone()
}

/// The recipe of a program that stands in for a binary.
pub fn replaced_by(program: u64) -> Option<Arc<Recipe>> {
    lock(&super::state().builds.0).get(&program).filter(|plain| plain.replaced.is_some())?.recipe.clone()
}

/// Forgets the old program whose handle a new one has taken.
pub fn forget(program: u64) {
    lock(&super::state().builds.0).remove(&program);
}

pub fn before(call: &mut Call<'_>) {
    match call.function {
        clGetProgramInfo if is_about_making(call) => redirect(call),
        clGetProgramBuildInfo | clBuildProgram | clCompileProgram if replaced_by(call.args[0]).is_some() => {
            redirect(call)
        }
        clLinkProgram => _ = keep_tables_in_link(call),
        // The unmodified build must not keep the context alive. Should the program live on, another is built.
        clBuildProgram | clCompileProgram | clReleaseProgram => {
            let unmodified =
                lock(&super::state().builds.0).get_mut(&call.args[0]).and_then(|plain| plain.unmodified.take());
            drop(unmodified);
        }
        _ => {}
    }
}

/// Adds `-g` to a link, without which PoCL 7 strips the line tables.
fn keep_tables_in_link(call: &mut Call<'_>) -> Option<()> {
    use param::clLinkProgram::{input_programs, options};
    let mut rebuilt = lock(&super::state().builds.0);
    let input = call.items(input_programs).find(|input| rebuilt.contains_key(input))?;
    let plain = rebuilt.get_mut(&input).filter(|plain| plain.is_pocl)?;
    let with_tables = [own_options(call)?, b" -g\0"].concat();
    // SAFETY: the string ends, and is kept for as long as the input is.
    unsafe { call.forward(options, with_tables.as_ptr() as u64) };
    plain.link_options.push(with_tables);
    Some(())
}

fn own_options<'a>(call: &'a Call<'_>) -> Option<&'a [u8]> {
    match call.args[param::clBuildProgram::options] {
        0 => Some(&[]),
        // SAFETY: the pointer is the call's.
        options => unsafe { memory::c_string(options) },
    }
}

pub fn after(call: &Call<'_>) {
    // A program from a binary is already noted, or forgotten.
    if call.function.spec().returns == Returns::Handle(Object::Program) && call.function != clCreateProgramWithBinary {
        forget(call.returned);
    }
    if call.function == clLinkProgram && call.succeeded() {
        note_link(call);
    }
}

fn note_link(call: &Call<'_>) -> Option<()> {
    use param::clLinkProgram::input_programs;
    let mut rebuilt = lock(&super::state().builds.0);
    let inputs: Vec<_> = call.items(input_programs).map(|input| rebuilt.get(&input)).collect();
    let (is_pocl, options) = (inputs.iter().flatten().next()?.is_pocl, own_options(call)?.to_vec());
    let has_warnings = inputs.iter().flatten().any(|input| input.has_warnings);
    let inputs: Option<Vec<_>> = inputs.into_iter().map(|input| input?.recipe.clone()).collect();
    let recipe = inputs.map(|inputs| Arc::new(Recipe { options, step: Step::Link { inputs } }));
    rebuilt.insert(call.returned, Plain { recipe, has_warnings, is_pocl, ..Plain::default() });
    Some(())
}

/// Runs a `clBuildProgram` or `clCompileProgram` by way of `build`, which takes the options and
/// gives no callback. `None` if it is to be left alone.
///
/// A thread may be cancelled in a build, so only the steps between the builds are contained, and nothing that needs
/// dropping is alive during one.
pub fn with_line_tables(call: &Call<'_>, build: impl Fn(u64) -> i32) -> Option<i32> {
    let asked = call.args[param::clBuildProgram::options];
    if Thread::enter(|_| replaced_by(call.args[0]).is_some())? {
        // If the binary could not be loaded again, there is nothing to build: its replacement is ready.
        let status = if call.forwarded(0) == call.args[0] { cl::SUCCESS } else { build(asked) };
        Thread::enter(|_| note_build_of_binary(call));
        return Some(status);
    }
    let mut rebuild = Thread::enter(|_| Rebuild::of(call).map(ManuallyDrop::new))??;
    let mut status = build(asked);
    let wants_tables = Thread::enter(|_| rebuild.after_first(call, status)) == Some(true);
    let has_tables = wants_tables && build(rebuild.options.as_ptr() as u64) == cl::SUCCESS;
    if wants_tables && !has_tables {
        status = build(asked);
    }
    Thread::enter(|_| {
        let rebuild = ManuallyDrop::into_inner(rebuild);
        wants_tables.then(|| rebuild.finish(call, has_tables))
    });
    Some(status)
}

fn note_build_of_binary(call: &Call<'_>) -> Option<()> {
    describe::build(call.thread, call.object(0));
    lock(&super::state().builds.0).get_mut(&call.args[0])?.replaced.as_mut()?.options =
        Some(own_options(call)?.to_vec());
    Some(())
}

struct Rebuild<'a> {
    program: Live<'a>,
    source: Vec<u8>,
    own_options: &'a [u8],
    addition: String,
    /// The options for the second build.
    options: Vec<u8>,
    answers: BTreeMap<(u64, u64), Vec<u8>>,
}

impl<'a> Rebuild<'a> {
    fn of(call: &'a Call<'_>) -> Option<Self> {
        let program = call.object(param::clBuildProgram::program);
        let source = program.bytes(cl::PROGRAM_SOURCE).ok().filter(|source| source.len() > 1)?;
        let (addition, own_options) = (option_for(program, &source)?, own_options(call)?);
        let options = [own_options, b" -w ", addition.as_bytes(), b"\0"].concat();
        forget(program.handle());
        Some(Self { program, source, own_options, addition, options, answers: BTreeMap::new() })
    }

    /// Takes the first build's outcome, and returns whether to build again.
    fn after_first(&mut self, call: &Call<'_>, status: i32) -> bool {
        describe::build(call.thread, self.program);
        self.answers = first_answers(self.program);
        status == cl::SUCCESS
    }

    fn finish(self, call: &Call<'_>, has_tables: bool) {
        let Self { program, source, own_options, addition, answers, .. } = self;
        let outcome = if has_tables { LineTables::Added } else { LineTables::Refused };
        call.thread.note(Topic::LineTables, program.handle(), outcome as u64, addition.as_bytes());
        if has_tables {
            let has_warnings = answers.values().any(|answer| holds(answer, b"warning"));
            let source = unterminated(source);
            let step = match call.function {
                clBuildProgram => Some(Step::Build { source }),
                _ => headers(call).map(|headers| Step::Compile { source, headers }),
            };
            let recipe = step.map(|step| Arc::new(Recipe { options: own_options.to_vec(), step }));
            let plain = Plain { answers, recipe, has_warnings, is_pocl: addition != INTEL_OPTION, ..Plain::default() };
            lock(&super::state().builds.0).insert(program.handle(), plain);
        }
    }
}

fn unterminated(mut text: Vec<u8>) -> Vec<u8> {
    text.pop_if(|last| *last == 0);
    text
}

/// The name and source of each header that a successful `clCompileProgram` was given.
fn headers(call: &Call<'_>) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
    use param::clCompileProgram::{header_include_names, input_headers};
    let header = |(name, program): (u64, Live<'_>)| {
        let source = program.bytes(cl::PROGRAM_SOURCE).ok()?;
        // SAFETY: the pointer is the call's.
        Some((unsafe { memory::c_string(name) }?.to_vec(), unterminated(source)))
    };
    call.items(header_include_names).zip(call.objects(input_headers)).map(header).collect()
}

pub fn holds(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len()).any(|candidate| candidate == word)
}

fn first_answers(program: Live<'_>) -> BTreeMap<(u64, u64), Vec<u8>> {
    let questions = |device| [(device, cl::PROGRAM_BUILD_OPTIONS), (device, cl::PROGRAM_BUILD_LOG)];
    let answer =
        |(device, name): (Live<'_>, u32)| Some(((device.handle(), name.into()), program.bytes_for(device, name).ok()?));
    program.devices().into_iter().flat_map(questions).filter_map(answer).collect()
}

/// Answers a `clGetProgramBuildInfo` as the first build would have.
pub fn answer_instead(call: &Call<'_>) -> Option<i32> {
    use param::clGetProgramBuildInfo::*;
    let rebuilt = lock(&super::state().builds.0);
    let answer = rebuilt.get(&call.args[program])?.answers.get(&(call.args[device], call.args[param_name]))?;
    // SAFETY: the pointers are the call's.
    Some(unsafe {
        memory::answer_query(
            answer,
            call.args[param_value_size],
            call.args[param_value],
            call.forwarded(param_value_size_ret),
        )
    })
}

pub fn option_for(program: Live<'_>, source: &[u8]) -> Option<String> {
    let mut devices = program.devices().into_iter();
    match devices.find_map(|device| Some((Runtime::of(device)?, device)))? {
        (Runtime::Intel, _) => Some(INTEL_OPTION.to_owned()),
        (Runtime::Pocl, device) => {
            let version = device.bytes(cl::DRIVER_VERSION).ok()?;
            Some(format!("-g -DCLSCOPE_BUILD={:#x}", pocl_cache_key(source, &version)))
        }
    }
}

/// A number to add to a build's options, so that PoCL's cache misses. PoCL keys its cache by the preprocessed source,
/// so it would serve old line numbers after a comment is added. Before 4.0 it also drops the line table of whatever it
/// reads back, and says so on stderr.
fn pocl_cache_key(source: &[u8], version: &[u8]) -> u64 {
    let may_reuse = !matches!(version, [b'0'..=b'3', b'.', ..]) && !holds(source, b"include");
    let mut hasher = if may_reuse { DefaultHasher::new() } else { RandomState::new().build_hasher() };
    hasher.write(source);
    hasher.finish()
}

/// Whether a `clGetProgramInfo` would show that its program was not made as asked.
fn is_about_making(call: &Call<'_>) -> bool {
    match call.args[param::clGetProgramInfo::param_name] as u32 {
        cl::PROGRAM_BINARY_SIZES | cl::PROGRAM_BINARIES => true,
        cl::PROGRAM_SOURCE => replaced_by(call.args[0]).is_some(),
        _ => false,
    }
}

/// Sends a call to the unmodified build of its program, if there is one.
fn redirect(call: &mut Call<'_>) {
    if let Some(unmodified) = unmodified(call.object(0)) {
        // SAFETY: the unmodified build lives until its original is built again or released.
        unsafe { call.forward(0, unmodified) };
    }
}

fn unmodified(program: Live<'_>) -> Option<u64> {
    let rebuilt = &super::state().builds.0;
    let known = |plain: &Plain| {
        (
            plain.unmodified.as_ref().map(OwnProgram::handle),
            plain.recipe.clone(),
            plain.has_warnings,
            plain.replaced.clone(),
        )
    };
    let (unmodified, recipe, has_warnings, replaced) = lock(rebuilt).get(&program.handle()).map(known)?;
    unmodified.or_else(|| {
        let additions = Additions { to_compile: if has_warnings { " -w" } else { "" }, to_link: "" };
        let built = match replaced {
            Some(Replaced { binary, options }) => OwnProgram::load(&binary, options.as_deref(), program),
            None => OwnProgram::follow(&*recipe?, additions, program.its(Object::Context).ok()?),
        };
        // If another thread was quicker, this one is dropped after the lock is.
        let mut built = Some(built.ok()?);
        let mut rebuilt = lock(rebuilt);
        let plain = rebuilt.get_mut(&program.handle())?;
        plain.unmodified = plain.unmodified.take().or_else(|| built.take());
        plain.unmodified.as_ref().map(OwnProgram::handle)
    })
}
