// The benchmarks in C, on the driver API. Arguments: the PTX file, launches per sample, bytes per copy, samples.
// Prints each figure's samples as JSON.

#include "measure.h"

enum { THREADS = 256 };

static long launches, copy_bytes;
static CUfunction saxpy;
static CUstream stream;
static CUdeviceptr x, y, large;
static void *pinned;

static void launch_sized(CUstream on, int grid_x, int grid_y, int block_x, int block_y, int n) {
  float a = 1;
  void *args[] = {&a, &x, &y, &n};
  CHECK(cuLaunchKernel(saxpy, grid_x, grid_y, 1, block_x, block_y, 1, 0, on, args, NULL));
}

static void launch(CUstream on) { launch_sized(on, 1, 1, THREADS, 1, THREADS); }

static void launch_many(CUstream on) {
  for (long i = 0; i < launches; i++) launch(on);
  CHECK(cuStreamSynchronize(on));
}

static void on_default_stream(void) { launch_many(NULL); }
static void on_stream(void) { launch_many(stream); }

static void varying(void) {
  for (long i = 0; i < launches; i++) launch_sized(stream, 1 + i % 8, 1, THREADS, 1, THREADS);
  CHECK(cuStreamSynchronize(stream));
}

static void two_dimensions(void) {
  for (long i = 0; i < launches; i++) launch_sized(stream, 2, 2, 16, 16, 0);
  CHECK(cuStreamSynchronize(stream));
}

static void launch_and_wait(void) {
  for (long i = 0; i < launches; i++) {
    launch(stream);
    CHECK(cuStreamSynchronize(stream));
  }
}

static void upload(void) { CHECK(cuMemcpyHtoD(large, pinned, copy_bytes)); }
static void download(void) { CHECK(cuMemcpyDtoH(pinned, large, copy_bytes)); }

int main(int argc, char **argv) {
  if (argc != 5) return 2;
  launches = atol(argv[2]), copy_bytes = atol(argv[3]), samples = atol(argv[4]);

  saxpy = start(argv[1], "saxpy");
  CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  CHECK(cuMemAlloc(&x, THREADS * sizeof(float)));
  CHECK(cuMemAlloc(&y, THREADS * sizeof(float)));
  CHECK(cuMemAlloc(&large, copy_bytes));
  CHECK(cuMemAllocHost(&pinned, copy_bytes));

  measure("{", "launch", on_default_stream, launches);
  measure(", ", "launchOnStream", on_stream, launches);
  measure(", ", "launchVarying", varying, launches);
  measure(", ", "launch2d", two_dimensions, launches);
  measure(", ", "launchAndWait", launch_and_wait, launches);
  measure(", ", "pinnedDownload", download, 1);
  measure(", ", "pinnedUpload", upload, 1);
  puts("}");
  return 0;
}
