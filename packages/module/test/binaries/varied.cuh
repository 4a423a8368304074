// Code with every kind of section and relocation, for the tests of valid cubins and for the fuzzer.
// It has no managed variable: one flipped bit could make that larger than the device, which can hang a GPU.

#include <cstdio>
__device__ int counter = 40;
__device__ int blank[100];
__device__ int *where = &counter;
__constant__ float weights[4] = {1, 2, 3, 4};
__device__ __noinline__ int twice(int x) { return 2 * x + blank[x]; }
__device__ __noinline__ int fib(int x) { return x < 2 ? x : fib(x - 1) + fib(x - 2); }
__device__ int (*table[2])(int) = {twice, fib};

extern "C" __global__ void calls(int *out, int n) {
  *out = table[n & 1](n) + *where;
  printf("%d\n", n);
}

__global__ void __launch_bounds__(128) tiles(float *x, double d, cudaTextureObject_t texture) {
  __shared__ float tile[128];
  extern __shared__ float more[];
  float local[64];
  for (int i = 0; i < 64; i++) local[i] = x[i];
  tile[threadIdx.x] = local[(int)d & 63] / x[1];
  __syncthreads();
  switch ((int)x[3]) {
    case 0: x[9] = 1; break;
    case 1: x[19] = sinf(x[4]); break;
    case 2: x[29] = 3; break;
    case 3: x[39] += 4; break;
    case 4: x[7] *= 2; break;
    case 5: x[70]--;
  }
  x[0] = __shfl_sync(~0u, tile[127 - threadIdx.x], 1) * weights[1] + more[0] + tex1Dfetch<float>(texture, 1);
}
