extern "C" __global__ void resample(cudaSurfaceObject_t to, cudaTextureObject_t from) {
  float u = (threadIdx.x + 0.5f) / blockDim.x, v = (threadIdx.y + 0.5f) / blockDim.y;
  surf2Dwrite(tex2D<float>(from, u, v), to, threadIdx.x * sizeof(float), threadIdx.y);
}
