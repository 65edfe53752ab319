// diff STEPS LAUNCHES: runs three kernels in turn. The time of `iterate` is in proportion to STEPS.
#include "../tests/programs/common.h"

static const char *KERNELS =
    "__kernel void iterate(__global int *data, int seed) {\n"
    "    int x = data[get_global_id(0)] + seed;\n"
    "    for (int i = 0; i < %d; i++) x = x * x + i;\n"
    "    data[get_global_id(0)] = x;\n"
    "}\n"
    "__kernel void stream(__global int *data, int step) { data[get_global_id(0)] += step; }\n"
    "__kernel void touch(__global int *data, int value) { data[get_global_id(0)] = value; }\n";

int main(int count, char **words) {
    if (count < 3) return 64;
    const char *names[] = {"iterate", "stream", "touch"};
    const size_t items[] = {1 << 10, 1 << 21, 64};
    const cl_int zero = 0;
    cl_kernel kernels[COUNT(names)];
    char source[1024];
    snprintf(source, sizeof source, KERNELS, atoi(words[1]));
    find_device();
    create_queue(0);
    build(source, "");
    buffer = clCreateBuffer(context, 0, items[1] * sizeof zero, NULL, NULL);
    CHECK(clEnqueueFillBuffer(queue, buffer, &zero, sizeof zero, 0, items[1] * sizeof zero, 0, NULL, NULL));
    for (size_t i = 0; i < COUNT(names); i++) {
        create_kernel(names[i], 1);
        kernels[i] = kernel;
    }
    for (int left = atoi(words[2]); left > 0; left--) {
        for (size_t i = 0; i < COUNT(names); i++)
            CHECK(clEnqueueNDRangeKernel(queue, kernels[i], 1, NULL, &items[i], NULL, 0, NULL, NULL));
        read_first();
    }
    return 0;
}
