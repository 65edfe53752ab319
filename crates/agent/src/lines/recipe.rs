//! Makes programs of the agent's own: by the recipe of one that the program made, or from a binary.

use std::ptr::{null, null_mut};

use clscope_format::api::Function::*;
use clscope_format::api::{Object, cl};
use clscope_format::provenance::{Recipe, Step};

use crate::driver::{Driver, Live, check};

type Create = unsafe extern "system-unwind" fn(usize, u32, *const *const u8, *const usize, *mut i32) -> usize;
type Load = unsafe extern "system-unwind" fn(usize, u32, &usize, &usize, &*const u8, *mut i32, *mut i32) -> usize;
type Build = unsafe extern "system-unwind" fn(usize, u32, *const usize, *const u8, usize, usize) -> i32;
type Compile = unsafe extern "system-unwind" fn(
    usize,
    u32,
    *const usize,
    *const u8,
    u32,
    *const usize,
    *const *const u8,
    usize,
    usize,
) -> i32;
type Link = unsafe extern "system-unwind" fn(
    usize,
    u32,
    *const usize,
    *const u8,
    u32,
    *const usize,
    usize,
    usize,
    *mut i32,
) -> usize;

/// A program of the agent's own, which is released when this is dropped.
pub struct OwnProgram {
    driver: Driver,
    program: usize,
}

impl OwnProgram {
    pub fn handle(&self) -> u64 {
        self.program as u64
    }

    pub fn live(&self) -> Live<'_> {
        // SAFETY: the program lives until this is dropped.
        unsafe { Live::new(self.driver, Object::Program, self.handle()) }
    }

    /// Makes a recipe's program, with additions to its options.
    pub fn follow(recipe: &Recipe, additions: Additions<'_>, context: Live<'_>) -> Result<Self, i32> {
        let mut maker = Maker::new(context);
        let program = maker.make(recipe, additions)?;
        maker.take(program)
    }

    /// Loads a binary for the one device of `like`, and builds it if there are options to do so with.
    pub fn load(binary: &[u8], options: Option<&[u8]>, like: Live<'_>) -> Result<Self, i32> {
        let device = like.devices().first().ok_or(cl::INVALID_VALUE)?.handle() as usize;
        let (mut maker, mut status) = (Maker::new(like.its(Object::Context)?), 0);
        // SAFETY: the functions have these types, each list has its one item, and the string ends.
        unsafe {
            let load = maker.driver.function::<Load>(clCreateProgramWithBinary)?;
            let program = load(maker.context, 1, &device, &binary.len(), &binary.as_ptr(), null_mut(), &mut status);
            maker.keep(program, status)?;
            if let Some(options) = options.map(terminated) {
                // A build that fails leaves its log, which the program may ask for.
                maker.driver.function::<Build>(clBuildProgram)?(program, 0, null(), options.as_ptr(), 0, 0);
            }
            maker.take(program)
        }
    }
}

/// What follows the options of a recipe's steps.
#[derive(Clone, Copy)]
pub struct Additions<'a> {
    pub to_compile: &'a str,
    pub to_link: &'a str,
}

impl Drop for OwnProgram {
    fn drop(&mut self) {
        // SAFETY: the reference is ours. A failure only leaks the program.
        let _ = unsafe { self.driver.count_reference(clReleaseProgram, self.handle()) };
    }
}

struct Maker {
    driver: Driver,
    context: usize,
    made: Vec<OwnProgram>,
}

/// A list's address. Drivers want null for an empty list.
fn list<T>(items: &[T]) -> *const T {
    if items.is_empty() { null() } else { items.as_ptr() }
}

fn terminated(text: &[u8]) -> Vec<u8> {
    [text, b"\0"].concat()
}

impl Maker {
    fn new(context: Live<'_>) -> Self {
        Self { driver: context.driver(), context: context.handle() as usize, made: Vec::new() }
    }

    /// Releases all that was made but this program.
    fn take(self, program: usize) -> Result<OwnProgram, i32> {
        self.made.into_iter().find(|made| made.program == program).ok_or(cl::INVALID_VALUE)
    }

    fn make(&mut self, Recipe { options, step }: &Recipe, additions: Additions<'_>) -> Result<usize, i32> {
        let addition = if matches!(step, Step::Link { .. }) { additions.to_link } else { additions.to_compile };
        let options = [options, addition.as_bytes(), b"\0"].concat();
        let (driver, options, mut status) = (self.driver, options.as_ptr(), 0);
        // SAFETY: the functions have these types, the lists are as long as said, and the strings end.
        unsafe {
            match step {
                Step::Build { source } => {
                    let program = self.create(source)?;
                    check(driver.function::<Build>(clBuildProgram)?(program, 0, null(), options, 0, 0))
                        .map(|()| program)
                }
                Step::Compile { source, headers } => {
                    let (program, compile) = (self.create(source)?, driver.function::<Compile>(clCompileProgram)?);
                    let names: Vec<_> = headers.iter().map(|(name, _)| terminated(name)).collect();
                    let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
                    let headers =
                        headers.iter().map(|(_, source)| self.create(source)).collect::<Result<Vec<_>, _>>()?;
                    check(compile(program, 0, null(), options, names.len() as u32, list(&headers), list(&names), 0, 0))
                        .map(|()| program)
                }
                Step::Link { inputs } => {
                    let inputs =
                        inputs.iter().map(|input| self.make(input, additions)).collect::<Result<Vec<_>, _>>()?;
                    let link = driver.function::<Link>(clLinkProgram)?;
                    let program =
                        link(self.context, 0, null(), options, inputs.len() as u32, list(&inputs), 0, 0, &mut status);
                    self.keep(program, status)
                }
            }
        }
    }

    fn create(&mut self, source: &[u8]) -> Result<usize, i32> {
        let (source, mut status) = (terminated(source), 0);
        // SAFETY: as in `make`.
        let program = unsafe {
            self.driver.function::<Create>(clCreateProgramWithSource)?(
                self.context,
                1,
                &source.as_ptr(),
                null(),
                &mut status,
            )
        };
        self.keep(program, status)
    }

    fn keep(&mut self, program: usize, status: i32) -> Result<usize, i32> {
        self.made.extend((program != 0).then(|| OwnProgram { driver: self.driver, program }));
        check(status).map(|()| program)
    }
}
