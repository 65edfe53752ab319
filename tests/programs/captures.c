// Each case launches a kernel named `subject` whose result depends on everything that it is given. It then saves
// what each memory argument holds as expected-N.bin, for a replay to be held against.
#include "common.h"

enum { WORDS = 4096, BYTES = WORDS * sizeof(cl_int), SIDE = 32 };
static const size_t ALL = WORDS, SQUARE[] = {SIDE, SIDE, 1}, ORIGIN[3];
static const char *MIX = "__kernel void subject(__global int *out, __global const int *in) {\n"
                         "    size_t i = get_global_id(0);\n"
                         "    out[i] = out[i] * 3 + in[i];\n"
                         "}\n";
static cl_int data[WORDS];

#define SET(index, value) CHECK(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static void *pattern(int seed) {
    for (int i = 0; i < WORDS; i++) data[i] = (i * 37 + seed * 1001) % 251;
    return data;
}

static cl_mem filled(cl_mem_flags flags, int seed) {
    cl_mem made = clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, BYTES, pattern(seed), &error);
    CHECK(error);
    return made;
}

static void take_kernel(void) {
    kernel = clCreateKernel(program, "subject", &error);
    CHECK(error);
}

static void begin(const char *source, const char *options) {
    find_device();
    create_queue(0);
    build(source, options);
    take_kernel();
}

static cl_ulong device_has(cl_device_info question) {
    cl_ulong answer = 0;
    clGetDeviceInfo(device, question, sizeof answer, &answer, NULL);
    return answer;
}

static void require(cl_device_info question) {
    find_device();
    if (!device_has(question)) exit(UNSUPPORTED);
}

static void run(size_t items) { CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL)); }

static void save(int argument, size_t size) {
    char name[32];
    unsigned sum = 0;
    snprintf(name, sizeof name, "expected-%d.bin", argument);
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file)) exit(1);
    for (size_t i = 0; i < size / sizeof *data; i++) sum = sum * 31 + data[i];
    printf("%d: %u\n", argument, sum);
}

// By way of a copy, which works for what the host may not read too.
static void save_memory(int argument, cl_mem memory) {
    size_t size;
    cl_mem_object_type type;
    cl_mem copy = clCreateBuffer(context, 0, BYTES, NULL, NULL);
    CHECK(clGetMemObjectInfo(memory, CL_MEM_TYPE, sizeof type, &type, NULL));
    CHECK(clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL));
    CHECK(clFinish(queue));
    if (type == CL_MEM_OBJECT_BUFFER) CHECK(clEnqueueCopyBuffer(queue, memory, copy, 0, 0, size, 0, NULL, NULL));
    else CHECK(clEnqueueCopyImageToBuffer(queue, memory, copy, ORIGIN, SQUARE, 0, 0, NULL, NULL));
    if (type != CL_MEM_OBJECT_BUFFER) size = SIDE * SIDE * 4;
    CHECK(clFinish(queue));
    CHECK(clEnqueueReadBuffer(queue, copy, CL_TRUE, 0, size, data, 0, NULL, NULL));
    save(argument, size);
}

static void mix(cl_mem out, cl_mem in, int times) {
    SET(0, out), SET(1, in);
    for (int i = 0; i < times; i++) run(ALL);
    save_memory(0, out);
}

