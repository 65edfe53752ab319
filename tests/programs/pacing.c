// Programs that leave commands pending while they do something else.
#include "common.h"
#include <pthread.h>
#include <sys/stat.h>

// The host takes the first of two results while the second is still to come.
static void double_buffering(void) {
    set_up(0);
    for (int round = 0; round < 3; round++) {
        cl_event first, gate = clCreateUserEvent(context, NULL);
        launch_on(queue, NULL, &first);
        CHECK(clFlush(queue));
        launch_on(queue, gate, NULL);
        launch(40);
        CHECK(clWaitForEvents(1, &first));
        usleep(40000);
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        printf("%d\n", read_first());
    }
}

static void barriers(void) {
    static const cl_int zero;
    set_up(0);
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof zero, &zero, 0, NULL, NULL));
    create_kernel("spin", 100000);
    for (int round = 0; round < 30; round++) {
        launch(3);
        usleep(2000);
        CHECK(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
        CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL));
        CHECK(clFinish(queue));
    }
}

static void tiny_launches(void) {
    set_up(0);
    launch(20000);
    CHECK(clFinish(queue));
}

// Intel's driver, in simulation, writes what it sends to the device to this file.
static long bytes_sent(void) {
    struct stat file;
    return stat(getenv("AUBDumpCaptureFileName"), &file) == 0 ? file.st_size : -1;
}

static void never_flushed(void) {
    set_up(0);
    launch(1);
    long before = bytes_sent();
    usleep(150000);
    long after = bytes_sent();
    CHECK(clFinish(queue));
    printf("sent while asleep: %d; by the finish: %d\n", after > before, bytes_sent() > after);
}

static void maps_and_naps(void) {
    const size_t size = 1 << 20;
    set_up(0);
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
    for (int round = 0; round < 5; round++) {
        CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, shared, size, 0, NULL, NULL));
        CHECK(clEnqueueSVMUnmap(queue, shared, 0, NULL, NULL));
        usleep(20000);
        CHECK(clEnqueueMigrateMemObjects(queue, 1, &buffer, 0, 0, NULL, NULL));
        usleep(20000);
        CHECK(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
        usleep(20000);
    }
    CHECK(clFinish(queue));
}

static void held_back_unmap(void) {
    set_up(0);
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0);
    cl_event gate = clCreateUserEvent(context, NULL);
    CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, shared, 4096, 0, NULL, NULL));
    CHECK(clEnqueueSVMUnmap(queue, shared, 1, &gate, NULL));
    usleep(100000);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    usleep(100000);
    CHECK(clFinish(queue));
}

static void *open_gate_later(void *gate) {
    usleep(400000);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

static void held_back_launch(void) {
    set_up(0);
    cl_event gate = clCreateUserEvent(context, NULL);
    launch_on(queue, gate, NULL);
    pthread_t opener;
    CHECK(pthread_create(&opener, NULL, open_gate_later, gate));
    CHECK(clFinish(queue));
    CHECK(pthread_join(opener, NULL));
}

// Ten launches on a large buffer are pending at once. With AGAIN set, one more follows when they have finished.
static void large_backlog(void) {
    set_up(0);
    cl_mem large = clCreateBuffer(context, 0, 40 << 20, NULL, NULL);
    cl_event gate = clCreateUserEvent(context, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof large, &large));
    launch_on(queue, gate, NULL);
    launch(9);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
    launch(getenv("AGAIN") != NULL);
    CHECK(clFinish(queue));
}

// Each queue is released with its command still pending.
static void waiting_queues(void) {
    cl_event last[2000];
    set_up(0);
    cl_event gate = clCreateUserEvent(context, NULL);
    for (size_t i = 0; i < COUNT(last); i++) {
        cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);
        launch_on(own, gate, &last[i]);
        CHECK(clReleaseCommandQueue(own));
        CHECK(clRetainContext(context));
        CHECK(clReleaseContext(context));
    }
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clWaitForEvents(COUNT(last), last));
}

MAIN(CASE(double_buffering), CASE(barriers), CASE(tiny_launches), CASE(never_flushed), CASE(maps_and_naps), CASE(held_back_unmap),
     CASE(held_back_launch), CASE(large_backlog), CASE(waiting_queues))
