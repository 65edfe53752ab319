//! Programs and their builds. A build is known by a hash of what went into it.

use std::sync::Arc;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, cl, param};
use clscope_format::arguments::{Arguments, Value};
use clscope_format::capture::Wire;
use clscope_format::provenance::{Lookup, Provenance, Recipe, Step};
use clscope_format::record::LineTables;
use sha2::{Digest as _, Sha256};

use super::OpenCall;
use super::catalog::Catalog;
use super::objects::{Detail, Objects, number};
use crate::spirv::Constants;
use crate::{Build, BuildId, FetchedBinary, Finish, Origin, Outdated};

pub use clscope_format::sha256::Digest;

#[derive(Clone, Debug)]
pub struct Program {
    origin: Origin,
    digest: Digest,
    source: Option<Arc<str>>,
    binaries: Option<Arc<[Vec<u8>]>>,
    constants: Constants,
    /// The program's latest build.
    pub build: Option<BuildId>,
    /// Whether the program's text is not on record, so that its builds' hashes say nothing about its kernels.
    pub is_opaque: bool,
    /// The build that produced its binaries, or why the one that was remembered does not count.
    producer: Option<Result<BuildId, Outdated>>,
    /// Whether the driver got that build with line tables, in the binary's place.
    is_replaced: bool,
    /// Whether its latest build was a `clCompileProgram`.
    is_object: bool,
    /// Whether it has had several builds, so that its devices may have different ones.
    is_rebuilt: bool,
    /// Whether it may still have the binaries of an earlier build, since the latest has failed or not yet returned.
    is_unbuilt: bool,
}

impl Program {
    const UNKNOWN: Self = Self {
        origin: Origin::Unknown,
        digest: [0; 32],
        source: None,
        binaries: None,
        constants: Constants::new(),
        build: None,
        is_opaque: false,
        producer: None,
        is_replaced: false,
        is_object: false,
        is_rebuilt: false,
        is_unbuilt: false,
    };

    fn of_source(text: &[u8], catalog: &mut Catalog) -> Self {
        let digest = digest([text]);
        Self { origin: Origin::Source, digest, source: Some(catalog.source(digest, text)), ..Self::UNKNOWN }
    }

    fn producer(&self) -> Option<BuildId> {
        self.producer.clone()?.ok()
    }

    pub(super) fn created_by(function: Function, arguments: &Arguments, catalog: &mut Catalog) -> Self {
        let (origin, position) = match function {
            clCreateProgramWithSource => (Origin::Source, param::clCreateProgramWithSource::strings),
            clCreateProgramWithBinary => (Origin::Binary, param::clCreateProgramWithBinary::binaries),
            clCreateProgramWithBuiltInKernels => {
                (Origin::BuiltIn, param::clCreateProgramWithBuiltInKernels::kernel_names)
            }
            _ => (Origin::Il, param::clCreateProgramWithIL::il),
        };
        if arguments.recorded(position) == Value::Unknown {
            // Nothing shows that it is the same as any other.
            catalog.opaque_programs += 1;
            let digest = digest([&b"opaque"[..], &catalog.opaque_programs.to_le_bytes()]);
            return Self { origin, digest, is_opaque: true, ..Self::UNKNOWN };
        }
        let mut pieces = pieces(arguments.recorded(position));
        if origin == Origin::Source {
            // Programs often count the terminator in a string's length.
            pieces.iter_mut().for_each(|piece| *piece = piece.strip_suffix(b"\0").unwrap_or(piece));
            return Self::of_source(&pieces.concat(), catalog);
        }
        Self {
            origin,
            digest: digest([&pieces.concat()[..]]),
            binaries: matches!(origin, Origin::Binary | Origin::Il)
                .then(|| pieces.iter().map(|piece| piece.to_vec()).collect()),
            producer: (origin == Origin::Binary).then(|| common_producer(&pieces, catalog)).flatten().map(Ok),
            ..Self::UNKNOWN
        }
    }
}

