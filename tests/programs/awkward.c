// Runs that a viewer could show wrongly.
#include "common.h"

static const char *AWKWARD = "kernel void wide(global ulong *out, ulong seed) { out[0] = seed; }\n"
                             "kernel void endless(global volatile int *out, int unused) { while (out[1] != 77) out[0]++; }\n";

static void hang(void) {
    set_up(0);
    build(AWKWARD, "");
    create_kernel("endless", 0);
    launch(1);
    alarm(2);
    clFinish(queue);
}

static void wide(void) {
    set_up(0);
    build(AWKWARD, "");
    kernel = clCreateKernel(program, "wide", &error);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    for (cl_ulong seed = 9007199254740993; seed < 9007199254740996; seed += 2) {
        CHECK(clSetKernelArg(kernel, 1, sizeof seed, &seed));
        launch(1);
    }
    CHECK(clFinish(queue));
}

// The last buffer is made by the last call.
static void leaking(void) {
    set_up(0);
    for (int round = 0; round < 2100; round++) clReleaseMemObject(clCreateBuffer(context, 0, 2000, NULL, NULL));
    for (int round = 0; round < 10; round++) clCreateBuffer(context, 0, 1000, NULL, NULL);
    usleep(100000);
}

static void slow_step(void) {
    set_up(0);
    for (int step = 1; step <= 40; step++) {
        launch(1);
        read_first();
        usleep(step == 25 ? 300000 : 2000);
    }
}

MAIN(CASE(hang), CASE(wide), CASE(leaking), CASE(slow_step))
