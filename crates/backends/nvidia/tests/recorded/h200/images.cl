__constant sampler_t fixed = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;
__kernel void im(read_only image2d_t a, sampler_t s, write_only image2d_t w, __global float4 *o) {
  int2 p = (int2)(get_global_id(0), get_global_id(1));
  float4 x = read_imagef(a, s, convert_float2(p)) + read_imagef(a, fixed, convert_float2(p) + 0.3f);
  x += read_imagef(a, p) + read_imagef(a, s, p);
  o[p.x] = x + (float)(get_image_width(a) + get_image_height(w) + get_image_channel_order(a) + get_image_channel_data_type(w));
  write_imagef(w, p, x);
}
__kernel void im2(read_only image3d_t a, read_only image2d_array_t b, read_only image1d_buffer_t c, read_only image1d_t d, write_only image2d_t w, write_only image2d_t w2) {
  const sampler_t own = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
  int g = get_global_id(0);
  write_imageui(w, (int2)(g, 0), read_imageui(a, own, (float4)(g)) + read_imageui(b, (int4)(g)) + read_imageui(c, g) + read_imageui(d, g)+ (uint)get_image_array_size(b) + (uint)get_image_depth(a));
  write_imagei(w2, (int2)(g, 0), (int4)(g));
}
