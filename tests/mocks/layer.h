// The frame of a loader layer. The file that includes it defines `hook`, which changes entries of `table`.
#pragma once
#include "../programs/common.h"
#include <CL/cl_icd.h>

static cl_icd_dispatch below, table;

static void hook(void);

cl_int clGetLayerInfo(cl_uint name, size_t room, void *value, size_t *size) {
    if (name != 0x4240) return CL_INVALID_VALUE;
    if (value) *(cl_uint *)value = 100;
    if (size) *size = sizeof(cl_uint);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint length, const cl_icd_dispatch *target, cl_uint *own_length, const cl_icd_dispatch **own) {
    table = below = *target;
    hook();
    *own_length = sizeof table / sizeof(void *), *own = &table;
    return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint length, const cl_icd_dispatch *target, cl_uint *own_length, const cl_icd_dispatch **own, const void *unused) {
    return clInitLayer(length, target, own_length, own);
}
