#include "h.h"
__constant float table[4] = {1, 2, 3, 4};
typedef struct { int a; float b; char c; double d; } P;
float inner(float x) {
  return from_header(x) * 3;
}
__attribute__((noinline)) float apart(float x) {
  for (int i = 0; i < 9; i++) x = x * x + get_global_id(1) + get_num_groups(0);
  return x;
}
__kernel __attribute__((reqd_work_group_size(8,8,1))) void args(__global float *o, __local float *l, __constant float *c, __constant int *c2, P p, float4 v, char ch, __local float4 *l2) {
  __local float own[64];
  size_t g = get_global_id(0), i = get_local_id(0);
  l[i] = c[g & 15] + table[g & 3] + c2[0]; own[i] = inner(o[g]); l2[i] = v;
  barrier(CLK_LOCAL_MEM_FENCE);
  o[g] = l[7 - i] + own[i ^ 1] + p.b + p.d + v.y + ch + apart(o[g+1]) + l2[i^2].z + get_work_dim() + get_global_offset(2) + get_global_size(1) + get_group_id(2);
  if (g == 0) printf("%d %v4f %s\n", p.a, v, "hi");
#line 100 "other.cl"
  atomic_inc((__global int *)o);
}
__kernel void dyn(__global long *o, int d) { o[0] = get_global_id(d) + get_global_size(d) + get_local_size(d); event_t e; }
