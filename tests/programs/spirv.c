// spirv FILE OPTIONS MILLISECONDS [FACTOR...]: builds a SPIR-V module, and runs its kernel (float *out, int rounds) for
// that long, and at least once. For each FACTOR it is built with that as its constant 7, and its output is saved as
// expected-FACTOR.bin. The kernel is named as SYCL would name it after a class `subject`.
#include "common.h"

enum { FLOATS = 4096 };

static void run(const void *module, size_t size, const char *options, long milliseconds, const char *factor) {
    static float data[FLOATS];
    const size_t items = FLOATS;
    program = clCreateProgramWithIL(context, module, size, &error);
    CHECK(error);
    if (factor) CHECK(clSetProgramSpecializationConstant(program, 7, sizeof(cl_int), &(cl_int){atoi(factor)}));
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, &error);
    create_kernel("_ZTS7subject", 2000);
    cl_ulong kernel_ns = 0, start, end;
    do {
        cl_event event;
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
        CHECK(clWaitForEvents(1, &event));
        CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
        CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        CHECK(clReleaseEvent(event));
        kernel_ns += end - start;
    } while (kernel_ns < milliseconds * 1000000UL);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    printf("%g\n", data[1]);
    if (!factor) return;
    char name[64];
    snprintf(name, sizeof name, "expected-%s.bin", factor);
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(data, sizeof data, 1, file) != 1 || fclose(file)) exit(1);
}

int main(int count, char **words) {
    static char module[1 << 20];
    FILE *file = count > 3 ? fopen(words[1], "rb") : NULL;
    if (!file) return 64;
    size_t size = fread(module, 1, sizeof module, file);
    fclose(file);
    find_device();
    create_queue(CL_QUEUE_PROFILING_ENABLE);
    if (count == 4) run(module, size, words[2], atol(words[3]), NULL);
    for (int i = 4; i < count; i++) run(module, size, words[2], atol(words[3]), words[i]);
    return 0;
}
