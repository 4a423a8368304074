#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace ns {
__constant__ float offsets[2] = {10, 20};

template <class T, unsigned Times> __global__ void iterate(T *data, T step) { data[threadIdx.x] += Times * step; }
template __global__ void iterate<float, 8>(float *, float);
template __global__ void iterate<int, 8>(int *, int);

__global__ void shift(float *data) { data[threadIdx.x] += offsets[threadIdx.x]; }
}

template <class T> __global__ void multiply(T *out, const T *a, const T *b) { out[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x]; }
template __global__ void multiply(float *, const float *, const float *);

__global__ void put(int *out, int value) { *out = value; }
__global__ void put(unsigned *out, unsigned value) { *out = value; }

__global__ void scalars(double *out, signed char c, unsigned short s, int i, unsigned u, float f, double d, bool b) {
  out[0] = c, out[1] = s, out[2] = i, out[3] = u, out[4] = f, out[5] = d, out[6] = b;
}

__global__ void wide(long long *out, long long a, unsigned long long b, __int128 c) { out[0] = a, out[1] = b, out[2] = c, out[3] = c >> 64; }

__global__ void halves(__half *out, __half a, __half2 b, __nv_bfloat16 *brain, __nv_bfloat16 c) {
  out[0] = a, out[1] = b.x, out[2] = b.y, *brain = c;
}

__global__ void vectors(float4 *out, float3 a, uchar2 b, longlong2 c) { *out = {a.x + a.y, a.z, float(b.x - b.y), float(c.x - c.y)}; }

enum class Mode { add, subtract };
struct Span { const float *values; int count; };
__global__ void fold(float *out, Span span, Mode mode) {
  if (span.count == 2) *out = mode == Mode::add ? span.values[0] + span.values[1] : span.values[0] - span.values[1];
}

struct Single { using type = float; };
template <class T> __global__ void dependent(typename T::type *out, typename T::type value) { *out = value; }
template __global__ void dependent<Single>(float *, float);

__global__ void fetch(float *out, cudaTextureObject_t texture) { *out = tex1Dfetch<float>(texture, 1); }

__global__ void address(unsigned long long *out, const float *typed, void *any, Span *spans) {
  out[0] = (size_t)typed, out[1] = (size_t)any, out[2] = (size_t)spans;
}
