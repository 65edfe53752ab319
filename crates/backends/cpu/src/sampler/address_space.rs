//! Which file each process has at each address, at the moment.

use std::collections::BTreeMap;
use std::path::Path;

use clscope_format::layout::is_pocl_kernel;
use clscope_format::samples::Sample;
pub use clscope_model::host_samples::Location;
use rustc_hash::FxHashMap;

use super::Mapping;
use super::spool::{Located, MAX_CALLERS};

/// What a module is for, judged by its file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleKind {
    /// Code made while the program ran, so perhaps a kernel.
    Generated,
    /// The C and C++ libraries, which work for whoever calls them.
    System,
    /// A runtime's built-in functions, which only kernels call.
    BuiltIns,
    Compiler,
    Runtime,
    Clscope,
    Program,
}

pub struct Module {
    pub path: String,
    pub kind: ModuleKind,
}

impl Module {
    fn new(path: &str) -> Self {
        const SYSTEM: [&str; 8] =
            ["libc.so", "libc-2", "libm.so", "libmvec", "libstdc++", "libgcc_s", "libpthread", "[vdso]"];
        const COMPILER: [&str; 5] = ["libLLVM", "libclang", "libcommon_clang", "libopencl-clang", "libbfd"];
        const RUNTIME: [&str; 11] = [
            "libOpenCL",
            "libpocl",
            "libintelocl",
            "libOclCpu",
            "libcpu_device",
            "libtask_executor",
            "libtbb",
            "libhwloc",
            "libnvidia",
            "libcuda",
            "libamdocl",
        ];
        let file = Path::new(path);
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let is_linker =
            name.split(['-', '.']).any(|word| matches!(word, "ld" | "lld" | "clang")) && !name.starts_with("ld-linux");
        let kind = match () {
            _ if path.is_empty() || is_pocl_kernel(file) => ModuleKind::Generated,
            _ if starts(&SYSTEM) || starts(&["ld-linux", "libintlc", "libimf", "libsvml"]) => ModuleKind::System,
            _ if name.contains("ocl_svml") => ModuleKind::BuiltIns,
            _ if starts(&COMPILER) || is_linker => ModuleKind::Compiler,
            _ if starts(&RUNTIME) || name.contains("OpenCL") || name.contains("oclgrind") => ModuleKind::Runtime,
            _ if name.contains("clscope-agent") => ModuleKind::Clscope,
            _ => ModuleKind::Program,
        };
        Self { path: path.to_owned(), kind }
    }
}

#[derive(Clone, Copy)]
struct Mapped {
    end: u64,
    start: Location,
}

pub struct AddressSpaces {
    /// All modules. The first stands for anonymous memory, and for addresses in no known mapping.
    modules: Vec<Module>,
    by_path: FxHashMap<String, u32>,
    processes: FxHashMap<u32, BTreeMap<u64, Mapped>>,
}

impl Default for AddressSpaces {
    fn default() -> Self {
        Self {
            modules: vec![Module::new("")],
            by_path: FxHashMap::from_iter([(String::new(), 0)]),
            processes: FxHashMap::default(),
        }
    }
}

impl AddressSpaces {
    pub fn module(&self, location: Location) -> &Module {
        &self.modules[location.module as usize]
    }

    pub fn map(&mut self, process: u32, Mapping { span, offset, path }: Mapping) {
        let module = *self.by_path.entry(path).or_insert_with_key(|path| {
            self.modules.push(Module::new(path.trim_end_matches(" (deleted)")));
            self.modules.len() as u32 - 1
        });
        let space = self.processes.entry(process).or_default();
        space.extract_if(span.clone(), |_, _| true).for_each(drop);
        space.insert(span.start, Mapped { end: span.end, start: Location { module, offset: offset as u32 } });
    }

    pub fn fork(&mut self, child: u32, parent: u32) {
        self.processes.insert(child, self.processes.get(&parent).cloned().unwrap_or_default());
    }

    pub fn paths(&self) -> Vec<String> {
        self.modules.iter().map(|module| module.path.clone()).collect()
    }

    pub fn find(&self, process: u32, address: u64) -> Option<Location> {
        let space = self.processes.get(&process)?;
        let (start, mapped) = space.range(..=address).next_back().filter(|(_, mapped)| address < mapped.end)?;
        Some(Location { offset: mapped.start.offset.wrapping_add((address - start) as u32), ..mapped.start })
    }

    /// Places a sample in its modules. Code is seldom built to be unwound, so any word on the stack that points into
    /// code is taken for a return address. Those that matter are checked later.
    pub fn locate(&self, sample: &Sample) -> Located {
        let find = |address| self.find(sample.process, address);
        let at = find(sample.address).unwrap_or_default();
        let kind = |location: Location| self.module(location).kind;
        let callers = || sample.stack.iter().filter_map(|&word| Some((word, find(word)?)));

        let owner =
            (kind(at) == ModuleKind::System).then(|| callers().find(|&(_, caller)| kind(caller) != ModuleKind::System));
        let may_serve_kernel = matches!(kind(at), ModuleKind::Generated | ModuleKind::System | ModuleKind::BuiltIns);
        let in_kernels = may_serve_kernel
            .then(callers)
            .into_iter()
            .flatten()
            .filter(|&(_, caller)| kind(caller) == ModuleKind::Generated);
        let mut kernel_callers = [0; MAX_CALLERS];
        kernel_callers.iter_mut().zip(in_kernels).for_each(|(kept, (address, _))| *kept = address);
        let Sample { ns, process, periods, address, .. } = *sample;
        Located {
            ns,
            process,
            periods,
            thread: 0,
            stack: 0,
            is_whole: false,
            address,
            at,
            owner: owner.flatten().map_or(at, |(_, owner)| owner),
            kernel_callers,
        }
    }
}
