// Runs the kernel `loops` of kernel.cl from a binary, with $OPTIONS. $LINKED compiles and links it in two steps.
#include "common.h"

static const char *CACHE = "kernel.bin";

static unsigned char *read_file(const char *path, size_t *size) {
    static unsigned char contents[1 << 22];
    FILE *file = fopen(path, "rb");
    if (!file) return NULL;
    *size = fread(contents, 1, sizeof contents - 1, file);
    contents[*size] = 0;
    fclose(file);
    return contents;
}

static void build_source(const char *options) {
    size_t size;
    const char *source = (const char *)read_file("kernel.cl", &size);
    if (!getenv("LINKED")) {
        build(source, options);
        return;
    }
    cl_program part = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clCompileProgram(part, 0, NULL, options, 0, NULL, NULL, NULL, NULL));
    program = clLinkProgram(context, 0, NULL, NULL, 1, &part, NULL, NULL, &error);
    CHECK(error);
    CHECK(clReleaseProgram(part));
}

static void save(const char *path) {
    size_t size;
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(binary, 1, size, file) != size) exit(1);
    fclose(file);
    free(binary);
}

static void print_build(void) {
    char options[256] = "";
    cl_build_status status;
    size_t source_size = 0;
    CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_STATUS, sizeof status, &status, NULL));
    CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, sizeof options, options, NULL));
    error = clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &source_size);
    printf("status %d, options \"%s\", source of %zu (%d)\n", status, options, source_size, error);
}

static volatile int was_called;

static void CL_CALLBACK on_built(cl_program built, void *unused) {
    printf("called back about %s\n", built == program ? "it" : "another");
    was_called = 1;
}

// Prints whatever would show that the program is not the one that was loaded.
static void load(const char *path) {
    size_t size;
    const unsigned char *binary = read_file(path, &size);
    cl_int status = 1;
    program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, &status, &error);
    CHECK(error | status);
    print_build();
    CHECK(clBuildProgram(program, 1, &device, "-DLOADED", on_built, NULL));
    await(&was_called);
    CHECK(clRetainProgram(program));
    CHECK(clReleaseProgram(program));
    print_build();
    save("again.bin");
    binary = read_file("again.bin", &size);
    printf("binary %s line tables\n", memmem(binary, size, "debug_line", 10) ? "with" : "without");
}

// Launches 256 work-items, for $ROUNDS rounds or else 30.
static void run(void) {
    static cl_int zeros[256];
    const size_t items = COUNT(zeros);
    const char *rounds = getenv("ROUNDS");
    cl_program owner;
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
    create_kernel("loops", rounds ? atoi(rounds) : 30);
    CHECK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof owner, &owner, NULL));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    printf("%d, from %s\n", read_first(), owner == program ? "it" : "another");
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseMemObject(buffer));
}

static void begin(void) {
    find_device();
    create_queue(0);
}

static void only_save(void) {
    begin();
    build_source(getenv("OPTIONS"));
    save(CACHE);
}

static void only_load(void) {
    begin();
    load(CACHE);
    run();
}

// As tinygrad does. A second build of the same program, with other options, must not be taken for the first.
static void round_trip(void) {
    only_save();
    CHECK(clBuildProgram(program, 0, NULL, "-DSTEP=5", NULL, NULL));
    save("other.bin");
    CHECK(clReleaseProgram(program));
    load(CACHE);
    run();
}

MAIN(CASE(only_save), CASE(only_load), CASE(round_trip))
