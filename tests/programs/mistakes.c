// What programs get wrong.
#include "common.h"
#include <sys/mman.h>

static void null_source(void) {
    const char *none = NULL;
    set_up(0);
    clCreateProgramWithSource(context, 1, &none, NULL, &error);
    printf("%d ", error);
    clCreateProgramWithSource(context, 1, NULL, NULL, &error);
    printf("%d\n", error);
}

static void null_region(void) {
    set_up(0);
    clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, NULL, &error);
    printf("%d\n", error);
}

static void null_extension_name(void) {
    find_device();
    signal(SIGSEGV, SIG_DFL);
    printf("%p\n", clGetExtensionFunctionAddressForPlatform(platform, NULL));
}

static void null_outputs(void) {
    cl_event untouched = (cl_event)0x1234;
    set_up(0);
    printf("marker %d\n", clEnqueueMarker(queue, NULL));
    printf("devices %d\n", clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, NULL));
    printf("map %p\n", clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 1 << 20, 0, NULL, NULL, NULL));
    printf("launch %d", clEnqueueNDRangeKernel(queue, kernel, 9, NULL, &ITEMS, NULL, 0, NULL, &untouched));
    printf(", event %p\n", (void *)untouched);
}

// The driver refuses the size, and never reads as far as the page that is not there.
static void size_past_the_page(void) {
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4096, PROT_NONE);
    set_up(0);
    printf("%d\n", clSetKernelArg(kernel, 7, 2000, pages + 4092));
}

static void unset_argument(void) {
    set_up(0);
    kernel = clCreateKernel(program, "add", NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    launch(1);
}

static void uneven_groups(void) {
    const size_t global[] = {8, 100}, local[] = {2, 16};
    find_device();
    // A failed search that the program gets over is not the cause.
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ACCELERATOR, 1, &device, NULL);
    set_up(0);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, local, 0, NULL, NULL));
}

static void huge_groups(void) {
    const size_t size = 1 << 20;
    set_up(0);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &size, 0, NULL, NULL));
}

static void absent_device_type(void) {
    find_device();
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    clCreateContextFromType(properties, CL_DEVICE_TYPE_ACCELERATOR, NULL, NULL, &error);
    CHECK(error);
}

static void context_without_platform(void) {
    clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, &error);
    CHECK(error);
}

static void misspelt_kernel(void) {
    set_up(0);
    create_kernel("ad", 1);
}

static void read_past_the_end(void) {
    char host[512];
    set_up(0);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 8, 256, host, 0, NULL, NULL));
}

static void syntax_error(void) {
    find_device();
    create_queue(0);
    build("// TOP SECRET\n__kernel void broken(__global int *out) {\n    out[0] = undeclared_name;\n}\n", "-DSECRET_OPTION");
}

static void probes_and_succeeds(void) {
    const char *attempt = "#error not this way\n";
    size_t size;
    set_up(0);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ACCELERATOR, 1, &device, NULL);
    clGetDeviceInfo(device, 0x7777, 0, NULL, &size);
    clBuildProgram(clCreateProgramWithSource(context, 1, &attempt, NULL, NULL), 0, NULL, NULL, NULL, NULL);
    launch(1);
    CHECK(clFinish(queue));
}

static void wild_kernel(void) {
    cl_device_type type;
    set_up(0);
    CHECK(clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL));
    if (type != CL_DEVICE_TYPE_CPU) exit(UNSUPPORTED);
    build("__kernel void wild(__global int *out, int far) { out[(long)far << 20] = 1; }", NULL);
    create_kernel("wild", 1 << 30);
    // It starts only when the program is sure to be waiting for it.
    CHECK(clEnqueueFillBuffer(queue, clCreateBuffer(context, 0, 1 << 27, NULL, NULL), &error, 4, 0, 1 << 27, 0, NULL, NULL));
    signal(SIGSEGV, SIG_DFL);
    launch(1);
    clFinish(queue);
}

static void kernel_file(void) {
    find_device();
    if (access("kernels.cl", R_OK) != 0) exit(2);
}

static void hostile_text(void) {
    const char *source = "#error \x1b[2J \xc2\x9b" "31m \x07 wipe\n";
    set_up(0);
    clCreateKernel(program, "\x1b]0;title\x07\xc2\x9b\x7f\xff", NULL);
    build(source, "-DX=\x1b[5m");
}

MAIN(CASE(null_source), CASE(null_region), CASE(null_extension_name), CASE(null_outputs), CASE(size_past_the_page),
     CASE(unset_argument), CASE(uneven_groups), CASE(huge_groups), CASE(absent_device_type),
     CASE(context_without_platform), CASE(misspelt_kernel), CASE(read_past_the_end), CASE(syntax_error),
     CASE(probes_and_succeeds), CASE(wild_kernel), CASE(kernel_file), CASE(hostile_text))
