// A layer that makes a real driver misbehave as FAULT says, and with FAULT=count reports launches.
// With FAULT=nvidia or FAULT=amd it plays such a GPU.
// It also offers cl_khr_create_command_queue and built-in kernels, which few drivers have.
#include "layer.h"
#include <pthread.h>

static const char *fault;
static int launches;

static cl_int profiling_info(cl_event event, cl_profiling_info name, size_t room, void *value, size_t *size) {
    static cl_ulong origin;
    cl_ulong *time = value, queued;
    if (IS(fault, "refuse-times")) return CL_INVALID_VALUE;
    if (IS(fault, "unwritten")) return CL_SUCCESS;
    cl_int status = below.clGetEventProfilingInfo(event, name, room, value, size);
    if (IS(fault, "early-nonsense") && status == CL_PROFILING_INFO_NOT_AVAILABLE) return *time = 0x7000 - name, CL_SUCCESS;
    if (status != CL_SUCCESS) return status;

    below.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED, sizeof queued, &queued, NULL);
    if (!origin) origin = queued;
    cl_long elapsed = *time - origin;
    if (IS(fault, "end-first") && name == CL_PROFILING_COMMAND_END) *time = queued - 1000;
    if (IS(fault, "late-submit") && name == CL_PROFILING_COMMAND_SUBMIT) *time += 1000000000000;
    if (IS(fault, "centuries") && name == CL_PROFILING_COMMAND_END) *time += 1UL << 62;
    if (IS(fault, "made-up")) *time = name - CL_PROFILING_COMMAND_QUEUED;
    // 500 parts in a million, which is ten times what real clocks do.
    if (IS(fault, "drift")) *time += 77000000000 + elapsed / 2000;
    if (IS(fault, "jump") && queued > origin + 1500000000) *time += 3600000000000;
    return status;
}

static cl_int timers(cl_device_id asked, cl_ulong *device_time, cl_ulong *host_time) {
    *device_time = 1, *host_time = 1000000001;
    return CL_SUCCESS;
}

static cl_command_queue new_queue(cl_context owner, cl_device_id target, cl_command_queue_properties flags, cl_int *status) {
    if (!IS(fault, "no-profiling") || !(flags & CL_QUEUE_PROFILING_ENABLE)) return below.clCreateCommandQueue(owner, target, flags, status);
    if (status) *status = CL_INVALID_QUEUE_PROPERTIES;
    return NULL;
}

static cl_context new_context(const cl_context_properties *properties, cl_device_type type,
                              void(CL_CALLBACK *notify)(const char *, const void *, size_t, void *), void *data, cl_int *status) {
    if (!IS(fault, "no-default-platform") || properties) return below.clCreateContextFromType(properties, type, notify, data, status);
    if (status) *status = CL_INVALID_PLATFORM;
    return NULL;
}

static void *extension(cl_platform_id asked, const char *name) {
    if (IS(name, "clCreateCommandQueueWithPropertiesKHR")) return below.clCreateCommandQueueWithProperties;
    return below.clGetExtensionFunctionAddressForPlatform(asked, name);
}

static cl_int build_program(cl_program built, cl_uint count, const cl_device_id *devices, const char *options,
                            void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
    if (IS(fault, "cancellable-build")) pthread_testcancel();
    if (IS(fault, "no-line-tables") && options && strstr(options, " -g")) return CL_INVALID_BUILD_OPTIONS;
    return below.clBuildProgram(built, count, devices, options, notify, data);
}

static int plays_vendor(void) { return IS(fault, "nvidia") || IS(fault, "amd"); }

static cl_int answer(const void *with, size_t length, size_t room, void *value, size_t *size) {
    if (value && room < length) return CL_INVALID_VALUE;
    if (value) memcpy(value, with, length);
    if (size) *size = length;
    return CL_SUCCESS;
}
#define ANSWER(type, with) answer(&(type){with}, sizeof(type), room, value, size)

static cl_int device_info(cl_device_id asked, cl_device_info name, size_t room, void *value, size_t *size) {
    const char *extensions = IS(fault, "amd") ? "cl_amd_device_attribute_query" : "cl_khr_fp64 cl_nv_device_attribute_query";
    switch (plays_vendor() ? name : 0) {
        case CL_DEVICE_TYPE: return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
        case CL_DEVICE_EXTENSIONS: return answer(extensions, strlen(extensions) + 1, room, value, size);
        case CL_DEVICE_HOST_UNIFIED_MEMORY: return ANSWER(cl_bool, CL_FALSE);
        case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV: return ANSWER(cl_uint, 9);
        case CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV: return ANSWER(cl_uint, 0);
        case CL_DEVICE_GFXIP_MAJOR_AMD: return ANSWER(cl_uint, 8);
    }
    cl_int status = below.clGetDeviceInfo(asked, name, room, value, size);
    if (IS(fault, "gpu") && name == CL_DEVICE_TYPE && value) *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    return status;
}

