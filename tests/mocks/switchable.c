// A layer that plays NVIDIA's clSetCommandQueueProperty for one queue: a launch that is enqueued while profiling is off
// has no times. It aborts if the two calls overlap, and leaves the count of such launches in the file "unprofiled".
#include "layer.h"
#include <stdatomic.h>

static atomic_int is_off, launching, unprofiled;
// Direct-mapped, by handle.
static _Atomic(cl_event) timeless[4093];
#define PLACE(event) timeless[(size_t)(event) % COUNT(timeless)]

static cl_int platform_info(cl_platform_id asked, cl_platform_info name, size_t room, void *value, size_t *size) {
    static const char nvidias[] = "NVIDIA CUDA";
    if (name != CL_PLATFORM_NAME) return below.clGetPlatformInfo(asked, name, room, value, size);
    if (value) snprintf(value, room, "%s", nvidias);
    if (size) *size = sizeof nvidias;
    return CL_SUCCESS;
}

static cl_int set_property(cl_command_queue target, cl_command_queue_properties flags, cl_bool enable, cl_command_queue_properties *old) {
    if (flags != CL_QUEUE_PROFILING_ENABLE || launching) abort();
    is_off = !enable;
    usleep(200);
    if (launching) abort();
    return CL_SUCCESS;
}

static cl_int enqueue(cl_command_queue target, cl_kernel launched, cl_uint dimensions, const size_t *offset, const size_t *global,
                      const size_t *local, cl_uint waits, const cl_event *wait_list, cl_event *event) {
    launching++;
    cl_int status = below.clEnqueueNDRangeKernel(target, launched, dimensions, offset, global, local, waits, wait_list, event);
    if (event) PLACE(*event) = is_off ? *event : NULL;
    unprofiled += is_off;
    launching--;
    return status;
}

static cl_int profiling_info(cl_event event, cl_profiling_info name, size_t room, void *value, size_t *size) {
    cl_command_type type;
    below.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    if (type == CL_COMMAND_NDRANGE_KERNEL && PLACE(event) == event) return CL_PROFILING_INFO_NOT_AVAILABLE;
    return below.clGetEventProfilingInfo(event, name, room, value, size);
}

__attribute__((destructor)) static void leave_count(void) {
    FILE *file = unprofiled ? fopen("unprofiled", "w") : NULL;
    if (file) fprintf(file, "%d", unprofiled), fclose(file);
}

static void hook(void) {
    table.clGetPlatformInfo = platform_info;
    table.clSetCommandQueueProperty = set_property;
    table.clEnqueueNDRangeKernel = enqueue;
    table.clGetEventProfilingInfo = profiling_info;
}
