// Threads that leave OpenCL by other ways than a return.
#include "common.h"
#include <pthread.h>

static void *build_until_cancelled(void *) {
    pthread_cancel(pthread_self());
    program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    clBuildProgram(program, 0, NULL, "-DCANCELLED", NULL, NULL);
    return NULL;
}

static void cancelled_in_a_build(void) {
    pthread_t thread;
    void *result;
    find_device();
    create_queue(0);
    pthread_create(&thread, NULL, build_until_cancelled, NULL);
    pthread_join(thread, &result);
    printf("cancelled: %d\n", result == PTHREAD_CANCELED);
    _exit(0);
}

static void CL_CALLBACK throw_at_destruction(cl_mem, void *) { throw 7; }

// The driver is one whose events keep their buffers alive.
static void throws_from_a_destructor(void) {
    set_up(0);
    CHECK(clSetMemObjectDestructorCallback(buffer, throw_at_destruction, NULL));
    try {
        // clscope's own thread may be the one to release an event, but not every time.
        for (;;) {
            launch(1);
            CHECK(clFinish(queue));
        }
    } catch (int thrown) {
        printf("caught %d\n", thrown);
    }
    printf("%d\n", read_first() > 0);
}

MAIN(CASE(cancelled_in_a_build), CASE(throws_from_a_destructor))
