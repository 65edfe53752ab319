// stepping STEPS READS NAP_MICROSECONDS: a start-up, and then steps of two launches, some reads and a nap.
#include "common.h"

int main(int count, char **words) {
    if (count != 4) return 64;
    set_up(0);
    const cl_kernel add = kernel;
    create_kernel("spin", 100);
    const cl_kernel spin = kernel;
    const cl_int zero = 0;
    CHECK(clEnqueueFillBuffer(queue, buffer, &zero, sizeof zero, 0, ITEMS * sizeof zero, 0, NULL, NULL));
    CHECK(clFinish(queue));
    long total = 0;
    for (int step = 0; step < atoi(words[1]); step++) {
        kernel = add;
        launch(1);
        kernel = spin;
        launch(1);
        for (int read = 0; read < atoi(words[2]); read++) total += read_first();
        if (atoi(words[3]) > 0) usleep(atoi(words[3]));
    }
    printf("%ld\n", total);
    return 0;
}
