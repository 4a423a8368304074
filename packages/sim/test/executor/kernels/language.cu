// What C++ makes of the machine: calls, structs, tables and assertions.
#include <cassert>

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

extern "C" __global__ void recurse(int *out) { out[threadIdx.x] = fibonacci(threadIdx.x); }

struct Shape {
  int side;
  __device__ virtual int area() const = 0;
};
struct Square : Shape {
  __device__ int area() const { return side * side; }
};
struct Triangle : Shape {
  __device__ int area() const { return side * side / 2; }
};

__device__ int twice(int x) { return 2 * x; }
__device__ int negate(int x) { return -x; }
__device__ int (*finishes[])(int) = {twice, negate, fibonacci};

extern "C" __global__ void dispatch(int *out) {
  Square square;
  Triangle triangle;
  Shape *shape = threadIdx.x % 2 ? (Shape *)&triangle : &square;
  shape->side = threadIdx.x;
  out[threadIdx.x] = finishes[threadIdx.x % 2](shape->area());
}

struct Line {
  char sign;
  double slope;
  short offsets[4];
};

__device__ __noinline__ Line steeper(Line line, int index) {
  line.slope *= 2;
  line.offsets[index] += 100;
  return line;
}

extern "C" __global__ void by_value(double *out, Line line) {
  Line other = steeper(line, threadIdx.x);
  out[threadIdx.x] = other.sign * other.slope + other.offsets[threadIdx.x] + line.offsets[3 - threadIdx.x];
}

extern "C" __global__ void insist(int count) { assert(count >= 0); }
