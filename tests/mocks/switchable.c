// A layer that plays NVIDIA's clSetCommandQueueProperty for one queue: a launch that is enqueued while profiling is off
// has no times. It aborts if the two calls overlap. The file "counts" gets, as JSON, the number of such launches and when
// the others' times were read. The latest launch runs until it is waited for.
#include "layer.h"
#include <stdatomic.h>

static atomic_int is_off, launching, unprofiled, read_before_waits, read_after_waits;
static _Atomic(cl_event) running;
static _Thread_local enum { NOTHING, LAUNCH, WAIT } latest_call;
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
    latest_call = LAUNCH;
    if (event) running = *event;
    launching--;
    return status;
}

static cl_int event_info(cl_event event, cl_event_info name, size_t room, void *value, size_t *size) {
    cl_int status = below.clGetEventInfo(event, name, room, value, size);
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && event == running) *(cl_int *)value = CL_RUNNING;
    return status;
}

static cl_int wait_for(cl_uint count, const cl_event *events) {
    cl_int status = below.clWaitForEvents(count, events);
    atomic_compare_exchange_strong(&running, &(cl_event){events[0]}, NULL);
    latest_call = WAIT;
    return status;
}

static cl_int profiling_info(cl_event event, cl_profiling_info name, size_t room, void *value, size_t *size) {
    cl_command_type type;
    below.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    if (type == CL_COMMAND_NDRANGE_KERNEL && PLACE(event) == event) return CL_PROFILING_INFO_NOT_AVAILABLE;
    if (type == CL_COMMAND_NDRANGE_KERNEL && name == CL_PROFILING_COMMAND_QUEUED) {
        if (latest_call == LAUNCH) read_before_waits++;
        if (latest_call == WAIT) read_after_waits++;
    }
    return below.clGetEventProfilingInfo(event, name, room, value, size);
}

__attribute__((destructor)) static void leave_counts(void) {
    FILE *file = unprofiled ? fopen("counts", "w") : NULL;
    if (!file) return;
    fprintf(file, "{\"unprofiled\": %d, \"read_before_waits\": %d, \"read_after_waits\": %d}", unprofiled, read_before_waits, read_after_waits);
    fclose(file);
}

static void hook(void) {
    table.clGetPlatformInfo = platform_info;
    table.clSetCommandQueueProperty = set_property;
    table.clEnqueueNDRangeKernel = enqueue;
    table.clGetEventInfo = event_info;
    table.clWaitForEvents = wait_for;
    table.clGetEventProfilingInfo = profiling_info;
}
