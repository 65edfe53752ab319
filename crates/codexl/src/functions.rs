//! How AMD's files name and number OpenCL's functions.

use std::sync::LazyLock;

use clscope_format::api::Function;
use rustc_hash::FxHashMap;

use crate::symbols;

/// The functions' names without their `cl`, in the order of AMD's ids. Any other function has the id after the last.
const BY_ID: &str = "\
    GetPlatformIDs GetPlatformInfo GetDeviceIDs GetDeviceInfo CreateContext CreateContextFromType RetainContext \
    ReleaseContext GetContextInfo CreateCommandQueue RetainCommandQueue ReleaseCommandQueue GetCommandQueueInfo \
    CreateBuffer CreateSubBuffer CreateImage2D CreateImage3D RetainMemObject ReleaseMemObject \
    GetSupportedImageFormats GetMemObjectInfo GetImageInfo SetMemObjectDestructorCallback CreateSampler \
    RetainSampler ReleaseSampler GetSamplerInfo CreateProgramWithSource CreateProgramWithBinary RetainProgram \
    ReleaseProgram BuildProgram UnloadCompiler GetProgramInfo GetProgramBuildInfo CreateKernel \
    CreateKernelsInProgram RetainKernel ReleaseKernel SetKernelArg GetKernelInfo GetKernelWorkGroupInfo \
    WaitForEvents GetEventInfo CreateUserEvent RetainEvent ReleaseEvent SetUserEventStatus SetEventCallback \
    GetEventProfilingInfo Flush Finish EnqueueReadBuffer EnqueueReadBufferRect EnqueueWriteBuffer \
    EnqueueWriteBufferRect EnqueueCopyBuffer EnqueueCopyBufferRect EnqueueReadImage EnqueueWriteImage \
    EnqueueCopyImage EnqueueCopyImageToBuffer EnqueueCopyBufferToImage EnqueueMapBuffer EnqueueMapImage \
    EnqueueUnmapMemObject EnqueueNDRangeKernel EnqueueTask EnqueueNativeKernel EnqueueAcquireD3D10ObjectsKHR \
    EnqueueReleaseD3D10ObjectsKHR EnqueueAcquireGLObjects EnqueueReleaseGLObjects EnqueueMarker EnqueueWaitForEvents \
    EnqueueBarrier CreateFromGLBuffer CreateFromGLTexture2D CreateFromGLTexture3D CreateFromGLRenderbuffer \
    GetGLObjectInfo GetGLTextureInfo CreateEventFromGLsyncKHR GetGLContextInfoKHR CreateSubDevicesEXT \
    RetainDeviceEXT ReleaseDeviceEXT GetDeviceIDsFromD3D10KHR CreateFromD3D10BufferKHR CreateFromD3D10Texture2DKHR \
    CreateFromD3D10Texture3DKHR SetCommandQueueProperty CreateSubDevices RetainDevice ReleaseDevice CreateImage \
    CreateProgramWithBuiltInKernels CompileProgram LinkProgram UnloadPlatformCompiler GetKernelArgInfo \
    EnqueueFillBuffer EnqueueFillImage EnqueueMigrateMemObjects EnqueueMarkerWithWaitList EnqueueBarrierWithWaitList \
    GetExtensionFunctionAddressForPlatform CreateFromGLTexture GetExtensionFunctionAddress \
    CreateCommandQueueWithProperties CreatePipe GetPipeInfo SVMAlloc SVMFree EnqueueSVMFree EnqueueSVMMemcpy \
    EnqueueSVMMemFill EnqueueSVMMap EnqueueSVMUnmap CreateSamplerWithProperties SetKernelArgSVMPointer \
    SetKernelExecInfo SVMAllocAMD SVMFreeAMD EnqueueSVMFreeAMD EnqueueSVMMemcpyAMD EnqueueSVMMemFillAMD \
    EnqueueSVMMapAMD EnqueueSVMUnmapAMD SetKernelArgSVMPointerAMD SetKernelExecInfoAMD CreateSsgFileObjectAMD \
    GetSsgFileObjectInfoAMD RetainSsgFileObjectAMD ReleaseSsgFileObjectAMD EnqueueReadSsgFileAMD \
    EnqueueWriteSsgFileAMD CloneKernel CreateProgramWithIL EnqueueSVMMigrateMem GetDeviceAndHostTimer GetHostTimer \
    GetKernelSubGroupInfo SetDefaultDeviceCommandQueue SetProgramReleaseCallback SetProgramSpecializationConstant";

