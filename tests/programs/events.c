// Events, callbacks, and the lifetimes that a held event could stretch.
#include "common.h"

static volatile int flag;

static void reference_count(void) {
    cl_event event;
    cl_uint count;
    set_up(0);
    launch_on(queue, NULL, &event);
    CHECK(clFinish(queue));
    // The driver's own threads let go a moment after the wait.
    usleep(200000);
    CHECK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof count, &count, NULL));
    printf("finished: %u\n", count);

    cl_event gate = clCreateUserEvent(context, NULL);
    launch_on(queue, gate, &event);
    CHECK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof count, &count, NULL));
    printf("pending: %u\n", count);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
}

static void CL_CALLBACK launch_again(cl_event event, cl_int status, void *data) {
    launch(1);
    CHECK(clFlush(queue));
    flag = data == &flag;
}

static void nested_launch(void) {
    cl_event event;
    set_up(0);
    for (int is_finished = 0; is_finished < 2; is_finished++) {
        flag = 0;
        launch_on(queue, NULL, &event);
        CHECK(is_finished ? clFinish(queue) : CL_SUCCESS);
        CHECK(clSetEventCallback(event, CL_COMPLETE, launch_again, (void *)&flag));
        CHECK(clFlush(queue));
        printf("called back: %d\n", await(&flag));
    }
    printf("%d\n", read_first());
}

static void failed_gate(void) {
    cl_event event;
    set_up(0);
    cl_event gate = clCreateUserEvent(context, NULL);
    launch_on(queue, gate, &event);
    CHECK(clSetUserEventStatus(gate, -5));
    printf("wait: %d\n", clWaitForEvents(1, &event));
    printf("failed: %d\n", status_of(event) < 0);
}

static void gate_never_opens(void) {
    set_up(0);
    launch(2);
    CHECK(clFinish(queue));
    launch_on(queue, clCreateUserEvent(context, NULL), NULL);
    launch(2);
}

static void CL_CALLBACK on_destroyed(cl_context destroyed, void *data) { flag = 1; }

static void destructor(void) {
    set_up(0);
    if (clSetContextDestructorCallback(context, on_destroyed, NULL) != CL_SUCCESS) exit(UNSUPPORTED);
    launch(10);
    CHECK(clFinish(queue));
    CHECK(clRetainCommandQueue(queue));
    launch(10);
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clFlush(queue));
    sleep(1);
    clReleaseKernel(kernel), clReleaseProgram(program), clReleaseMemObject(buffer), clReleaseCommandQueue(queue);
    printf("before: %d\n", flag);
    CHECK(clReleaseContext(context));
    // PoCL 7 may call back from another thread, a moment later.
    usleep(200000);
    printf("after: %d\n", flag);
}

// Sees no sign that they finished, so only clscope's own thread can have timed them.
static void never_waits(void) {
    set_up(0);
    launch(1);
    CHECK(clFinish(queue));
    launch(99);
    CHECK(clFlush(queue));
    sleep(2);
    _exit(0);
}

static void long_backlog(void) {
    set_up(0);
    cl_event gate = clCreateUserEvent(context, NULL);
    launch(4999);
    launch_on(queue, gate, NULL);
    launch(5000);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    printf("%d\n", read_first());
}

static void flat_memory(void) {
    long early = 0;
    set_up(0);
    for (int thousands = 1; thousands <= 200; thousands++) {
        launch(1000);
        CHECK(clFinish(queue));
        if (thousands == 40) early = resident_kilobytes();
    }
    printf("%ld\n", resident_kilobytes() - early);
}

static void CL_CALLBACK on_built(cl_program built, void *data) {
    kernel = clCreateKernel(built, "add", NULL);
    flag = 1;
}

static void build_callback(void) {
    set_up(0);
    program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "-DSECOND", on_built, NULL));
    printf("called back: %d\n", await(&flag));
    create_kernel("add", 5);
    launch(1);
    printf("%d\n", read_first());
}

MAIN(CASE(reference_count), CASE(nested_launch), CASE(failed_gate), CASE(gate_never_opens), CASE(destructor),
     CASE(never_waits), CASE(long_backlog), CASE(flat_memory), CASE(build_callback))
