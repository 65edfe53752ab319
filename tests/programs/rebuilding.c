// rebuilding STEPS: steps of 15 short launches, and one of a kernel that has work to do in every fourth step.
#include "common.h"

int main(int count, char **words) {
    if (count != 2) return 64;
    set_up(0);
    cl_kernel usual = kernel;
    create_kernel("spin", 0);
    cl_kernel varying = kernel;
    kernel = usual;
    for (int step = 0; step < atoi(words[1]); step++) {
        // With less work, a short launch that is preempted can seem to vary more.
        const cl_int rounds = step % 4 == 0 ? 1200000 : 0;
        cl_event event = NULL;
        launch(15);
        CHECK(clSetKernelArg(varying, 1, sizeof rounds, &rounds));
        CHECK(clEnqueueNDRangeKernel(queue, varying, 1, NULL, &(size_t){1}, NULL, 0, NULL, &event));
        CHECK(clWaitForEvents(1, &event));
        CHECK(clReleaseEvent(event));
    }
    printf("%d\n", read_first());
    return 0;
}
