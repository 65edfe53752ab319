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

static void from_binary(void) {
    size_t size;
    set_up(0);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    run_once("add");
}

MAIN(CASE(pieces), CASE(large), CASE(linked), CASE(from_binary))
