// Brightens a square picture. The two versions do the same work.

// Neighbouring work-items touch neighbouring pixels.
__kernel void brighten_by_rows(__global const float *in, __global float *out)
{
    size_t pixel = get_global_id(1) * SIDE + get_global_id(0);
    out[pixel] = in[pixel] * GAIN;
}

// Neighbouring work-items touch pixels that are a whole row apart.
__kernel void brighten_by_columns(__global const float *in, __global float *out)
{
    size_t pixel = get_global_id(0) * SIDE + get_global_id(1);
    out[pixel] = in[pixel] * GAIN;
}

// One work-item adds up a whole row.
__kernel void sum_row(__global const float *in, __global float *sums, uint row)
{
    float sum = 0;
    for (uint x = 0; x < SIDE; x++)
        sum += in[row * SIDE + x];
    sums[row] = sum;
}
