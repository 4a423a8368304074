// Thread i of each kernel works on the i-th of its coordinates, which are x, y, z and a layer.

#define KERNEL extern "C" __global__ void
#define SAMPLER(name, Texel, fetch)                                          \
  KERNEL name(Texel *out, cudaTextureObject_t t, const float4 *at, int n) {  \
    int i = blockIdx.x * blockDim.x + threadIdx.x;                           \
    if (i >= n) return;                                                      \
    float4 p = at[i];                                                        \
    out[i] = fetch;                                                          \
  }

SAMPLER(fetch_linear, float4, tex1Dfetch<float4>(t, (int)p.x))
SAMPLER(fetch_1d, float4, tex1D<float4>(t, p.x))
SAMPLER(fetch_2d, float4, tex2D<float4>(t, p.x, p.y))
SAMPLER(fetch_3d, float4, tex3D<float4>(t, p.x, p.y, p.z))
SAMPLER(fetch_a1d, float4, tex1DLayered<float4>(t, p.x, (int)p.w))
SAMPLER(fetch_a2d, float4, tex2DLayered<float4>(t, p.x, p.y, (int)p.w))
SAMPLER(fetch_cube, float4, texCubemap<float4>(t, p.x, p.y, p.z))
SAMPLER(fetch_acube, float4, texCubemapLayered<float4>(t, p.x, p.y, p.z, (int)p.w))
SAMPLER(fetch_level, float4, tex2DLod<float4>(t, p.x, p.y, p.w))
SAMPLER(fetch_grad, float4, tex2DGrad<float4>(t, p.x, p.y, make_float2(p.w, 0), make_float2(0, p.w)))
SAMPLER(fetch_ints, int4, tex2D<int4>(t, p.x, p.y))

__device__ double joined(int2 words) { return __hiloint2double(words.y, words.x); }

SAMPLER(doubles_linear, double, joined(tex1Dfetch<int2>(t, (int)p.x)))
SAMPLER(doubles_2d, double, joined(tex2D<int2>(t, p.x, p.y)))
SAMPLER(doubles_3d, double, joined(tex3D<int2>(t, p.x, p.y, p.z)))
SAMPLER(doubles_a2d, double, joined(tex2DLayered<int2>(t, p.x, p.y, (int)p.w)))

KERNEL add_textures(float *out, cudaTextureObject_t a, cudaTextureObject_t b) {
  out[threadIdx.y * blockDim.x + threadIdx.x] =
      tex2D<float>(a, threadIdx.x, threadIdx.y) + tex2D<float>(b, threadIdx.x, threadIdx.y);
}

// One block has the shape of the surfaces, and turns the rows around.
template <class T> __device__ void mirror(cudaSurfaceObject_t to, cudaSurfaceObject_t from, int kind) {
  int x = threadIdx.x * sizeof(T), y = threadIdx.y, z = threadIdx.z;
  int other = (blockDim.x - 1 - threadIdx.x) * sizeof(T);
  if (kind == 0) surf1Dwrite(surf1Dread<T>(from, x), to, other);
  if (kind == 1) surf2Dwrite(surf2Dread<T>(from, x, y), to, other, y);
  if (kind == 2) surf3Dwrite(surf3Dread<T>(from, x, y, z), to, other, y, z);
  if (kind == 3) surf1DLayeredwrite(surf1DLayeredread<T>(from, x, z), to, other, z);
  if (kind == 4) surf2DLayeredwrite(surf2DLayeredread<T>(from, x, y, z), to, other, y, z);
}

KERNEL mirror_1(cudaSurfaceObject_t to, cudaSurfaceObject_t from, int kind) { mirror<char>(to, from, kind); }
KERNEL mirror_2(cudaSurfaceObject_t to, cudaSurfaceObject_t from, int kind) { mirror<uchar2>(to, from, kind); }
KERNEL mirror_4(cudaSurfaceObject_t to, cudaSurfaceObject_t from, int kind) { mirror<short2>(to, from, kind); }
KERNEL mirror_8(cudaSurfaceObject_t to, cudaSurfaceObject_t from, int kind) { mirror<long long>(to, from, kind); }
KERNEL mirror_16(cudaSurfaceObject_t to, cudaSurfaceObject_t from, int kind) { mirror<float4>(to, from, kind); }

KERNEL load_beyond(int *out, cudaSurfaceObject_t s, int x, int y) {
  out[0] = surf2Dread<int>(s, x, y, cudaBoundaryModeClamp);
  out[1] = surf2Dread<int>(s, x, y, cudaBoundaryModeZero);
}

KERNEL store_beyond(cudaSurfaceObject_t s, int x, int y) {
  surf2Dwrite(-1, s, x, y, cudaBoundaryModeClamp);
  surf2Dwrite(-2, s, x, y, cudaBoundaryModeZero);
}

KERNEL store_or_trap(cudaSurfaceObject_t s, int x, int y) { surf2Dwrite(1, s, x, y); }

KERNEL number_rows(int *rows, int pitchBytes) {
  ((int *)((char *)rows + threadIdx.y * pitchBytes))[threadIdx.x] = 10 * threadIdx.y + threadIdx.x;
}
