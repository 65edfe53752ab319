//! Programs and their builds. A build is known by a hash of what went into it.

use std::sync::Arc;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, cl, param};
use clscope_format::arguments::{Arguments, Value};
use sha2::{Digest as _, Sha256};

use super::OpenCall;
use super::catalog::Catalog;
use super::objects::{Detail, Objects, number};
use crate::{Build, BuildId, Finish, Origin};

pub type Digest = [u8; 32];

#[derive(Clone, Debug)]
pub struct Program {
    origin: Origin,
    digest: Digest,
    source: Option<Arc<str>>,
    binaries: Option<Arc<[Vec<u8>]>>,
    /// The program's latest build.
    pub build: Option<BuildId>,
    /// Whether the program's text is not on record, so that its builds' hashes say nothing about its kernels.
    pub is_opaque: bool,
}

impl Program {
    const UNKNOWN: Self =
        Self { origin: Origin::Unknown, digest: [0; 32], source: None, binaries: None, build: None, is_opaque: false };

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
        }
        let content = pieces.concat();
        let digest = digest([&content[..]]);
        Self {
            origin,
            digest,
            source: (origin == Origin::Source).then(|| catalog.source(digest, &content)),
            binaries: matches!(origin, Origin::Binary | Origin::Il)
                .then(|| pieces.iter().map(|piece| piece.to_vec()).collect()),
            build: None,
            is_opaque: false,
        }
    }
}

pub fn get(objects: &Objects, handle: u64) -> Option<&Program> {
    match &objects.get(Object::Program, handle)?.detail {
        Detail::Program(program) => Some(program),
        _ => None,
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
    if function != clLinkProgram
        && let Some(Detail::Program(program)) = objects.detail(Object::Program, handle)
    {
        program.build = Some(build);
    }
    build
}

pub(super) fn end_build(call: &OpenCall, finish: Finish, objects: &mut Objects, catalog: &mut Catalog) {
    let Some(build) = call.build else { return };
    catalog.run.builds[build].failed = finish.status != cl::SUCCESS;
    if call.function == clLinkProgram && finish.returned != 0 {
        let program = Program { origin: Origin::Linked, build: Some(build), ..Program::UNKNOWN };
        objects.create(Object::Program, finish.returned, Detail::Program(Box::new(program)));
    }
}

fn identify(function: Function, arguments: &Arguments, objects: &Objects, catalog: &mut Catalog) -> BuildId {
    let program = |handle| get(objects, handle).cloned().unwrap_or(Program::UNKNOWN);
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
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
        inputs.extend(programs.iter().filter_map(|&input| program(input).build));
    }

    let header_parts = headers.iter().flat_map(|(name, source)| [name.as_bytes(), source.as_bytes()]);
    let input_parts = inputs.iter().map(|&input| catalog.run.builds[input].id.as_bytes());
    let digest = digest([&own.digest[..], options].into_iter().chain(header_parts).chain(input_parts));
    catalog.build(digest, || Build {
        id: digest[..6].iter().map(|byte| format!("{byte:02x}")).collect(),
        origin: own.origin,
        source: own.source,
        binaries: own.binaries.unwrap_or_default(),
        headers,
        inputs,
        options: text(options),
        logs: Vec::new(),
        failed: false,
        line_tables: None,
    })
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