static BY_NAME: LazyLock<FxHashMap<&str, Vec<Function>>> = LazyLock::new(|| {
    Function::ALL.iter().map(|function| (function.name(), Function::named(function.name()).collect())).collect()
});

/// The function of this name. Some extensions changed a signature, which the number of arguments tells apart.
pub fn named(name: &str, arguments: usize) -> Option<Function> {
    // AMD had shared virtual memory before the standard did, with the same parameters.
    let standard = || BY_NAME.get(name.strip_suffix("AMD")?);
    let rows = BY_NAME.get(name).or_else(standard)?;
    rows.iter().find(|function| function.params().len() == arguments).or(rows.first()).copied()
}

pub fn id(function: Function) -> usize {
    static IDS: LazyLock<Vec<usize>> = LazyLock::new(|| {
        let id = |function: &Function| BY_ID.split(' ').take_while(|&name| name != &function.name()[2..]).count();
        Function::ALL.iter().map(id).collect()
    });
    IDS[function as usize]
}

/// The number and the name of the `CL_COMMAND_*` that an enqueue makes. The number is 0 where it is not known.
pub fn command_type(function: Function) -> &'static (u64, String) {
    static TYPES: LazyLock<Vec<(u64, String)>> = LazyLock::new(|| {
        let name = |function: &Function| match function
            .name()
            .trim_start_matches("clEnqueue")
            .trim_end_matches("WithWaitList")
        {
            "NDRangeKernel" => "NDRANGE_KERNEL".to_owned(),
            "SVMMemFill" => "SVM_MEMFILL".to_owned(),
            other => in_capitals(other),
        };
        let names = Function::ALL.iter().map(|function| format!("CL_COMMAND_{}", name(function)));
        names.map(|name| (symbols::number(&name).unwrap_or(0), name)).collect()
    });
    &TYPES[function as usize]
}

/// `AcquireGLObjects` gives `ACQUIRE_GL_OBJECTS`.
fn in_capitals(name: &str) -> String {
    let is_small = |at: usize| name.as_bytes().get(at).is_some_and(u8::is_ascii_lowercase);
    let letters = name.char_indices().flat_map(|(at, letter)| {
        let starts_word = at > 0 && letter.is_ascii_uppercase() && (is_small(at - 1) || is_small(at + 1));
        starts_word.then_some('_').into_iter().chain([letter.to_ascii_uppercase()])
    });
    letters.collect()
}

#[cfg(test)]
mod tests {
    use clscope_format::api::{Function::*, Role};

    use super::*;

    #[test]
    fn functions_have_amds_numbers() {
        let ids =
            [clGetPlatformIDs, clEnqueueNDRangeKernel, clCreatePipe, clGetHostTimer, clCreateBufferWithProperties];
        assert_eq!(ids.map(id), [0, 66, 110, 141, 146]);
        assert_eq!(*command_type(clEnqueueReadBuffer), (4595, "CL_COMMAND_READ_BUFFER".to_owned()));
        let standard =
            Function::ALL.iter().filter(|function| id(**function) < 146 && !function.name().ends_with("KHR"));
        for &function in standard.filter(|function| matches!(function.spec().role, Role::Enqueue(_))) {
            assert!(command_type(function).0 > 0 || function == clEnqueueWaitForEvents, "{function:?}");
        }
    }
}
