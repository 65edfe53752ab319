// repeating STEPS THREADS: threads share a queue, and make the calls that C++ bindings make around each launch.
#include "common.h"
#include <pthread.h>

static int steps;

static void *work(void *own) {
    for (int step = 0; step < steps; step++) {
        const cl_int added = step / 100;
        cl_event event;
        cl_ulong answer;
        CHECK(clSetKernelArg(own, 0, sizeof buffer, &buffer));
        CHECK(clSetKernelArg(own, 1, sizeof added, &added));
        if (step % 50 == 0 && clSetKernelArg(own, 9, sizeof added, &added) != CL_INVALID_ARG_INDEX) exit(2);
        CHECK(clRetainCommandQueue(queue));
        CHECK(clEnqueueNDRangeKernel(queue, own, 1, NULL, &ITEMS, NULL, 0, NULL, &event));
        CHECK(clReleaseCommandQueue(queue));
        CHECK(clWaitForEvents(1, &event));
        CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof answer, &answer, NULL));
        if (answer != 0) exit(3);
        CHECK(clReleaseEvent(event));
    }
    return NULL;
}

int main(int count, char **words) {
    pthread_t threads[8];
    if (count != 3 || atoi(words[2]) > (int)COUNT(threads)) return 64;
    steps = atoi(words[1]);
    set_up(0);
    for (int i = 0; i < atoi(words[2]); i++) pthread_create(&threads[i], NULL, work, clCreateKernel(program, "add", NULL));
    for (int i = 0; i < atoi(words[2]); i++) pthread_join(threads[i], NULL);
    printf("%d\n", read_first());
    CHECK(clReleaseCommandQueue(queue));
    return 0;
}
