// A Gaussian blur in two passes. Colours are weighted by alpha, so that those of transparent pixels do not bleed.

// The weighted mean of fetch(offset), out to three standard deviations.
template <typename Fetch>
__device__ float4 gaussian(float sigma, Fetch fetch) {
  int radius = ceilf(3 * sigma);
  float falloff = -0.5f / (sigma * sigma), total = 0;
  float4 sum = {};
  for (int offset = -radius; offset <= radius; offset++) {
    float weight = __expf(offset * offset * falloff);
    float4 p = fetch(offset);
    sum = {sum.x + weight * p.x, sum.y + weight * p.y, sum.z + weight * p.z, sum.w + weight * p.w};
    total += weight;
  }
  return {sum.x / total, sum.y / total, sum.z / total, sum.w / total};
}

__global__ void blur_rows(float4 *rows, cudaTextureObject_t image, int width, int height, float sigma) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  rows[y * width + x] = gaussian(sigma, [=](int offset) {
    // The texture clamps on the left. On the right it is wider than the image, and holds what earlier ones left.
    float4 p = tex2D<float4>(image, min(x + offset, width - 1) + 0.5f, y + 0.5f);
    return float4{p.x * p.w, p.y * p.w, p.z * p.w, p.w};
  });
}

__global__ void blur_columns(uchar4 *blurred, const float4 *rows, int width, int height, float sigma) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float4 p = gaussian(sigma, [=](int offset) { return rows[max(0, min(y + offset, height - 1)) * width + x]; });
  float scale = p.w > 0 ? 255 / p.w : 0;
  blurred[y * width + x] = make_uchar4(rintf(p.x * scale), rintf(p.y * scale), rintf(p.z * scale), rintf(p.w * 255));
}
