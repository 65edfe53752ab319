// workload CASE COUNT: does one thing COUNT times, and prints one figure for it.
#include "../tests/programs/common.h"
#include <malloc.h>
#include <time.h>

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void launch_in_thousands(long count) {
    for (long done = 0; done < count; done += 1000) {
        launch(1000);
        CHECK(clFinish(queue));
    }
}

static double heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

// CPU nanoseconds for each cheap call.
static double calls(long count) {
    double start = now(CLOCK_PROCESS_CPUTIME_ID);
    for (cl_int i = 0; i < count; i++) clSetKernelArg(kernel, 1, sizeof i, &i);
    return (now(CLOCK_PROCESS_CPUTIME_ID) - start) / count;
}

// Wall nanoseconds for each launch.
static double launches(long count) {
    double start = now(CLOCK_MONOTONIC);
    launch_in_thousands(count);
    return (now(CLOCK_MONOTONIC) - start) / count;
}

// Kilobytes that the process grows by, after the first tenth of its launches.
static double growth(long count) {
    launch_in_thousands(count / 10);
    long early = resident_kilobytes();
    launch_in_thousands(count - count / 10);
    return resident_kilobytes() - early;
}

// Heap bytes for each command that cannot start yet. It asks for events itself, so that the
// driver's share is the same with and without a profiler.
static double pending(long count) {
    cl_event gate = clCreateUserEvent(context, NULL), event;
    launch_on(queue, gate, NULL);
    // The driver frees the warm-up's commands on its own threads.
    sleep(1);
    double before = heap_bytes();
    for (long i = 0; i < count; i++) launch_on(queue, NULL, &event);
    double each = (heap_bytes() - before) / count;
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
    return each;
}

int main(int count, char **words) {
    char name[256];
    if (count != 3) return 64;
    set_up(IS(words[1], "pending") ? CL_QUEUE_PROFILING_ENABLE : 0);
    launch_in_thousands(1000);
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    double (*run)(long) = IS(words[1], "calls") ? calls : IS(words[1], "launches") ? launches : IS(words[1], "growth") ? growth : pending;
    printf("%f %s\n", run(atol(words[2])), name);
    return 0;
}
