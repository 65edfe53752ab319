// What the cases of advice.c share: kernels whose length suits the device, a clock, and a tidy ending.
#pragma once
#include "common.h"
#include <time.h>

static const char *KERNELS =
    "#define TIMES4(step) step step step step\n"
    "__kernel void work(__global float *data, int rounds) {\n"
    "    float x = data[get_global_id(0)];\n"
    "    for (int i = 0; i < rounds; i++) x = x * 0.5f + 1;\n"
    "    data[get_global_id(0)] = x;\n"
    "}\n"
    "__kernel void straight(__global float *data, int unused) {\n"
    "    float x = data[get_global_id(0)];\n"
    "    TIMES4(TIMES4(TIMES4(x = x * 0.5f + 1;)))\n"
    "    data[get_global_id(0)] = x;\n"
    "}\n"
    "__kernel void staged(__global float *data, int unused, __local float *stage) {\n"
    "    stage[get_local_id(0)] = data[get_global_id(0)];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    data[get_global_id(0)] = stage[get_local_size(0) - 1 - get_local_id(0)] + 1;\n"
    "}\n"
    "__kernel void tabled(__global float *data, int rounds) {\n"
    "    float table[256], x = data[get_global_id(0)];\n"
    "    for (int i = 0; i < 256; i++) table[i] = x + i;\n"
    "    for (int i = 0; i < rounds; i++) x = table[((int)x + i) & 255] * 0.5f;\n"
    "    data[get_global_id(0)] = x;\n"
    "}\n"
    "__kernel void rows(__global float *data, int in_order) {\n"
    "    uint i = get_global_id(0), height = get_global_size(0) / 256;\n"
    "    data[in_order ? i : (i & (height - 1)) * 256 + (i >> (31 - clz(height)))] += 1;\n"
    "}\n"
    "__kernel void forked(__global float *data, int shift) {\n"
    "    float x = data[get_global_id(0)];\n"
    "    if (get_global_id(0) >> shift & 1) for (int i = 0; i < 1000; i++) x = x * 0.5f + 1;\n"
    "    else for (int i = 0; i < 1000; i++) x = x * x * 0.25f;\n"
    "    data[get_global_id(0)] = x;\n"
    "}\n"
    "__kernel void gather(__global float *data, int unused, __global float *input) {\n"
    "    data[get_global_id(0)] = input[get_global_id(0)];\n"
    "}\n"
    "__kernel void consume(__global float *data, int unused, __global float *input) {\n"
    "    data[get_global_id(0)] = input[get_global_id(0)]++;\n"
    "}\n"
    "__kernel void raised(__global float *data, int power) {\n"
    "    float x = data[get_global_id(0)];\n"
    "    for (int i = 0; i < 20; i++) x = pow(x, (float)power) * 0.25f + 0.5f;\n"
    "    data[get_global_id(0)] = x;\n"
    "}\n"
    "__kernel void multiplied(__global float *data, int unused) {\n"
    "    float x = data[get_global_id(0)];\n"
    "    for (int i = 0; i < 20; i++) x = x * x * 0.25f + 0.5f;\n"
    "    data[get_global_id(0)] = x;\n"
    "}\n"
    "__kernel void halved(__global float *data, int is_single) {\n"
    "    float x = data[get_global_id(0)];\n"
    "    if (is_single) for (int i = 0; i < 1000; i++) x = x * 0.3f + 1;\n"
    "    else for (int i = 0; i < 1000; i++) x = x * 0.3 + 1;\n"
    "    data[get_global_id(0)] = x;\n"
    "}\n";

static int fixed, is_cpu;
static cl_uint units;
// Work-items that fill the device; and the floats in `buffer` and `host`.
static size_t full, floats;
static float *host;
static struct timespec began;

static inline cl_mem new_buffer(cl_mem_flags flags, size_t count) {
    cl_mem created = clCreateBuffer(context, flags, count * sizeof(float), flags & CL_MEM_COPY_HOST_PTR ? host : NULL, &error);
    CHECK(error);
    return created;
}

static inline void run_on(cl_command_queue target, size_t items, size_t group, cl_event *event) {
    CHECK(clEnqueueNDRangeKernel(target, kernel, 1, NULL, &items, &group, 0, NULL, event));
}

static inline void run(size_t items, size_t group) { run_on(queue, items, group, NULL); }

static inline void write_floats(cl_bool blocking, size_t first, size_t count, const float *from) {
    CHECK(clEnqueueWriteBuffer(queue, buffer, blocking, first * sizeof(float), count * sizeof(float), from, 0, NULL, NULL));
}

// The rounds with which `work` takes about this long on a full device.
static inline int rounds_for(int microseconds) { return is_cpu ? microseconds / 2 : microseconds * 100; }

static inline void open_device(void) {
    cl_device_type type;
    find_device();
    CHECK(clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL));
    CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    // A layer may play a GPU, but cannot be as fast as one.
    is_cpu = type & CL_DEVICE_TYPE_CPU || getenv("FAULT");
    full = (size_t)units * (is_cpu ? 1024 : 2048);
    create_queue(0);
    build(KERNELS, "");
}

static inline void use_kernel(const char *name, int argument, size_t least_floats) {
    floats = least_floats > full ? least_floats : full;
    host = malloc(floats * sizeof *host);
    if (!host) exit(1);
    for (size_t i = 0; i < floats; i++) host[i] = 1;
    buffer = new_buffer(CL_MEM_COPY_HOST_PTR, floats);
    create_kernel(name, argument);
}

// A launch comes first, since drivers compile and allocate then.
static inline void start_clock(size_t items, size_t group) {
    run(items, group);
    CHECK(clFinish(queue));
    clock_gettime(CLOCK_MONOTONIC, &began);
}

static inline long stop_clock(void) {
    struct timespec now;
    read_first();
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec - began.tv_sec) * 1000000000L + now.tv_nsec - began.tv_nsec;
}

static inline void close_device(void) {
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    free(host);
}
