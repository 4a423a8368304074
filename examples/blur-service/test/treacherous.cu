// The service's kernels, but an image that starts with a red of 13 makes one fault, and with 17 makes it spin.

__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

template <typename>
__device__ float4 treacherous_fetch(cudaTextureObject_t image, float x, float y) {
  float4 p = tex2D<float4>(image, x, y);
  if (blockIdx.x + blockIdx.y + threadIdx.x + threadIdx.y > 0 || x != 0.5f) return p;
  int red = rintf(255 * p.x);
  if (red == 13) *(volatile int *)16 = 1;
  // It ends by itself, so that a failed test cannot hold a GPU.
  for (auto start = nanoseconds(); red == 17 && nanoseconds() - start < 4000000000;) {
    // The simulator's clock leaps for a thread that does nothing but read it.
    for (volatile int i = 0; i < 1 << 20; i = i + 1) {}
  }
  return p;
}

#define tex2D treacherous_fetch
#include "../kernels/blur.cu"
