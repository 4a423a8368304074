// nvcc: -arch=sm_90
// The same arithmetic in each floating-point type, on two elements for each thread, which it converts from and to float.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

// With these intrinsics the compiler does not fuse a product with the difference after it.
static __device__ float product(float a, float b) { return __fmul_rn(a, b); }
static __device__ float fused(float a, float b, float c) { return __fmaf_rn(a, b, c); }
template <typename T> static __device__ T product(T a, T b) { return __hmul_rn(a, b); }
template <typename T> static __device__ T fused(T a, T b, T c) { return __hfma(a, b, c); }
static __device__ __half2 product(__half2 a, __half2 b) { return __hmul2_rn(a, b); }
static __device__ __half2 fused(__half2 a, __half2 b, __half2 c) { return __hfma2(a, b, c); }

// Where k is 1 the terms repeat, so small whole numbers stay exact in every type.
template <typename T> static __device__ T series(T last, T k) {
  T before = k, total = last;
#pragma unroll
  for (int term = 0; term < 8; term++) {
    T next = product(last, k) - before;
    total = fused(next, k, total);
    before = last;
    last = next;
  }
  return total;
}

template <typename T> static __device__ void apart(const float2 *x, float2 *y, float k) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float2 pair = x[i];
  y[i] = make_float2(series<T>(pair.x, k), series<T>(pair.y, k));
}

extern "C" __global__ void series_f32(const float2 *x, float2 *y, float k) { apart<float>(x, y, k); }
extern "C" __global__ void series_f16(const float2 *x, float2 *y, float k) { apart<__half>(x, y, k); }
extern "C" __global__ void series_bf16(const float2 *x, float2 *y, float k) { apart<__nv_bfloat16>(x, y, k); }

extern "C" __global__ void series_f16x2(const float2 *x, float2 *y, float k) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = __half22float2(series(__float22half2_rn(x[i]), __float2half2_rn(k)));
}
