// A libOpenCL.so.1 that answers for one platform and lets no one in. KNOWS is the one variable
// whose name it holds, as a loader of some age would.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    if (platforms) *platforms = (cl_platform_id)getenv(KNOWS);
    if (count) *count = 1;
    return CL_SUCCESS;
}
