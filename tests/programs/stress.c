// Ends badly, at a moment that MICROSECONDS in the environment gives.
#include "common.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

enum { THREADS = 8 };

// In the file "tallies", which outlives the process: what each thread has seen return.
static volatile struct tally {
    uint64_t thread, arguments, finished_launches;
} *tallies;
static pthread_barrier_t ready;

static void *work(void *own) {
    volatile struct tally *tally = own;
    cl_command_queue own_queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_kernel own_kernel = clCreateKernel(program, "add", NULL);
    cl_mem own_buffer = clCreateBuffer(context, 0, ITEMS * sizeof(cl_int), NULL, NULL);
    CHECK(clSetKernelArg(own_kernel, 0, sizeof own_buffer, &own_buffer));
    tally->thread = gettid();
    pthread_barrier_wait(&ready);
    // Each sets enough arguments between launches to fill its part of the log often.
    for (cl_int step = 0, launches = 0;; step++) {
        CHECK(clSetKernelArg(own_kernel, 1, sizeof step, &step));
        tally->arguments = step + 1;
        if (step % 200 == 0) {
            CHECK(clEnqueueNDRangeKernel(own_queue, own_kernel, 1, NULL, &ITEMS, NULL, 0, NULL, NULL));
            launches++;
        }
        if (step % 2000 == 1999) {
            CHECK(clFinish(own_queue));
            tally->finished_launches = launches;
        }
    }
    return NULL;
}

static void warm_up(void) {
    set_up(0);
    launch(1);
    CHECK(clFinish(queue));
}

static void nap(void) {
    const char *microseconds = getenv("MICROSECONDS");
    usleep(microseconds ? atoi(microseconds) : 0);
}

static void killed(void) {
    const size_t size = THREADS * sizeof *tallies;
    int file = open("tallies", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(ftruncate(file, size));
    tallies = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    warm_up();
    pthread_barrier_init(&ready, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&(pthread_t){0}, NULL, work, (void *)&tallies[i]));
    pthread_barrier_wait(&ready);
    nap();
    raise(SIGKILL);
}

static void exits_in_flight(void) {
    warm_up();
    create_kernel("spin", 200);
    launch(500);
    CHECK(clFlush(queue));
    nap();
}

static void *call_once(void *unused) {
    CHECK(clFlush(queue));
    return unused;
}

static long threads_wanted(void) {
    const char *wanted = getenv("THREADS_WANTED");
    return wanted ? atol(wanted) : 0;
}

// As many as THREADS_WANTED says, a few at a time.
static void brief_threads(void) {
    pthread_t threads[THREADS];
    set_up(0);
    for (long left = threads_wanted(); left > 0; left -= THREADS) {
        for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, call_once, NULL));
        for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL));
    }
}

static void *call_much(void *unused) {
    cl_kernel own = clCreateKernel(program, "add", NULL);
    for (cl_int step = 0; step < 15000; step++) CHECK(clSetKernelArg(own, 1, sizeof step, &step));
    return unused;
}

// As many as THREADS_WANTED says, up to 64, all at once. Each fills a chunk.
static void busy_threads(void) {
    pthread_t threads[64];
    warm_up();
    for (long i = 0; i < threads_wanted(); i++) CHECK(pthread_create(&threads[i], NULL, call_much, NULL));
    for (long i = 0; i < threads_wanted(); i++) CHECK(pthread_join(threads[i], NULL));
}

// Has the agent read what it should not, to show that Valgrind would notice.
static void passes_freed_memory(void) {
    set_up(0);
    void *volatile freed = malloc(sizeof(cl_int));
    free(freed);
    // cppcheck-suppress deallocuse
    CHECK(clSetKernelArg(kernel, 1, sizeof(cl_int), freed));
}

MAIN(CASE(killed), CASE(passes_freed_memory), CASE(exits_in_flight), CASE(brief_threads), CASE(busy_threads))
