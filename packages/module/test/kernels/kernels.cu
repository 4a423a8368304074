__device__ int counter = 40;
__constant__ float weights[4] = {1, 2, 3, 4};

static __device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

static __device__ unsigned long long now_ns() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

static __device__ void pause(unsigned ms) {
  for (unsigned long long start = now_ns(); now_ns() - start < ms * 1000000ull;) {}
}

extern "C" __global__ void add(int *out, const int *in, int addend, unsigned count) {
  if (thread_index() < count) out[thread_index()] = in[thread_index()] + addend;
}

// The slow kernels run as one thread.
extern "C" __global__ void spin(unsigned ms) { pause(ms); }

// Gives up after 20 s, so that a test which never opens the gate fails rather than hangs.
extern "C" __global__ void wait_at(volatile int *gate) {
  for (unsigned long long start = now_ns(); !*gate && now_ns() - start < 20000000000ull;) {}
}

extern "C" __global__ void slow_add(int *out, const int *in, int addend, unsigned count, unsigned ms) {
  pause(ms);
  for (unsigned i = 0; i < count; i++) out[i] = in[i] + addend;
}

extern "C" __global__ void count_up(int *seen) { *seen = atomicAdd(&counter, 1) + 1; }

extern "C" __global__ void weigh(float *out) { out[threadIdx.x] = 10 * weights[threadIdx.x]; }

extern "C" __global__ void scalars(double *out, char c, short s, int i, unsigned u, float f, double d, bool b) {
  out[0] = c, out[1] = s, out[2] = i, out[3] = u, out[4] = f, out[5] = d, out[6] = b;
}

extern "C" __global__ void wide(long long *out, long long value) { *out = value; }

struct Pair { float weight; int count; };
extern "C" __global__ void by_value(float *out, Pair pair) { *out = pair.weight * pair.count; }

struct alignas(64) Wide { int values[16]; };
extern "C" __global__ void over_aligned(int *out, Wide wide, int addend) { *out = wide.values[15] + addend; }

extern "C" __global__ void shape(unsigned *out) {
  if (threadIdx.x | threadIdx.y | threadIdx.z | blockIdx.x | blockIdx.y | blockIdx.z) return;
  out[0] = gridDim.x, out[1] = gridDim.y, out[2] = gridDim.z, out[3] = blockDim.x, out[4] = blockDim.y, out[5] = blockDim.z;
}

extern "C" __global__ void __launch_bounds__(64) narrow(unsigned *out) { *out = blockDim.x; }

extern "C" __global__ void reverse(int *data) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void store(int *address) { *address = 1; }

__global__ void mangled(int *out) { *out = 1; }