/// The build of this run from which all these binaries were fetched.
fn common_producer(binaries: &[&[u8]], catalog: &Catalog) -> Option<BuildId> {
    let fetched = Some(&catalog.run.fetched_binaries).filter(|fetched| !fetched.is_empty())?;
    let mut builds = binaries.iter().map(|binary| Some(fetched.get(&Digest::from(Sha256::digest(binary)))?.build));
    builds.next()?.filter(|&first| builds.all(|other| other == Some(first)))
}

/// Notes that a binary with this hash was fetched from a program of so many `devices`.
pub(super) fn note_fetch(program: &Program, devices: u64, binary: &[u8], catalog: &mut Catalog) -> Option<()> {
    let is_doubtful = program.is_unbuilt || program.is_rebuilt && devices > 1;
    let build = catalog.run.producer_of(program.build.filter(|_| !is_doubtful)?);
    if matches!(catalog.run.builds[build].origin, Origin::Source | Origin::Linked) {
        catalog
            .run
            .fetched_binaries
            .insert(binary.try_into().ok()?, FetchedBinary { build, is_object: program.is_object });
    }
    Some(())
}

/// Notes what the agent has found out about a program's binaries. A build of this run outranks a remembered one, unless
/// the program runs with that one's line tables.
pub(super) fn note_source(program: &mut Program, lookup: Lookup, value: &[u8], catalog: &mut Catalog) -> Option<()> {
    let path = || String::from_utf8_lossy(value).into_owned();
    program.producer = Some(match lookup {
        _ if program.origin != Origin::Binary || program.producer.is_some() && lookup != Lookup::Replaced => {
            return None;
        }
        Lookup::Found | Lookup::Replaced => Ok(remembered(&Provenance::from_bytes(value).ok()?.recipe, catalog)),
        Lookup::HeaderChanged => Err(Outdated::Header(path())),
        Lookup::OtherFolder => Err(Outdated::Folder(path())),
    });
    program.is_replaced = lookup == Lookup::Replaced;
    Some(())
}

/// The build that a recipe describes. It has the id that it had when it was made.
fn remembered(Recipe { options, step }: &Recipe, catalog: &mut Catalog) -> BuildId {
    let (own, headers, inputs) = match step {
        Step::Build { source } => (Program::of_source(source, catalog), Vec::new(), Vec::new()),
        Step::Compile { source, headers } => {
            let headers = headers.iter().map(|(name, source)| (text(name), text(source).into())).collect();
            (Program::of_source(source, catalog), headers, Vec::new())
        }
        Step::Link { inputs } => {
            let inputs = inputs.iter().map(|input| remembered(input, catalog)).collect();
            (Program { origin: Origin::Linked, ..Program::UNKNOWN }, Vec::new(), inputs)
        }
    };
    catalog_build(own, options, headers, inputs, catalog)
}

pub fn get(objects: &Objects, handle: u64) -> Option<&Program> {
    match &objects.get(Object::Program, handle)?.detail {
        Detail::Program(program) => Some(program),
        _ => None,
    }
}

pub(super) fn set_constant(arguments: &Arguments, objects: &mut Objects) {
    use param::clSetProgramSpecializationConstant::{program, spec_id, spec_value};
    if let Some(Detail::Program(own)) = objects.detail(Object::Program, number(arguments, program)) {
        own.constants.insert(number(arguments, spec_id) as u32, arguments.recorded(spec_value).bytes().to_vec());
    }
}

/// A build is attached to its program as the call begins, since its callback may create kernels.
#[inline]
pub fn begin_build(
    function: Function,
    arguments: &Arguments,
    objects: &mut Objects,
    catalog: &mut Catalog,
) -> Option<BuildId> {
    matches!(function, clBuildProgram | clCompileProgram | clLinkProgram)
        .then(|| begin(function, arguments, objects, catalog))
}

#[cold]
fn begin(function: Function, arguments: &Arguments, objects: &mut Objects, catalog: &mut Catalog) -> BuildId {
    let handle = number(arguments, param::clBuildProgram::program);
    let build = identify(function, arguments, objects, catalog);
    catalog.run.builds[build].is_remembered = false;
    if function != clLinkProgram
        && let Some(Detail::Program(program)) = objects.detail(Object::Program, handle)
    {
        program.is_rebuilt |= program.build.replace(build).is_some_and(|earlier| earlier != build);
        (program.is_object, program.is_unbuilt) = (function == clCompileProgram, program.is_rebuilt);
    }
    build
}

