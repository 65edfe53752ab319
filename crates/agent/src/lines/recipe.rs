//! How the program asked for one of its OpenCL programs to be made, so that an unmodified build of it can be.

use std::ptr::null;
use std::sync::Arc;

use clscope_format::api::Function::*;
use clscope_format::api::{Object, cl};

use crate::driver::{Driver, Live, check};

/// The source, options and steps that made a program. Every string ends in a zero.
pub struct Recipe {
    pub options: Vec<u8>,
    pub step: Step,
}

pub enum Step {
    Build {
        source: Vec<u8>,
    },
    /// A `clCompileProgram`, with each header's name and source.
    Compile {
        source: Vec<u8>,
        headers: Vec<(Vec<u8>, Vec<u8>)>,
    },
    Link {
        inputs: Vec<Arc<Recipe>>,
    },
}

type Create = unsafe extern "system-unwind" fn(usize, u32, *const *const u8, *const usize, *mut i32) -> usize;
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
pub struct UnmodifiedBuild {
    driver: Driver,
    program: usize,
}

impl UnmodifiedBuild {
    pub fn handle(&self) -> u64 {
        self.program as u64
    }
}

impl Drop for UnmodifiedBuild {
    fn drop(&mut self) {
        // SAFETY: the reference is ours. A failure only leaks the program.
        let _ = unsafe { self.driver.count_reference(clReleaseProgram, self.handle()) };
    }
}

impl Recipe {
    /// Makes the recipe's program, in the same context as `original`.
    pub fn follow(&self, original: Live<'_>) -> Result<UnmodifiedBuild, i32> {
        let context = original.its(Object::Context)?.handle() as usize;
        let mut maker = Maker { driver: original.driver(), context, made: Vec::new() };
        let program = maker.make(self)?;
        maker.made.into_iter().find(|unmodified| unmodified.program == program).ok_or(cl::INVALID_VALUE)
    }
}

struct Maker {
    driver: Driver,
    context: usize,
    made: Vec<UnmodifiedBuild>,
}

/// A list's address. Drivers want null for an empty list.
fn list<T>(items: &[T]) -> *const T {
    if items.is_empty() { null() } else { items.as_ptr() }
}

impl Maker {
    fn make(&mut self, Recipe { options, step }: &Recipe) -> Result<usize, i32> {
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
                    let names: Vec<_> = headers.iter().map(|(name, _)| name.as_ptr()).collect();
                    let headers =
                        headers.iter().map(|(_, source)| self.create(source)).collect::<Result<Vec<_>, _>>()?;
                    check(compile(program, 0, null(), options, names.len() as u32, list(&headers), list(&names), 0, 0))
                        .map(|()| program)
                }
                Step::Link { inputs } => {
                    let inputs = inputs.iter().map(|input| self.make(input)).collect::<Result<Vec<_>, _>>()?;
                    let link = driver.function::<Link>(clLinkProgram)?;
                    let program =
                        link(self.context, 0, null(), options, inputs.len() as u32, list(&inputs), 0, 0, &mut status);
                    self.keep(program, status)
                }
            }
        }
    }

    fn create(&mut self, source: &[u8]) -> Result<usize, i32> {
        let mut status = 0;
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
        self.made.extend((program != 0).then(|| UnmodifiedBuild { driver: self.driver, program }));
        check(status).map(|()| program)
    }
}
