// Every way that control can go, for 4,096 work-items. A comment "= N" gives a line's executions.
#define TWICE(statement) do { statement; statement; } while (0)
#define JOIN(a, ...) a##__VA_ARGS__
#if defined(__OPENCL_VERSION__) && __OPENCL_VERSION__ >= 100 && !defined(NO_SUCH_MACRO)
#define ROUNDS 5
#else
#error the device's own macros are missing
#endif
typedef struct { int low, high[2]; } Pair;

int never_called(int x) { return x; }
inline int clip(int x);
int nothing(void) { return 0; }                                   // = 1024

inline int clip(int x) {                                          // = 8192
    if (x & 1)                                                    // = 8192
        return 1;                                                 // = 4096
    return 2;                                                     // = 4096
}

__kernel __attribute__((vec_type_hint(int))) void inner(__global int *out, int i) {
    out[i] += 1;                                                  // = 4096
}

__kernel void subject(__global int *out, __global const int *in) {
    __local int tile[4096];
    int i = get_global_id(0), sum = 0;                            // = 4096
    Pair pair = {1, {2, 3}};                                      // = 4096
    tile[get_local_id(0)] = in[i];                                // = 4096
    barrier(CLK_LOCAL_MEM_FENCE);                                 // = 4096
    #pragma unroll
    for (int k = 0; k < ROUNDS; k++) sum += pair.high[k & 1];     // = 20480
    for (int k = 0; k < i % 4; k++) {                             // = 6144
        if (k == 1) continue;                                     // = 6144
        sum += k;                                                 // = 4096
    }
    int left = 3;                                                 // = 4096
    while (1) {                                                   // = 12288
        if (--left == 0) break;                                   // = 12288
        JOIN(s, um)++;                                            // = 8192
    }
    do                                                            // = 8192
        sum += clip(i + left);                                    // = 8192
    while (++left < 2);
    switch (i % 4) {                                              // = 4096
    case 0:                                                       // = 1024
        sum += nothing();                                         // = 1024
    case 1 ? 1 : 9:                                               // = 2048
        sum += 2;                                                 // = 2048
        break;                                                    // = 2048
    case 7:                                                       // = 0
        sum = 0;                                                  // = 0
    default:                                                      // = 2048
        TWICE(sum += 3);                                          // = 2048
    }
    if (i < 1024) sum++;                                          // = 4096
    else if (i < 3072)                                            // = 3072
        goto later;                                               // = 2048
    else                                                          // = 1024
        sum--;                                                    // = 1024
    sum *= 2;                                                     // = 2048
later:
    inner(out, i);                                                // = 4096
    if (i % 8 == 0) return;                                       // = 4096
    out[i] += sum + tile[get_local_id(0)];                        // = 3584
}
