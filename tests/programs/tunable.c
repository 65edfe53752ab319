// tunable FILE OPTIONS GLOBAL LOCAL [GLOBAL LOCAL ...]
// Launches k(out, in, width) of FILE twice at each size, such as 256x64, on the same data. A local size of 0 is the driver's
// choice. It prints the sum of the output.
#include "common.h"

#define FLOATS (1 << 16)

int main(int count, char **words) {
    static char source[1 << 16];
    static float data[FLOATS];
    FILE *file = count > 4 ? fopen(words[1], "rb") : NULL;
    if (!file) return 64;
    fread(source, 1, sizeof source - 1, file);
    fclose(file);
    find_device();
    create_queue(0);
    build(source, words[2]);
    kernel = clCreateKernel(program, "k", &error);
    CHECK(error);
    cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, &error);
    for (int i = 0; i < FLOATS; i++) data[i] = 1 + i % 251;
    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, &error);
    CHECK(clSetKernelArg(kernel, 0, sizeof out, &out) | clSetKernelArg(kernel, 1, sizeof in, &in));
    for (int at = 3; at + 1 < count; at += 2) {
        size_t global[2] = {1, 1}, local[2] = {1, 1};
        const cl_uint dimensions = sscanf(words[at], "%zux%zu", global, global + 1);
        sscanf(words[at + 1], "%zux%zu", local, local + 1);
        const cl_int width = global[0];
        CHECK(clSetKernelArg(kernel, 2, sizeof width, &width));
        for (int i = 0; i < 2; i++) {
            CHECK(clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, local[0] ? local : NULL, 0, NULL, NULL));
            CHECK(clFinish(queue));
        }
    }
    CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    double sum = 0;
    for (int i = 0; i < FLOATS; i++) sum += data[i];
    printf("%.1f\n", sum);
}
