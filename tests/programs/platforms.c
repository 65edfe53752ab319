// The least that an OpenCL program can do. Built with -DCLEAR, it clears its environment first.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>

int main(int count, char **words) {
    cl_uint platforms = 0;
#ifdef CLEAR
    clearenv();
#endif
    return clGetPlatformIDs(0, NULL, &platforms) != CL_SUCCESS || platforms == 0;
}
