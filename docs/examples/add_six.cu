extern "C" __global__ void add_six(float *output, const float *input, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) output[i] = input[i] + 6;
}
