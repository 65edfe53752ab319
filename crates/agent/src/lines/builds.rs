//! Builds programs with line tables, where the runtime is known to take the option.
//!
//! A program is first built as asked, so that failures and the compiler's chatter are exactly the
//! program's own, and then again, quietly, with the option. It is told the first build's log and
//! options, and given the binaries of a plain twin, which keeps our option out of its own caches.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, DefaultHasher, Hasher, RandomState};
use std::sync::{Arc, Mutex};

use clscope_format::api::Function::*;
use clscope_format::api::{Object, Returns, cl, param};
use clscope_format::record::{LineTables, Topic};

use super::Runtime;
use super::recipe::{Recipe, Step};
use crate::call::Call;
use crate::driver::Driver;
use crate::process::lock;
use crate::{describe, memory};

/// With `-g`, Intel's code gets slower.
const INTEL_OPTION: &str = "-gline-tables-only";

/// By program.
#[derive(Default)]
pub struct Rebuilt(Mutex<BTreeMap<u64, Plain>>);

#[derive(Default)]
struct Plain {
    /// What the first build said, by device and question.
    answers: BTreeMap<(u64, u64), Vec<u8>>,
    /// `None` for a link of anything that was not compiled from source.
    recipe: Option<Arc<Recipe>>,
    /// Built when first needed.
    twin: Option<u64>,
    is_pocl: bool,
    /// Those of the links that it has been in, kept alive for the driver.
    link_options: Vec<Vec<u8>>,
}

pub fn before(call: &mut Call<'_>) {
    match call.function {
        clGetProgramInfo => redirect(call),
        clLinkProgram => _ = keep_tables_in_link(call),
        // The twin must not keep the context alive. Should the program live on, another is built.
        clBuildProgram | clCompileProgram | clReleaseProgram => {
            let twin = lock(&super::state().builds.0).get_mut(&call.args[0]).and_then(|plain| plain.twin.take());
            twin.into_iter().for_each(|twin| call.driver().release_program(twin));
        }
        _ => {}
    }
}

/// PoCL 7 strips the line tables unless the link has `-g` too.
fn keep_tables_in_link(call: &mut Call<'_>) -> Option<()> {
    use param::clLinkProgram::{input_programs, num_input_programs, options};
    let mut rebuilt = lock(&super::state().builds.0);
    let input =
        call.handles(input_programs, call.args[num_input_programs]).find(|input| rebuilt.contains_key(input))?;
    let plain = rebuilt.get_mut(&input).filter(|plain| plain.is_pocl)?;
    let with_tables = [own_options(call)?, b" -g\0"].concat();
    call.forwarded[options] = with_tables.as_ptr() as u64;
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

/// A new program may have the handle of an old one.
pub fn after(call: &Call<'_>) {
    if call.function.spec().returns == Returns::Handle(Object::Program) {
        lock(&super::state().builds.0).remove(&call.returned);
    }
    if call.function == clLinkProgram && call.succeeded() {
        note_link(call);
    }
}

fn note_link(call: &Call<'_>) -> Option<()> {
    use param::clLinkProgram::{input_programs, num_input_programs};
    let mut rebuilt = lock(&super::state().builds.0);
    let inputs: Vec<_> =
        call.handles(input_programs, call.args[num_input_programs]).map(|input| rebuilt.get(&input)).collect();
    let (is_pocl, options) = (inputs.iter().flatten().next()?.is_pocl, terminated(own_options(call)?));
    let inputs: Option<Vec<_>> = inputs.into_iter().map(|input| input?.recipe.clone()).collect();
    let recipe = inputs.map(|inputs| Arc::new(Recipe { options, step: Step::Link { inputs } }));
    rebuilt.insert(call.returned, Plain { recipe, is_pocl, ..Plain::default() });
    Some(())
}

/// Runs a `clBuildProgram` or `clCompileProgram` by way of `build`, which takes the options and
/// gives no callback. `None` if it is to be left alone.
pub fn with_line_tables(call: &Call<'_>, build: impl Fn(u64) -> i32) -> Option<i32> {
    let (driver, program) = (call.driver(), call.args[param::clBuildProgram::program]);
    let source =
        driver.query_bytes(clGetProgramInfo, program, cl::PROGRAM_SOURCE).ok().filter(|source| source.len() > 1)?;
    let addition = option_for(driver, program, &source)?;
    let asked = call.args[param::clBuildProgram::options];
    let own = own_options(call)?;

    lock(&super::state().builds.0).remove(&program);
    let status = build(asked);
    describe::build(call.thread, driver, program);
    if status != cl::SUCCESS {
        return Some(status);
    }
    let answers = first_answers(driver, program);
    let options = [own, b" -w ", addition.as_bytes(), b"\0"].concat();
    let has_tables = build(options.as_ptr() as u64) == cl::SUCCESS;
    let outcome = if has_tables { LineTables::Added } else { LineTables::Refused };
    call.thread.note(Topic::LineTables, program, outcome as u64, addition.as_bytes());

    if has_tables {
        // The compiler would print its warnings again.
        let quiet: &[u8] = if answers.values().any(|answer| holds(answer, b"warning")) { b" -w\0" } else { b"\0" };
        let step = match call.function {
            clBuildProgram => Some(Step::Build { source: terminated(&source) }),
            _ => headers(call).map(|headers| Step::Compile { source: terminated(&source), headers }),
        };
        let recipe = step.map(|step| Arc::new(Recipe { options: [own, quiet].concat(), step }));
        lock(&super::state().builds.0)
            .insert(program, Plain { answers, recipe, is_pocl: addition != INTEL_OPTION, ..Plain::default() });
    }
    Some(if has_tables { cl::SUCCESS } else { build(asked) })
}

fn terminated(text: &[u8]) -> Vec<u8> {
    [text, b"\0"].concat()
}

/// The name and source of each header that a successful `clCompileProgram` was given.
fn headers(call: &Call<'_>) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
    use param::clCompileProgram::{header_include_names, input_headers, num_input_headers};
    let count = call.args[num_input_headers];
    let header = |(name, program)| {
        let source = call.driver().query_bytes(clGetProgramInfo, program, cl::PROGRAM_SOURCE).ok()?;
        // SAFETY: the pointer is the call's.
        Some((terminated(unsafe { memory::c_string(name) }?), terminated(&source)))
    };
    call.handles(header_include_names, count).zip(call.handles(input_headers, count)).map(header).collect()
}

fn holds(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len()).any(|candidate| candidate == word)
}

