// Gravity between all pairs of bodies, with G = 1. A body is (x, y, z, mass).

// Softening keeps it finite for bodies that meet.
__device__ float inverseDistance(float4 a, float4 b, float softening) {
  const float dx = b.x - a.x, dy = b.y - a.y, dz = b.z - a.z;
  return rsqrtf(dx * dx + dy * dy + dz * dz + softening * softening);
}

// Adds to each velocity what all the bodies do to it in a time of dt.
__global__ void kick(float3 *velocities, const float4 *bodies, unsigned count, float softening, float dt) {
  // A block reads each body from global memory once, and all its threads use it.
  extern __shared__ float4 tile[];
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  // Threads past the end stay, since they load their part of each tile.
  const float4 own = bodies[min(i, count - 1)];
  float3 pull = {0, 0, 0};

  for (unsigned start = 0; start < count; start += blockDim.x) {
    const unsigned length = min(blockDim.x, count - start);
    if (threadIdx.x < length) tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
    for (unsigned j = 0; j < length; j++) {
      const float4 other = tile[j];
      const float inverse = inverseDistance(own, other, softening);
      const float strength = other.w * inverse * inverse * inverse;
      pull.x += strength * (other.x - own.x);
      pull.y += strength * (other.y - own.y);
      pull.z += strength * (other.z - own.z);
    }
    __syncthreads();
  }

  if (i >= count) return;
  velocities[i].x += pull.x * dt;
  velocities[i].y += pull.y * dt;
  velocities[i].z += pull.z * dt;
}

// Moves each body in a straight line for a time of dt.
__global__ void drift(float4 *bodies, const float3 *velocities, unsigned count, float dt) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float4 own = bodies[i];
  const float3 v = velocities[i];
  bodies[i] = {own.x + v.x * dt, own.y + v.y * dt, own.z + v.z * dt, own.w};
}

// Each body's kinetic energy, and its half of the potential energy of each pair that it is in.
__global__ void energies(double *out, const float4 *bodies, const float3 *velocities, unsigned count, float softening) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float4 own = bodies[i];
  const float3 v = velocities[i];
  double sum = v.x * v.x + v.y * v.y + v.z * v.z;
  for (unsigned j = 0; j < count; j++) {
    if (j != i) sum -= bodies[j].w * inverseDistance(own, bodies[j], softening);
  }
  out[i] = own.w * sum / 2;
}
