// For each of `count` numbers from `first` on: the steps that its Collatz sequence takes to reach 1.
extern "C" __global__ void collatz_steps(unsigned *steps, unsigned first, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;

  unsigned taken = 0;
  for (unsigned long long n = first + i; n != 1; taken++) n = n % 2 ? 3 * n + 1 : n / 2;
  steps[i] = taken;
}
