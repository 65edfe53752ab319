// A layer with which a CPU plays an AMD GPU whose code is real: kernels run on the CPU, but a program's binary is what
// clang makes of its source for the processor in $PROCESSOR, as AMD's runtime would have it made.
// With $COMMAND_NS, every command is said to take that long.
#include "layer.h"

static const char LINE_TABLES[] = "-Wf,-gline-tables-only";
// The latest build, which is the one whose binary is asked for.
static char built_with[4096];

static cl_int answer(const void *with, size_t length, size_t room, void *value, size_t *size) {
    if (value && room < length) return CL_INVALID_VALUE;
    if (value) memcpy(value, with, length);
    if (size) *size = length;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id asked, cl_platform_info name, size_t room, void *value, size_t *size) {
    static const char amds[] = "AMD Accelerated Parallel Processing";
    return name == CL_PLATFORM_NAME ? answer(amds, sizeof amds, room, value, size) : below.clGetPlatformInfo(asked, name, room, value, size);
}

static cl_int device_info(cl_device_id asked, cl_device_info name, size_t room, void *value, size_t *size) {
    if (name == CL_DEVICE_TYPE) return answer(&(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type), room, value, size);
    return below.clGetDeviceInfo(asked, name, room, value, size);
}

static cl_int build_program(cl_program built, cl_uint count, const cl_device_id *devices, const char *options,
                            void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
    char plain[sizeof built_with];
    snprintf(built_with, sizeof built_with, "%s", options ? options : "");
    strcpy(plain, built_with);
    char *own = strstr(plain, LINE_TABLES);
    if (own) *own = 0, memset(built_with + (own - plain), ' ', strlen("-Wf,"));
    return below.clBuildProgram(built, count, devices, plain, notify, data);
}

static size_t compile(cl_program built, char *binary, size_t room) {
    static char source[1 << 20];
    char output[] = "amd-XXXXXX", command[8192];
    int file = mkstemp(output);
    below.clGetProgramInfo(built, CL_PROGRAM_SOURCE, sizeof source, source, NULL);
    snprintf(command, sizeof command,
             "clang-19 -x cl -target amdgcn-amd-amdhsa -mcpu=$PROCESSOR -O3 -w -mcode-object-version=4 "
             "--rocm-device-lib-path=$DEVICE_LIBRARIES %s -o %s -", built_with, output);
    FILE *compiler = popen(command, "w");
    fputs(source, compiler);
    pclose(compiler), close(file);
    FILE *made = fopen(output, "rb");
    size_t size = made ? fread(binary, 1, room, made) : 0;
    if (made) fclose(made);
    unlink(output);
    return size;
}

static cl_int program_info(cl_program asked, cl_program_info name, size_t room, void *value, size_t *size) {
    static char binary[1 << 22];
    static size_t length;
    if (name == CL_PROGRAM_BINARY_SIZES && value) length = compile(asked, binary, sizeof binary);
    if (name == CL_PROGRAM_BINARY_SIZES) return answer(&length, sizeof length, room, value, size);
    if (name != CL_PROGRAM_BINARIES) return below.clGetProgramInfo(asked, name, room, value, size);
    if (value) memcpy(*(char **)value, binary, length);
    if (size) *size = sizeof(char *);
    return CL_SUCCESS;
}

static cl_int profiling_info(cl_event event, cl_profiling_info name, size_t room, void *value, size_t *size) {
    if (name != CL_PROFILING_COMMAND_END) return below.clGetEventProfilingInfo(event, name, room, value, size);
    cl_int status = below.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, room, value, size);
    if (value) *(cl_ulong *)value += atoll(getenv("COMMAND_NS"));
    return status;
}

static void hook(void) {
    if (getenv("COMMAND_NS")) table.clGetEventProfilingInfo = profiling_info;
    table.clGetPlatformInfo = platform_info;
    table.clGetDeviceInfo = device_info;
    table.clBuildProgram = build_program;
    table.clGetProgramInfo = program_info;
}
