namespace ns {
__constant__ float weights[4] = {1, 1, 1, 1};

template <class T, unsigned Times> __global__ void iterate(T *data, T step) { data[threadIdx.x] += Times * step; }
template __global__ void iterate<float, 8>(float *, float);
template __global__ void iterate<int, 8>(int *, int);

__global__ void weigh(float *out, const float *in) { out[threadIdx.x] = weights[threadIdx.x] * in[threadIdx.x]; }
}

struct Line { float slope; int offset; };
__global__ void place(float2 *out, float2 point, Line line) { *out = {point.x, line.slope * point.y + line.offset}; }
