// distinct KIND COUNT: makes COUNT objects of one kind, keeps them all alive, and launches a kernel with each.
#include "../include/clscope.h"
#include "../tests/programs/common.h"
#include <pthread.h>

static char name[32];

static void queues(void) { queue = clCreateCommandQueue(context, device, 0, NULL); }
static void kernels(void) { kernel = clCreateKernel(program, name, NULL); }
static void events(void) { launch_on(queue, NULL, &(cl_event){0}); }
static void ranges(void) { clscope_range_end(), clscope_range_begin(name); }

static void buffers(void) {
    cl_mem made = clCreateBuffer(context, 0, 64 + atol(name + 1), NULL, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof made, &made));
}

static void contexts(void) {
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    buffers();
}

static void builds(void) {
    char options[64];
    snprintf(options, sizeof options, "-D%s", name);
    build(SOURCE, options);
    kernel = clCreateKernel(program, "add", NULL);
}

static void sub_buffers(void) {
    cl_mem made = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 4}, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof made, &made));
}

static void samplers(void) {
    cl_sampler made = clCreateSampler(context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL);
    CHECK(clSetKernelArg(kernel, 1, sizeof made, &made));
}

static void svm(void) { CHECK(clSetKernelArgSVMPointer(kernel, 0, clSVMAlloc(context, 0, 64, 0))); }

static void *launch_once(void *unused) {
    launch(1);
    return NULL;
}

// Threads come one after another, since a system allows too few at once.
static void threads(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, launch_once, NULL));
    CHECK(pthread_join(thread, NULL));
}

int main(int count, char **words) {
    const struct {
        const char *name;
        void (*make)(void);
    } kinds[] = {CASE(queues), CASE(kernels), CASE(events),      CASE(ranges),   CASE(buffers), CASE(contexts),
                 CASE(builds), CASE(svm),     CASE(sub_buffers), CASE(samplers), CASE(threads)};
    if (count != 3) return 64;
    set_up(0);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        for (long made = 0; IS(words[1], kinds[i].name) && made < atol(words[2]); made++) {
            snprintf(name, sizeof name, "k%ld", made);
            kinds[i].make();
            launch(1);
            if (made % 100 == 0) CHECK(clFinish(queue));
        }
    }
    CHECK(clFinish(queue));
    return 0;
}
