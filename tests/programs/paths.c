// Runs whose critical paths are known from their shape alone.
#include "common.h"

static void spin_on(cl_command_queue target, cl_event after, cl_event *event) {
    const size_t one = 1;
    CHECK(clEnqueueNDRangeKernel(target, kernel, 1, NULL, &one, NULL, after != NULL, after ? &after : NULL, event));
}

// The host waits only for the second queue, whose kernel waits for the first's.
static void across_queues(void) {
    cl_event spun;
    set_up(0);
    const cl_kernel add = kernel;
    const cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);
    create_kernel("spin", 50000000);
    spin_on(queue, NULL, &spun);
    CHECK(clFlush(queue));
    kernel = add;
    launch_on(other, spun, NULL);
    CHECK(clFinish(other));
}

static volatile int is_done;

static void CL_CALLBACK note_done(cl_event event, cl_int status, void *data) { is_done = 1; }

// No call waits for the kernel, which ends long before the host's sleep does.
static void host_bound(void) {
    cl_event done;
    set_up(0);
    launch_on(queue, NULL, &done);
    CHECK(clSetEventCallback(done, CL_COMPLETE, note_done, NULL));
    CHECK(clFlush(queue));
    await(&is_done);
    usleep(300000);
    read_first();
}

MAIN(CASE(across_queues), CASE(host_bound))
