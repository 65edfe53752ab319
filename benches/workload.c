// workload CASE COUNT: does one thing COUNT times, and prints one figure for it.
#include "../tests/programs/common.h"
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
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

static uint64_t ticks(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return now(CLOCK_MONOTONIC);
#endif
}

// CPU nanoseconds for the least that recording a call can take: two timestamps and 20 bytes, in a mapped chunk that is
// appended to a file whenever it is full.
static double call_floor(long count) {
    enum { CHUNK = 256 << 10 };
    const int log = fileno(tmpfile()), mapped = fileno(tmpfile());
    CHECK(ftruncate(mapped, CHUNK));
    volatile struct __attribute__((packed)) {
        uint64_t start, end;
        uint32_t value;
    } *records = mmap(NULL, CHUNK, PROT_READ | PROT_WRITE, MAP_SHARED, mapped, 0);
    double start = now(CLOCK_PROCESS_CPUTIME_ID);
    for (size_t i = 0, used = 0; i < (size_t)count; i++) {
        records[used].start = ticks();
        records[used].value = i;
        records[used].end = ticks();
        if (++used < CHUNK / sizeof *records) continue;
        CHECK(write(log, (void *)records, CHUNK) != CHUNK);
        used = 0;
    }
    return (now(CLOCK_PROCESS_CPUTIME_ID) - start) / count;
}

// Wall nanoseconds for each of a thread's `count` steps, while there is a thread on every core, up to 16.
static double on_every_core(void *(*work)(void *), long count) {
    pthread_t threads[16];
    const long cores = sysconf(_SC_NPROCESSORS_ONLN), used = cores < 16 ? cores : 16;
    double start = now(CLOCK_MONOTONIC);
    for (long i = 0; i < used; i++) CHECK(pthread_create(&threads[i], NULL, work, &count));
    for (long i = 0; i < used; i++) CHECK(pthread_join(threads[i], NULL));
    return (now(CLOCK_MONOTONIC) - start) / count;
}

static void *call_on_own_kernel(void *count) {
    cl_kernel own = clCreateKernel(program, "add", NULL);
    for (cl_int i = 0; i < *(long *)count; i++) clSetKernelArg(own, 1, sizeof i, &i);
    return NULL;
}

static double parallel_calls(long count) { return on_every_core(call_on_own_kernel, count); }

static void *floor_in_own_files(void *count) {
    call_floor(*(long *)count);
    return NULL;
}

// Threads that share nothing still slow each other, through cores and the file system.
static double parallel_floor(long count) { return on_every_core(floor_in_own_files, count); }

// Wall nanoseconds for each launch, if the program asks for the event of one in `every`, and reads it itself.
static double timing_itself(long count, long every) {
    static cl_event events[1000];
    cl_ulong time;
    double start = now(CLOCK_MONOTONIC);
    for (long done = 0; done < count;) {
        size_t asked = 0;
        for (size_t i = 0; i < COUNT(events); i++) launch_on(queue, NULL, done++ % every ? NULL : &events[asked++]);
        CHECK(clFinish(queue));
        for (size_t i = 0; i < asked; i++) {
            for (cl_uint name = CL_PROFILING_COMMAND_QUEUED; name <= CL_PROFILING_COMMAND_END; name++)
                CHECK(clGetEventProfilingInfo(events[i], name, sizeof time, &time, NULL));
            CHECK(clReleaseEvent(events[i]));
        }
    }
    return (now(CLOCK_MONOTONIC) - start) / count;
}

static double launch_floor(long count) { return timing_itself(count, 1); }

static double sparse_floor(long count) { return timing_itself(count, 32); }

// CPU nanoseconds for each clFinish on an idle queue, while `count` commands are pending on another.
static double idle_finish(long count) {
    enum { FINISHES = 500000 };
    cl_command_queue idle = clCreateCommandQueue(context, device, 0, NULL);
    cl_event gate = clCreateUserEvent(context, NULL);
    for (long i = 0; i < count; i++) launch_on(queue, i == 0 ? gate : NULL, NULL);
    double start = now(CLOCK_THREAD_CPUTIME_ID);
    for (long i = 0; i < FINISHES; i++) CHECK(clFinish(idle));
    double each = (now(CLOCK_THREAD_CPUTIME_ID) - start) / FINISHES;
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
    return each;
}

// Wall nanoseconds for each launch.
static double launches(long count) {
    double start = now(CLOCK_MONOTONIC);
    launch_in_thousands(count);
    return (now(CLOCK_MONOTONIC) - start) / count;
}

// Microseconds on the device for each dispatch of a kernel that keeps every core busy.
static double kernels(long count) {
    const size_t items = 4096;
    cl_ulong total = 0, start, end;
    buffer = clCreateBuffer(context, 0, items * sizeof(cl_int), NULL, NULL);
    build("__kernel void busy(__global int *out, int rounds) {\n"
          "    int x = get_global_id(0);\n"
          "    for (int i = 0; i < rounds; i++) x = x * x + i;\n"
          "    out[get_global_id(0)] = x;\n"
          "}\n", NULL);
    create_kernel("busy", 4000);
    for (long done = -1; done < count; done++) {
        cl_event event;
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
        CHECK(clWaitForEvents(1, &event));
        CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
        CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        total += done < 0 ? 0 : end - start;
    }
    return total / 1e3 / count;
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
    const struct {
        const char *name;
        double (*run)(long);
    } cases[] = {CASE(calls),        CASE(call_floor),  CASE(parallel_calls), CASE(parallel_floor), CASE(launches),
                 CASE(launch_floor), CASE(sparse_floor), CASE(idle_finish),   CASE(kernels),        CASE(growth),
                 CASE(pending)};
    set_up(IS(words[1], "pending") || IS(words[1], "kernels") || strstr(words[1], "_floor") ? CL_QUEUE_PROFILING_ENABLE : 0);
    launch_in_thousands(1000);
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    for (size_t i = 0; i < COUNT(cases); i++)
        if (IS(words[1], cases[i].name)) printf("%f %s\n", cases[i].run(atol(words[2])), name);
    return 0;
}
