// For ffmpeg's filter program_opencl, which runs it on each plane of each frame.
__kernel void tint(__write_only image2d_t out, unsigned int frame, __read_only image2d_t in) {
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_FILTER_NEAREST;
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    const float4 pixel = read_imagef(in, nearest, at);
    write_imagef(out, at, pixel * (0.75f + 0.25f * native_sin(frame * 0.1f + at.x * 0.01f)));
}