static void arguments(void) {
    begin("typedef struct { char c; int i; float f; } Fields;\n"
          "__constant int TABLE[4] = {5, 6, 7, 8};\n"
          "__kernel void subject(__global int *out, __local int *tile, __constant int *weights, Fields fields, int4 vector,\n"
          "                      char small, __global int *absent, __local int *other) {\n"
          "    __local int own[32];\n"
          "    int l = get_local_id(0) + 4 * get_local_id(1) + 16 * get_local_id(2);\n"
          "    int i = get_global_id(0) - 3 + 16 * (get_global_id(1) - 5) + 256 * (get_global_id(2) - 7);\n"
          "    tile[l] = out[i], own[l] = weights[i % 64] + TABLE[i % 4], other[l] = l;\n"
          "    barrier(CLK_LOCAL_MEM_FENCE);\n"
          "    out[i] = tile[31 - l] + own[l ^ 1] * other[l ^ 2] + fields.c + fields.i + (int)fields.f + vector.z + small\n"
          "        + (absent == 0) + get_work_dim() + get_num_groups(1) + get_group_id(2) + get_global_size(0) + get_global_offset(1);\n"
          "    if (i == 0) printf(\"%d\\n\", fields.i);\n"
          "}\n", NULL);
    struct { cl_char c; cl_int i; cl_float f; } fields = {2, 30, 400};
    cl_int4 vector = {{1, 2, 5000, 4}};
    cl_char small = -7;
    cl_mem out = filled(0, 1), weights = filled(CL_MEM_READ_ONLY, 2), absent = NULL;
    SET(0, out), SET(2, weights), SET(3, fields), SET(4, vector), SET(5, small), SET(6, absent);
    CHECK(clSetKernelArg(kernel, 1, 32 * sizeof(cl_int), NULL));
    CHECK(clSetKernelArg(kernel, 7, 32 * sizeof(cl_int), NULL));
    size_t offset[] = {3, 5, 7}, global[] = {16, 16, 16}, local[] = {4, 4, 2};
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 3, offset, global, local, 0, NULL, NULL));
    save_memory(0, out);
}

static void drivers_choice(void) {
    begin("__attribute__((noinline)) int size(int axis) { return get_local_size(axis) + get_global_id(axis); }\n"
          "__kernel void subject(__global int *out) {\n"
          "    out[get_global_id(1) * 96 + get_global_id(0)] += size(0) * 1000 + size(1);\n"
          "}\n", NULL);
    cl_mem out = filled(0, 1);
    SET(0, out);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){96, 40}, NULL, 0, NULL, NULL));
    save_memory(0, out);
}

static void task(void) {
    begin(MIX, NULL);
    cl_mem out = filled(0, 1), in = filled(0, 2);
    SET(0, out), SET(1, in);
    CHECK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    save_memory(0, out);
}

// Each store is seen through the next argument only if they overlap as they did.
static const char *CHAIN = "__kernel void subject(volatile __global int *a, volatile __global int *b, volatile __global int *c) {\n"
                           "    size_t i = get_global_id(0);\n"
                           "    a[1024 + i] += 1000;\n"
                           "    b[i] += b[i] + b[1024 + i];\n"
                           "    c[i] += 7 * c[1024 + i];\n"
                           "}\n";

static void aliased(void) {
    begin(CHAIN, NULL);
    cl_mem both = filled(0, 1), other = filled(0, 2);
    SET(0, both), SET(1, both), SET(2, other);
    run(1024);
    save_memory(0, both), save_memory(2, other);
}

static cl_mem part_of(cl_mem whole, size_t first_word, size_t words) {
    cl_buffer_region region = {first_word * sizeof(cl_int), words * sizeof(cl_int)};
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
    CHECK(error);
    return part;
}

static void sub_buffers(void) {
    begin(CHAIN, NULL);
    cl_mem whole = filled(0, 1), a = part_of(whole, 1024, 2048), b = part_of(whole, 2048, 2048);
    cl_mem c = part_of(filled(0, 2), 1024, 2048);
    SET(0, a), SET(1, b), SET(2, c);
    // Until their parent is on the device, NVIDIA's driver keeps overlapping parts apart.
    CHECK(clEnqueueWriteBuffer(queue, whole, CL_TRUE, 0, BYTES, pattern(3), 0, NULL, NULL));
    CHECK(clReleaseMemObject(whole));
    run(1024);
    save_memory(0, a), save_memory(1, b), save_memory(2, c);
}

static void hidden(void) {
    begin(MIX, NULL);
    cl_mem out = filled(CL_MEM_HOST_NO_ACCESS, 1);
    mix(out, filled(CL_MEM_HOST_WRITE_ONLY, 2), 1);
}

static cl_mem image(cl_mem_flags flags, cl_channel_type type, cl_image_desc shape) {
    void *pixels = shape.buffer ? NULL : pattern(shape.image_type);
    cl_mem made = clCreateImage(context, flags | (pixels ? CL_MEM_COPY_HOST_PTR : 0), &(cl_image_format){CL_RGBA, type}, &shape, pixels, &error);
    CHECK(error);
    return made;
}

