// lines FILE KERNEL ITEMS N1 N2 ROUNDS [OPTIONS]: runs a kernel (float *out, int *next, int n1, int n2),
// and releases everything. A line "//--" in the file starts a new string; with LINK set, a new program.
// LOCAL sets the work-group size.
#include "common.h"

static char text[1 << 16];

static void compile_and_link(cl_uint count, const char **strings, const size_t *lengths, const char *options) {
    cl_program parts[8];
    for (cl_uint i = 0; i < count; i++) {
        parts[i] = clCreateProgramWithSource(context, 1, &strings[i], &lengths[i], NULL);
        CHECK(clCompileProgram(parts[i], 0, NULL, options, 0, NULL, NULL, NULL, NULL));
    }
    program = clLinkProgram(context, 0, NULL, NULL, count, parts, NULL, NULL, &error);
    CHECK(error);
}

static void load(const char *path, const char *options) {
    const char *strings[8];
    size_t lengths[8];
    cl_uint count = 0;
    FILE *file = fopen(path, "rb");
    if (!file || !fread(text, 1, sizeof text - 1, file)) exit(64);
    fclose(file);
    for (const char *start = text, *next; start; start = next, count++) {
        next = strstr(start + 1, "//--");
        strings[count] = start, lengths[count] = next ? (size_t)(next - start) : strlen(start);
    }
    if (getenv("LINK")) return compile_and_link(count, strings, lengths, options);
    program = clCreateProgramWithSource(context, count, strings, lengths, NULL);
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
}

int main(int count, char **words) {
    if (count < 7) return 64;
    const char *group = getenv("LOCAL");
    size_t items = atol(words[3]), local = group ? atol(group) : 0;
    cl_int trips[] = {atoi(words[4]), atoi(words[5])}, *zeros = calloc(items, sizeof *zeros);
    cl_ulong kernel_ns = 0, start, end;
    float result;
    find_device();
    create_queue(CL_QUEUE_PROFILING_ENABLE);
    load(words[1], words[7]);
    kernel = clCreateKernel(program, words[2], &error);
    CHECK(error);
    cl_mem buffers[2];
    for (int i = 0; i < 2; i++) {
        buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, items * sizeof *zeros, zeros, NULL);
        CHECK(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
        CHECK(clSetKernelArg(kernel, 2 + i, sizeof(cl_int), &trips[i]));
    }
    free(zeros);

    // A negative number of rounds is a time in milliseconds, so that a fast machine gives as many samples.
    for (long rounds = atol(words[6]), done = 0; rounds > 0 ? done < rounds : kernel_ns < -rounds * 1000000UL; done++) {
        cl_event event;
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, local ? &local : NULL, 0, NULL, &event));
        CHECK(clWaitForEvents(1, &event));
        CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
        CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        CHECK(clReleaseEvent(event));
        kernel_ns += end - start;
    }
    CHECK(clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
    printf("%g\n", result);
    clReleaseKernel(kernel), clReleaseProgram(program), clReleaseMemObject(buffers[0]), clReleaseMemObject(buffers[1]);
    clReleaseCommandQueue(queue), clReleaseContext(context);
    return 0;
}
