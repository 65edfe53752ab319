// Functions that are reached through pointers, not through the loader.
#include "common.h"

// Headers disagree on these, so each is called by the types of its arguments.
#define CALL(returns, name, ...) ((returns(*)())find(#name))(__VA_ARGS__)

static void *find(const char *name) {
    void *address = clGetExtensionFunctionAddressForPlatform(platform, name);
    if (!address) exit(UNSUPPORTED);
    return address;
}

static void require(const char *extension) {
    static char list[16384];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof list, list, NULL));
    if (!strstr(list, extension)) exit(UNSUPPORTED);
}

static void command_buffer(void) {
    set_up(0);
    require("cl_khr_command_buffer");
    void *commands = CALL(void *, clCreateCommandBufferKHR, 1, &queue, NULL, &error);
    CHECK(error);
    CHECK(CALL(cl_int, clCommandNDRangeKernelKHR, commands, NULL, NULL, kernel, 1, NULL, &ITEMS, NULL, 0, NULL, NULL, NULL));
    CHECK(CALL(cl_int, clFinalizeCommandBufferKHR, commands));
    for (int i = 0; i < 3; i++) {
        CHECK(CALL(cl_int, clEnqueueCommandBufferKHR, 0, NULL, commands, 0, NULL, NULL));
        CHECK(clFinish(queue));
        // A buffer may stay pending for a moment after its queue has finished.
        usleep(50000);
    }
    printf("%d\n", read_first());
}

static void unified_memory(void) {
    cl_int pattern = 41, host[64];
    set_up(0);
    require("cl_intel_unified_shared_memory");
    void *data = CALL(void *, clDeviceMemAllocINTEL, context, device, NULL, sizeof host, 0, &error);
    CHECK(error);
    CHECK(CALL(cl_int, clEnqueueMemFillINTEL, queue, data, &pattern, sizeof pattern, sizeof host, 0, NULL, NULL));
    CHECK(CALL(cl_int, clSetKernelArgMemPointerINTEL, kernel, 0, data));
    launch(1);
    CHECK(CALL(cl_int, clEnqueueMemcpyINTEL, queue, CL_TRUE, host, data, sizeof host, 0, NULL, NULL));
    CHECK(CALL(cl_int, clMemBlockingFreeINTEL, context, data));
    printf("%d\n", host[0]);
}

static void queue_with_properties(void) {
    cl_ulong flags;
    set_up(0);
    queue = CALL(cl_command_queue, clCreateCommandQueueWithPropertiesKHR, context, device, NULL, &error);
    CHECK(error);
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    launch(1);
    printf("%lu %d\n", flags, read_first());
}

static void program_with_il(void) {
    set_up(0);
    printf("%p ", CALL(void *, clCreateProgramWithILKHR, context, NULL, (size_t)0, &error));
    printf("%d\n", error);
}

// Each platform's answer, to show that each call reached its own driver.
static void every_platform(void) {
    cl_platform_id platforms[8];
    cl_uint count;
    CHECK(clGetPlatformIDs(COUNT(platforms), platforms, &count));
    for (cl_uint i = 0; i < count; i++) {
        char name[256];
        CHECK(clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL));
        void *(*known)() = clGetExtensionFunctionAddressForPlatform(platforms[i], "clCreateProgramWithILKHR");
        int (*unknown)(void) = clGetExtensionFunctionAddressForPlatform(platforms[i], "clAnswerMOCK");
        void *absent = clGetExtensionFunctionAddressForPlatform(platforms[i], "clEnqueueMemsetINTEL");
        error = 0;
        if (known) known(NULL, NULL, (size_t)0, &error);
        printf("%s: %d %d %d\n", name, error, unknown ? unknown() : 0, absent != NULL);
    }
}

MAIN(CASE(command_buffer), CASE(unified_memory), CASE(queue_with_properties), CASE(program_with_il), CASE(every_platform))
