// The benchmarks in C, on the driver API. Arguments: the PTX file, launches per sample, bytes per copy, samples.
// Prints each figure's samples as JSON.

#include "measure.h"

enum { THREADS = 256 };

static long launches, copy_bytes;
static CUfunction saxpy;
static CUstream stream;
static CUdeviceptr x, y, large;
static void *pinned;

static void launch(CUstream on) {
  float a = 1;
  int n = THREADS;
  void *args[] = {&a, &x, &y, &n};
  CHECK(cuLaunchKernel(saxpy, 1, 1, 1, THREADS, 1, 1, 0, on, args, NULL));
}

static void launch_many(CUstream on) {
  for (long i = 0; i < launches; i++) launch(on);
  CHECK(cuStreamSynchronize(on));
}

static void on_default_stream(void) { launch_many(NULL); }
static void on_stream(void) { launch_many(stream); }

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
  measure(", ", "launchAndWait", launch_and_wait, launches);
  measure(", ", "pinnedDownload", download, 1);
  measure(", ", "pinnedUpload", upload, 1);
  puts("}");
  return 0;
}
