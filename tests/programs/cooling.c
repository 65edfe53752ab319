// cooling HOT STEPS: steps of one launch, whose kernel has work to do only in the first HOT.
#include "common.h"

int main(int count, char **words) {
    if (count != 3) return 64;
    set_up(0);
    create_kernel("spin", 0);
    for (int step = 0; step < atoi(words[2]); step++) {
        const cl_int rounds = step < atoi(words[1]) ? 2500000 : 0;
        CHECK(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
        CHECK(clFinish(queue));
    }
    return 0;
}