pub(super) fn end_build(call: &OpenCall, finish: Finish, objects: &mut Objects, catalog: &mut Catalog) {
    let Some(build) = call.build else { return };
    catalog.run.builds[build].failed = finish.status != cl::SUCCESS;
    if call.function == clLinkProgram && finish.returned != 0 {
        let program = Program { origin: Origin::Linked, build: Some(build), ..Program::UNKNOWN };
        objects.create(Object::Program, finish.returned, Detail::Program(Box::new(program)));
    } else if let Some(Detail::Program(program)) = objects.detail(Object::Program, number(&call.arguments, 0)) {
        program.is_unbuilt = finish.status != cl::SUCCESS;
    }
}

fn identify(function: Function, arguments: &Arguments, objects: &Objects, catalog: &mut Catalog) -> BuildId {
    let program = |handle| get(objects, handle).cloned().unwrap_or(Program::UNKNOWN);
    let options = arguments.recorded(param::clBuildProgram::options).bytes();
    let (mut own, mut headers, mut inputs) = (program(number(arguments, 0)), Vec::new(), Vec::new());
    if function == clCompileProgram {
        use param::clCompileProgram::{header_include_names, input_headers};
        let names = pieces(arguments.recorded(header_include_names));
        let sources = arguments.recorded(input_headers).numbers().iter().map(|&header| program(header).source);
        headers.extend(names.into_iter().map(text).zip(sources.map(Option::unwrap_or_default)));
    } else if function == clLinkProgram {
        own = Program { origin: Origin::Linked, ..Program::UNKNOWN };
        let programs = arguments.recorded(param::clLinkProgram::input_programs).numbers();
        inputs
            .extend(programs.iter().map(|&input| program(input)).filter_map(|input| input.build.or(input.producer())));
    }
    inputs.extend(own.producer());
    catalog_build(own, options, headers, inputs, catalog)
}

fn catalog_build(
    own: Program,
    options: &[u8],
    headers: Vec<(String, Arc<str>)>,
    inputs: Vec<BuildId>,
    catalog: &mut Catalog,
) -> BuildId {
    let header_parts = headers.iter().flat_map(|(name, source)| [name.as_bytes(), source.as_bytes()]);
    let input_parts = inputs.iter().map(|&input| catalog.run.builds[input].id.as_bytes());
    let constants = Vec::from_iter(own.constants.iter().map(|(id, value)| [&id.to_le_bytes()[..], value].concat()));
    let parts = [&own.digest[..], options].into_iter().chain(header_parts).chain(input_parts);
    let digest = digest(parts.chain(constants.iter().map(Vec::as_slice)));
    catalog.build(digest, || Build {
        id: digest[..6].iter().map(|byte| format!("{byte:02x}")).collect(),
        origin: own.origin,
        source: own.source,
        binaries: own.binaries.unwrap_or_default(),
        constants: own.constants,
        headers,
        inputs,
        options: text(options),
        logs: Vec::new(),
        failed: false,
        line_tables: own.is_replaced.then_some(LineTables::Added),
        is_remembered: true,
        outdated: own.producer.and_then(Result::err),
    })
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn pieces(value: Value<'_>) -> Vec<&[u8]> {
    match value {
        Value::Blobs(blobs) => blobs.iter().map(Value::bytes).collect(),
        other => vec![other.bytes()],
    }
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let hasher =
        |hasher: Sha256, part: &[u8]| hasher.chain_update((part.len() as u64).to_le_bytes()).chain_update(part);
    parts.into_iter().fold(Sha256::new(), hasher).finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agents_hash_is_sha256() {
        let bytes = Vec::from_iter((0..1000_u32).map(|at| (at * at / 7) as u8));
        for length in (0..200).chain([1000]) {
            assert_eq!(
                clscope_format::sha256::sha256(&bytes[..length]),
                Digest::from(Sha256::digest(&bytes[..length]))
            );
        }
    }
}
