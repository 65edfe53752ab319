// Enqueues 60 launches and then a fill, while the queue is still held up by its start-up.
#include "common.h"

int main(void) {
    set_up(0);
    const cl_event started = clCreateUserEvent(context, NULL);
    const cl_int zero = 0;
    CHECK(clEnqueueMarkerWithWaitList(queue, 1, &started, NULL));
    launch(60);
    CHECK(clEnqueueFillBuffer(queue, buffer, &zero, sizeof zero, 0, sizeof zero, 0, NULL, NULL));
    usleep(300000);
    CHECK(clSetUserEventStatus(started, CL_COMPLETE));
    CHECK(clFinish(queue));
    return 0;
}