fn first_answers(driver: Driver, program: u64) -> BTreeMap<(u64, u64), Vec<u8>> {
    let questions = |device| [(device, cl::PROGRAM_BUILD_OPTIONS), (device, cl::PROGRAM_BUILD_LOG)];
    let answer =
        |(device, name): (u64, u32)| Some(((device, name.into()), driver.build_info(program, device, name).ok()?));
    driver.program_devices(program).into_iter().flat_map(questions).filter_map(answer).collect()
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
            call.forwarded[param_value_size_ret],
        )
    })
}

fn option_for(driver: Driver, program: u64, source: &[u8]) -> Option<String> {
    let mut devices = driver.program_devices(program).into_iter();
    match devices.find_map(|device| Some((Runtime::of(driver, device)?, device)))? {
        (Runtime::Intel, _) => Some(INTEL_OPTION.to_owned()),
        (Runtime::Pocl, device) => {
            let version = driver.query_bytes(clGetDeviceInfo, device, cl::DRIVER_VERSION).ok()?;
            Some(format!("-g -DCLSCOPE_BUILD={:#x}", pocl_cache_key(source, &version)))
        }
    }
}

/// PoCL keys its cache by the preprocessed source, so it would serve old line numbers after a comment
/// is added. Before 4.0 it also drops the line table of whatever it reads back, and says so on stderr.
fn pocl_cache_key(source: &[u8], version: &[u8]) -> u64 {
    let may_reuse = !matches!(version, [b'0'..=b'3', b'.', ..]) && !holds(source, b"include");
    let mut hasher = if may_reuse { DefaultHasher::new() } else { RandomState::new().build_hasher() };
    hasher.write(source);
    hasher.finish()
}

/// Sends a request for binaries to the plain twin.
fn redirect(call: &mut Call<'_>) {
    let is_changed = matches!(
        call.args[param::clGetProgramInfo::param_name] as u32,
        cl::PROGRAM_BINARY_SIZES | cl::PROGRAM_BINARIES
    );
    if let Some(twin) = is_changed.then(|| twin(call.driver(), call.args[0])).flatten() {
        call.forwarded[0] = twin;
    }
}

fn twin(driver: Driver, program: u64) -> Option<u64> {
    let rebuilt = &super::state().builds.0;
    let (twin, recipe) = lock(rebuilt).get(&program).map(|plain| (plain.twin, plain.recipe.clone()))?;
    twin.or_else(|| {
        let built = recipe?.follow(driver, program).ok()?;
        let kept = lock(rebuilt).get_mut(&program).map(|plain| *plain.twin.get_or_insert(built));
        if kept != Some(built) {
            driver.release_program(built);
        }
        kept
    })
}
