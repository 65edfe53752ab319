//! `failed-call` and `deprecated-call`.

use std::collections::BTreeMap;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{cl, names};
use clscope_model::{Call, Run};

use super::{Figure, Finding, Rule};
use crate::place::{CallLocation, Tally};

type Version = (u32, u32);

#[derive(Default)]
pub struct Calls {
    failed: BTreeMap<(Function, i32), Tally>,
    deprecated: BTreeMap<Function, Tally>,
    needs_version_2: bool,
}

/// The version that deprecated it, and what took its place.
#[inline]
fn deprecation(function: Function) -> Option<(Version, &'static str)> {
    Some(match function {
        clSetCommandQueueProperty => ((1, 1), "the properties that a queue is created with"),
        clCreateImage2D | clCreateImage3D => ((1, 2), "clCreateImage"),
        clEnqueueMarker => ((1, 2), "clEnqueueMarkerWithWaitList"),
        clEnqueueBarrier | clEnqueueWaitForEvents => ((1, 2), "clEnqueueBarrierWithWaitList"),
        clUnloadCompiler => ((1, 2), "clUnloadPlatformCompiler"),
        clGetExtensionFunctionAddress => ((1, 2), "clGetExtensionFunctionAddressForPlatform"),
        clCreateFromGLTexture2D | clCreateFromGLTexture3D => ((1, 2), "clCreateFromGLTexture"),
        clEnqueueTask => ((2, 0), "clEnqueueNDRangeKernel"),
        clCreateCommandQueue => ((2, 0), "clCreateCommandQueueWithProperties"),
        clCreateSampler => ((2, 0), "clCreateSamplerWithProperties"),
        _ => return None,
    })
}

/// Failing is how these answer "no".
fn is_an_answer(function: Function, error: i32) -> bool {
    let is_query = function.name().starts_with("clGet") && function.name().contains("Info");
    matches!(error, cl::DEVICE_NOT_FOUND | cl::PLATFORM_NOT_FOUND_KHR)
        || matches!(function, clGetDeviceInfo | clGetPlatformInfo) && error == cl::INVALID_VALUE
        || is_query && error == cl::KERNEL_ARG_INFO_NOT_AVAILABLE
}

impl Calls {
    #[inline]
    pub fn call(&mut self, call: &Call<'_>) {
        const FIRST_SLOT_OF_VERSION_2: usize = clCreateCommandQueueWithProperties.spec().slot.unwrap();
        self.needs_version_2 |= call.function.spec().slot >= Some(FIRST_SLOT_OF_VERSION_2);
        // A loader's own functions belong to no platform, so there is no other way to get them.
        if deprecation(call.function).is_some() && !call.argument(0).bytes().starts_with(b"clGetICDLoaderInfo") {
            self.deprecated.entry(call.function).or_default().add(CallLocation::of(call), 0);
        }
        if let Some(error) = call.error().filter(|&error| !is_an_answer(call.function, error)) {
            self.failed.entry((call.function, error)).or_default().add(CallLocation::of(call), 0);
        }
    }

    pub fn findings(self, run: &Run) -> Vec<Finding> {
        let finding = |rule, tally: &Tally, message, fix| {
            Finding::new(rule, tally.count, message, fix)
                .at(tally.places(run))
                .with("calls", Figure::Count(tally.count))
        };
        let failed = self.failed.iter().map(|(&(function, error), tally)| {
            let message = format!("{} failed with {}.", function.name(), names::status(error));
            let fix = "Check that the program handles this. `clscope calls --failed` shows the arguments.".to_owned();
            finding(Rule::FailedCall, tally, message, fix)
        });
        // A program that keeps to OpenCL 1.2, to run everywhere, must call what 2.0 deprecated.
        let oldest = run.devices.iter().filter_map(|device| version(device.platform_version.as_deref()?)).min();
        let usable = oldest.map(|oldest| if self.needs_version_2 { oldest } else { oldest.min((1, 2)) });
        let deprecated = self.deprecated.iter().filter_map(|(&function, tally)| {
            let ((major, minor), successor) = deprecation(function).filter(|(since, _)| Some(*since) <= usable)?;
            let message = format!("{} has been deprecated since OpenCL {major}.{minor}.", function.name());
            Some(finding(Rule::DeprecatedCall, tally, message, format!("Use {successor}.")))
        });
        failed.chain(deprecated).collect()
    }
}

/// The major and minor version in text such as `OpenCL 3.0 CUDA 13.0`.
fn version(text: &str) -> Option<Version> {
    let (major, minor) = text.split_whitespace().nth(1)?.split_once('.')?;
    major.parse().ok().zip(minor.parse().ok())
}
