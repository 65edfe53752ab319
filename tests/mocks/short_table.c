// Plays a loader that gives the first layer a table of ten entries, mostly NULL, which ends at the
// edge of a page.
#include "../programs/common.h"
#include <dlfcn.h>
#include <sys/mman.h>

static cl_int answer(void) { return CL_SUCCESS; }

static void *new_queue(void) { return &queue; }

int main(void) {
    enum { LENGTH = 10, CREATE_QUEUE = 9, RETAIN_CONTEXT = 6 };
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void **below = (void **)(pages + 4096) - LENGTH, **hooks;
    cl_uint length;
    mprotect(pages + 4096, 4096, PROT_NONE);
    below[RETAIN_CONTEXT] = answer, below[CREATE_QUEUE] = new_queue;

    cl_int (*init)() = dlsym(dlopen(strtok(getenv("OPENCL_LAYERS"), ":"), RTLD_NOW), "clInitLayer");
    CHECK(init(LENGTH, below, &length, &hooks));
    CHECK(((cl_int(*)())hooks[RETAIN_CONTEXT])(pages));
    // The agent wants to ask about this queue's device, and finds no function to ask with.
    void *created = ((void *(*)())hooks[CREATE_QUEUE])(pages, pages, 0L, NULL);
    printf("%u entries, first %p, queue %s\n", length, hooks[0], created == &queue ? "passed on" : "lost");
    return 0;
}
