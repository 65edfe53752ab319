// Opens each loader that is named in turn, launches three kernels through it, and closes it.
// After --idle, it makes no call.
#include "common.h"
#include <dlfcn.h>

#define F(name) ((__typeof__(&name))dlsym(loader, #name))

int main(int count, char **words) {
    int is_idle = count > 1 && IS(words[1], "--idle");
    for (int word = 1 + is_idle; word < count; word++) {
        cl_int step = 1, first = 0;
        void *loader = dlopen(words[word], RTLD_NOW);
        if (!loader) return 1;
        if (is_idle) return usleep(300000);
        CHECK(F(clGetPlatformIDs)(1, &platform, NULL));
        CHECK(F(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
        context = F(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
        queue = F(clCreateCommandQueue)(context, device, 0, NULL);
        program = F(clCreateProgramWithSource)(context, 1, &SOURCE, NULL, NULL);
        CHECK(F(clBuildProgram)(program, 0, NULL, NULL, NULL, NULL));
        kernel = F(clCreateKernel)(program, "add", NULL);
        buffer = F(clCreateBuffer)(context, CL_MEM_COPY_HOST_PTR, 256, calloc(1, 256), NULL);
        CHECK(F(clSetKernelArg)(kernel, 0, sizeof buffer, &buffer));
        CHECK(F(clSetKernelArg)(kernel, 1, sizeof step, &step));
        for (int i = 0; i < 3; i++) CHECK(F(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &ITEMS, NULL, 0, NULL, NULL));
        CHECK(F(clEnqueueReadBuffer)(queue, buffer, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
        printf("%d\n", first);
        dlclose(loader);
    }
    return 0;
}
