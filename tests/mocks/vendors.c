// A layer that offers vendors' extension functions, with the signatures of their sources, and carries them out by core ones.
// MUTABLE_DISPATCH is the last number of that extension's version. Without it, no extension is announced.
#include "layer.h"

#define EVENTS cl_uint count, const cl_event *after, cl_event *event

static cl_mem surface(cl_context owner, cl_mem_flags flags, unsigned *id, cl_uint plane, cl_int *status) {
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 8, 8};
    return below.clCreateImage(owner, flags, &format, &shape, NULL, status);
}

static cl_int hand_over(cl_command_queue target, cl_uint objects, const cl_mem *list, EVENTS) {
    return below.clEnqueueMigrateMemObjects(target, objects, list, 0, count, after, event);
}

static cl_mem image(cl_context owner, const cl_ulong *properties, cl_mem_flags flags, const cl_image_format *format,
                    const cl_image_desc *shape, void *host, cl_int *status) {
    return below.clCreateImage(owner, flags, format, shape, host, status);
}

static cl_command_queue counting_queue(cl_context owner, cl_device_id target, cl_command_queue_properties flags,
                                       cl_uint configuration, cl_int *status) {
    return below.clCreateCommandQueue(owner, target, flags, status);
}

static cl_int launch_groups(cl_command_queue target, cl_kernel launched, cl_uint dimensions, const size_t *offset,
                            const size_t *groups, const size_t *local, EVENTS) {
    size_t global[3] = {0};
    for (cl_uint i = 0; i < dimensions; i++) global[i] = groups[i] * local[i];
    return below.clEnqueueNDRangeKernel(target, launched, dimensions, offset, global, local, count, after, event);
}

// The real one shares the image's storage.
static cl_mem buffer_from_image(cl_context owner, cl_mem viewed, cl_int *status) {
    return below.clCreateBuffer(owner, 0, 256, NULL, status);
}

static void *allocate(cl_context owner, const cl_ulong *properties, cl_uint type, size_t size, cl_int *status) {
    if (status) *status = CL_SUCCESS;
    return below.clSVMAlloc(owner, 0, size, 0);
}

static cl_int deallocate(cl_context owner, const cl_ulong *properties, cl_bitfield flags, void *address) {
    return below.clSVMFree(owner, address), CL_SUCCESS;
}

// Each succeeds only if it is given what the test passes.
static cl_int update(void *commands, cl_uint configs, const cl_uint *types, const void **list) {
    return configs == 1 && *types == 0 && IS(*list, "config") ? CL_SUCCESS : CL_INVALID_VALUE;
}

static cl_int update_from_list(void *commands, const char *config) { return IS(config, "config") ? CL_SUCCESS : CL_INVALID_VALUE; }

static void *extension(cl_platform_id asked, const char *name) {
    const char *version = getenv("MUTABLE_DISPATCH");
    const struct {
        const char *name;
        void *address;
    } offered[] = {
        {"clCreateFromVA_APIMediaSurfaceINTEL", surface},
        {"clEnqueueAcquireVA_APIMediaSurfacesINTEL", hand_over},
        {"clEnqueueReleaseVA_APIMediaSurfacesINTEL", hand_over},
        {"clCreateImageWithPropertiesINTEL", image},
        {"clCreatePerfCountersCommandQueueINTEL", counting_queue},
        {"clEnqueueNDCountKernelINTEL", launch_groups},
        {"clEnqueueCopyBufferP2PAMD", below.clEnqueueCopyBuffer},
        {"clCreateBufferFromImageAMD", buffer_from_image},
        {"clUpdateMutableCommandsKHR", version && atoi(version) >= 2 ? (void *)update : update_from_list},
        {"clSVMAllocWithPropertiesKHR", allocate},
        {"clSVMFreeWithPropertiesKHR", deallocate},
        {"clSVMAllocARM", below.clSVMAlloc},
        {"clSVMFreeARM", below.clSVMFree},
        {"clEnqueueSVMFreeARM", below.clEnqueueSVMFree},
        {"clEnqueueSVMMemFillARM", below.clEnqueueSVMMemFill},
        {"clEnqueueSVMMemcpyARM", below.clEnqueueSVMMemcpy},
        {"clSetKernelArgSVMPointerARM", below.clSetKernelArgSVMPointer},
        // No table will ever have these.
        {"clCreateBufferMOCK", below.clCreateBuffer},
        {"clSetKernelArgMOCK", below.clSetKernelArg},
    };
    for (size_t i = 0; i < COUNT(offered); i++)
        if (IS(name, offered[i].name)) return offered[i].address;
    return below.clGetExtensionFunctionAddressForPlatform(asked, name);
}

static cl_int device_info(cl_device_id asked, cl_device_info name, size_t room, void *value, size_t *size) {
    const char *version = getenv("MUTABLE_DISPATCH");
    if (name != CL_DEVICE_EXTENSIONS_WITH_VERSION || !version) return below.clGetDeviceInfo(asked, name, room, value, size);
    cl_name_version list[] = {{CL_MAKE_VERSION(0, 9, atoi(version)), "cl_khr_command_buffer_mutable_dispatch"},
                              {CL_MAKE_VERSION(1, 0, 0), "cl_khr_suggested_local_work_size"}};
    if (value && room < sizeof list) return CL_INVALID_VALUE;
    if (value) memcpy(value, list, sizeof list);
    if (size) *size = sizeof list;
    return CL_SUCCESS;
}

static void hook(void) {
    table.clGetExtensionFunctionAddressForPlatform = extension;
    table.clGetDeviceInfo = device_info;
}
