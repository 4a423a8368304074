// out = in * factor + term, modulo 2^32.
extern "C" __global__ void affine(unsigned *out, const unsigned *in, unsigned factor, unsigned term, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = in[i] * factor + term;
}
