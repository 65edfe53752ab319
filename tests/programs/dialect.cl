// OpenCL C as its compilers take it, for 4,096 work-items. A comment "= N" gives a line's executions.
#define TWICE(i, body) body; i++; body; i++;
#define EVEN(i) ({ if ((i) & 1) continue; (i); })
#define NEED(condition) ({ if (!(condition)) return; 1; })
typedef struct { int low, high; } Pair;
typedef union { struct { int whole; }; float real; } Either;
enum Side { LEFT = 1, RIGHT = LEFT << 1 };
_Static_assert(sizeof(Pair) == 8, "two " "words");

static __attribute__((pure, noinline)) int stir(int v) {
    for (int i = 0; i < 10; i++)
        v = v * v + i;                                    // = 40960
    return v;                                             // = 4096
}

__attribute__((overloadable)) Pair max(Pair a, Pair b) {
    return (Pair){.high = max(a.high, b.high), .low = 0}; // = 4096
}
__attribute__((overloadable)) int size(int x) {
    return 1;                                             // = 8192
}
__attribute__((overloadable)) int size(float4 x) {
    return 4;                                             // = 4096
}

__kernel void subject(__global int *out, __global const int *in) {
    int later(int), g = get_global_id(0), tap = 0;        // = 4096
    __typeof__(in[0] + 1) sum = stir(in[g]);              // = 4096
    TWICE(tap, ({
        for (int j = 0; j < 10; j++)
            sum += in[(g + tap + j) & 4095];              // = 81920
        if (g < 16)
            sum++;                                        // = 32
    }))
    for (int i = 0; i < 10; i++) {
        int j = EVEN(i);                                  // = 40960
        sum += j;                                         // = 20480
    }
    Pair pairs[2] = {[1] = {g, 2}}, most = max(pairs[0], pairs[1]);
    Either either = {.real = 1};
    sum += max(most.high, RIGHT) + size(g) + size(sum) + size((float4)(1, 2, 3, 4).wzyx) + (either.whole ?: 1);
    (out[g]) = later(sum);                                // = 4096
    if (NEED(g < 100) && g < 30)
        out[g]++;                                         // = 30
    out[g]--;                                             // = 100
}

int later(int x) {
    return x + 1;                                         // = 4096
}
