// Launches kernels that each need much of one of an Intel GPU's resources, in groups of 64.
#include "common.h"

static const char *KERNELS =
    "#define KERNEL(name, width) __kernel __attribute__((intel_reqd_sub_group_size(width))) \\\n"
    "    void name(__global int *data, int step)\n"
    "KERNEL(narrow, 8) { data[get_global_id(0)] += step; }\n"
    "KERNEL(staged, 16) {\n"
    "    __local int stage[4500];\n"
    "    stage[get_local_id(0) * step] = data[get_global_id(0)];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    data[get_global_id(0)] = stage[data[0]];\n"
    "}\n"
    "KERNEL(tabled, 32) {\n"
    "    int table[128];\n"
    "    for (int i = 0; i < step; i++) table[data[i + get_global_id(0)] & 127] = i;\n"
    "    data[get_global_id(0)] = table[data[get_global_id(0)] & 127];\n"
    "}\n"
    "KERNEL(crowded, 32) {\n"
    "    __global int16 *all = (__global int16 *)data + 3 * get_global_id(0);\n"
    "    int16 a = all[0], b = all[1], c = all[2];\n"
    "    for (int i = 0; i < step; i++) a = a * b + c.s123456789abcdef0, b = b * c + a, c = c * a + b;\n"
    "    all[0] = a + b + c;\n"
    "}\n";

int main(void) {
    const char *names[] = {"narrow", "staged", "tabled", "crowded"};
    find_device();
    create_queue(0);
    buffer = clCreateBuffer(context, 0, 1 << 16, NULL, NULL);
    build(KERNELS, NULL);
    for (size_t i = 0; i < COUNT(names); i++) {
        create_kernel(names[i], 1);
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &ITEMS, &ITEMS, 0, NULL, NULL));
    }
    CHECK(clFinish(queue));
    return 0;
}
