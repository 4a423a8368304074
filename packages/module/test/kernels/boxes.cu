// nvcc: -arch=sm_90

#include <cuda.h>
#include <cuda/ptx>

// Copies the box of 4 x 8 floats at (row, column) to `out`, and then stores it back doubled.
__global__ void double_box(const __grid_constant__ CUtensorMap map, int row, int column, float *out) {
  namespace ptx = cuda::ptx;
  __shared__ alignas(128) float box[32];
  __shared__ uint64_t gate;
  const int corner[] = {column, row};
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&gate, 1);
    ptx::fence_proxy_async();
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &gate, sizeof box);
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, box, &map, corner, &gate);
  }
  __syncthreads();
  for (int tries = 0; !ptx::mbarrier_test_wait_parity(&gate, 0); tries++)
    if (tries == 1 << 20) __trap();
  out[threadIdx.x] = box[threadIdx.x];
  box[threadIdx.x] *= 2;
  ptx::fence_proxy_async();
  __syncthreads();
  if (threadIdx.x > 0) return;
  ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &map, corner, box);
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

extern "C" __global__ void by_address(const void *map) {}
