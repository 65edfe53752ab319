// Programs that are not one string, built once.
#include "common.h"

static void run_once(const char *name) {
    create_kernel(name, 3);
    launch(1);
    printf("%d\n", read_first());
}

static void pieces(void) {
    const char *strings[] = {"#warning mind this\r\nIGNORED", "__kernel void joined(__global int *d, int n) ", "{ d[0] = n; }\r\n"};
    const size_t lengths[] = {20, 0, 15};
    set_up(0);
    program = clCreateProgramWithSource(context, 3, strings, lengths, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "-DA=1 -cl-mad-enable", NULL, NULL));
    run_once("joined");
}

// Larger than a thread's chunk.
static void large(void) {
    static char source[1 << 20];
    memset(source, '\n', sizeof source - 1);
    memcpy(source, SOURCE, strlen(SOURCE));
    set_up(0);
    build(source, NULL);
    run_once("add");
}

static void linked(void) {
    const char *header = "int twice(int x);\n", *name = "twice.h";
    const char *sources[] = {"int twice(int x) { return 2 * x; }\n",
                             "#include \"twice.h\"\n__kernel void doubled(__global int *d, int n) { d[0] = twice(n); }\n"};
    cl_program parts[2];
    set_up(0);
    cl_program included = clCreateProgramWithSource(context, 1, &header, NULL, NULL);
    for (int i = 0; i < 2; i++) {
        parts[i] = clCreateProgramWithSource(context, 1, &sources[i], NULL, NULL);
        CHECK(clCompileProgram(parts[i], 0, NULL, NULL, 1, &included, &name, NULL, NULL));
    }
    program = clLinkProgram(context, 0, NULL, NULL, 2, parts, NULL, NULL, &error);
    CHECK(error);
    run_once("doubled");
}

static void reload_binary(void) {
    size_t size;
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    printf("binary %s line tables\n", memmem(binary, size, "debug_line", 10) ? "with" : "without");
}

static void from_binary(void) {
    set_up(0);
    reload_binary();
    run_once("add");
}

static void linked_binary(void) {
    linked();
    reload_binary();
    run_once("doubled");
}

static void built_in(void) {
    set_up(0);
    program = clCreateProgramWithBuiltInKernels(context, 1, &device, "add", NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    run_once("add");
}

// What a program could keep, or decide by.
static void introspection(void) {
    static char text[1 << 16];
    size_t size;
    set_up(0);
    CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, sizeof text, text, NULL));
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    char *binary = malloc(size);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    printf("options %s; binary %s line tables\n", text, memmem(binary, size, "debug_line", 10) ? "with" : "without");
    build("#warning mind this\n", NULL);
    CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL));
    printf("log %s the warning\n", strstr(text, "mind this") ? "has" : "lacks");
    free(binary);
}

// Each build is released before the next, whose code may then lie at the same address.
static void one_after_another(void) {
    set_up(0);
    for (int blank_lines = 0; blank_lines < 3; blank_lines++) {
        char source[1024];
        CHECK(clReleaseKernel(kernel));
        CHECK(clReleaseProgram(program));
        snprintf(source, sizeof source, "%.*s%s", blank_lines * 5, "\n\n\n\n\n\n\n\n\n\n", SOURCE);
        build(source, NULL);
        create_kernel("spin", 1 << 21);
        launch(1);
        CHECK(clFinish(queue));
    }
}

MAIN(CASE(built_in), CASE(introspection), CASE(linked_binary), CASE(one_after_another),
     CASE(pieces), CASE(large), CASE(linked), CASE(from_binary))
