// Loops of small launches in C. Arguments: the PTX file, elements per part, launches in the loop, threads, launches per
// thread, samples. Prints each figure's samples as JSON.

#include <pthread.h>

#include "measure.h"

enum { MAX_THREADS = 64 };

static long part_length, loop_launches, threads, thread_launches;
static CUfunction add_to;
static CUstream streams[MAX_THREADS];
static CUdeviceptr sums;

static void launch(CUstream stream, long part_index, int value) {
  CUdeviceptr part = sums + part_index * part_length * sizeof(int);
  void *args[] = {&part, &value};
  CHECK(cuLaunchKernel(add_to, 1, 1, 1, part_length, 1, 1, 0, stream, args, NULL));
}

static void loop(void) {
  for (long i = 0; i < loop_launches; i++) launch(streams[0], i, i);
  CHECK(cuStreamSynchronize(streams[0]));
}

static void *thread_loop(void *argument) {
  long index = (long)argument;
  CHECK(cuCtxSetCurrent(context));
  for (long i = 0; i < thread_launches; i++) launch(streams[index], index, i);
  CHECK(cuStreamSynchronize(streams[index]));
  return NULL;
}

static void on_threads(long count) {
  pthread_t running[MAX_THREADS];
  for (long i = 0; i < count; i++) {
    if (pthread_create(&running[i], NULL, thread_loop, (void *)i) != 0) exit(1);
  }
  for (long i = 0; i < count; i++) pthread_join(running[i], NULL);
}

static void one_thread(void) { on_threads(1); }
static void many_threads(void) { on_threads(threads); }

int main(int argc, char **argv) {
  if (argc != 7) return 2;
  part_length = atol(argv[2]), loop_launches = atol(argv[3]);
  threads = atol(argv[4]), thread_launches = atol(argv[5]), samples = atol(argv[6]);
  if (threads > MAX_THREADS) return 2;

  add_to = start(argv[1], "add_to");
  for (long i = 0; i < threads; i++) CHECK(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
  CHECK(cuMemAlloc(&sums, loop_launches * part_length * sizeof(int)));

  measure("{", "loop", loop, loop_launches);
  measure(", ", "oneThread", one_thread, thread_launches);
  measure(", ", "manyThreads", many_threads, threads * thread_launches);
  puts("}");
  return 0;
}
