// What the C programs share.

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(call)                                         \
  do {                                                      \
    CUresult result = (call);                               \
    if (result != CUDA_SUCCESS) {                           \
      fprintf(stderr, "%s failed: %d\n", #call, result);    \
      exit(1);                                              \
    }                                                       \
  } while (0)

static long samples;

static CUcontext context;

// Makes the first device's primary context current, and loads a kernel into it.
static CUfunction start(const char *ptx_file, const char *name) {
  CUdevice device;
  CUmodule module;
  CUfunction kernel;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuModuleLoad(&module, ptx_file));
  CHECK(cuModuleGetFunction(&kernel, module, name));
  return kernel;
}

static double now_us(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

// Prints the microseconds that `work` takes for each of its `count` operations, after one run to warm up.
static void measure(const char *opening, const char *name, void (*work)(void), long count) {
  work();
  printf("%s\"%s\": [", opening, name);
  for (long i = 0; i < samples; i++) {
    double began = now_us();
    work();
    printf("%s%f", i ? ", " : "", (now_us() - began) / count);
  }
  printf("]");
}
