import { onGpu, runProgram } from '@cu/testing';

/** Runs the command on cu alone, with small cases. The simulator is set in the environment, so that its children have it too. */
export function runBench(...args: string[]) {
  const env = onGpu
    ? {}
    : { NODE_OPTIONS: `--import ${new URL('../node_modules/@cu/sim/dist/register.js', import.meta.url)}` };
  return runProgram(new URL('../dist/main.js', import.meta.url), {
    args: ['--peers', 'none', '--scale', '0.3', ...args],
    env,
    simulated: false,
  });
}