static void images(void) {
    require(CL_DEVICE_IMAGE_SUPPORT);
    begin("__constant sampler_t EDGE = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;\n"
          "__kernel void subject(write_only image2d_t out, read_only image2d_t in, sampler_t smooth) {\n"
          "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
          "    float4 far = read_imagef(in, smooth, convert_float2(at) * 1.5f / get_image_width(in));\n"
          "    write_imagef(out, at, far + read_imagef(in, EDGE, at + 3) + read_imagef(in, at));\n"
          "}\n", NULL);
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = SIDE, .image_height = SIDE};
    cl_mem out = image(CL_MEM_WRITE_ONLY, CL_UNORM_INT8, shape), in = image(CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS, CL_UNORM_INT8, shape);
    cl_sampler smooth = clCreateSampler(context, CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_LINEAR, &error);
    SET(0, out), SET(1, in), SET(2, smooth);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, SQUARE, NULL, 0, NULL, NULL));
    save_memory(0, out);
}

static void other_images(void) {
    require(CL_DEVICE_IMAGE_SUPPORT);
    begin("__kernel void subject(__global uint4 *out, image3d_t solid, image2d_array_t stack, image1d_buffer_t flat) {\n"
          "    int i = get_global_id(0);\n"
          "    int4 at = (int4)(i % 8, i / 8 % 4, i / 32, 0);\n"
          "    out[i] = read_imageui(solid, at) + 3 * read_imageui(stack, at) + 5 * read_imageui(flat, i) + (uint)get_image_depth(solid);\n"
          "}\n", NULL);
    cl_image_desc shapes[] = {{.image_type = CL_MEM_OBJECT_IMAGE3D, .image_width = 8, .image_height = 4, .image_depth = 16},
                              {.image_type = CL_MEM_OBJECT_IMAGE2D_ARRAY, .image_width = 8, .image_height = 4, .image_array_size = 16},
                              {.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = 512, .buffer = filled(0, 3)}};
    cl_mem out = filled(0, 1);
    SET(0, out);
    for (int i = 0; i < 3; i++) {
        cl_mem in = image(CL_MEM_READ_ONLY, CL_UNSIGNED_INT32, shapes[i]);
        SET(1 + i, in);
    }
    run(512);
    save_memory(0, out);
}

// The input arrives, from another queue, only after the launch has been enqueued.
static void launch_behind_gate(cl_command_queue_properties properties) {
    begin(MIX, NULL);
    cl_command_queue other = queue;
    queue = clCreateCommandQueue(context, device, properties, &error);
    if (error) exit(UNSUPPORTED);
    cl_mem out = filled(0, 1), in = filled(0, 2);
    cl_event gate = clCreateUserEvent(context, NULL), written, launched;
    SET(0, out), SET(1, in);
    CHECK(clEnqueueWriteBuffer(other, in, CL_FALSE, 0, BYTES, pattern(3), 1, &gate, &written));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &ALL, NULL, 1, &written, &launched));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &ALL, NULL, 1, &launched, NULL));
    CHECK(clFlush(other));
    CHECK(clFlush(queue));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    save_memory(0, out);
}

static void gated(void) { launch_behind_gate(0); }
static void out_of_order(void) { launch_behind_gate(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE); }

// Large enough that some drivers would copy it before returning, were it not stuck behind an earlier command.
static void gated_earlier(void) {
    begin(MIX, NULL);
    cl_mem out = filled(0, 1), in = clCreateBuffer(context, 0, 32 << 20, NULL, NULL);
    cl_event gate = clCreateUserEvent(context, NULL);
    SET(0, out), SET(1, in);
    CHECK(clEnqueueFillBuffer(queue, in, &(cl_int){9}, sizeof(cl_int), 0, 32 << 20, 1, &gate, NULL));
    run(ALL);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    save_memory(0, out);
}

static cl_int *shared(const void *contents) {
    cl_int *block = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, block, contents, BYTES, 0, NULL, NULL));
    return block;
}

static void svm(void) {
    require(CL_DEVICE_SVM_CAPABILITIES);
    begin(MIX, NULL);
    cl_int *block = shared(pattern(1));
    CHECK(clSetKernelArgSVMPointer(kernel, 0, block + 64));
    CHECK(clSetKernelArgSVMPointer(kernel, 1, block + 2048));
    run(1024);
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, data, block, BYTES, 0, NULL, NULL));
    save(0, BYTES);
}

