// The kernels of the simulator's tests.

#include <cassert>

__device__ int counter = 7;
__constant__ float weights[4] = {1, 2, 3, 4};

extern "C" __global__ void nothing() {}

extern "C" __global__ void store(int *out, int value) { out[blockIdx.x * blockDim.x + threadIdx.x] = value; }

extern "C" __global__ void copy(int *out, const int *in) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i];
}

extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

// Writes `value` after those before it, so that the log shows the order of launches. log[0] is the count.
extern "C" __global__ void append(int *log, int value) { log[atomicAdd(log, 1) + 1] = value; }

extern "C" __global__ void bump(float *out) { *out = weights[counter++ % 4]; }

extern "C" __global__ void await_flag(volatile int *flag) {
  while (!*flag) {
  }
}

static __device__ unsigned long long now_ns() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Ends when the flag is set, or after `us` microseconds: a test that is wrong about a wait fails, and does not hang.
extern "C" __global__ void hold(volatile int *flag, int us) {
  unsigned long long start = now_ns();
  while (!*flag && now_ns() - start < us * 1000ull) {
  }
}

extern "C" __global__ void insist(int value) { assert(value); }

extern "C" __global__ void __launch_bounds__(64) reverse(int *data) {
  __shared__ int tile[64];
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void trap() { __trap(); }
