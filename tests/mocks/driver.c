// A driver with one platform, no device, a read-only table that is mostly NULL, and two extension
// functions. Built with -DCRASH or -DHANG, it does that instead; with -DEMPTY, it has no platform.
#include "../programs/common.h"
#include <CL/cl_icd.h>

static cl_int platform_info(cl_platform_id asked, cl_platform_info name, size_t room, void *value, size_t *size) {
    const char *answer = name == CL_PLATFORM_EXTENSIONS ? "cl_khr_icd" : name == CL_PLATFORM_VERSION ? "OpenCL 1.2 mock" : "MOCK";
    if (value) snprintf(value, room, "%s", answer);
    if (size) *size = strlen(answer) + 1;
    return CL_SUCCESS;
}

static cl_int device_ids(cl_platform_id asked, cl_device_type type, cl_uint room, cl_device_id *devices, cl_uint *count) {
    if (count) *count = 0;
    return CL_DEVICE_NOT_FOUND;
}

static void *program_with_il(cl_context unused, const void *il, size_t size, cl_int *status) {
    *status = -4242;
    return NULL;
}

static int answer(void) { return 42; }

static void *extension(cl_platform_id asked, const char *name) {
    return IS(name, "clCreateProgramWithILKHR") ? (void *)program_with_il : IS(name, "clAnswerMOCK") ? (void *)answer : NULL;
}

static const cl_icd_dispatch TABLE = {
    .clGetPlatformInfo = platform_info, .clGetDeviceIDs = device_ids, .clGetExtensionFunctionAddressForPlatform = extension};
static const cl_icd_dispatch *const PLATFORM = &TABLE;

static cl_int platform_ids(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
#if defined CRASH
    raise(SIGSEGV);
#elif defined HANG
    pause();
#elif defined EMPTY
    *count = 0;
    return -1001;
#endif
    if (platforms) *platforms = (cl_platform_id)&PLATFORM;
    if (count) *count = 1;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return IS(name, "clIcdGetPlatformIDsKHR") ? (void *)platform_ids : IS(name, "clGetPlatformInfo") ? (void *)platform_info : NULL;
}

cl_int clGetPlatformInfo(cl_platform_id asked, cl_platform_info name, size_t room, void *value, size_t *size) {
    return platform_info(asked, name, room, value, size);
}