static void svm_graph(void) {
    require(CL_DEVICE_SVM_CAPABILITIES);
    begin("__kernel void subject(__global ulong *links) { links[1] = *(__global int *)links[0]; }", NULL);
    cl_int *leaf = shared(pattern(1));
    memcpy(data, &leaf, sizeof leaf);
    CHECK(clSetKernelArgSVMPointer(kernel, 0, shared(data)));
    run(1);
    CHECK(clFinish(queue));
}

// Headers disagree on these, so each is called by the types of its arguments.
#define USM(returns, name, ...) ((returns(*)())usm_function(#name))(__VA_ARGS__)

static void *usm_function(const char *name) {
    void *address = clGetExtensionFunctionAddressForPlatform(platform, name);
    if (!address) exit(UNSUPPORTED);
    return address;
}

enum kind { ON_HOST, ON_DEVICE, SHARED };

static cl_int *unified(enum kind kind, const void *contents) {
    const size_t size = BYTES;
    cl_int *block = kind == ON_HOST     ? USM(void *, clHostMemAllocINTEL, context, NULL, size, 0, &error)
                    : kind == ON_DEVICE ? USM(void *, clDeviceMemAllocINTEL, context, device, NULL, size, 0, &error)
                                        : USM(void *, clSharedMemAllocINTEL, context, device, NULL, size, 0, &error);
    if (!block) exit(UNSUPPORTED);
    CHECK(USM(cl_int, clEnqueueMemcpyINTEL, queue, CL_TRUE, block, contents, size, 0, NULL, NULL));
    return block;
}

static void save_unified(int argument, const cl_int *block) {
    CHECK(USM(cl_int, clEnqueueMemcpyINTEL, queue, CL_TRUE, data, block, (size_t)BYTES, 0, NULL, NULL));
    save(argument, BYTES);
}

// A SYCL runtime allows every kernel to reach any allocation, whether or not it does.
static void allow_indirect_access(void) {
    const cl_bool yes = CL_TRUE;
    for (cl_uint name = 0x4200; name <= 0x4202; name++) CHECK(clSetKernelExecInfo(kernel, name, sizeof yes, &yes));
}

static void usm(void) {
    begin("__kernel void subject(__global int *a, __global int *b, __global int *c, __global int *also_a) {\n"
          "    size_t i = get_global_id(0);\n"
          "    a[i] += 3 * b[i] + also_a[i], b[i] += 5 * c[i], c[i] += a[i];\n"
          "}\n", NULL);
    cl_int *blocks[] = {unified(ON_HOST, pattern(1)), unified(ON_DEVICE, pattern(2)), unified(SHARED, pattern(3))};
    for (int i = 0; i < 3; i++) CHECK(USM(cl_int, clSetKernelArgMemPointerINTEL, kernel, i, blocks[i] + 100 * i));
    CHECK(USM(cl_int, clSetKernelArgMemPointerINTEL, kernel, 3, blocks[0] + 2048));
    allow_indirect_access();
    run(1024);
    for (int i = 0; i < 3; i++) save_unified(i, blocks[i]);
}

static void usm_in_struct(void) {
    find_device();
    usm_function("clHostMemAllocINTEL");
    begin("typedef struct { long step; __global int *first, *end, *in; } View;\n"
          "__kernel void subject(__global int *out, View view) {\n"
          "    size_t i = get_global_id(0);\n"
          "    if (view.first + i < view.end) view.first[i] += view.in[i] * view.step + out[i];\n"
          "}\n", "-cl-std=CL2.0");
    cl_int *out = unified(ON_DEVICE, pattern(1));
    struct { cl_long step; cl_int *first, *end, *in; } view = {7, out + WORDS - 1000, out + WORDS, unified(SHARED, pattern(2))};
    CHECK(USM(cl_int, clSetKernelArgMemPointerINTEL, kernel, 0, out));
    SET(1, view);
    allow_indirect_access();
    run(1024);
    save_unified(0, out);
}