static cl_int platform_info(cl_platform_id asked, cl_platform_info name, size_t room, void *value, size_t *size) {
    static const char nvidias[] = "NVIDIA CUDA";
    if (IS(fault, "nvidia-platform") && name == CL_PLATFORM_NAME) return answer(nvidias, sizeof nvidias, room, value, size);
    return below.clGetPlatformInfo(asked, name, room, value, size);
}

static cl_int work_group_info(cl_kernel asked, cl_device_id target, cl_kernel_work_group_info name, size_t room, void *value, size_t *size) {
    char function[64] = "";
    below.clGetKernelInfo(asked, CL_KERNEL_FUNCTION_NAME, sizeof function, function, NULL);
    switch (plays_vendor() ? name : 0) {
        case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: return ANSWER(size_t, IS(fault, "amd") ? 64 : 32);
        case CL_KERNEL_PRIVATE_MEM_SIZE: return ANSWER(cl_ulong, IS(function, "tabled") ? 1024 : 0);
    }
    return below.clGetKernelWorkGroupInfo(asked, target, name, room, value, size);
}

static cl_mem create_buffer(cl_context owner, cl_mem_flags flags, size_t size, void *from, cl_int *status) {
    return below.clCreateBuffer(owner, IS(fault, "amd") ? flags & ~CL_MEM_USE_PERSISTENT_MEM_AMD : flags, size, from, status);
}

static cl_program built_in(cl_context owner, cl_uint count, const cl_device_id *devices, const char *names, cl_int *status) {
    return below.clCreateProgramWithSource(owner, 1, &SOURCE, NULL, status);
}

static cl_int kernel_info(cl_kernel asked, cl_kernel_info name, size_t room, void *value, size_t *size) {
    return IS(fault, "refuse-times") ? CL_INVALID_VALUE : below.clGetKernelInfo(asked, name, room, value, size);
}

static cl_int count_launch(cl_command_queue target, cl_kernel launched, cl_uint dimensions, const size_t *offset, const size_t *global,
                           const size_t *local, cl_uint waits, const cl_event *wait_list, cl_event *event) {
    if (IS(fault, "count")) printf("layer: launch %d%s\n", ++launches, event ? ", with an event" : "");
    return below.clEnqueueNDRangeKernel(target, launched, dimensions, offset, global, local, waits, wait_list, event);
}

static void(CL_CALLBACK *destructor)(cl_mem, void *);
static void *destructors_data;

static cl_int set_destructor(cl_mem watched, void(CL_CALLBACK *notify)(cl_mem, void *), void *data) {
    if (!IS(fault, "event-keeps-buffer")) return below.clSetMemObjectDestructorCallback(watched, notify, data);
    destructor = notify, destructors_data = data;
    return CL_SUCCESS;
}

// As if the event had the last reference to a buffer. Only the main thread has a handler for what the destructor throws.
static cl_int release_event(cl_event event) {
    cl_int status = below.clReleaseEvent(event);
    void(CL_CALLBACK * notify)(cl_mem, void *) = destructor;
    if (notify && gettid() == getpid()) destructor = NULL, notify(NULL, destructors_data);
    return status;
}

static void hook(void) {
    fault = getenv("FAULT");
    table.clGetEventProfilingInfo = profiling_info;
    table.clGetDeviceAndHostTimer = timers;
    table.clCreateCommandQueue = new_queue;
    table.clCreateContextFromType = new_context;
    table.clGetExtensionFunctionAddressForPlatform = extension;
    table.clBuildProgram = build_program;
    table.clGetPlatformInfo = platform_info;
    table.clGetDeviceInfo = device_info;
    table.clCreateProgramWithBuiltInKernels = built_in;
    table.clGetKernelWorkGroupInfo = work_group_info;
    table.clCreateBuffer = create_buffer;
    table.clGetKernelInfo = kernel_info;
    table.clEnqueueNDRangeKernel = count_launch;
    table.clSetMemObjectDestructorCallback = set_destructor;
    table.clReleaseEvent = release_event;
}
