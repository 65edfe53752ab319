// Each kernel does one kind of work STEPS times in each round, on values that do not wait for each other.

#define STEPS 8
#define EACH(do_with) do_with(0) do_with(1) do_with(2) do_with(3) do_with(4) do_with(5) do_with(6) do_with(7)
#define DECLARE(n) x##n = (seed + n) & 15,
#define ADD(n) + x##n
#define KERNEL(name, type, before, step, result)                    \
    __kernel void name(__global int *data, int rounds, int one) {   \
        int seed = get_global_id(0), lane = get_local_id(0);        \
        before                                                      \
        type EACH(DECLARE) k = one;                                 \
        for (int round = 0; round < rounds; round++) { EACH(step) } \
        type sum = k EACH(ADD);                                     \
        if (result == -12345) data[seed] = 1;                       \
    }
#define TILE __local volatile int tile[1024]; for (int i = lane; i < 1024; i += get_local_size(0)) tile[i] = 0; barrier(CLK_LOCAL_MEM_FENCE);

#define MULTIPLY_ADD(n) x##n = x##n * k + k;
#define DIVIDE(n) x##n = (k + k) / x##n;
#define DIVIDE_WHOLE(n) x##n = (round + 1000) / (x##n | k);
#define ROOT(n) x##n = sqrt(x##n + k);
#define SINE(n) x##n = sin(x##n + k);
#define NATIVE(n) x##n = native_exp(-x##n);
#define ROUND(n) x##n = convert_int_rte(x##n) + k * 0.3f;
#define FROM_LOCAL(n) x##n += tile[lane + n * 64];
#define WAIT(n) barrier(CLK_LOCAL_MEM_FENCE);
#define FROM_CACHE(n) x##n += data[(round * one & 3) * 1024 + n * 64 + lane];
#define ADD_GLOBAL(n) atomic_add(data + ((seed * 33 + n) & 4095), k);
#define ADD_LOCAL(n) atomic_add(tile + ((lane * 33 + n) & 255), k);

KERNEL(arithmetic, float, , MULTIPLY_ADD, sum)
KERNEL(wide_arithmetic, float8, , MULTIPLY_ADD, dot(sum.lo, sum.hi))
KERNEL(divide, float, , DIVIDE, sum)
KERNEL(divide_integers, int, , DIVIDE_WHOLE, sum)
KERNEL(root, float, , ROOT, sum)
KERNEL(transcendental, float, , SINE, sum)
KERNEL(native, float, , NATIVE, sum)
KERNEL(rounding, float, , ROUND, sum)
KERNEL(local_access, int, TILE, FROM_LOCAL, sum)
KERNEL(wait, int, , WAIT, sum)
KERNEL(cached_access, int, , FROM_CACHE, sum)
KERNEL(global_atomic, int, , ADD_GLOBAL, sum)
KERNEL(local_atomic, int, TILE, ADD_LOCAL, sum)

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
KERNEL(double_arithmetic, double, , MULTIPLY_ADD, sum)
#endif

// Reads the first half of the buffer, and writes the second.
__kernel void stream(__global int4 *data) {
    data[get_global_size(0) + get_global_id(0)] = data[get_global_id(0)] + 1;
}
