// shrinking STEPS: enqueues them all before any has run. Each has less to do than the last, at the same size.
#include "common.h"

int main(int count, char **words) {
    if (count != 2) return 64;
    set_up(0);
    create_kernel("spin", 0);
    const cl_event started = clCreateUserEvent(context, NULL);
    CHECK(clEnqueueMarkerWithWaitList(queue, 1, &started, NULL));
    for (int left = atoi(words[1]); left > 0; left--) {
        const cl_int rounds = 1000 * left;
        CHECK(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
        launch(1);
    }
    CHECK(clSetUserEventStatus(started, CL_COMPLETE));
    CHECK(clFinish(queue));
    return 0;
}
