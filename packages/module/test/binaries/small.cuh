// `npm run build:binaries` makes the cubins and fatbins in this folder from this file.

__device__ int counter = 40;
namespace ns { __constant__ float weights[4] = {1, 2, 3, 4}; }

extern "C" __global__ void scale(float *data, float factor, int count) {
  if (threadIdx.x < count) data[threadIdx.x] *= factor * ns::weights[threadIdx.x];
}

// Its offsets differ between sm_80, sm_90 and PTX.
struct alignas(64) Wide { int values[16]; };
__global__ void built_for(int *out, Wide wide, int addend) {
  out[0] = __CUDA_ARCH__ / 10, out[1] = wide.values[15] + addend + counter;
}
