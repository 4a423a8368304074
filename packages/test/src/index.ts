export { type MachineOptions, onGpu } from './plan.ts';
export type { Machine } from './test-run.ts';
export { withMachine } from './with-machine.ts';
