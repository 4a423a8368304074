// Kernels as people write them.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_radix_sort.cuh>

namespace cg = cooperative_groups;

constexpr int TILE = 16;

extern "C" __global__ void multiply(const float *a, const float *b, float *product, int n) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  product[row * n + column] = sum;
}

extern "C" __global__ void sort(int *keys) {
  using Sort = cub::BlockRadixSort<int, 64, 2>;
  __shared__ Sort::TempStorage storage;
  int own[2] = {keys[2 * threadIdx.x], keys[2 * threadIdx.x + 1]};
  Sort(storage).Sort(own);
  keys[2 * threadIdx.x] = own[0];
  keys[2 * threadIdx.x + 1] = own[1];
}

extern "C" __global__ void sum_tiles(int *values) {
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  values[threadIdx.x] = cg::reduce(tile, values[threadIdx.x], cg::plus<int>());
}

// The reduction of older books, which counts on the lanes of a warp keeping in step.
extern "C" __global__ void sum_in_step(int *values) {
  __shared__ volatile int partial[64];
  int lane = threadIdx.x;
  partial[lane] = values[lane];
  __syncthreads();
  if (lane >= 32) return;
  for (int stride = 32; stride > 0; stride /= 2) partial[lane] += partial[lane + stride];
  if (lane == 0) values[0] = partial[0];
}

extern "C" __global__ void library_functions(double *values) {
  double x = values[3 * threadIdx.x];
  values[3 * threadIdx.x] = sin(x);
  values[3 * threadIdx.x + 1] = log(x);
  values[3 * threadIdx.x + 2] = expf(1 / (1 + (float)x));
}
