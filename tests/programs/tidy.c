// Releases all that it makes, unless it is asked for a leak, so that sanitizers have nothing to say of it.
#include "common.h"
#include <pthread.h>

static void CL_CALLBACK on_error(const char *message, const void *details, size_t size, void *unused) {}
static void CL_CALLBACK on_built(cl_program built, void *unused) {}

static void *work(void *unused) {
    cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);
    for (int round = 0; round < 4; round++) {
        cl_event event = NULL;
        for (int i = 0; i < 2500; i++) launch_on(own, NULL, NULL);
        launch_on(queue, NULL, &event);
        // Time for another thread to collect them.
        usleep(10000);
        if (round % 2) CHECK(clWaitForEvents(1, &event));
        CHECK(clReleaseEvent(event));
    }
    CHECK(clFinish(own));
    CHECK(clReleaseCommandQueue(own));
    return NULL;
}

static void clean(void) {
    pthread_t threads[3];
    cl_ulong flags = 1;
    find_device();
    context = clCreateContext(NULL, 1, &device, on_error, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, on_built, NULL));
    kernel = clCreateKernel(program, "add", NULL);
    for (size_t i = 0; i < COUNT(threads); i++) pthread_create(&threads[i], NULL, work, NULL);
    for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    printf("flags %lu\n", flags);
    launch(1);
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
}

// Several, since a leak checker may find the last on the stack.
static void leaks_queues(void) {
    find_device();
    for (int i = 0; i < 8; i++) create_queue(0);
}

MAIN(CASE(clean), CASE(leaks_queues))
