// eventless STEPS: a loop in which few launches have an event. Prints the lines of those without one, and with one.
#include "common.h"

int main(int count, char **words) {
    if (count != 2) return 64;
    const int steps = atoi(words[1]);
    int lines[2] = {0};
    set_up(0);
    cl_kernel usual = kernel;
    create_kernel("spin", 1);
    cl_kernel late = kernel;
    kernel = usual;
    for (int step = 0; step < steps; step++) {
        cl_event event;
        for (int i = 0; i < 7; i++) launch(1), lines[0] = __LINE__;
        launch_on(queue, NULL, &event), lines[1] = __LINE__;
        CHECK(clWaitForEvents(1, &event));
        CHECK(clReleaseEvent(event));
        if (step == steps / 2) CHECK(clEnqueueNDRangeKernel(queue, late, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
        if (step % 50 == 0 && clEnqueueNDRangeKernel(queue, kernel, 0, NULL, &ITEMS, NULL, 0, NULL, NULL) == CL_SUCCESS) return 2;
    }
    printf("[%d, %d, %d]\n", lines[0], lines[1], read_first());
    return 0;
}
