// Kernels whose counts, savings and machine code are known. `in` holds zeros, and a group has 64 work-items.
__kernel void known(__global float *out, __global const int *in, int long_trips, int short_trips) {
    __local float tile[64];
    int i = get_global_id(0), l = get_local_id(0);
    float a = i * 1e-7f, b = a + 1.0f;
    int loaded = in[i];
    tile[l] = loaded + 4.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < long_trips; k++)
        a = a * a * 0.5f + 0.25f;
    for (int k = 0; k < short_trips; k++)
        b = b * b * 0.25f + 0.5f;
    float root = native_sqrt(tile[63 - l]);
    out[i] = a + b + root;
}

// No GPU keeps this table in registers.
__kernel void tabled(__global float *out, __global const int *in, int long_trips, int short_trips) {
    float table[1024];
    int i = get_global_id(0);
    for (int k = 0; k < long_trips; k++)
        table[(in[i] + k) & 1023] = k;
    out[i] = table[in[i] & 1023];
}