static void usm_graph(void) {
    begin("__kernel void subject(int step, __global ulong *links) { links[0] = step + *(__global int *)links[2]; }", NULL);
    cl_int step = 1, *leaf = unified(ON_DEVICE, pattern(1));
    memcpy(data + 4, &leaf, sizeof leaf);
    SET(0, step);
    CHECK(USM(cl_int, clSetKernelArgMemPointerINTEL, kernel, 1, unified(ON_DEVICE, data)));
    allow_indirect_access();
    run(1);
    CHECK(clFinish(queue));
}

static void piped(void) {
    require(CL_DEVICE_PIPE_SUPPORT);
    begin("__kernel void subject(write_only pipe int out) { int one = 1; write_pipe(out, &one); }", "-cl-std=CL2.0");
    cl_mem out = clCreatePipe(context, 0, sizeof(cl_int), 16, NULL, &error);
    SET(0, out);
    run(1);
    CHECK(clFinish(queue));
}

static cl_program compiled(const char *source, cl_program header) {
    cl_program part = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    const char *name = "scale.h";
    CHECK(clCompileProgram(part, 0, NULL, "-DSTEP=5", header != NULL, header ? &header : NULL, header ? &name : NULL, NULL, NULL));
    return part;
}

static void linked(void) {
    begin(MIX, NULL);
    cl_program header = clCreateProgramWithSource(context, 1, &(const char *){"int scale(int x);\n"}, NULL, NULL);
    cl_program parts[] = {compiled("int scale(int x) {\n    return x * STEP;\n}\n", NULL),
                          compiled("#include \"scale.h\"\n__kernel void subject(__global int *out, __global const int *in) {\n"
                                   "    out[get_global_id(0)] += scale(in[get_global_id(0)]);\n}\n", header)};
    program = clLinkProgram(context, 0, NULL, NULL, 2, parts, NULL, NULL, &error);
    CHECK(error);
    take_kernel();
    cl_mem out = filled(0, 1);
    mix(out, filled(0, 2), 1);
}

static void from_binary(void) {
    size_t size;
    begin(MIX, NULL);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = calloc(size, 1);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &error);
    free((void *)binary);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    take_kernel();
    cl_mem out = filled(0, 1);
    mix(out, filled(0, 2), 1);
}

// With the source in $SOURCE, if that is set. A launch that fails comes first.
static void twenty(void) {
    begin(getenv("SOURCE") ? getenv("SOURCE") : MIX, getenv("OPTIONS"));
    cl_mem out = filled(0, 1), in = filled(0, 2);
    SET(0, out), SET(1, in);
    printf("%d\n", clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &ALL, &(size_t){1 << 20}, 0, NULL, NULL));
    mix(out, in, 20);
    run(64);
    CHECK(clFinish(queue));
}

// With two shapes, a moment's delay could decide which of them took most time, and so is replayed.
static void one_shape(void) {
    begin(getenv("SOURCE") ? getenv("SOURCE") : MIX, getenv("OPTIONS"));
    mix(filled(0, 1), filled(0, 2), 2);
}

// The first launch is the smaller, and takes longer than any delay of the second.
static void long_then_short(void) {
    begin("__kernel void subject(__global int *out, int turns) {\n"
          "    uint x = out[get_global_id(0)];\n"
          "    for (int i = 0; i < turns; i++) x = (x ^ x >> 3) * 7 + 1;\n"
          "    out[get_global_id(0)] = x;\n"
          "}\n",
          NULL);
    cl_mem out = filled(0, 1);
    cl_int many = 1 << 25, none = 0;
    SET(0, out), SET(1, many);
    run(1);
    SET(1, none);
    run(64);
    CHECK(clFinish(queue));
}

static void never_finished(void) {
    begin(MIX, NULL);
    cl_mem out = filled(0, 1);
    cl_event gate = clCreateUserEvent(context, NULL);
    SET(0, out), SET(1, out);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &ALL, NULL, 1, &gate, NULL));
    _exit(0);
}

MAIN(CASE(arguments), CASE(drivers_choice), CASE(task), CASE(aliased), CASE(sub_buffers), CASE(hidden), CASE(images),
     CASE(other_images), CASE(gated), CASE(out_of_order), CASE(gated_earlier), CASE(svm), CASE(svm_graph), CASE(piped),
     CASE(linked), CASE(from_binary), CASE(twenty), CASE(one_shape), CASE(long_then_short),
     CASE(never_finished), CASE(usm), CASE(usm_in_struct), CASE(usm_graph))
