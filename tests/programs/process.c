// Forks, threads, signals, descriptors and exits.
#include "common.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void print_end_of(pid_t child) {
    int status;
    waitpid(child, &status, 0);
    printf("child: %d\n", status);
}

static void fork_first(void) {
    for (int launches = 1; launches <= 2; launches++) {
        fflush(stdout);
        pid_t child = fork();
        if (child == 0) {
            set_up(0);
            launch(launches);
            exit(read_first());
        }
        print_end_of(child);
    }
}

static void fork_after_use(void) {
    set_up(0);
    launch(5);
    CHECK(clFinish(queue));
    cl_event gate = clCreateUserEvent(context, NULL);
    launch_on(queue, gate, NULL);
    pid_t child = fork();
    if (child == 0) {
        // Not every driver's exit handlers survive a fork.
        signal(SIGALRM, SIG_DFL);
        alarm(3);
        exit(0);
    }
    print_end_of(child);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    printf("%d\n", read_first());
}

static void print_signals(void) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        putchar(action.sa_handler == SIG_DFL ? '.' : action.sa_handler == SIG_IGN ? 'i' : 'h');
        putchar(sigismember(&blocked, number) == 1 ? 'b' : ' ');
    }
    putchar('\n');
}

static void dispositions(void) {
    print_signals();
    find_device();
    print_signals();
    create_queue(0);
    prepare();
    launch(1);
    CHECK(clFinish(queue));
    print_signals();
}

// A signal that the program blocks, in order to wait for it, must not land on a thread of ours.
static void awaited_signal(void) {
    sigset_t set;
    int received;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN + 5);
    sigprocmask(SIG_BLOCK, &set, NULL);
    set_up(0);
    launch(1);
    CHECK(clFinish(queue));
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    // By now clscope's thread has ended, and this launch starts another.
    sleep(1);
    launch(1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGRTMIN + 5);
    usleep(50000);
    sigwait(&set, &received);
    printf("%d\n", read_first());
}

// Enough calls to fill several chunks, each of which goes to the log by system calls.
static void errno_and_descriptors(void) {
    cl_int step = 1;
    set_up(0);
    for (int i = 0; i < 100000; i++) {
        errno = EDOM;
        clSetKernelArg(kernel, 1, sizeof step, &step);
        if (errno != EDOM) exit(1);
    }
    printf("next descriptor: %d\n", open("/dev/null", O_RDONLY));
}

static void *call_often(void *unused) {
    cl_uint units;
    for (int i = 0; i < 5000; i++) CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    return NULL;
}

// No descriptor is left while a new thread fills several chunks.
static void short_of_descriptors(void) {
    pthread_t thread;
    int first, last;
    set_up(0);
    launch(1);
    CHECK(clFinish(queue));
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128});
    for (int next = first = last = open("/dev/null", O_RDONLY); next >= 0; next = open("/dev/null", O_RDONLY)) last = next;
    for (int round = 0; round < 10; round++) {
        pthread_create(&thread, NULL, call_often, NULL);
        pthread_join(thread, NULL);
        call_often(NULL);
    }
    printf("still open: %d\n", fcntl(0, F_GETFD) >= 0 && close(first) == 0 && close(last) == 0);
    call_often(NULL);
}

static void *launch_often(void *unused) {
    cl_int step = 0;
    cl_kernel own = clCreateKernel(program, "add", NULL);
    cl_mem data = clCreateBuffer(context, 0, 1024, NULL, NULL);
    CHECK(clSetKernelArg(own, 0, sizeof data, &data));
    CHECK(clSetKernelArg(own, 1, sizeof step, &step));
    for (int i = 1; i <= 500; i++) {
        cl_event event;
        CHECK(clEnqueueNDRangeKernel(queue, own, 1, NULL, &ITEMS, NULL, 0, NULL, &event));
        if (i % 10 == 0) CHECK(i % 20 ? clFinish(queue) : clWaitForEvents(1, &event));
        CHECK(clReleaseEvent(event));
    }
    return NULL;
}

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[8];
    for (size_t i = 0; i < COUNT(threads); i++) pthread_create(&threads[i], NULL, work, NULL);
    for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
}

static void calling_threads(void) {
    find_device();
    in_threads(call_often);
}

static void launching_threads(void) {
    set_up(0);
    in_threads(launch_often);
    _exit(0);
}

static void *call_once(void *unused) {
    CHECK(clFlush(queue));
    return NULL;
}

static void short_threads(void) {
    find_device();
    create_queue(0);
    for (int round = 0; round < 250; round++) in_threads(call_once);
}

static void launch_late(void) {
    launch(2);
    printf("%d\n", read_first());
}

static void exit_handler(void) {
    set_up(0);
    // Registered before clscope's, so it runs after that.
    atexit(launch_late);
    launch(1);
    CHECK(clFinish(queue));
}

static void *work_and_sleep(void *interruptions) {
    const struct timespec moment = {0, 10000};
    for (int round = 0; round < 2000; round++) {
        for (volatile int i = 0; i < 50000; i++) continue;
        *(int *)interruptions += nanosleep(&moment, NULL) != 0;
    }
    return NULL;
}

// No timer may be left on the program's own threads, whether or not they have called OpenCL.
static void own_threads(void) {
    int interruptions[2] = {0};
    pthread_t other;
    sigset_t blocked;
    set_up(0);
    launch(100);
    CHECK(clFinish(queue));
    pthread_create(&other, NULL, work_and_sleep, &interruptions[0]);
    work_and_sleep(&interruptions[1]);
    pthread_join(other, NULL);
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("%d and %d interruptions, mask empty: %d\n", interruptions[0], interruptions[1], sigisemptyset(&blocked));
}

static void ignore(int number) {}

static void takes_every_signal(void) {
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++) signal(number, ignore);
    set_up(0);
    launch(1);
    printf("%d, handler kept: %d\n", read_first(), signal(60, ignore) == ignore);
}

static void children_keep_lists(void) {
    set_up(0);
    if (system("\"$CHILD\" 2") != 0) exit(1);
}

MAIN(CASE(fork_first), CASE(fork_after_use), CASE(dispositions), CASE(awaited_signal), CASE(errno_and_descriptors),
     CASE(calling_threads), CASE(launching_threads), CASE(short_threads), CASE(exit_handler), CASE(own_threads),
     CASE(takes_every_signal), CASE(children_keep_lists), CASE(short_of_descriptors))
