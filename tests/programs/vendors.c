// Vendors' extension functions, most of which only mocks/vendors.c offers.
#include "common.h"

// Few headers have these, so each is called by the types of its arguments.
#define CALL(returns, name, ...) ((returns(*)())find(#name))(__VA_ARGS__)
#define NO_EVENTS 0, NULL, NULL

static const char *PIXELS = "__kernel void subject(__global int *out, __read_only image2d_t a, __read_only image2d_t b) {\n"
                            "    int2 at = (int2)(get_global_id(0) % 8, get_global_id(0) / 8);\n"
                            "    out[get_global_id(0)] = read_imageui(a, at).x + 100 * read_imageui(b, at).y;\n"
                            "}\n";
static const char *WIDE = "__kernel void subject(__global int *out, ulong word) { out[get_global_id(0)] += word != 0; }";
static const cl_image_format FORMAT = {CL_RGBA, CL_UNSIGNED_INT8};
static const cl_image_desc SQUARE = {CL_MEM_OBJECT_IMAGE2D, 8, 8};
static const size_t BYTES = 256, ZERO = 0;
static const cl_bitfield NO_FLAGS = 0;

static void *find(const char *name) {
    void *address = clGetExtensionFunctionAddressForPlatform(platform, name);
    if (!address) exit(UNSUPPORTED);
    return address;
}

static void begin(const char *source) {
    static cl_int zeros[64];
    find_device();
    create_queue(0);
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, zeros, NULL);
    build(source, NULL);
    kernel = clCreateKernel(program, "subject", NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
}

static void set_word(cl_ulong word) { CHECK(clSetKernelArg(kernel, 1, sizeof word, &word)); }

// Leaves the output where the tests of replays look for it.
static void end(void) {
    cl_int out[64];
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, out, NO_EVENTS));
    FILE *file = fopen("expected-0.bin", "wb");
    if (!file || fwrite(out, 1, BYTES, file) != BYTES || fclose(file)) exit(1);
    printf("%d %d\n", out[0], out[63]);
    CHECK(clReleaseMemObject(buffer));
}

static cl_mem new_image(void) {
    cl_mem image = CALL(cl_mem, clCreateImageWithPropertiesINTEL, context, NULL, NO_FLAGS, &FORMAT, &SQUARE, NULL, &error);
    CHECK(error);
    return image;
}

static void images(void) {
    const size_t origin[3] = {0}, region[3] = {8, 8, 1};
    unsigned char pixels[256];
    unsigned id = 7;
    for (size_t i = 0; i < BYTES; i++) pixels[i] = i;
    begin(PIXELS);
    cl_mem both[] = {CALL(cl_mem, clCreateFromVA_APIMediaSurfaceINTEL, context, NO_FLAGS, &id, 0, NULL), new_image()};
    CHECK(CALL(cl_int, clEnqueueAcquireVA_APIMediaSurfacesINTEL, queue, 1, both, NO_EVENTS));
    for (int i = 0; i < 2; i++) {
        CHECK(clEnqueueWriteImage(queue, both[i], CL_TRUE, origin, region, 0, 0, pixels, NO_EVENTS));
        CHECK(clSetKernelArg(kernel, 1 + i, sizeof both[i], &both[i]));
    }
    launch(1);
    CHECK(CALL(cl_int, clEnqueueReleaseVA_APIMediaSurfacesINTEL, queue, 1, both, NO_EVENTS));
    end();
    CHECK(clReleaseMemObject(both[0]));
}

static void groups(void) {
    const size_t offset = 16, count = 6, local = 8;
    begin(WIDE);
    // The new queue may get the handle of one that was not profiled.
    CHECK(clReleaseCommandQueue(queue));
    queue = CALL(cl_command_queue, clCreatePerfCountersCommandQueueINTEL, context, device, (cl_bitfield)CL_QUEUE_PROFILING_ENABLE, 0, NULL);
    set_word(1);
    cl_event event;
    cl_ulong ended;
    CHECK(CALL(cl_int, clEnqueueNDCountKernelINTEL, queue, kernel, 1, &offset, &count, &local, 0, NULL, &event));
    end();
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof ended, &ended, NULL));
}

