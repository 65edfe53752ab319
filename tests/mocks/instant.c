// A driver whose commands do nothing and finish at once. Unlike real ones it has no thread and leaks nothing, so
// whatever a sanitizer reports is the program's or clscope's.
#include "../programs/common.h"
#include <CL/cl_icd.h>
#include <time.h>

struct object {
    const cl_icd_dispatch *table;
    int references;
    struct object *queue;
    // A queue's properties, or an event's time.
    cl_ulong number;
    char kernel_name[32];
};

static cl_icd_dispatch table;
static struct object the_platform = {&table}, the_device = {&table};

static void *create(cl_ulong number, struct object *owner, cl_int *status) {
    struct object *made = malloc(sizeof *made);
    *made = (struct object){&table, 1, owner, number};
    if (status) *status = CL_SUCCESS;
    return made;
}

static cl_int retain(struct object *counted) {
    __atomic_add_fetch(&counted->references, 1, __ATOMIC_ACQ_REL);
    return CL_SUCCESS;
}

static cl_int release(struct object *counted) {
    if (__atomic_sub_fetch(&counted->references, 1, __ATOMIC_ACQ_REL) == 0) free(counted);
    return CL_SUCCESS;
}

static cl_int answer(const void *with, size_t length, void *value, size_t *size) {
    if (value) memcpy(value, with, length);
    if (size) *size = length;
    return CL_SUCCESS;
}
#define ANSWER(type, with) answer(&(type){with}, sizeof(type), value, size)
#define SAY(text) answer(text, sizeof text, value, size)

static cl_int info(struct object *asked, cl_uint name, size_t room, void *value, size_t *size) {
    switch (name) {
        case CL_PLATFORM_EXTENSIONS: return SAY("cl_khr_icd");
        case CL_PLATFORM_VERSION: return SAY("OpenCL 1.2 mock");
        case CL_PLATFORM_NAME: case CL_PLATFORM_ICD_SUFFIX_KHR: case CL_DEVICE_NAME: return SAY("instant");
        case CL_KERNEL_FUNCTION_NAME: return answer(asked->kernel_name, strlen(asked->kernel_name) + 1, value, size);
        case CL_QUEUE_PROPERTIES: return ANSWER(cl_ulong, asked->number);
        case CL_EVENT_COMMAND_QUEUE: return ANSWER(struct object *, asked->queue);
        case CL_EVENT_COMMAND_EXECUTION_STATUS: return ANSWER(cl_int, CL_COMPLETE);
        case CL_PROFILING_COMMAND_QUEUED ... CL_PROFILING_COMMAND_END: return ANSWER(cl_ulong, asked->number);
        default: return CL_INVALID_VALUE;
    }
}

static cl_int device_ids(void *asked, cl_device_type type, cl_uint room, struct object **devices, cl_uint *count) {
    if (devices) *devices = &the_device;
    if (count) *count = 1;
    return CL_SUCCESS;
}

static void *new_context(void *properties, cl_uint count, void *devices, void *notify, void *data, cl_int *status) {
    return create(0, NULL, status);
}

static void *new_queue(void *owner, void *target, cl_ulong properties, cl_int *status) { return create(properties, NULL, status); }
static void *new_program(void *owner, cl_uint count, void *texts, void *lengths, cl_int *status) { return create(0, NULL, status); }
static void *new_buffer(void *owner, cl_ulong flags, size_t size, void *host, cl_int *status) { return create(0, NULL, status); }
static void *new_sampler(void *owner, cl_bool normal, cl_uint edges, cl_uint filter, cl_int *status) { return create(0, NULL, status); }
static void *new_svm(void *owner, cl_ulong flags, size_t size, cl_uint alignment) { return malloc(size); }
static cl_int succeed(void) { return CL_SUCCESS; }

static void *new_kernel(void *owner, const char *name, cl_int *status) {
    struct object *made = create(0, NULL, status);
    snprintf(made->kernel_name, sizeof made->kernel_name, "%s", name);
    return made;
}

static cl_int enqueue(struct object *target, void *launched, cl_uint dimensions, void *offset, void *global, void *local, cl_uint waits,
                      void *wait_list, void **event) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    if (event) *event = create(now.tv_sec * 1000000000UL + now.tv_nsec, target, NULL);
    return CL_SUCCESS;
}

static cl_int platform_ids(cl_uint room, struct object **platforms, cl_uint *count) {
    if (platforms) *platforms = &the_platform;
    if (count) *count = 1;
    return CL_SUCCESS;
}

__attribute__((constructor)) static void fill_table(void) {
    table.clGetPlatformInfo = (void *)info, table.clGetDeviceInfo = (void *)info, table.clGetCommandQueueInfo = (void *)info;
    table.clGetProgramInfo = (void *)info, table.clGetKernelInfo = (void *)info, table.clGetEventInfo = (void *)info;
    table.clGetEventProfilingInfo = (void *)info, table.clGetDeviceIDs = (void *)device_ids;
    table.clCreateContext = (void *)new_context, table.clCreateCommandQueue = (void *)new_queue;
    table.clCreateProgramWithSource = (void *)new_program, table.clCreateKernel = (void *)new_kernel;
    table.clBuildProgram = (void *)succeed, table.clFinish = (void *)succeed, table.clWaitForEvents = (void *)succeed;
    table.clEnqueueNDRangeKernel = (void *)enqueue, table.clRetainEvent = (void *)retain, table.clReleaseEvent = (void *)release;
    table.clReleaseContext = (void *)release, table.clReleaseCommandQueue = (void *)release;
    table.clReleaseProgram = (void *)release, table.clReleaseKernel = (void *)release;
    table.clCreateBuffer = (void *)new_buffer, table.clCreateSubBuffer = (void *)new_buffer, table.clSVMAlloc = (void *)new_svm;
    table.clCreateSampler = (void *)new_sampler, table.clSetKernelArg = (void *)succeed, table.clSetKernelArgSVMPointer = (void *)succeed;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return IS(name, "clIcdGetPlatformIDsKHR") ? (void *)platform_ids : IS(name, "clGetPlatformInfo") ? (void *)info : NULL;
}
