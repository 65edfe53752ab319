// joining STEPS: two queues take turns, joined by markers and barriers. Every 50th marker and copy is refused.
#include "common.h"

int main(int count, char **words) {
    if (count != 2) return 64;
    const int steps = atoi(words[1]);
    set_up(0);
    const cl_command_queue queues[] = {queue, clCreateCommandQueue(context, device, 0, NULL)};
    const cl_mem copy = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(cl_int), NULL, NULL);
    for (int step = 0; step < steps; step++) {
        const cl_command_queue own = queues[step % 2], other = queues[1 - step % 2];
        cl_event marker = (cl_event)buffer;
        launch_on(own, NULL, NULL);
        CHECK(clEnqueueCopyBuffer(own, buffer, copy, 0, 0, sizeof(cl_int), 0, NULL, NULL));
        if (step % 50 == 0 && clEnqueueCopyBuffer(own, buffer, copy, 0, 1, sizeof(cl_int), 0, NULL, NULL) == CL_SUCCESS) return 2;
        if (step % 50 == 0 && clEnqueueMarkerWithWaitList(own, 1, NULL, &marker) == CL_SUCCESS) return 3;
        CHECK(clEnqueueMarkerWithWaitList(own, 0, NULL, &marker));
        CHECK(clFlush(own));
        CHECK(clEnqueueBarrierWithWaitList(other, 1, &marker, NULL));
        CHECK(clReleaseEvent(marker));
        if (step % 10 == 9) CHECK(clFinish(other));
    }
    printf("%d\n", read_first());
    return 0;
}
