#include <cooperative_groups.h>

// Each thread reads what another wrote, so all of the memory must be there.
extern "C" __global__ void reverse_all(int *data, unsigned count) {
  extern __shared__ int tile[];
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) tile[i] = data[i];
  __syncthreads();
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) data[i] = tile[count - 1 - i];
}

extern "C" __global__ void with_static(int *out) {
  __shared__ volatile int tile[1024];
  tile[threadIdx.x] = 1;
  *out = tile[0];
}

// Every round, each block takes its neighbour's value.
extern "C" __global__ void rotate(volatile int *values, unsigned rounds) {
  auto grid = cooperative_groups::this_grid();
  for (unsigned round = 0; round < rounds; round++) {
    int next = values[(blockIdx.x + 1) % gridDim.x];
    grid.sync();
    values[blockIdx.x] = next;
    grid.sync();
  }
}

static __device__ int depth_sum(int depth) {
  volatile int frame[64];
  frame[depth % 64] = depth;
  return depth == 0 ? 0 : depth_sum(depth - 1) + frame[depth % 64];
}

extern "C" __global__ void recurse(int *out, int depth) { *out = depth_sum(depth); }

extern "C" __global__ void address_of(long long *out, int *memory) { *out = (long long)memory; }
