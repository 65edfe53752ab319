// What every test program starts with. Each prints only what must be the same under clscope.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The status with which a program says that the driver lacks what it needs.
#define UNSUPPORTED 77
#define IS(text, word) (strcmp(text, word) == 0)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CHECK(call) check(call, #call)

static const char *SOURCE =
    "__kernel void add(__global int *data, int step) { data[get_global_id(0)] += step; }\n"
    "__kernel void spin(__global int *data, int rounds) {\n"
    "    int x = data[0];\n"
    "    for (int i = 0; i < rounds; i++) x = x * x + i;\n"
    "    data[1] = x;\n"
    "}\n";
static const size_t ITEMS = 64;

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;
static cl_mem buffer;
static cl_int error;

static inline void check(cl_int status, const char *what) {
    if (status != CL_SUCCESS) {
        printf("%s: %d\n", what, status);
        exit(1);
    }
}

static inline void find_device(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
}

static inline void create_queue(cl_command_queue_properties properties) {
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    CHECK(error);
    queue = clCreateCommandQueue(context, device, properties, &error);
    CHECK(error);
}

static inline void build(const char *source, const char *options) {
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
}

static inline void create_kernel(const char *name, cl_int argument) {
    kernel = clCreateKernel(program, name, &error);
    CHECK(error);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(clSetKernelArg(kernel, 1, sizeof argument, &argument));
}

// Leaves `kernel` ready to add 1 to each item of `buffer`.
static inline void prepare(void) {
    static cl_int zeros[64];
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, &error);
    CHECK(error);
    build(SOURCE, "-DUNUSED=1");
    create_kernel("add", 1);
}

static inline void set_up(cl_command_queue_properties properties) {
    find_device();
    create_queue(properties);
    prepare();
}

static inline void launch_on(cl_command_queue target, cl_event after, cl_event *event) {
    CHECK(clEnqueueNDRangeKernel(target, kernel, 1, NULL, &ITEMS, NULL, after != NULL, after ? &after : NULL, event));
}

static inline void launch(long times) {
    for (long i = 0; i < times; i++) launch_on(queue, NULL, NULL);
}

static inline cl_int read_first(void) {
    cl_int first;
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
    return first;
}

static inline cl_int status_of(cl_event event) {
    cl_int status;
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

// Gives another thread ten seconds to set a flag.
static inline int await(volatile int *flag) {
    for (int i = 0; i < 100000 && !*flag; i++) usleep(100);
    return *flag;
}

#ifndef _WIN32
static inline long resident_kilobytes(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%*d %ld", &pages) != 1) exit(1);
    fclose(file);
    return pages * (getpagesize() / 1024);
}
#endif

struct test_case {
    const char *name;
    void (*run)(void);
};
#define CASE(name) {#name, name}

// Runs the case that the first argument names.
#define MAIN(...)                                             \
    int main(int count, char **words) {                       \
        const struct test_case cases[] = {__VA_ARGS__};       \
        for (size_t i = 0; i < COUNT(cases); i++)             \
            if (count > 1 && IS(words[1], cases[i].name)) {   \
                cases[i].run();                               \
                return 0;                                     \
            }                                                 \
        return 64;                                            \
    }
