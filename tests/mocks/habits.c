// A layer that gives a real driver the habits of another, as HABITS says. They are taken from that driver's source, or
// from what was measured on it. Where the other driver would be disturbed by a query, it prints a line instead.
#include "layer.h"

static const char *habits;

static int plays_amd(void) { return IS(habits, "rocm") || IS(habits, "pal"); }

static cl_int answer(const char *text, size_t room, void *value, size_t *size) {
    if (value) snprintf(value, room, "%s", text);
    if (size) *size = strlen(text) + 1;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id asked, cl_platform_info name, size_t room, void *value, size_t *size) {
    if (name == CL_PLATFORM_NAME && plays_amd()) return answer("AMD Accelerated Parallel Processing", room, value, size);
    if (name == CL_PLATFORM_NAME && IS(habits, "rusticl")) return answer("rusticl", room, value, size);
    return below.clGetPlatformInfo(asked, name, room, value, size);
}

static cl_int device_info(cl_device_id asked, cl_device_info name, size_t room, void *value, size_t *size) {
    if (name != CL_DRIVER_VERSION || !plays_amd()) return below.clGetDeviceInfo(asked, name, room, value, size);
    return answer(IS(habits, "pal") ? "3628.0 (PAL,LC)" : "3635.0 (HSA1.1,LC)", room, value, size);
}

static int is_pending(cl_event event) {
    cl_int status;
    below.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status > CL_COMPLETE;
}

static cl_int event_info(cl_event event, cl_event_info name, size_t room, void *value, size_t *size) {
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && is_pending(event)) {
        if (plays_amd()) puts("a status query enqueued a marker");
        if (IS(habits, "rusticl")) puts("a status query waited for its command");
    }
    return below.clGetEventInfo(event, name, room, value, size);
}

static cl_int profiling_info(cl_event event, cl_profiling_info name, size_t room, void *value, size_t *size) {
    // Of the latest command that did work. Its times are read before those of the commands after it.
    static cl_ulong latest[2];
    cl_ulong *time = value;
    cl_command_type type;
    if (IS(habits, "rusticl") && is_pending(event)) puts("a profiling query waited for its command");
    cl_int status = below.clGetEventProfilingInfo(event, name, room, value, size);
    if (status != CL_SUCCESS) return status;

    below.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    int is_start_or_end = name == CL_PROFILING_COMMAND_START || name == CL_PROFILING_COMMAND_END;
    if (type != CL_COMMAND_BARRIER && type != CL_COMMAND_MARKER) {
        if (is_start_or_end) latest[name - CL_PROFILING_COMMAND_START] = *time;
    } else if (plays_amd() && is_start_or_end) {
        *time = latest[1];
    } else if (IS(habits, "nvidia") && type == CL_COMMAND_BARRIER) {
        *time = is_start_or_end ? latest[name - CL_PROFILING_COMMAND_START] : 0;
    }
    return status;
}

// As on a busy machine, where the thread is not woken at once.
static cl_int write_buffer(cl_command_queue target, cl_mem to, cl_bool blocking, size_t offset, size_t size, const void *from,
                           cl_uint waits, const cl_event *wait_list, cl_event *event) {
    cl_int status = below.clEnqueueWriteBuffer(target, to, blocking, offset, size, from, waits, wait_list, event);
    if (IS(habits, "late")) usleep(15000);
    return status;
}

static void hook(void) {
    habits = getenv("HABITS");
    table.clGetPlatformInfo = platform_info;
    table.clGetDeviceInfo = device_info;
    table.clGetEventInfo = event_info;
    table.clGetEventProfilingInfo = profiling_info;
    table.clEnqueueWriteBuffer = write_buffer;
}
