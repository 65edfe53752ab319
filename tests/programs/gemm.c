// Twenty matrix products by CLBlast. An argument gives the matrices' side.
#include "common.h"
#include <clblast_c.h>

int main(int count, char **words) {
    const size_t side = count > 1 ? atol(words[1]) : 256, bytes = side * side * sizeof(float);
    float *host = malloc(bytes);
    cl_mem matrices[3];
    find_device();
    create_queue(0);
    for (size_t i = 0; i < side * side; i++) host[i] = 1;
    for (size_t i = 0; i < COUNT(matrices); i++) {
        matrices[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
        CHECK(clEnqueueWriteBuffer(queue, matrices[i], CL_TRUE, 0, bytes, host, 0, NULL, NULL));
    }
    for (int i = 0; i < 20; i++)
        CHECK(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, side, side, side, 1, matrices[0], 0,
                           side, matrices[1], 0, side, 0, matrices[2], 0, side, &queue, NULL));
    CHECK(clEnqueueReadBuffer(queue, matrices[2], CL_TRUE, 0, bytes, host, 0, NULL, NULL));
    printf("%g\n", host[0]);
    return 0;
}