static void peers(void) {
    begin(WIDE);
    cl_mem image = new_image(), view = CALL(cl_mem, clCreateBufferFromImageAMD, context, image, NULL);
    CHECK(clReleaseMemObject(image));
    CHECK(CALL(cl_int, clEnqueueCopyBufferP2PAMD, queue, buffer, view, ZERO, ZERO, (size_t)100, 0, NULL, NULL));
    end();
}

static void updates(void) {
    const char *version = getenv("MUTABLE_DISPATCH"), *config = "config";
    const cl_uint type = 0;
    begin(WIDE);
    if (version && atoi(version) >= 2) CHECK(CALL(cl_int, clUpdateMutableCommandsKHR, NULL, 1, &type, &config));
    else CHECK(CALL(cl_int, clUpdateMutableCommandsKHR, NULL, config));
}

static void unified_svm(void) {
    begin(WIDE);
    void *data = CALL(void *, clSVMAllocWithPropertiesKHR, context, NULL, 0, (size_t)1000, NULL);
    // First hidden in a number, and then as a pointer.
    set_word((size_t)data + 8);
    launch(1);
    set_word(1);
    CHECK(clSetKernelArgSVMPointer(kernel, 0, data));
    launch(1);
    end();
    CHECK(CALL(cl_int, clSVMFreeWithPropertiesKHR, context, NULL, NO_FLAGS, data));
}

static void arm_svm(void) {
    cl_int pattern = 41, host[64];
    begin(WIDE);
    void *data = CALL(void *, clSVMAllocARM, context, NO_FLAGS, BYTES, 0), *spare = CALL(void *, clSVMAllocARM, context, NO_FLAGS, BYTES, 0);
    if (!data) exit(UNSUPPORTED);
    CHECK(CALL(cl_int, clEnqueueSVMMemFillARM, queue, data, &pattern, sizeof pattern, BYTES, NO_EVENTS));
    CHECK(CALL(cl_int, clSetKernelArgSVMPointerARM, kernel, 0, data));
    set_word(1);
    launch(1);
    CHECK(CALL(cl_int, clEnqueueSVMMemcpyARM, queue, CL_TRUE, host, data, BYTES, NO_EVENTS));
    CHECK(CALL(cl_int, clEnqueueSVMFreeARM, queue, 1, &data, NULL, NULL, NO_EVENTS));
    CALL(void, clSVMFreeARM, context, spare);
    printf("%d ", host[0]);
    end();
}

static void unknown(void) {
    begin(WIDE);
    cl_ulong one = 1;
    CHECK(CALL(cl_int, clSetKernelArgMOCK, kernel, 1, sizeof one, &one));
    launch(1);

    // Neither is a handle: one cannot be read, and the other leads to no dispatch table.
    set_word(1 << 20);
    launch(1);
    set_word((size_t)&one);
    launch(1);

    cl_mem unseen = CALL(cl_mem, clCreateBufferMOCK, context, NO_FLAGS, BYTES, NULL, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof unseen, &unseen));
    launch(1);
    end();
}

// Its sub-buffer keeps it alive, and gives its handle back.
static void regained(void) {
    begin(WIDE);
    cl_buffer_region region = {0, 128};
    cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    CHECK(clReleaseMemObject(buffer));
    CHECK(clGetMemObjectInfo(part, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof buffer, &buffer, NULL));
    CHECK(clRetainMemObject(buffer));
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    set_word(1);
    launch(1);
    end();
}

MAIN(CASE(images), CASE(groups), CASE(peers), CASE(updates), CASE(unified_svm), CASE(arm_svm), CASE(unknown), CASE(regained))
