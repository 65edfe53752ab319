// Preloaded into a program, prints the time from its tenth launch to its last.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

static struct timespec first, last;
static long launches;

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                              const size_t *global, const size_t *local, cl_uint waits, const cl_event *waited,
                              cl_event *event) {
    static __typeof__(clEnqueueNDRangeKernel) *next;
    if (!next) next = dlsym(RTLD_NEXT, "clEnqueueNDRangeKernel");
    clock_gettime(CLOCK_MONOTONIC, ++launches == 10 ? &first : &last);
    return next(queue, kernel, dimensions, offset, global, local, waits, waited, event);
}

__attribute__((destructor)) static void print(void) {
    if (launches > 10)
        fprintf(stderr, "loop seconds: %f\n", last.tv_sec - first.tv_sec + (last.tv_nsec - first.tv_nsec) / 1e9);
}
